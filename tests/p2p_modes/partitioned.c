/* Partitioned communication from rank 0 to rank 1. */
#include "tests/support/test.h"

#include <sched.h>

enum { THREADS = 4, PARTS = 24, ROUNDS = 4 };

/* One side of a transfer of ints, which lie `step` apart. */
typedef struct {
    MPI_Request request;
    int *data;
    int partitions, count, step;
} Side;

static Side side_new(bool sending, int peer, int partitions, int count, int step, int tag, MPI_Comm comm)
{
    int *data = test_alloc((size_t)partitions * count * step * sizeof *data);
    MPI_Request request;
    MPI_Datatype type;
    MPI_Type_create_resized(MPI_INT, 0, step * (MPI_Aint)sizeof(int), &type);
    MPI_Type_commit(&type);
    const int error = sending ? (step > 1 ? MPI_Psend_init_c : MPI_Psend_init)(
                                    data, partitions, count, type, peer, tag, comm, MPI_INFO_NULL, &request)
                              : (step > 1 ? MPI_Precv_init_c : MPI_Precv_init)(
                                    data, partitions, count, type, peer, tag, comm, MPI_INFO_NULL, &request);
    CHECK_EQUAL(error, MPI_SUCCESS);
    MPI_Type_free(&type);
    return (Side){request, data, partitions, count, step};
}

static Side side_in_world(int partitions, int count, int step)
{
    return side_new(world_rank == 0, 1 - world_rank, partitions, count, step, 7, MPI_COMM_WORLD);
}

static void side_free(Side *side)
{
    CHECK_EQUAL(MPI_Request_free(&side->request), MPI_SUCCESS);
    free(side->data);
}

static void fill(const Side *side, int partition, int salt)
{
    for (int i = partition * side->count; i < (partition + 1) * side->count; i++)
        side->data[i * side->step] = salt + i;
}

static void verify(const Side *side, int partition, int salt)
{
    for (int i = partition * side->count * side->step; i < (partition + 1) * side->count * side->step; i++)
        CHECK_EQUAL(side->data[i], i % side->step ? 0 : salt + i / side->step);
}

static bool arrived(const Side *side, int partition)
{
    int flag;
    CHECK_EQUAL(MPI_Parrived(side->request, partition, &flag), MPI_SUCCESS);
    return flag;
}

static void await(const Side *side, int partition)
{
    while (!arrived(side, partition))
        sched_yield();
}

static void send_all(Side *side, int salt)
{
    MPI_Start(&side->request);
    for (int i = 0; i < side->partitions; i++)
        fill(side, i, salt);
    if (side->partitions)
        CHECK_EQUAL(MPI_Pready_range(0, side->partitions - 1, side->request), MPI_SUCCESS);
}

static void finish_receive(Side *side, int salt)
{
    MPI_Status status;
    int count;
    CHECK_EQUAL(MPI_Wait(&side->request, &status), MPI_SUCCESS);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(status.MPI_SOURCE == 0 && status.MPI_TAG == 7 && count == side->partitions * side->count);
    for (int i = 0; i < side->partitions; i++)
        verify(side, i, salt);
}

/* Nothing holds the sender back, so it may be rounds ahead. */
static void shapes(int sent_parts, int received_parts, int total, int sent_step, int received_step)
{
    const int partitions = world_rank == 0 ? sent_parts : received_parts;
    Side side = side_in_world(partitions, partitions ? total / partitions : 0,
                              world_rank == 0 ? sent_step : received_step);
    for (int round = 0; round < ROUNDS; round++) {
        if (world_rank == 0) {
            send_all(&side, round);
            CHECK_EQUAL(MPI_Wait(&side.request, MPI_STATUS_IGNORE), MPI_SUCCESS);
        } else {
            MPI_Start(&side.request);
            finish_receive(&side, round);
        }
    }
    side_free(&side);
}

