/* Ranks get runs of whole cores in the machine's order, or of hardware threads if cores are too few. The runs
 * differ by at most one, even if some then span two packages, since a job goes at its slowest rank's pace.
 * Where there are fast and slow cores, each kind is divided by itself. */
#include "src/tools/mpiexec/shares.h"

#include "src/tools/mpiexec/common.h"

#include <string.h>

typedef struct {
    hwloc_topology_t topology;
    hwloc_obj_type_t unit;
    int ranks;
    hwloc_cpuset_t *sets;
    bool begun;
} Division;

/* What is left over after equal parts is spread evenly at first, which keeps runs within packages where that
 * can be. Later it goes to the ranks that have least. */
static int *count_parts(const Division *division, int units)
{
    const int ranks = division->ranks;
    int *parts = must_have(calloc(ranks, sizeof *parts)), *held = must_have(calloc(ranks, sizeof *held));
    for (int rank = 0; rank < ranks; rank++) {
        parts[rank] = division->begun ? units / ranks : (rank + 1) * units / ranks - rank * units / ranks;
        held[rank] = hwloc_bitmap_weight(division->sets[rank]);
    }
    for (int left = division->begun ? units % ranks : 0; left; left--) {
        int poorest = 0;
        for (int rank = 1; rank < ranks; rank++)
            poorest = held[rank] < held[poorest] ? rank : poorest;
        parts[poorest]++;
        held[poorest]++;
    }
    free(held);
    return parts;
}

static void divide_kind(Division *division, hwloc_const_cpuset_t kind)
{
    const int units = (int)hwloc_get_nbobjs_inside_cpuset_by_type(division->topology, kind, division->unit);
    int *parts = count_parts(division, units);
    hwloc_obj_t unit = NULL;
    for (int rank = 0; rank < division->ranks; rank++) {
        for (int i = 0; i < parts[rank]; i++) {
            unit = hwloc_get_next_obj_inside_cpuset_by_type(division->topology, kind, division->unit, unit);
            hwloc_bitmap_or(division->sets[rank], division->sets[rank], unit->cpuset);
        }
    }
    division->begun |= units > 0;
    free(parts);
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
    for (int kind = hwloc_cpukinds_get_nr(division->topology, 0) - 1; kind > 0; kind--) {
        hwloc_cpukinds_get_info(division->topology, kind, one, NULL, NULL, NULL, 0);
        hwloc_bitmap_or(alike, alike, one);
        if (kinds_are_alike(division->topology, kind, kind - 1))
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

bool shares_divide(hwloc_topology_t topology, int ranks, hwloc_cpuset_t *sets)
{
    if (ranks > hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU))
        return false;
    const bool whole_cores = ranks <= hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE);
    Division division = {topology, whole_cores ? HWLOC_OBJ_CORE : HWLOC_OBJ_PU, ranks, sets, false};
    for (int rank = 0; rank < ranks; rank++)
        sets[rank] = must_have(hwloc_bitmap_alloc());
    hwloc_cpuset_t rest = must_have(hwloc_bitmap_dup(hwloc_get_root_obj(topology)->cpuset));
    divide_faster_kinds(&division, rest);
    divide_kind(&division, rest);
    hwloc_bitmap_free(rest);
    return true;
}
