/* Programs that are correct, and that hang unless every endpoint is served and every sleeper woken. */
#include "tests/p2p/pattern.h"

#include <stdatomic.h>

enum { THREADS = 4, LARGE = 200000, ASLEEP_MICROSECONDS = 30000, STREAM = 3000 };

#define WORLD MPI_COMM_WORLD

static MPI_Request requests[THREADS];
static unsigned char *buffers[THREADS];
static MPI_Comm comm;

static void post_and_exit(int thread)
{
    buffers[thread] = test_alloc(LARGE);
    MPI_Irecv(buffers[thread], LARGE, MPI_BYTE, 0, 1 + thread, WORLD, &requests[thread]);
}

/* Rank 1 sleeps on tag 0, which comes only after the receives of threads that have exited are served. */
static void endpoints_of_exited_threads(void)
{
    if (world_rank == 0) {
        usleep(ASLEEP_MICROSECONDS);
        for (int i = 0; i < THREADS; i++) {
            unsigned char *data = pattern_new(i, LARGE);
            MPI_Ssend(data, LARGE, MPI_BYTE, 1, 1 + i, WORLD);
            free(data);
        }
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
    } else if (world_rank == 1) {
        test_threads(THREADS, post_and_exit);
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Waitall(THREADS, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < THREADS; i++) {
            CHECK(pattern_holds(buffers[i], i, LARGE));
            free(buffers[i]);
        }
    }
}

static void wait_or_cancel(int thread)
{
    MPI_Request copy = requests[0];
    MPI_Status status;
    int cancelled;
    if (thread == 0) {
        MPI_Wait(&copy, &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled);
    } else {
        usleep(ASLEEP_MICROSECONDS);
        MPI_Cancel(&copy);
    }
}

static void cancel_wakes_the_waiter(void)
{
    MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 77, WORLD, requests);
    test_threads(2, wait_or_cancel);
}

/* Threads fall asleep at every point of the protocol, since the gaps straddle the time that a wait polls. */
static void drowsy_pingpong(int thread)
{
    uint64_t random = (uint64_t)thread * 3 + world_rank;
    for (int round = 0, value; round < 60 && world_rank < 2; round++) {
        if (round % 2 == world_rank) {
            usleep(test_random(&random, round % 10 ? 100 : 3000));
            MPI_Send(&round, 1, MPI_INT, 1 - world_rank, thread, WORLD);
        } else {
            if (thread % 2)
                MPI_Probe(1 - world_rank, thread, WORLD, MPI_STATUS_IGNORE);
            MPI_Recv(&value, 1, MPI_INT, 1 - world_rank, thread, WORLD, MPI_STATUS_IGNORE);
            CHECK_EQUAL(value, round);
        }
    }
}

static _Atomic int claimed;

/* Each thread's stream has to stay in order, whichever thread receives it and with both wildcards. */
static void wildcard_streams(int thread)
{
    int last[3][THREADS] = {{0}}, value;
    MPI_Status status;
    for (value = 1; world_rank != 0 && value <= STREAM / THREADS; value++)
        MPI_Send(&value, 1, MPI_INT, 0, thread + THREADS * (value % 5), comm);
    while (world_rank == 0 && claimed++ < 2 * STREAM) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status);
        CHECK(value > last[status.MPI_SOURCE][status.MPI_TAG % THREADS]);
        last[status.MPI_SOURCE][status.MPI_TAG % THREADS] = value;
    }
}

/* Enough exact receives end ordered matching, and the next wildcard has to start it again. */
static void ordered_matching_comes_and_goes(void)
{
    for (int serial = 0, value; serial < STREAM; serial++) {
        const bool wild = serial % 1200 < 10;
        if (world_rank == 1)
            MPI_Send(&serial, 1, MPI_INT, 0, serial % 7, comm);
        if (world_rank == 0) {
            MPI_Recv(&value, 1, MPI_INT, 1, wild ? MPI_ANY_TAG : serial % 7, comm, MPI_STATUS_IGNORE);
            CHECK_EQUAL(value, serial);
        }
        if (serial % 1200 > 1020 && serial % 1200 < 1040) /* so that no message waits when the time comes */
            MPI_Barrier(comm);
    }
}

static void message_before_its_communicator(void)
{
    MPI_Comm early;
    int value = world_rank;
    MPI_Comm_idup(WORLD, &early, requests);
    if (world_rank == 2)
        usleep(ASLEEP_MICROSECONDS);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, (world_rank + 1) % 3, 4, MPI_ANY_SOURCE, MPI_ANY_TAG, early,
                         MPI_STATUS_IGNORE);
    CHECK_EQUAL(value, (world_rank + 2) % 3);
    MPI_Comm_free(&early);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    endpoints_of_exited_threads();
    cancel_wakes_the_waiter();
    MPI_Barrier(WORLD);
    test_threads(THREADS, drowsy_pingpong);
    MPI_Comm_dup(WORLD, &comm);
    test_threads(THREADS, wildcard_streams);
    MPI_Barrier(comm);
    ordered_matching_comes_and_goes();
    MPI_Comm_free(&comm);
    message_before_its_communicator();
    return test_finish();
}