/* A partition arrives once all the sender's partitions that it overlaps are ready, and no sooner. */
static void early_arrival(int count)
{
    Side side = world_rank == 0 ? side_in_world(3, 2 * count, 1) : side_in_world(2, 3 * count, 1);
    CHECK(world_rank == 0 || arrived(&side, 0));
    MPI_Start(&side.request);
    if (world_rank == 0) {
        fill(&side, 1, 5);
        fill(&side, 2, 5);
        MPI_Pready_list(2, (int[]){2, 1}, side.request);
        MPI_Barrier(MPI_COMM_WORLD);
        fill(&side, 0, 5);
        MPI_Pready(0, side.request);
        MPI_Wait(&side.request, MPI_STATUS_IGNORE);
    } else {
        await(&side, 1);
        verify(&side, 1, 5);
        CHECK(!arrived(&side, 0));
        MPI_Barrier(MPI_COMM_WORLD);
        finish_receive(&side, 5);
    }
    side_free(&side);
}

/* Requests match in the order of their making, even those never started, and never match other messages. */
static void matching(void)
{
    MPI_Comm comm;
    Side sides[3];
    int plain = world_rank == 0 ? 42 : 0;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int i = 0; i < 3; i++)
        sides[i] = side_new(world_rank == 0, 1 - world_rank, 2, 3, 1, 7, comm);
    side_free(&sides[0]);
    if (world_rank == 0) {
        send_all(&sides[2], 200);
        send_all(&sides[1], 100);
        MPI_Send(&plain, 1, MPI_INT, 1, 7, comm);
    } else {
        MPI_Recv(&plain, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
        Side unmatched = side_new(false, 0, 1, 1, 1, 8, comm);
        side_free(&unmatched);
    }
    CHECK_EQUAL(plain, 42);
    MPI_Comm_free(&comm);
    for (int i = 1; i < 3; i++) {
        if (world_rank == 0) {
            MPI_Wait(&sides[i].request, MPI_STATUS_IGNORE);
        } else {
            MPI_Start(&sides[i].request);
            finish_receive(&sides[i], 100 * i);
        }
        side_free(&sides[i]);
    }
}

static void self_and_nobody(void)
{
    Side to = side_new(false, 0, 2, 15000, 1, 7, MPI_COMM_SELF),
         from = side_new(true, 0, 3, 10000, 2, 7, MPI_COMM_SELF);
    send_all(&from, 1);
    MPI_Start(&to.request);
    MPI_Wait(&from.request, MPI_STATUS_IGNORE);
    finish_receive(&to, 1);
    side_free(&from);
    side_free(&to);

    MPI_Status status;
    Side side = side_new(world_rank == 0, MPI_PROC_NULL, 2, 1, 1, 7, MPI_COMM_WORLD);
    MPI_Start(&side.request);
    CHECK(world_rank == 0 ? MPI_Pready_range(0, 1, side.request) == MPI_SUCCESS : arrived(&side, 1));
    MPI_Wait(&side.request, &status);
    CHECK(world_rank == 0 || (status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG));
    side_free(&side);
}

static void send_to_self_and_free(int thread)
{
    Side side = side_new(true, 0, 4, 1, 1, 7, MPI_COMM_SELF);
    send_all(&side, thread);
    MPI_Wait(&side.request, MPI_STATUS_IGNORE);
    MPI_Iprobe(0, 0, MPI_COMM_SELF, &(int){0}, MPI_STATUS_IGNORE); /* the partitions arrive */
    side_free(&side);
}

/* The send is freed before the receive starts. */
static void self_across_threads(void)
{
    Side side = side_new(false, 0, 4, 1, 1, 7, MPI_COMM_SELF);
    test_threads(1, send_to_self_and_free);
    MPI_Start(&side.request);
    finish_receive(&side, 0);
    side_free(&side);
}

