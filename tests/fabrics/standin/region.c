/* Registered memory, and the rules for descriptors, keys and remote addresses. A descriptor is a region's
 * serial number, so that a stale one never passes for a new region's. The base provider always works with
 * offsets. */
#include "tests/fabrics/standin/objects.h"

static const uint64_t REMOTE_ACCESS = FI_REMOTE_READ | FI_REMOTE_WRITE;

static int mode_of(const Domain *domain)
{
    return domain->info->domain_attr->mr_mode;
}

static void region_enable(Region *region)
{
    Domain *domain = region->object.domain;
    const size_t size = region->range.end - region->range.start;
    region->enabled = true;
    region->object.as.mr.key = region->key;
    if (!(region->access & REMOTE_ACCESS))
        return;
    base_check(fi_mr_reg(domain->base, (void *)region->range.start, size, REMOTE_ACCESS, 0, region->serial, 0,
                         &region->base, NULL),
               "fi_mr_reg");
    const RegionFacts facts = {
        .start = mode_of(domain) & FI_MR_VIRT_ADDR ? region->range.start : 0,
        .size = size,
        .access = region->access,
        .base_key = region->serial,
        .endpoint = region->endpoint ? (int64_t)region->endpoint->name.endpoint : -1,
    };
    region->record = directory_add_region(domain->serial, region->key, facts);
}

static int region_bind(struct fid *fid, struct fid *target, uint64_t flags)
{
    (void)flags;
    Region *region = (Region *)fid;
    Visit visit;
    visit_begin(&visit, &region->object);
    require(mode_of(visit.domain) & FI_MR_ENDPOINT, "a region is bound without FI_MR_ENDPOINT");
    require(target->fclass == FI_CLASS_EP && ((Endpoint *)target)->enabled,
            "a region is bound to something other than an enabled endpoint");
    require(!region->endpoint, "a region is bound twice");
    region->endpoint = (Endpoint *)target;
    object_use(&region->object, (Object *)target);
    visit_end(&visit);
    return 0;
}

static int region_control(struct fid *fid, int command, void *argument)
{
    (void)argument;
    Region *region = (Region *)fid;
    if (command != FI_ENABLE || !(mode_of(region->object.domain) & FI_MR_ENDPOINT))
        return -FI_ENOSYS;
    Visit visit;
    visit_begin(&visit, &region->object);
    require(region->endpoint, "a region is enabled before it is bound to an endpoint");
    if (!region->enabled)
        region_enable(region);
    visit_end(&visit);
    return 0;
}

static int region_close(struct fid *fid)
{
    Region *region = (Region *)fid;
    Visit visit;
    visit_begin(&visit, &region->object);
    if (region->record) {
        region->record->domain = 0;
        base_check(fi_close(&region->base->fid), "closing a region");
    }
    LIST_REMOVE(region, link);
    gauge_return(&counts.regions, 1);
    gauge_return(&counts.registered_bytes, region->range.end - region->range.start);
    visit_end(&visit);
    return object_close(fid);
}

static struct fi_ops region_ops = {
    .size = sizeof region_ops, .close = region_close, .bind = region_bind, .control = region_control};

static int check_own_key(const Domain *domain, uint64_t key)
{
    if (key >> (8 * domain->info->domain_attr->mr_key_size - 1) > 1 || key == FI_KEY_NOTAVAIL)
        return -FI_EKEYREJECTED;
    for (const Region *region = LIST_FIRST(&domain->regions); region; region = LIST_NEXT(region, link)) {
        if (region->key == key && (region->access & REMOTE_ACCESS))
            return -FI_ENOKEY;
    }
    return 0;
}

static int admit(Domain *domain, Range range)
{
    const size_t size = range.end - range.start;
    if (!gauge_take(&counts.regions, 1, settings.registrations))
        return -FI_ENOMEM;
    const bool fits = gauge_take(&counts.registered_bytes, size, settings.registered_bytes);
    if (fits && cache_register(domain, range))
        return 0;
    gauge_return(&counts.registered_bytes, fits ? size : 0);
    gauge_return(&counts.regions, 1);
    return fits ? -FI_EFAULT : -FI_ENOMEM;
}

