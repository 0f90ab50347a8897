/* Each form of each collective, and what is particular to those that do not block. */
#include "tests/coll/trial.h"

static uint64_t shared_random;

static void check_every_form(MPI_Comm comm, bool second)
{
    for (Kind kind = 0; kind < KINDS; kind++) {
        for (int variant = 0; variant < 2 * FORMS; variant++) {
            Trial trial =
                trial_draw(comm, second, kind, 1 + (int)test_random(&shared_random, 20), &shared_random);
            trial.form = (Form)(variant / 2);
            trial.wide = variant % 2;
            trial_run(&trial);
        }
    }
}

/* Past the eager size and the thresholds as they are shipped. */
static void check_long_data(void)
{
    for (Kind kind = 0; kind < KINDS; kind++) {
        const bool vector = kind == BCAST || kind == REDUCE || kind == ALLREDUCE || kind >= SCAN;
        const Trial trial = trial_draw(MPI_COMM_WORLD, false, kind, vector ? 100003 : 5003, &shared_random);
        trial_run(&trial);
    }
}

/* Rank 0 enters only once the last rank, which has already entered, has seen that it cannot leave. */
static void check_barrier_holds(Form form)
{
    const int last = world_size - 1;
    MPI_Request request;
    int done = 0;
    if (world_rank == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, last, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (form == PERSISTENT) {
        MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &request);
        MPI_Start(&request);
    } else {
        MPI_Ibarrier(MPI_COMM_WORLD, &request);
    }
    for (int i = 0; world_rank == last && i < 20; i++) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        CHECK(!done);
    }
    if (world_rank == last)
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    if (form == PERSISTENT)
        MPI_Request_free(&request);
}

/* The latecomer keeps the others waiting long enough to sleep. */
static void check_blocking_barrier_holds(void)
{
    for (int late = 0; late < world_size; late++) {
        if (world_rank == late)
            usleep(5000);
        double entered = MPI_Wtime();
        MPI_Barrier(MPI_COMM_WORLD);
        const double left = MPI_Wtime();
        MPI_Bcast(&entered, 1, MPI_DOUBLE, late, MPI_COMM_WORLD);
        CHECK(entered <= left);
    }
}

/* A root runs ahead until it has to sleep, and loses nothing. */
static void check_running_ahead(void)
{
    enum { CALLS = 40 };
    if (world_rank == 1)
        usleep(10000);
    for (int i = 0; i < CALLS; i++) {
        int value = world_rank ? -1 : i;
        MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
        CHECK_EQUAL(value, i);
    }
    if (world_rank == 1)
        usleep(10000);
    for (int i = 0; i < CALLS; i++) {
        int sum = -1;
        MPI_Reduce(&i, &sum, 1, MPI_INT, MPI_SUM, 1, MPI_COMM_WORLD);
        CHECK_EQUAL(sum, world_rank == 1 ? i * world_size : -1);
    }
}

/* Calls like the one before take a shorter way, which has to notice each change. */
static void check_repeated_allreduce(void)
{
    enum { MOST = 70 };
    int64_t in[MOST], out[MOST];
    for (int call = 0; call < 4 * MOST; call++) {
        const int count = call % MOST;
        const bool most = call / 5 % 2, in_place = call % 3 == 0;
        for (int i = 0; i < MOST; i++)
            in[i] = out[i] = call + i + world_rank;
        MPI_Allreduce(in_place ? MPI_IN_PLACE : in, out, count, call / 7 % 2 ? MPI_INT64_T : MPI_UINT64_T,
                      most ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD);
        for (int i = 0; i < count; i++)
            CHECK_EQUAL(out[i], most ? call + i + world_size - 1
                                     : (2 * (call + i) + world_size - 1) * world_size / 2);
        CHECK_EQUAL(out[count], in[count]);
    }
}

/* Pairs have padding, and an odd size when packed. */
static void check_pairs(int count)
{
    struct {
        double value;
        int index;
    } *pairs = test_alloc((size_t)count * sizeof *pairs);
    for (int i = 0; i < count; i++) {
        pairs[i].value = (world_rank + i) % world_size;
        pairs[i].index = world_rank;
    }
    MPI_Allreduce(MPI_IN_PLACE, pairs, count, MPI_DOUBLE_INT, MPI_MINLOC, MPI_COMM_WORLD);
    for (int i = 0; i < count; i++)
        CHECK(pairs[i].value == 0 && (pairs[i].index + i) % world_size == 0);
    free(pairs);
}