static void bad_marks(Side *side)
{
    CHECK_ERROR(MPI_Pready(0, side->request), MPI_ERR_REQUEST, "not active");
    MPI_Start(&side->request);
    for (int i = 0; i < 3; i++)
        fill(side, i, 1);
    MPI_Pready(1, side->request);
    CHECK_ERROR(MPI_Pready(3, side->request), MPI_ERR_ARG, "partition is 3");
    CHECK_ERROR(MPI_Pready_range(0, 2, side->request), MPI_ERR_ARG, "partition 1 has already");
    CHECK_ERROR(MPI_Pready_range(2, 0, side->request), MPI_ERR_ARG, "partition_low is 2");
    CHECK_ERROR(MPI_Pready_list(2, (int[]){0, -1}, side->request), MPI_ERR_ARG, "partition is -1");
    CHECK_ERROR(MPI_Parrived(side->request, 0, &(int){0}), MPI_ERR_REQUEST, "a partitioned send");
    CHECK_ERROR(MPI_Request_free(&side->request), MPI_ERR_REQUEST, "while it is active");
    CHECK_EQUAL(MPI_Pready_list(2, (int[]){0, 2}, side->request), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Wait(&side->request, MPI_STATUS_IGNORE), MPI_SUCCESS);
}

static void bad_arguments(void)
{
    MPI_Request request;
    int data[2] = {0};
    MPI_Comm world = MPI_COMM_WORLD;
    CHECK_ERROR(MPI_Psend_init(data, -1, 1, MPI_INT, 0, 0, world, MPI_INFO_NULL, &request), MPI_ERR_ARG,
                "partitions is -1");
    CHECK_ERROR(MPI_Psend_init(data, 4, INT64_MAX / 2, MPI_INT, 0, 0, world, MPI_INFO_NULL, &request),
                MPI_ERR_COUNT, "count is");
    CHECK_ERROR(MPI_Precv_init(data, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, world, MPI_INFO_NULL, &request),
                MPI_ERR_RANK, "source is MPI_ANY_SOURCE");
    CHECK_ERROR(MPI_Precv_init(data, 1, 1, MPI_INT, 0, MPI_ANY_TAG, world, MPI_INFO_NULL, &request),
                MPI_ERR_TAG, "tag is MPI_ANY_TAG");
    CHECK_ERROR(MPI_Precv_init(data, 1, 1, MPI_INT, 5, 0, world, MPI_INFO_NULL, &request), MPI_ERR_RANK,
                "source is 5");
    CHECK_ERROR(MPI_Pready(0, MPI_REQUEST_NULL), MPI_ERR_REQUEST, "MPI_REQUEST_NULL");

    Side side = world_rank == 0 ? side_in_world(3, 4, 1) : side_in_world(1, 6, 1);
    if (world_rank == 0) {
        bad_marks(&side);
    } else {
        MPI_Start(&side.request);
        CHECK_ERROR(MPI_Wait(&side.request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "have 48 bytes");
        verify(&side, 0, 1);
    }
    side_free(&side);
}

static Side shared;
static int shared_round;

/* The last thread waits for the request while the others still work on it. */
static void work(int thread)
{
    if (thread == THREADS && world_rank == 0)
        CHECK_EQUAL(MPI_Wait(&(MPI_Request){shared.request}, MPI_STATUS_IGNORE), MPI_SUCCESS);
    for (int partition = thread; thread < THREADS && partition < shared.partitions; partition += THREADS) {
        if (world_rank == 0) {
            fill(&shared, partition, shared_round);
            CHECK_EQUAL(MPI_Pready(partition, shared.request), MPI_SUCCESS);
        } else {
            await(&shared, partition);
            verify(&shared, partition, shared_round);
        }
    }
}

static void threads(int count)
{
    shared = world_rank == 0 ? side_in_world(PARTS, count, 1) : side_in_world(PARTS / 2, 2 * count, 2);
    for (shared_round = 0; shared_round < ROUNDS; shared_round++) {
        MPI_Start(&shared.request);
        test_threads(THREADS + 1, work);
        if (world_rank == 1)
            finish_receive(&shared, shared_round);
    }
    side_free(&shared);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    test_return_errors();
    shapes(1, 1, 10, 1, 1);
    shapes(6, 4, 24, 2, 3);
    shapes(2, 5, 40000, 1, 1);
    shapes(3, 2, 30000, 2, 1);
    shapes(200, 1, 400, 1, 2);
    shapes(2, 3, 0, 1, 1);
    shapes(0, 0, 0, 1, 1);
    early_arrival(0);
    early_arrival(1);
    early_arrival(10000);
    matching();
    self_and_nobody();
    self_across_threads();
    bad_arguments();
    threads(3);
    threads(9000);
    return test_finish();
}
