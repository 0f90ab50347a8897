/* Every form of rank map, and random selections from each, against a plain array. */
#include "src/comm/rank_map.h"
#include "tests/support/check.h"

#include <limits.h>
#include <mpi.h>

enum { ROUNDS = 4000, SIZE_LIMIT = 40, DEPTH = 3 };

typedef struct {
    int size;
    int peers[SIZE_LIMIT];
} Plain;

static uint64_t seed;
static int seen[RANK_MAP_TABLE + 1];

static int below(int bound)
{
    return (int)test_random(&seed, bound);
}

static void shuffle(Plain *list)
{
    for (int i = list->size - 1; i > 0; i--) {
        const int other = below(i + 1), kept = list->peers[i];
        list->peers[i] = list->peers[other];
        list->peers[other] = kept;
    }
}

static int plain_rank(const Plain *plain, int peer)
{
    for (int rank = 0; rank < plain->size; rank++)
        if (plain->peers[rank] == peer)
            return rank;
    return -1;
}

static Plain blocks(int first, int size, int block, int stride)
{
    Plain plain = {.size = size};
    for (int i = 0; i < size; i++)
        plain.peers[i] = first + i / block * stride + i % block;
    return plain;
}

static void check_map(const RankMap *map, const Plain *plain)
{
    seen[map->form]++;
    CHECK_EQUAL(map->size, plain->size);
    CHECK_EQUAL(map->table != NULL, map->form == RANK_MAP_TABLE);
    for (int rank = 0; rank < plain->size; rank++) {
        CHECK_EQUAL(rank_map_peer(map, rank), plain->peers[rank]);
        for (int64_t peer = plain->peers[rank] - 9; peer <= plain->peers[rank] + 9LL; peer++)
            if (peer >= 0 && peer <= INT_MAX)
                CHECK_EQUAL(rank_map_rank(map, (int)peer), plain_rank(plain, (int)peer));
    }
    CHECK_EQUAL(rank_map_rank(map, 0), plain_rank(plain, 0));
    CHECK_EQUAL(rank_map_rank(map, INT_MAX), plain_rank(plain, INT_MAX));
}

static int plain_compare(const Plain *a, const Plain *b)
{
    for (int rank = 0; rank < a->size; rank++)
        if (plain_rank(b, a->peers[rank]) < 0)
            return MPI_UNEQUAL;
    if (a->size != b->size)
        return MPI_UNEQUAL;
    return memcmp(a->peers, b->peers, a->size * sizeof *a->peers) == 0 ? MPI_IDENT : MPI_SIMILAR;
}

/* Distinct ranks below `size`: a regular pattern, perhaps backwards, or a random one. */
static Plain random_ranks(int size)
{
    const int block = 1 + below(3), stride = block + below(3), first = below(3);
    const bool regular = below(3), backwards = !below(4);
    Plain ranks = {0};
    for (int rank = regular ? first : 0; rank < size; rank++)
        if (!regular || (rank - first) % stride < block)
            ranks.peers[ranks.size++] = backwards ? size - 1 - rank : rank;
    if (!regular)
        shuffle(&ranks);
    if (below(2))
        ranks.size = below(ranks.size + 1);
    return ranks;
}

/* Each selection outlives its parent, so a shared table has to count its owners. */
static void check_selections(RankMap map, Plain plain)
{
    for (int depth = 0; depth < DEPTH; depth++) {
        const Plain ranks = random_ranks(plain.size);
        Plain chosen = {.size = ranks.size};
        for (int i = 0; i < ranks.size; i++)
            chosen.peers[i] = plain.peers[ranks.peers[i]];
        RankMap child;
        CHECK(rank_map_from_ranks(&child, &map, ranks.peers, ranks.size));
        CHECK_EQUAL(rank_map_compare(&child, &map), plain_compare(&chosen, &plain));
        if (plain_compare(&chosen, &plain) == MPI_IDENT)
            CHECK(child.table == map.table);
        rank_map_clear(&map);
        check_map(&child, &chosen);
        map = child;
        plain = chosen;
    }
    rank_map_clear(&map);
}

static void check_round(void)
{
    const int size = 1 + below(SIZE_LIMIT), block = 1 + below(5), gap = below(2) ? below(6) : below(1000000);
    const int span = (size / block + 1) * (block + gap);
    const int lowest = below(3) ? below(2) * below(50) : INT_MAX - span - block;
    const bool descending = below(2), regular = below(4);
    Plain plain = descending ? blocks(lowest + span, size, block, -block - gap)
                             : blocks(lowest, size, block, block + gap);
    if (!regular)
        shuffle(&plain);

    RankMap map;
    CHECK(rank_map_from_peers(&map, plain.peers, plain.size));
    check_map(&map, &plain);
    if (regular && (size <= block || (!descending && !gap)))
        CHECK_EQUAL(map.form, RANK_MAP_OFFSET);
    else if (regular)
        CHECK_EQUAL(map.form, block == 1 ? RANK_MAP_STRIDE : RANK_MAP_BLOCKS);
    check_selections(map, plain);
}

int main(void)
{
    seed = test_seed();
    for (int round = 0; round < ROUNDS; round++)
        check_round();
    for (int form = 0; form <= RANK_MAP_TABLE; form++)
        CHECK(seen[form] > ROUNDS / 20);
    return 0;
}
