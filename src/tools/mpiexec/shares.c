/* Ranks get equal runs of whole cores in the machine's order, or of hardware threads if cores are too few. A
 * job goes at its slowest rank's pace, so what is left over stays idle, and a run may span two packages.
 * Where there are fast and slow cores, each kind is divided by itself, and then what is left of all kinds. */
#include "src/tools/mpiexec/shares.h"

#include "src/tools/mpiexec/topology.h"

#include <string.h>

typedef struct {
    hwloc_const_cpuset_t within;
    Part unit;
    int ranks;
    hwloc_cpuset_t *sets;
    Parts left; /* the fastest first */
} Division;

/* The runs start at even distances, which keeps them within packages where that can be. */
static void divide_kind(Division *division, hwloc_cpuset_t kind)
{
    hwloc_bitmap_and(kind, kind, division->within);
    const Parts units = topology_parts(division->unit, kind);
    const int ranks = division->ranks, each = units.count / ranks;
    for (int rank = 0, i = 0; rank < ranks; rank++) {
        for (const int end = i + each; i < end; i++)
            hwloc_bitmap_or(division->sets[rank], division->sets[rank], units.sets[i]);
        for (; i < (rank + 1) * units.count / ranks; i++)
            division->left.sets[division->left.count++] = units.sets[i];
    }
    free((void *)units.sets);
}

#if HWLOC_API_VERSION >= 0x00020400

/* "" if hwloc does not know it. */
static const char *kind_fact(hwloc_topology_t topology, int kind, const char *name)
{
    unsigned count = 0;
    struct hwloc_info_s *facts;
    hwloc_cpukinds_get_info(topology, kind, NULL, NULL, &count, &facts, 0);
    for (unsigned i = 0; i < count; i++)
        if (strcmp(facts[i].name, name) == 0)
            return facts[i].value;
    return "";
}

/* hwloc also makes a kind of the few cores that may run a little faster than their like. */
static bool kinds_are_alike(hwloc_topology_t topology, int a, int b)
{
    static const char *const speeds[] = {"FrequencyMaxMHz", "LinuxCapacity"};
    bool alike = strcmp(kind_fact(topology, a, "CoreType"), kind_fact(topology, b, "CoreType")) == 0;
    for (size_t i = 0; i < COUNT_OF(speeds); i++) {
        const long x = strtol(kind_fact(topology, a, speeds[i]), NULL, 10),
                   y = strtol(kind_fact(topology, b, speeds[i]), NULL, 10);
        alike &= labs(x - y) <= x / 8;
    }
    return alike;
}

/* From the fastest down. The slowest stays in `rest`, with any processors of no known kind. */
static void divide_faster_kinds(Division *division, hwloc_cpuset_t rest)
{
    hwloc_cpuset_t one = must_have(hwloc_bitmap_alloc()), alike = must_have(hwloc_bitmap_alloc());
    for (int kind = hwloc_cpukinds_get_nr(topology_get(), 0) - 1; kind > 0; kind--) {
        hwloc_cpukinds_get_info(topology_get(), kind, one, NULL, NULL, NULL, 0);
        hwloc_bitmap_or(alike, alike, one);
        if (kinds_are_alike(topology_get(), kind, kind - 1))
            continue;
        divide_kind(division, alike);
        hwloc_bitmap_andnot(rest, rest, alike);
        hwloc_bitmap_zero(alike);
    }
    hwloc_bitmap_free(one);
    hwloc_bitmap_free(alike);
}

#else

static void divide_faster_kinds(UNUSED Division *division, UNUSED hwloc_cpuset_t rest)
{
}

#endif

bool shares_divide(hwloc_const_cpuset_t within, int ranks, hwloc_cpuset_t *sets)
{
    const int processors = hwloc_bitmap_weight(within);
    if (ranks > processors)
        return false;
    Division division = {within,
                         ranks <= topology_count(PART_CORE, within) ? PART_CORE : PART_HWTHREAD,
                         ranks,
                         sets,
                         {must_have(calloc(processors, sizeof *sets)), 0}};
    hwloc_cpuset_t rest = must_have(hwloc_bitmap_dup(within));
    divide_faster_kinds(&division, rest);
    divide_kind(&division, rest);
    const int each = division.left.count / ranks;
    for (int i = 0; i < each * ranks; i++)
        hwloc_bitmap_or(sets[i / each], sets[i / each], division.left.sets[i]);
    free((void *)division.left.sets);
    hwloc_bitmap_free(rest);
    return true;
}
