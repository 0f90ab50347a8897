/* Plays a provider's cache of registrations, to count those that would reach the device. It does not see
 * memory being unmapped, which empties a real cache, so the count is the least that a real provider would
 * make. */
#include "tests/fabrics/standin/objects.h"

#include <stdio.h>

static bool contains(Range outer, Range inner)
{
    return outer.start <= inner.start && inner.end <= outer.end;
}

static bool is_writable(Range range)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return true;
    bool writable = true;
    Range mapping;
    char rights[5];
    while (writable && fscanf(maps, "%lx-%lx %4s%*[^\n]", &mapping.start, &mapping.end, rights) == 3)
        writable = rights[1] == 'w' || mapping.end <= range.start || range.end <= mapping.start;
    fclose(maps);
    return writable;
}

static void put_first(Domain *domain, unsigned replaced, Range range)
{
    memmove(domain->cached + 1, domain->cached, replaced * sizeof(Range));
    domain->cached[0] = range;
}

static bool cache_search(Domain *domain, Range range, bool may_fail)
{
    const CacheFacts *facts = &profile->cache;
    range.start -= range.start % facts->granule;
    range.end += -range.end % facts->granule;
    for (unsigned i = 0; i < domain->cached_count; i++) {
        if (contains(domain->cached[i], range)) {
            put_first(domain, i, domain->cached[i]);
            return true;
        }
    }
    if (may_fail && facts->needs_writable && !is_writable(range))
        return false;
    count_add(&counts.device_registrations, 1);
    domain->cached_count += domain->cached_count < facts->entries;
    put_first(domain, domain->cached_count - 1, range);
    return true;
}

static bool cache_is_on(const Domain *domain)
{
    return !(profile->cache.off_with_local_mr && (domain->info->domain_attr->mr_mode & FI_MR_LOCAL));
}

/* The program's own registration. False if the device would refuse the memory. */
bool cache_register(Domain *domain, Range range)
{
    const CacheFacts *facts = &profile->cache;
    if (!facts->entries || range.start == range.end)
        return true;
    if (cache_is_on(domain) && (!facts->bypassed_from || settings.version < facts->bypassed_from))
        return cache_search(domain, range, true);
    count_add(&counts.device_registrations, 1);
    return true;
}

/* The provider's own registration of a buffer that is not injected. */
void cache_note_transfer(Domain *domain, Kind kind, const Buffer *buffer)
{
    const CacheFacts *facts = &profile->cache;
    const size_t from[KINDS] = {
        [SEND] = facts->send_from,       [TAGGED_SEND] = facts->send_from,
        [RECEIVE] = facts->receive_from, [TAGGED_RECEIVE] = facts->receive_from,
        [READ] = facts->read_from,       [WRITE] = facts->write_from,
    };
    const uintptr_t start = (uintptr_t)buffer->data;
    if (from[kind] && buffer->size >= from[kind] && !buffer->descriptor)
        cache_search(domain, (Range){start, start + buffer->size}, false);
}
