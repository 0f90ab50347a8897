/* Places ranks on hwloc's topology, builds the library's trees for them, and counts the cache lines that a
 * short collective moves. Nothing runs. For one thread; a failure ends the program.
 *
 * A transfer is one rank's read of another's slot, as src/coll/direct_tree.c makes them, with data that fits
 * the slot's first line. Left out are a writer's taking its line back, and the words that say which slots are
 * free again, which a rank that runs ahead reads about once in SHARED_SLOTS calls. */
#pragma once

#include "src/coll/node_tree.h"

/* The indices of a Location. */
enum { LEVEL_PACKAGE, LEVEL_NUMA, LEVEL_CACHE };

typedef enum {
    PLACE_PACKED,     /* on the cores in their order */
    PLACE_ROUND_ROBIN /* on the NUMA nodes in turn */
} Placing;

typedef enum { SMALL_BARRIER, SMALL_BCAST, SMALL_REDUCE, SMALL_ALLREDUCE, SMALL_KINDS } SmallKind;

/* Each array has an entry for each rank. */
typedef struct {
    int size;
    Location *locations;
    NodeTree *by_location, *ordered; /* as in SharedBuffer */
    NodeTree *flat;                  /* all ranks are the top group */
} Node;

typedef struct {
    int all, across[LOCATION_LEVELS];
    int chain;   /* the most transfers of which each has to wait for the one before */
    int busiest; /* the most that one rank reads */
} Transfers;

int topology_cores(void);

/* One rank on a core, for as long as there are cores. */
Node node_make(int size, Placing placing, int fan_in);
void node_free(Node *node);

/* Rank 0 is the root. */
Transfers transfers_of_tree(const Node *node, SmallKind kind);
Transfers transfers_of_flat(const Node *node, SmallKind kind);
