/* Equal shares of a machine's processors. */
#pragma once

#include <hwloc.h>
#include <stdbool.h>

/* Adds a share of `within` to each rank's set. False if there are more ranks than processors. */
bool shares_divide(hwloc_const_cpuset_t within, int ranks, hwloc_cpuset_t *sets);