/* Rank 0 finishes its collective only if the others advance theirs while they wait for something else. */
static void check_progress_elsewhere(bool in_barrier)
{
    MPI_Comm comm;
    MPI_Request request;
    int sum = 1;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm, &request);
    if (world_rank == 0)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (in_barrier)
        MPI_Barrier(MPI_COMM_WORLD);
    else
        MPI_Sendrecv(NULL, 0, MPI_BYTE, (world_rank + 1) % world_size, 0, NULL, 0, MPI_BYTE,
                     (world_rank + world_size - 1) % world_size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(sum, world_size);
    MPI_Comm_free(&comm);
}

/* Many at once, again and again, each rank starting them in an order of its own. */
static void check_persistent_order(void)
{
    enum { COUNT = 12 };
    MPI_Request requests[COUNT];
    int values[COUNT];
    for (int i = 0; i < COUNT; i++) {
        if (i % 2)
            MPI_Allreduce_init(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL,
                               &requests[i]);
        else
            MPI_Bcast_init(&values[i], 1, MPI_INT, i % world_size, MPI_COMM_WORLD, MPI_INFO_NULL,
                           &requests[i]);
    }
    for (int pass = 1; pass <= 3; pass++) {
        for (int i = 0; i < COUNT; i++)
            values[i] = i % 2 || world_rank == i % world_size ? pass * i : -1;
        for (int i = 0; i < COUNT; i++)
            MPI_Start(&requests[(i + 5 * world_rank) % COUNT]);
        MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < COUNT; i++)
            CHECK_EQUAL(values[i], pass * i * (i % 2 ? world_size : 1));
    }
    for (int i = 0; i < COUNT; i++)
        MPI_Request_free(&requests[i]);
}

/* The standard forbids this order, but programs that were tested on other MPIs have it. */
static void check_nonblocking_across_blocking(void)
{
    MPI_Comm fresh; /* which has no shared memory yet */
    MPI_Comm_dup(MPI_COMM_WORLD, &fresh);
    MPI_Request request;
    int sum, highest = -1;
    if (world_rank != 0)
        MPI_Allreduce(&world_rank, &highest, 1, MPI_INT, MPI_MAX, fresh);
    MPI_Iallreduce(&(int){100}, &sum, 1, MPI_INT, MPI_SUM, fresh, &request);
    if (world_rank == 0)
        MPI_Allreduce(&world_rank, &highest, 1, MPI_INT, MPI_MAX, fresh);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(sum, 100 * world_size);
    CHECK_EQUAL(highest, world_size - 1);
    MPI_Comm_free(&fresh);
}

static void check_handles_freed_early(void)
{
    MPI_Comm comm;
    MPI_Datatype type, types[RANKS_MAX];
    MPI_Op op;
    MPI_Request requests[2];
    uint64_t value[2] = {0, (1ULL << 32) + 1}, exchanged[RANKS_MAX][2];
    int counts[RANKS_MAX], displacements[RANKS_MAX];
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Type_dup(holed_type, &type);
    MPI_Op_create(compose_all, false, &op);
    for (int i = 0; i < world_size; i++) {
        MPI_Type_dup(holed_type, &types[i]);
        counts[i] = 1;
        displacements[i] = i * (int)sizeof *exchanged;
        exchanged[i][1] = (uint64_t)world_rank;
    }
    MPI_Allreduce_init(MPI_IN_PLACE, value, 1, type, op, comm, MPI_INFO_NULL, &requests[0]);
    MPI_Ialltoallw(MPI_IN_PLACE, NULL, NULL, NULL, exchanged, counts, displacements, types, comm,
                   &requests[1]);
    for (int i = 0; i < world_size; i++)
        MPI_Type_free(&types[i]);
    MPI_Type_free(&type);
    MPI_Op_free(&op);
    MPI_Comm_free(&comm);
    MPI_Start(&requests[0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    CHECK_EQUAL(value[1], (1ULL << 32) + (uint64_t)world_size);
    for (int i = 0; i < world_size; i++)
        CHECK_EQUAL(exchanged[i][1], i);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    shared_random = test_seed();
    trials_start();
    check_every_form(MPI_COMM_WORLD, false);
    MPI_Comm half, both;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - world_rank % 2, 0, &both);
    check_every_form(both, world_rank % 2);
    MPI_Comm_free(&both);
    MPI_Comm_free(&half);

    check_long_data();
    check_barrier_holds(NONBLOCKING);
    check_barrier_holds(PERSISTENT);
    check_blocking_barrier_holds();
    check_running_ahead();
    check_repeated_allreduce();
    check_pairs(3);
    check_pairs(25000);
    check_progress_elsewhere(false);
    check_progress_elsewhere(true);
    check_persistent_order();
    check_nonblocking_across_blocking();
    check_handles_freed_early();
    trials_finish();
    return test_finish();
}
