/* Opens, binds and closes endpoints. A scalable endpoint is a row of them, as in psm3: transmit context i and
 * receive context i are one object, and all are charged to the process as the scalable endpoint opens. */
#include "tests/fabrics/standin/objects.h"

#include <rdma/fi_cm.h>

typedef struct {
    Object object;
    Object *addresses;
    struct fi_info *info;
    Name name;
    unsigned count;
    Endpoint *contexts[];
} Scalable;

static void bind_queue(Endpoint *endpoint, Side *side, Queue *queue, uint64_t flags)
{
    require(!side->queue || side->queue == queue, "one direction of an endpoint is bound to two queues");
    side->queue = queue;
    side->selective = flags & FI_SELECTIVE_COMPLETION;
    queue_watch(queue, endpoint);
}

static int endpoint_bind(struct fid *fid, struct fid *target, uint64_t flags)
{
    Endpoint *endpoint = (Endpoint *)fid;
    Visit visit;
    visit_begin(&visit, &endpoint->object);
    require(!endpoint->enabled || endpoint->scalable, "an endpoint is bound after it was enabled");
    object_use(&endpoint->object, (Object *)target);
    if (target->fclass == FI_CLASS_AV)
        endpoint->addresses = (Object *)target;
    if (target->fclass == FI_CLASS_CQ && (flags & FI_TRANSMIT))
        bind_queue(endpoint, &endpoint->transmit, (Queue *)target, flags);
    if (target->fclass == FI_CLASS_CQ && (flags & FI_RECV))
        bind_queue(endpoint, &endpoint->receive, (Queue *)target, flags);
    for (Kind kind = 0; target->fclass == FI_CLASS_CNTR && kind < KINDS; kind++) {
        if (flags & kinds[kind].direction)
            endpoint->counters[kind] = (Counter *)target;
    }
    visit_end(&visit);
    return 0;
}

static int endpoint_control(struct fid *fid, int command, void *argument)
{
    (void)argument;
    if (command != FI_ENABLE)
        return -FI_ENOSYS;
    Endpoint *endpoint = (Endpoint *)fid;
    Visit visit;
    visit_begin(&visit, &endpoint->object);
    if (endpoint->scalable)
        endpoint->addresses = ((Scalable *)endpoint->scalable)->addresses;
    require(endpoint->addresses, "an endpoint is enabled without an address vector");
    endpoint->enabled = true;
    visit_end(&visit);
    return 0;
}

static int endpoint_close(struct fid *fid)
{
    Endpoint *endpoint = (Endpoint *)fid;
    Scalable *scalable = (Scalable *)endpoint->scalable;
    Visit visit;
    visit_begin(&visit, &endpoint->object);
    const bool last = --endpoint->handles == 0;
    if (last) {
        base_close(endpoint);
        while (!LIST_EMPTY(&endpoint->operations))
            operation_free(endpoint, LIST_FIRST(&endpoint->operations));
        LIST_REMOVE(endpoint, link);
        if (scalable)
            scalable->contexts[endpoint->name.endpoint - scalable->name.endpoint] = NULL;
        else
            gauge_return(&counts.endpoints, 1);
    }
    visit_end(&visit);
    return last ? object_close(fid) : 0;
}

static ssize_t endpoint_cancel(struct fid *fid, void *context)
{
    Endpoint *endpoint = (Endpoint *)fid;
    Visit visit;
    visit_begin(&visit, &endpoint->object);
    Operation *operation = LIST_FIRST(&endpoint->operations);
    while (operation && operation->context != context)
        operation = LIST_NEXT(operation, link);
    const ssize_t code = operation ? fi_cancel(&endpoint->base->fid, operation) : -FI_ENOENT;
    visit_end(&visit);
    return code;
}

