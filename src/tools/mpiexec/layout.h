/* Which host has each rank, in a form whose size does not grow with a regular job. Only hosts that have ranks
 * count, and they are numbered in the order of their first ranks. */
#pragma once

#include "src/tools/mpiexec/placement.h"

/* `hosts` hosts from `first` on take `ranks` neighbouring ranks each. */
typedef struct {
    int first, hosts, ranks;
} Block;

/* The blocks repeat until they have placed `size` ranks. */
typedef struct {
    int size;
    Block *blocks;
    int count;
} Layout;

/* Also sets `used`, which has room for all of options.hosts, to their indexes there. Returns how many. */
int layout_from_places(Layout *layout, const Place *places, int *used);

/* An array with the host of each rank, which the caller frees. */
int *layout_hosts(const Layout *layout);

/* In the form of PMI_process_mapping. The caller frees it. */
char *layout_mapping(const Layout *layout);
