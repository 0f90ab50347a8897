/* Finding the smallest form of a rank map, and the way back from peers to ranks. */
#include "src/comm/rank_map.h"

#include "endpoints/base/memory.h"

#include <mpi.h>

static int table_rank(const RankMap *map, int peer)
{
    const int *peers = map->table->entries, *sorted = peers + map->size;
    int low = 0, high = map->size;
    while (low < high) {
        const int middle = low + (high - low) / 2;
        if (peers[sorted[middle]] < peer)
            low = middle + 1;
        else
            high = middle;
    }
    return low < map->size && peers[sorted[low]] == peer ? sorted[low] : -1;
}

int rank_map_rank(const RankMap *map, int peer)
{
    if (map->table)
        return table_rank(map, peer);
    const int64_t distance = (int64_t)peer - map->first;
    int64_t rank = distance;
    if (map->form != RANK_MAP_OFFSET) {
        /* The block that starts at the peer or nearest below it. */
        const int64_t stride = map->stride;
        const int64_t block = stride > 0      ? distance / stride
                              : distance >= 0 ? 0
                                              : (distance + 1) / stride + 1;
        const int64_t within = distance - block * stride;
        rank = within >= 0 && within < map->block ? block * map->block + within : -1;
    }
    return rank >= 0 && rank < map->size ? (int)rank : -1;
}

static int by_peer(const void *a, const void *b, void *peers)
{
    const int left = ((const int *)peers)[*(const int *)a], right = ((const int *)peers)[*(const int *)b];
    return (left > right) - (left < right);
}

static int chosen_peer(const RankMap *parent, const int *ranks, int index)
{
    return rank_map_peer(parent, ranks ? ranks[index] : index);
}

static bool make_table(RankMap *map, const RankMap *parent, const int *ranks, int size)
{
    RankTable *table = memory_alloc(sizeof *table + 2 * (size_t)size * sizeof *table->entries);
    if (!table)
        return false;
    atomic_init(&table->references, 1);
    for (int i = 0; i < size; i++) {
        table->entries[i] = chosen_peer(parent, ranks, i);
        table->entries[size + i] = i;
    }
    qsort_r(table->entries + size, size, sizeof *table->entries, by_peer, table->entries);
    *map = (RankMap){.form = RANK_MAP_TABLE, .size = size, .table = table};
    return true;
}

static bool is_whole(const RankMap *parent, const int *ranks, int size)
{
    for (int i = 0; ranks && i < size; i++)
        if (ranks[i] != i)
            return false;
    return size == parent->size;
}

bool rank_map_from_ranks(RankMap *map, const RankMap *parent, const int *ranks, int size)
{
    *map = (RankMap){0};
    if (size == 0)
        return true;
    if (is_whole(parent, ranks, size)) {
        *map = rank_map_share(parent);
        return true;
    }
    const int first = chosen_peer(parent, ranks, 0);
    int block = 1;
    while (block < size && chosen_peer(parent, ranks, block) - first == block)
        block++;
    if (block == size) {
        *map = rank_map_range(first, size);
        return true;
    }
    const int stride = chosen_peer(parent, ranks, block) - first;
    for (int i = block; i < size; i++)
        if (chosen_peer(parent, ranks, i) != first + (int64_t)(i / block) * stride + i % block)
            return make_table(map, parent, ranks, size);
    *map = (RankMap){block == 1 ? RANK_MAP_STRIDE : RANK_MAP_BLOCKS, first, size, stride, block, NULL};
    return true;
}

bool rank_map_from_peers(RankMap *map, const int *peers, int size)
{
    const RankMap identity = rank_map_range(0, INT32_MAX);
    return rank_map_from_ranks(map, &identity, peers, size);
}

RankMap rank_map_share(const RankMap *map)
{
    if (map->table)
        atomic_fetch_add_explicit(&map->table->references, 1, memory_order_relaxed);
    return *map;
}

void rank_map_clear(RankMap *map)
{
    if (map->table && atomic_fetch_sub_explicit(&map->table->references, 1, memory_order_acq_rel) == 1)
        free(map->table);
    *map = (RankMap){0};
}

int rank_map_compare(const RankMap *a, const RankMap *b)
{
    if (a->size != b->size)
        return MPI_UNEQUAL;
    int result = MPI_IDENT;
    for (int rank = 0; rank < a->size; rank++) {
        const int peer = rank_map_peer(a, rank);
        if (peer == rank_map_peer(b, rank))
            continue;
        if (rank_map_rank(b, peer) < 0)
            return MPI_UNEQUAL;
        result = MPI_SIMILAR;
    }
    return result;
}