static int endpoint_set_option(struct fid *fid, int level, int option, const void *value, size_t size)
{
    Endpoint *endpoint = (Endpoint *)fid;
    if (fid->fclass != FI_CLASS_EP)
        return -FI_ENOSYS;
    if (level != FI_OPT_ENDPOINT || option != FI_OPT_MIN_MULTI_RECV || size != sizeof(size_t))
        return -FI_ENOPROTOOPT;
    Visit visit;
    visit_begin(&visit, &endpoint->object);
    require(endpoint->scalable ? !endpoint->started : !endpoint->enabled,
            "FI_OPT_MIN_MULTI_RECV is set after the endpoint was enabled");
    endpoint->multi_receive_min = *(const size_t *)value;
    visit_end(&visit);
    return 0;
}

static int endpoint_get_name(struct fid *fid, void *buffer, size_t *size)
{
    if (fid->fclass == FI_CLASS_SEP)
        return name_write(((Object *)fid)->domain, ((Scalable *)fid)->name, buffer, size);
    const Endpoint *endpoint = (Endpoint *)fid;
    require(endpoint->enabled, "an endpoint's name is read before it is enabled");
    return name_write(endpoint->object.domain, endpoint->name, buffer, size);
}

static struct fi_ops endpoint_ops = {
    .size = sizeof endpoint_ops, .close = endpoint_close, .bind = endpoint_bind, .control = endpoint_control};
static struct fi_ops_ep endpoint_calls = {
    .size = sizeof endpoint_calls, .cancel = endpoint_cancel, .setopt = endpoint_set_option};
static struct fi_ops_cm name_calls = {.size = sizeof name_calls, .getname = endpoint_get_name};

static Endpoint *endpoint_create(Domain *domain, const struct fi_info *info, Name name, void *context)
{
    Endpoint *endpoint = allocate(sizeof *endpoint);
    object_init(&endpoint->object, domain, FI_CLASS_EP, &endpoint_ops, context);
    endpoint->object.as.ep.ops = &endpoint_calls;
    endpoint->object.as.ep.cm = &name_calls;
    calls_install(&endpoint->object.as.ep);
    endpoint->name = name;
    endpoint->handles = 1;
    endpoint->multi_receive_min = 64;
    endpoint->caps = caps_with_directions(info->caps);
    endpoint->inject_size = info->tx_attr->inject_size;
    endpoint->transmit = (Side){.default_flags = info->tx_attr->op_flags, .size = info->tx_attr->size};
    endpoint->receive = (Side){.default_flags = info->rx_attr->op_flags, .size = info->rx_attr->size};
    endpoint->emulates_rma =
        profile->device_rdma_from &&
        !switch_is_on("FI_EFA_USE_DEVICE_RDMA", info->fabric_attr->api_version >= profile->device_rdma_from);
    LIST_INSERT_HEAD(&domain->endpoints, endpoint, link);
    base_open(endpoint);
    return endpoint;
}

/* Charges the contexts to the process and lists them in its directory. */
static int reserve(const Domain *domain, const struct fi_info *info, unsigned contexts, int refusal,
                   Name *name)
{
    const Card *card = domain->card;
    require(!strcmp(info->domain_attr->name, card->domain), "an endpoint of %s is opened in domain %s",
            info->domain_attr->name, card->domain);
    const bool own_key = info->ep_attr->auth_key;
    const uint8_t *key = own_key ? info->ep_attr->auth_key : info->domain_attr->auth_key;
    const size_t key_size = !key      ? 0
                            : own_key ? info->ep_attr->auth_key_size
                                      : info->domain_attr->auth_key_size;
    if ((key && key_size != profile->auth_key_size) || contexts > profile->contexts_max)
        return -FI_EINVAL;
    if (!gauge_take(&counts.endpoints, contexts, settings.endpoints))
        return -refusal;
    EndpointRecord record = {
        .contexts = contexts, .domain = domain->serial, .caps = caps_with_directions(info->caps)};
    memcpy(record.fabric, card->fabric, sizeof record.fabric);
    record.xrc = card->xrc;
    record.down = card->down;
    if (key)
        memcpy(record.auth_key, key, key_size);
    count_set(&counts.auth_key_size, key_size);
    count_set(&counts.auth_key[0], record.auth_key[0]);
    count_set(&counts.auth_key[1], record.auth_key[1]);
    *name = directory_add_endpoints(&record);
    return 0;
}

