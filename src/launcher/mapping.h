/* PMI-1's map from ranks to hosts, PMI_process_mapping.
 *
 * In "(vector,(first,hosts,ranks),...)", `hosts` hosts from `first` on take `ranks` consecutive ranks each,
 * block after block, and the whole repeats until the job is placed. Hydra also writes a host alone for one
 * rank on it, and "[...]xN" for blocks that come N times. Slurm writes a block for each change in the number
 * of ranks, so there may be one for every host. */
#pragma once

#include "endpoints/base/result.h"

typedef struct {
    int size;         /* of the job; blocks past its last rank are left out */
    long long period; /* the ranks in all blocks */
    size_t count, capacity;
    struct PmiBlock {
        int start; /* its first rank */
        int first, hosts, ranks;
    } * blocks;
} PmiMapping;

/* False if the text is malformed. `mapping` is zeroed, or is an earlier one to replace. */
bool pmi_mapping_parse(const char *text, int size, PmiMapping *mapping);

/* Any thread may call these. The second counts the job's ranks on a host. */
int pmi_mapping_host(const PmiMapping *mapping, int rank);
int pmi_mapping_count(const PmiMapping *mapping, int host);
