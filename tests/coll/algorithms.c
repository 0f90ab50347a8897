/* Every algorithm against the definition, for each number of ranks up to the job's, in shuffled order. The
 * settings are changed from inside, between collectives, so that one job reaches them all. */
#include "src/core/settings.h"
#include "tests/coll/trial.h"

#include <math.h>

/* The first three force algorithms. The next two choose by shrunk thresholds, the first of them with deep
 * trees in shared memory. The last is as shipped. */
enum { FORCED_ROUNDS = 3, DEEP_ROUND = FORCED_ROUNDS, SHRUNK_ROUND, ROUNDS = 6, SMALL_NODE = 3 };

static uint64_t shared_random;

static void set_round(int round)
{
    for (const Setting *setting = settings; setting < settings + setting_count; setting++) {
        if (strncmp(setting->name, "STRAND_COLL_", strlen("STRAND_COLL_")) != 0)
            continue;
        const bool forces = setting->kind == SETTING_IS_CHOICE && strncmp(setting->choices, "auto|", 5) == 0;
        CHECK(!forces || choices_count(setting->choices) - 1 <= FORCED_ROUNDS);
        *setting->number = forces && round < FORCED_ROUNDS ? 1 + round % (choices_count(setting->choices) - 1)
                                                           : setting->initial;
    }
    setting_coll_direct_after = 2;
    if (round < FORCED_ROUNDS)
        setting_coll_direct = SETTING_OFF;
    if (round == DEEP_ROUND)
        setting_coll_fan_in = 2 + (int64_t)test_random(&shared_random, 2);
    if (round <= SHRUNK_ROUND) {
        setting_coll_short_bytes = 300;
        setting_coll_block_bytes = 24;
        setting_coll_share_bytes = 200;
        setting_coll_chunk_bytes = 700;
        setting_coll_header_bytes = 20;
        setting_coll_few_ranks = 4;
        setting_coll_slice_bytes = 4096;
        setting_coll_whole_bytes = 64;
    }
}

static int draw_count(Kind kind, bool long_one, uint64_t *random)
{
    const bool vector = kind == BCAST || kind == REDUCE || kind == ALLREDUCE || kind >= SCAN;
    return (int)test_random(random, !long_one ? 6 : vector ? 1500 : 60);
}

/* Sums that depend on their grouping come out the same in every rank, call and form, and on one node in every
 * kind of reduction. */
static void check_rounding(MPI_Comm comm, int count, bool on_one_level)
{
    enum { MOST = 700 };
    double in[MOST], first[MOST], again[MOST];
    uint64_t random = shared_random + (uint64_t)world_rank;
    for (int i = 0; i < count; i++)
        in[i] = ldexp(test_random(&random, 1U << 31) / 3.0, (int)test_random(&random, 8));
    IN_FORM(NONBLOCKING, Allreduce, Iallreduce, , in, first, count, MPI_DOUBLE, MPI_SUM, comm);
    for (int repeat = 0; repeat < 2; repeat++) {
        MPI_Allreduce(in, again, count, MPI_DOUBLE, MPI_SUM, comm);
        for (int i = 0; i < count; i++)
            CHECK(again[i] == first[i]);
    }
    MPI_Bcast(again, count, MPI_DOUBLE, 0, comm);
    for (int i = 0; i < count; i++)
        CHECK(again[i] == first[i]);
    if (!on_one_level)
        return;

    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    for (Form form = BLOCKING; form <= NONBLOCKING; form++) {
        IN_FORM(form, Reduce_scatter_block, Ireduce_scatter_block, , in, again, count / size, MPI_DOUBLE,
                MPI_SUM, comm);
        CHECK(memcmp(again, first + (size_t)rank * (size_t)(count / size),
                     (size_t)(count / size) * sizeof *first) == 0);
        IN_FORM(form, Reduce, Ireduce, , in, again, count, MPI_DOUBLE, MPI_SUM, size / 2, comm);
        CHECK(rank != size / 2 || memcmp(again, first, (size_t)count * sizeof *first) == 0);
    }
    IN_FORM(NONBLOCKING, Scan, Iscan, , in, first, count, MPI_DOUBLE, MPI_SUM, comm);
    MPI_Scan(in, again, count, MPI_DOUBLE, MPI_SUM, comm);
    CHECK(memcmp(again, first, (size_t)count * sizeof *first) == 0);
}

static void try_all(MPI_Comm parent, bool second, int round, int node_ranks)
{
    MPI_Comm comm;
    int inter;
    MPI_Comm_dup(parent, &comm);
    MPI_Comm_test_inter(comm, &inter);
    set_round(round);
    if (node_ranks)
        setting_coll_node_ranks = node_ranks;
    for (int long_one = 0; long_one < 2; long_one++) {
        CHECK_EQUAL(MPI_Barrier(comm), MPI_SUCCESS);
        for (Kind kind = 0; kind < KINDS; kind++) {
            const Trial trial =
                trial_draw(comm, second, kind, draw_count(kind, long_one, &shared_random), &shared_random);
            trial_run(&trial);
        }
        if (!inter && round >= DEEP_ROUND)
            check_rounding(comm, long_one ? 300 + 400 * (round % 2) : 5 + 15 * (round % 2),
                           !node_ranks && !setting_simulated_nodes);
    }
    MPI_Comm_free(&comm);
}

/* Two groups, of `size` ranks and of the rest, work at the same time. */
static void try_split(int size, bool divide_nodes)
{
    int order[RANKS_MAX] = {0}, place = 0;
    const bool shuffled = test_random(&shared_random, 3);
    for (int i = 0; i < world_size; i++) {
        const int other = shuffled ? (int)test_random(&shared_random, (uint32_t)i + 1) : i;
        order[i] = order[other];
        order[other] = i;
    }
    while (order[place] != world_rank)
        place++;
    const bool second = size && place >= size;
    MPI_Comm group, both;
    MPI_Comm_split(MPI_COMM_WORLD, second, place, &group);
    for (int round = 0; round < ROUNDS; round++) {
        try_all(group, false, round, 0);
        if (divide_nodes)
            try_all(group, false, round, SMALL_NODE);
    }
    if (size) {
        MPI_Intercomm_create(group, 0, MPI_COMM_WORLD, order[second ? 0 : size], 0, &both);
        try_all(both, second, size % ROUNDS, size % 2 ? SMALL_NODE : 0);
        MPI_Comm_free(&both);
    }
    MPI_Comm_free(&group);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    CHECK(world_size <= RANKS_MAX);
    shared_random = test_seed();
    trials_start();
    for (int size = 0; size <= world_size / 2; size++)
        try_split(size, !setting_simulated_nodes);
    trials_finish();
    return test_finish();
}
