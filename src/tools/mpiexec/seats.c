/* A rank's seat on its host: its processors, and what a CPU quota leaves of them.
 *
 * A quota limits time, not processors, and the other groups on the host have the same processors. So ranks
 * keep their wide masks, in which the kernel finds idle cores, and are told how many threads to start. Only
 * threads that OpenMP pins cannot move: it would put those of every container on the first cores of the mask,
 * so there the mask is narrowed, to a place that differs between jobs. */
#include "endpoints/base/cgroup.h"
#include "src/tools/mpiexec/binding.h"
#include "src/tools/mpiexec/options.h"
#include "src/tools/mpiexec/placement.h"
#include "src/tools/mpiexec/rankfile.h"
#include "src/tools/mpiexec/topology.h"

#include <hwloc/glibc-sched.h>
#include <limits.h>

static const Binding *const binding = &options.policy.binding;

static struct {
    bool known;
    hwloc_cpuset_t *sets; /* or NULL */
    int paid;             /* each rank's part of the quota, in processors; 0 if none is in the way */
    int processor;        /* where the kernel has put this process, which it does on an idle one */
} host;

int processors_allowed(void)
{
    Processors own;
    return sched_getaffinity(0, sizeof own, own.parts) == 0 ? CPU_COUNT_S(sizeof own, own.parts) : 1;
}

static void survey_host(int ranks)
{
    const int quota = cgroup_processors(CGROUP_SELF);
    host.known = true;
    host.processor = sched_getcpu();
    if (quota < INT_MAX && quota < hwloc_bitmap_weight(topology_all()))
        host.paid = quota > ranks ? quota / ranks : 1;
    if (options.policy.mapping.kind != MAP_RANK_FILE)
        host.sets = binding_sets(ranks);
    if (binding->memory_set)
        topology_bind_memory();
}

/* To `wanted` neighbouring cores, as far into the set as this process is into a set of that size. */
static void narrow(hwloc_cpuset_t set, int wanted)
{
    const Parts all = topology_parts(PART_CORE, topology_all()), own = topology_parts(PART_CORE, set);
    if (wanted < own.count) {
        int here = 0;
        while (here < all.count && !hwloc_bitmap_isset(all.sets[here], host.processor))
            here++;
        const int first = here % own.count / wanted % (own.count / wanted) * wanted;
        for (int i = 0; i < own.count; i++)
            if (i < first || i >= first + wanted)
                hwloc_bitmap_andnot(set, set, own.sets[i]);
    }
    free((void *)all.sets);
    free((void *)own.sets);
}

/* NULL if the rank is not bound. */
static hwloc_cpuset_t set_of(const Place *place)
{
    if (options.policy.mapping.kind == MAP_RANK_FILE) {
        char what[48];
        snprintf(what, sizeof what, "the rank file's slot for rank %d", place->rank);
        return topology_cores_listed(rankfile_line(place->rank)->cores, what);
    }
    const bool narrowed =
        host.paid && binding->threads_pinned && binding->kind == BIND_SHARE && !options.policy.mapping.cpus;
    if (!host.sets && !narrowed)
        return NULL;
    hwloc_cpuset_t set =
        must_have(hwloc_bitmap_dup(host.sets ? host.sets[place->local_rank] : topology_all()));
    if (narrowed)
        narrow(set, binding->threads ? binding->threads : host.paid);
    return set;
}

Seat placement_seat(const Place *place)
{
    if (!host.known)
        survey_host(place->local_size);
    hwloc_cpuset_t set = set_of(place);
    Seat seat = {.bound = set};
    if (host.paid && host.paid < hwloc_bitmap_weight(set ? set : topology_all()))
        seat.threads = host.paid;
    if (set)
        hwloc_cpuset_to_glibc_sched_affinity(topology_get(), set, seat.mask.parts, sizeof seat.mask);
    hwloc_bitmap_free(set);
    return seat;
}

char *placement_describe(const Place *place, const Seat *seat, const char *host_name)
{
    char list[512], quota[64] = "";
    if (seat->bound) {
        hwloc_cpuset_t set = must_have(hwloc_bitmap_alloc());
        hwloc_cpuset_from_glibc_sched_affinity(topology_get(), set, seat->mask.parts, sizeof seat->mask);
        hwloc_bitmap_list_snprintf(list, sizeof list, set);
        hwloc_bitmap_free(set);
    } else {
        snprintf(list, sizeof list, "all %d processors", processors_allowed());
    }
    if (seat->threads)
        snprintf(quota, sizeof quota, " has a CPU quota of %d and", seat->threads);
    return text_format("rank %d%s%s%s is %s %s", place->rank, host_name ? " on " : "",
                       host_name ? host_name : "", quota,
                       seat->bound ? "bound to processors" : "not bound, and may use", list);
}
