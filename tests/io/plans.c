/* How many ranks aggregate, and which, in jobs too large to run. */
#include "src/io/plan.h"
#include "tests/support/test.h"

enum { NODES_MOST = 1000 };

typedef struct {
    int ranks, nodes;
    int (*node_of)(const void *job, int rank);
    int targets, hinted;
    int aggregators;
} Job;

static int in_blocks(const void *job, int rank)
{
    return rank / (((const Job *)job)->ranks / ((const Job *)job)->nodes);
}

static int in_turn(const void *job, int rank)
{
    return rank % ((const Job *)job)->nodes;
}

/* All nodes but the first have one rank. */
static int lopsided(const void *job, int rank)
{
    const int node = rank - (((const Job *)job)->ranks - ((const Job *)job)->nodes);
    return node > 0 ? node : 0;
}

/* No rank aggregates twice, and no node has two more than another that has a rank to spare. */
static void check_spread(const Job *job, const Plan *plan)
{
    int given[NODES_MOST] = {0}, ranks[NODES_MOST] = {0}, most = 0;
    bool *taken = calloc(job->ranks, sizeof *taken);
    for (int rank = 0; rank < job->ranks; rank++)
        ranks[job->node_of(job, rank)]++;
    for (int i = 0; i < plan->aggregators; i++) {
        CHECK(!taken[plan->ranks[i]]);
        taken[plan->ranks[i]] = true;
        most = (int)size_max(most, ++given[job->node_of(job, plan->ranks[i])]);
    }
    for (int node = 0; node < job->nodes; node++)
        CHECK(given[node] >= most - 1 || given[node] == ranks[node]);
    free(taken);
}

static void check_job(const Job *job)
{
    Placement placement;
    CHECK(placement_make(&placement, job->ranks, 0, job->node_of, job));
    Comm comm = {.size = job->ranks};
    File file = {.comm = &comm,
                 .placement = &placement,
                 .system.striping = {1 << 20, job->targets},
                 .hints.aggregators = job->hinted};
    CHECK_EQUAL(plan_count_aggregators(&file), job->aggregators);
    Survey *survey = calloc(1, sizeof *survey + job->ranks * sizeof(Share));
    *survey =
        (Survey){.demanded = true, .sparsest = 1, .window_size = 1 << 22, .aggregators = job->aggregators};
    survey->shares[0] = (Share){{0, 1LL << 40}, 1LL << 40};
    Plan plan = {.file = &file};
    CHECK(plan_make(&plan, survey));
    check_spread(job, &plan);
    free(plan.ranks);
    free(survey);
    placement_clear(&placement);
}

int main(void)
{
    static const Job jobs[] = {{3, 1, in_blocks, 0, 0, 3},      {128, 1, in_blocks, 0, 0, 16},
                               {384, 3, in_blocks, 0, 0, 18},   {128000, 1000, in_blocks, 0, 0, 1000},
                               {6400, 50, in_turn, 0, 0, 50},   {40, 40, in_turn, 0, 0, 40},
                               {131, 4, lopsided, 0, 0, 16},    {131, 4, lopsided, 0, 4, 4},
                               {6400, 50, in_turn, 0, 75, 75},  {8, 2, in_turn, 0, 99, 8},
                               {6400, 50, in_blocks, 8, 0, 48}, {6400, 50, in_blocks, 72, 0, 72},
                               {6400, 50, in_blocks, 1, 0, 16}, {6400, 50, in_blocks, 8, 5, 5},
                               {20, 2, in_blocks, 72, 0, 18},   {20, 2, in_blocks, 71, 0, 16}};
    test_start(MPI_THREAD_SINGLE);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        check_job(&jobs[i]);
    return test_finish();
}