static Region *region_create(Domain *domain, Range range, uint64_t access, uint64_t key, void *context)
{
    static uint64_t serials;
    Region *region = allocate(sizeof *region);
    object_init(&region->object, domain, FI_CLASS_MR, &region_ops, context);
    region->range = range;
    region->access = access;
    region->serial = count_add(&serials, 1);
    /* An odd factor keeps keys distinct, and makes them use all their bits. */
    const uint64_t mask = UINT64_MAX >> (64 - 8 * domain->info->domain_attr->mr_key_size);
    region->key = mode_of(domain) & FI_MR_PROV_KEY ? region->serial * 0x9e3779b97f4a7c15 & mask : key;
    region->object.as.mr.mem_desc = (void *)region->serial;
    region->object.as.mr.key = FI_KEY_NOTAVAIL;
    LIST_INSERT_HEAD(&domain->regions, region, link);
    if (!(mode_of(domain) & FI_MR_ENDPOINT))
        region_enable(region);
    return region;
}

static int region_open(struct fid *fid, const void *data, size_t size, uint64_t access, uint64_t offset,
                       uint64_t key, uint64_t flags, struct fid_mr **opened, void *context)
{
    Domain *domain = (Domain *)fid;
    const Range range = {(uintptr_t)data, (uintptr_t)data + size};
    require(!offset && !flags, "fi_mr_reg is given an offset or flags");
    Visit visit;
    visit_begin(&visit, &domain->object);
    count_add(&counts.registration_calls, 1);
    int code =
        (access & REMOTE_ACCESS) && !(mode_of(domain) & FI_MR_PROV_KEY) ? check_own_key(domain, key) : 0;
    if (!code)
        code = admit(domain, range);
    if (!code)
        *opened = &region_create(domain, range, access, key, context)->object.as.mr;
    visit_end(&visit);
    return code;
}

static int region_open_by_attributes(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
                                     struct fid_mr **opened)
{
    require(attr->iov_count == 1, "a region has %zu pieces, and mr_iov_limit is 1", attr->iov_count);
    return region_open(fid, attr->mr_iov->iov_base, attr->mr_iov->iov_len, attr->access, attr->offset,
                       attr->requested_key, flags, opened, attr->context);
}

struct fi_ops_mr region_calls = {
    .size = sizeof region_calls, .reg = region_open, .regattr = region_open_by_attributes};

void region_check_local(const Endpoint *endpoint, const Buffer *buffer, uint64_t access)
{
    const Domain *domain = endpoint->object.domain;
    if (!buffer->size || (!buffer->descriptor && !(mode_of(domain) & FI_MR_LOCAL)))
        return;
    require(buffer->descriptor, "a buffer has no descriptor under FI_MR_LOCAL");
    const Region *region = LIST_FIRST(&domain->regions);
    while (region && region->serial != (uintptr_t)buffer->descriptor)
        region = LIST_NEXT(region, link);
    if (!region)
        give_up("broken rule: a descriptor is not that of a live region of this domain");
    require(region->enabled && (!region->endpoint || region->endpoint == endpoint),
            "a descriptor's region is not enabled for this endpoint");
    const uintptr_t start = (uintptr_t)buffer->data;
    require(start >= region->range.start && start + buffer->size <= region->range.end,
            "a descriptor does not cover its buffer of %zu bytes", buffer->size);
    require(region->access & access, "a descriptor's region has access %#lx, and needs %#lx", region->access,
            access);
}

/* Leaves the base provider's key and offset in the operation. */
void region_translate(Peer peer, Operation *operation, uint64_t access)
{
    require(operation->key != FI_KEY_NOTAVAIL, "a key was read before its region was enabled");
    const uint64_t domain = directory_endpoint(peer.directory, peer.endpoint)->domain;
    const RegionRecord *record = directory_region(peer.directory, domain, operation->key);
    if (!record)
        give_up("broken rule: key %#lx is not that of a live region of the target's domain", operation->key);
    const RegionFacts *region = &record->facts;
    require(region->endpoint < 0 || region->endpoint == peer.endpoint,
            "a region is reached through an endpoint to which it is not bound");
    const uint64_t offset = operation->address - region->start;
    require(offset <= region->size && operation->remote_size <= region->size - offset,
            "%zu bytes at %#lx are outside the remote region of %lu bytes at %#lx", operation->remote_size,
            operation->address, region->size, region->start);
    require(!(access & ~region->access), "a remote region has access %#lx, and needs %#lx", region->access,
            access);
    operation->address = offset;
    operation->key = region->base_key;
}
