/* Equal shares of a machine's processors. */
#pragma once

#include <hwloc.h>
#include <stdbool.h>

/* Allocates a set for each rank. False if there are more ranks than processors. */
bool shares_divide(hwloc_topology_t topology, int ranks, hwloc_cpuset_t *sets);