int endpoint_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **opened, void *context)
{
    Domain *domain = (Domain *)fid;
    Visit visit;
    visit_begin(&visit, &domain->object);
    Name name;
    const int code = reserve(domain, info, 1, profile->endpoint_error, &name);
    if (!code)
        *opened = &endpoint_create(domain, info, name, context)->object.as.ep;
    visit_end(&visit);
    return code;
}

static int context_open(Scalable *scalable, int index, struct fid_ep **opened, void *context)
{
    require(index >= 0 && (unsigned)index < scalable->count, "a scalable endpoint has no context %d", index);
    Visit visit;
    visit_begin(&visit, &scalable->object);
    Endpoint **slot = &scalable->contexts[index];
    if (*slot) {
        (*slot)->handles++;
    } else {
        const Name name = {scalable->name.directory, scalable->name.endpoint + index};
        *slot = endpoint_create(visit.domain, scalable->info, name, context);
        (*slot)->scalable = &scalable->object;
        object_use(&(*slot)->object, &scalable->object);
    }
    *opened = &(*slot)->object.as.ep;
    visit_end(&visit);
    return 0;
}

static int transmit_context_open(struct fid_ep *fid, int index, struct fi_tx_attr *attr,
                                 struct fid_ep **opened, void *context)
{
    (void)attr;
    return context_open((Scalable *)fid, index, opened, context);
}

static int receive_context_open(struct fid_ep *fid, int index, struct fi_rx_attr *attr,
                                struct fid_ep **opened, void *context)
{
    (void)attr;
    return context_open((Scalable *)fid, index, opened, context);
}

static int scalable_bind(struct fid *fid, struct fid *target, uint64_t flags)
{
    (void)flags;
    Scalable *scalable = (Scalable *)fid;
    require(target->fclass == FI_CLASS_AV, "a scalable endpoint is bound to other than an address vector");
    Visit visit;
    visit_begin(&visit, &scalable->object);
    scalable->addresses = (Object *)target;
    object_use(&scalable->object, scalable->addresses);
    visit_end(&visit);
    return 0;
}

static int scalable_control(struct fid *fid, int command, void *argument)
{
    (void)fid, (void)argument;
    return command == FI_ENABLE ? 0 : -FI_ENOSYS;
}

static int scalable_close(struct fid *fid)
{
    Scalable *scalable = (Scalable *)fid;
    gauge_return(&counts.endpoints, scalable->count);
    real.freeinfo(scalable->info);
    return object_close(fid);
}

static struct fi_ops scalable_ops = {
    .size = sizeof scalable_ops, .close = scalable_close, .bind = scalable_bind, .control = scalable_control};
static struct fi_ops_ep scalable_calls = {.size = sizeof scalable_calls,
                                          .setopt = endpoint_set_option,
                                          .tx_ctx = transmit_context_open,
                                          .rx_ctx = receive_context_open};

int scalable_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **opened, void *context)
{
    if (profile->contexts_max == 1)
        return -FI_ENOSYS;
    const struct fi_ep_attr *attr = info->ep_attr;
    const size_t wanted = attr->tx_ctx_cnt > attr->rx_ctx_cnt ? attr->tx_ctx_cnt : attr->rx_ctx_cnt;
    const unsigned count = wanted ? wanted : 1;
    Visit visit;
    visit_begin(&visit, (Object *)fid);
    Name name;
    const int code = reserve(visit.domain, info, count, FI_ENOMEM, &name);
    if (!code) {
        Scalable *scalable = allocate(sizeof *scalable + count * sizeof(Endpoint *));
        object_init(&scalable->object, visit.domain, FI_CLASS_SEP, &scalable_ops, context);
        scalable->info = real.dupinfo(info);
        scalable->name = name;
        scalable->count = count;
        *opened = &scalable->object.as.ep;
        (*opened)->ops = &scalable_calls;
        (*opened)->cm = &name_calls;
        count_add(&counts.scalable_endpoints, 1);
    }
    visit_end(&visit);
    return code;
}
