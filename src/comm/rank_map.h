/* The peers of an ordered set of processes. A regular set takes no memory beyond this struct; any other
 * shares a table with its copies. A map never changes, so any thread may read it. A zeroed map is empty. */
#pragma once

#include "locks/compiler.h"

typedef enum {
    RANK_MAP_OFFSET, /* first + rank; the identity if `first` is 0 */
    RANK_MAP_STRIDE, /* first + rank * stride */
    RANK_MAP_BLOCKS, /* runs of `block` consecutive peers, which start `stride` apart */
    RANK_MAP_TABLE
} RankMapForm;

typedef struct {
    _Atomic int references;
    int entries[]; /* the peer of each rank; then the ranks, in the order of their peers */
} RankTable;

typedef struct {
    RankMapForm form;
    int first, size, stride, block;
    RankTable *table;
} RankMap;

static ALWAYS_INLINE int rank_map_peer(const RankMap *map, int rank)
{
    if (LIKELY(map->form == RANK_MAP_OFFSET))
        return map->first + rank;
    if (map->form == RANK_MAP_STRIDE)
        return map->first + rank * map->stride;
    if (map->table)
        return map->table->entries[rank];
    return map->first + rank / map->block * map->stride + rank % map->block;
}

/* The rank of a peer, or -1 if it is not in the map. At worst a binary search. */
int rank_map_rank(const RankMap *map, int peer);

static inline RankMap rank_map_range(int first, int size)
{
    return (RankMap){.form = RANK_MAP_OFFSET, .first = first, .size = size};
}

/* The smallest form for distinct peers. These fail only without memory, and leave an empty map then.
 * NULL for `ranks` stands for 0 to size - 1. */
bool rank_map_from_peers(RankMap *map, const int *peers, int size);
bool rank_map_from_ranks(RankMap *map, const RankMap *parent, const int *ranks, int size);

/* The heap that it takes, which it may share. */
static inline size_t rank_map_bytes(const RankMap *map)
{
    return map->table ? 2 * (size_t)map->size * sizeof *map->table->entries : 0;
}

/* Another owner of the same map. Each owner calls rank_map_clear. */
RankMap rank_map_share(const RankMap *map);
void rank_map_clear(RankMap *map);

/* MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL. */
int rank_map_compare(const RankMap *a, const RankMap *b);
