/* This host as hwloc sees it, cut down to the processors that the caller may use and to the job's --cpu-set.
 * It is read at the first call. */
#pragma once

#include "src/tools/mpiexec/policy.h"

#include <hwloc.h>

/* The owner frees `sets`, but not what they point to. */
typedef struct {
    hwloc_const_cpuset_t *sets;
    int count;
} Parts;

hwloc_topology_t topology_get(void);
hwloc_const_cpuset_t topology_all(void);

/* The parts of that kind that have processors in `within`, in the machine's order. Of several with the same
 * processors, such as the NUMA nodes of two kinds of memory, there is one. */
Parts topology_parts(Part part, hwloc_const_cpuset_t within);
int topology_count(Part part, hwloc_const_cpuset_t within);

/* What the job counts as a core. */
Part topology_cpu(void);

/* The processors of a list such as "0,2-3" of cores, or "1:0-2;2:*" of packages and their cores, in hwloc's
 * logical numbers. `what` is for messages. The caller frees the set, as for the next two. */
hwloc_cpuset_t topology_cores_listed(const char *list, const char *what);

/* The same for a list of the kernel's numbers. Those that the caller may not use are left out. */
hwloc_cpuset_t topology_processors_listed(const char *list, const char *what);

/* The processors of a core of --cpu-set, counted in the order of that list and round again. */
hwloc_cpuset_t topology_core_of_cpu_set(int index);

/* Applies -membind to the calling thread, whose children inherit it. */
void topology_bind_memory(void);
