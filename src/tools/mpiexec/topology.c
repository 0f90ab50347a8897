#include "src/tools/mpiexec/topology.h"

#include "src/tools/mpiexec/keywords.h"
#include "src/tools/mpiexec/options.h"

#include <errno.h>
#include <limits.h>

static hwloc_topology_t topology;
static hwloc_cpuset_t *cpu_set_cores;
static int cpu_set_count;

static void load(void)
{
    /* The plug-ins find devices, and loading them takes longer than all the rest of a small job. */
    const bool hide_plugins = !getenv("HWLOC_PLUGINS_PATH");
    if (hide_plugins)
        setenv("HWLOC_PLUGINS_PATH", "", true);
    if (hwloc_topology_init(&topology) != 0)
        give_up(STATUS_FAILED, "hwloc cannot start: %s", strerror(errno));
    if (hide_plugins)
        unsetenv("HWLOC_PLUGINS_PATH");

    /* This component visits every processor, and adds nothing that Linux has not said. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_load(topology) != 0)
        give_up(STATUS_FAILED, "hwloc cannot read this machine (%s); use --bind-to none", strerror(errno));
    hwloc_bitmap_t allowed = must_have(hwloc_bitmap_alloc());
    if (hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_THREAD) == 0)
        hwloc_topology_restrict(topology, allowed, 0);
    hwloc_bitmap_free(allowed);
}

hwloc_const_cpuset_t topology_all(void)
{
    return hwloc_get_root_obj(topology_get())->cpuset;
}

Parts topology_parts(Part part, hwloc_const_cpuset_t within)
{
    static const hwloc_obj_type_t types[] = {
        [PART_HWTHREAD] = HWLOC_OBJ_PU,     [PART_CORE] = HWLOC_OBJ_CORE,   [PART_L1] = HWLOC_OBJ_L1CACHE,
        [PART_L2] = HWLOC_OBJ_L2CACHE,      [PART_L3] = HWLOC_OBJ_L3CACHE,  [PART_NUMA] = HWLOC_OBJ_NUMANODE,
        [PART_PACKAGE] = HWLOC_OBJ_PACKAGE, [PART_HOST] = HWLOC_OBJ_MACHINE};
    const int objects = hwloc_get_nbobjs_by_type(topology_get(), types[part]);
    if (objects <= 0 && part == PART_CORE)
        return topology_parts(PART_HWTHREAD, within);
    Parts parts = {must_have(calloc(objects > 0 ? objects : 1, sizeof *parts.sets)), 0};
    hwloc_cpuset_t left = must_have(hwloc_bitmap_dup(within));
    for (int i = 0; i < objects; i++) {
        hwloc_const_cpuset_t set = hwloc_get_obj_by_type(topology, types[part], i)->cpuset;
        if (hwloc_bitmap_intersects(set, left))
            parts.sets[parts.count++] = set;
        hwloc_bitmap_andnot(left, left, set);
    }
    hwloc_bitmap_free(left);
    return parts;
}

int topology_count(Part part, hwloc_const_cpuset_t within)
{
    const Parts parts = topology_parts(part, within);
    free((void *)parts.sets);
    return parts.count;
}

Part topology_cpu(void)
{
    return options.policy.mapping.hwthreads ? PART_HWTHREAD : PART_CORE;
}

typedef struct {
    int first, last;
} Range;

/* "2", "2-5" or "*", which goes up to `most`. */
static Range range_from(char *text, int most, const char *what)
{
    if (strcmp(text, "*") == 0)
        return (Range){0, most};
    const bool single = !strchr(text, '-');
    const char *last = cut_value(text, '-');
    char *number = text_format("a number in %s", what);
    const int first = number_for(number, text, 0);
    const Range range = {first, single ? first : number_for(number, last, first)};
    free(number);
    return range;
}

/* The parts in `within` that a list numbers, in its order. */
static Parts parts_listed(Part part, hwloc_const_cpuset_t within, const char *list, const char *what)
{
    const Parts all = topology_parts(part, within);
    Words ranges = pieces_of(list, ",");
    if (ranges.count == 0)
        give_up(STATUS_USAGE, "%s names no %s", what, part_name(part));
    Parts listed = {must_have(calloc(ranges.count * all.count + 1, sizeof *listed.sets)), 0};
    for (size_t i = 0; i < ranges.count; i++) {
        const Range range = range_from(ranges.items[i], all.count - 1, what);
        if (range.last >= all.count)
            give_up(STATUS_USAGE, "%s names %s %d, but the job has only %d there, numbered from 0", what,
                    part_name(part), range.last, all.count);
        for (int k = range.first; k <= range.last; k++)
            listed.sets[listed.count++] = all.sets[k];
    }
    words_free(&ranges);
    free((void *)all.sets);
    return listed;
}

static void add_cores(hwloc_cpuset_t set, hwloc_const_cpuset_t within, const char *list, const char *what)
{
    const Parts cores = parts_listed(topology_cpu(), within, list, what);
    for (int i = 0; i < cores.count; i++)
        hwloc_bitmap_or(set, set, cores.sets[i]);
    free((void *)cores.sets);
}

hwloc_cpuset_t topology_cores_listed(const char *list, const char *what)
{
    hwloc_cpuset_t set = must_have(hwloc_bitmap_alloc());
    Words groups = pieces_of(list, ";");
    for (size_t i = 0; i < groups.count; i++) {
        if (!strchr(groups.items[i], ':')) {
            add_cores(set, topology_all(), groups.items[i], what);
            continue;
        }
        const char *cores = cut_value(groups.items[i], ':');
        const Parts packages = parts_listed(PART_PACKAGE, topology_all(), groups.items[i], what);
        for (int k = 0; k < packages.count; k++)
            add_cores(set, packages.sets[k], cores, what);
        free((void *)packages.sets);
    }
    if (groups.count == 0)
        give_up(STATUS_USAGE, "%s names no core", what);
    words_free(&groups);
    return set;
}

static hwloc_bitmap_t numbers_listed(const char *list, hwloc_const_bitmap_t allowed, const char *what)
{
    hwloc_bitmap_t set = must_have(hwloc_bitmap_alloc());
    const int most = hwloc_bitmap_last(allowed);
    Words ranges = pieces_of(list, ",");
    for (size_t i = 0; i < ranges.count; i++) {
        const Range range = range_from(ranges.items[i], most, what);
        if (range.first <= most)
            hwloc_bitmap_set_range(set, range.first, range.last < most ? range.last : most);
    }
    words_free(&ranges);
    hwloc_bitmap_and(set, set, allowed);
    if (hwloc_bitmap_iszero(set)) {
        char text[256];
        hwloc_bitmap_list_snprintf(text, sizeof text, allowed);
        give_up(STATUS_USAGE, "%s names %s, but the job may use only %s", what, list, text);
    }
    return set;
}

hwloc_cpuset_t topology_processors_listed(const char *list, const char *what)
{
    return numbers_listed(list, topology_all(), what);
}

/* The cores are numbered before the cut, so they are kept for topology_core_of_cpu_set. */
static void keep_to_cpu_set(const char *list)
{
    const Parts cores = parts_listed(topology_cpu(), topology_all(), list, "--cpu-set");
    hwloc_cpuset_t set = must_have(hwloc_bitmap_alloc());
    cpu_set_cores = must_have(calloc(cores.count + 1, sizeof *cpu_set_cores));
    for (cpu_set_count = 0; cpu_set_count < cores.count; cpu_set_count++) {
        cpu_set_cores[cpu_set_count] = must_have(hwloc_bitmap_dup(cores.sets[cpu_set_count]));
        hwloc_bitmap_or(set, set, cores.sets[cpu_set_count]);
    }
    hwloc_topology_restrict(topology, set, 0);
    hwloc_bitmap_free(set);
    free((void *)cores.sets);
}

hwloc_topology_t topology_get(void)
{
    if (!topology) {
        load();
        if (options.policy.binding.cpu_set)
            keep_to_cpu_set(options.policy.binding.cpu_set);
    }
    return topology;
}

hwloc_cpuset_t topology_core_of_cpu_set(int index)
{
    topology_get();
    if (cpu_set_count == 0)
        give_up(STATUS_USAGE, "'ordered' needs a list of cores, from --cpu-set or pe-list");
    return must_have(hwloc_bitmap_dup(cpu_set_cores[index % cpu_set_count]));
}

void topology_bind_memory(void)
{
    const Binding *binding = &options.policy.binding;
    hwloc_nodeset_t nodes =
        numbers_listed(binding->memory_set, hwloc_get_root_obj(topology_get())->nodeset, "-membind");
    if (hwloc_set_membind(topology, nodes,
                          binding->interleaved ? HWLOC_MEMBIND_INTERLEAVE : HWLOC_MEMBIND_BIND,
                          HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET | HWLOC_MEMBIND_STRICT) != 0)
        give_up(STATUS_FAILED, "-membind: the kernel refuses the policy: %s", strerror(errno));
    hwloc_bitmap_free(nodes);
}
