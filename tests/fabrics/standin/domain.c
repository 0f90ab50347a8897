/* Fabrics and domains. */
#include "tests/fabrics/standin/objects.h"

typedef struct {
    Object object;
    char *name;
} Fabric;

static int domain_close(struct fid *fid)
{
    Domain *domain = (Domain *)fid;
    object_release(&domain->object);
    base_check(fi_close(&domain->base->fid), "closing a domain");
    base_check(fi_close(&domain->base_fabric->fid), "closing a fabric");
    real.freeinfo(domain->info);
    free(domain->cached);
    free(domain);
    gauge_return(&counts.domains, 1);
    return 0;
}

static struct fi_ops domain_ops = {.size = sizeof domain_ops, .close = domain_close};
static struct fi_ops_domain domain_calls = {
    .size = sizeof domain_calls,
    .av_open = addresses_open,
    .cq_open = queue_open,
    .endpoint = endpoint_open,
    .scalable_ep = scalable_open,
    .cntr_open = counter_open,
    .query_atomic = atomic_query,
};

static const Card *find_card(const char *fabric, const char *domain)
{
    for (const Card *card = settings.cards; card < settings.cards + settings.card_count; card++) {
        if (!strcmp(card->fabric, fabric) && !strcmp(card->domain, domain))
            return card;
    }
    return NULL;
}

static int domain_open(struct fid_fabric *fid, struct fi_info *info, struct fid_domain **opened,
                       void *context)
{
    static uint64_t serials;
    Fabric *fabric = (Fabric *)fid;
    const Card *card = find_card(fabric->name, info->domain_attr->name);
    require(card, "domain %s is not on fabric %s", info->domain_attr->name, fabric->name);
    if (!gauge_take(&counts.domains, 1, settings.broken ? 0 : settings.domains))
        return settings.broken ? -FI_ENOSYS : -profile->domain_error;
    count_set(&counts.local_mr, !!(info->domain_attr->mr_mode & FI_MR_LOCAL));
    Domain *domain = allocate(sizeof *domain);
    object_init(&domain->object, domain, FI_CLASS_DOMAIN, &domain_ops, context);
    object_use(&domain->object, &fabric->object);
    domain->object.as.domain.ops = &domain_calls;
    domain->object.as.domain.mr = &region_calls;
    domain->card = card;
    domain->info = real.dupinfo(info);
    domain->serial = count_add(&serials, 1);
    domain->cached = allocate(profile->cache.entries * sizeof(Range));
    pthread_mutex_init(&domain->lock, NULL);
    pthread_mutex_init(&domain->visits_lock, NULL);
    base_check(real.fabric(real.base_info->fabric_attr, &domain->base_fabric, NULL), "fi_fabric");
    base_check(fi_domain(domain->base_fabric, real.base_info, &domain->base, NULL), "fi_domain");
    *opened = &domain->object.as.domain;
    return 0;
}

static int fabric_close(struct fid *fid)
{
    Fabric *fabric = (Fabric *)fid;
    object_release(&fabric->object);
    free(fabric->name);
    free(fabric);
    return 0;
}

static struct fi_ops fabric_ops = {.size = sizeof fabric_ops, .close = fabric_close};
static struct fi_ops_fabric fabric_calls = {
    .size = sizeof fabric_calls, .domain = domain_open, .trywait = queue_try_wait};

EXPORT int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **opened, void *context)
{
    library_start();
    settings_read();
    if (strcmp(attr->prov_name, profile->provider) != 0)
        return real.fabric(attr, opened, context);
    Fabric *fabric = allocate(sizeof *fabric);
    object_init(&fabric->object, NULL, FI_CLASS_FABRIC, &fabric_ops, context);
    fabric->name = strdup(attr->name);
    *opened = &fabric->object.as.fabric;
    (*opened)->ops = &fabric_calls;
    (*opened)->api_version = attr->api_version;
    count_set(&counts.api_version, attr->api_version);
    return 0;
}
