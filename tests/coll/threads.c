/* Threads run collectives on communicators of their own, and are told when they share one. */
#include "tests/coll/trial.h"

#include <stdatomic.h>

enum { THREADS = 4 };

static MPI_Comm comms[THREADS];
static uint64_t seed;

static void work_alone(int thread)
{
    uint64_t random = seed + (uint64_t)thread;
    for (int i = 0; i < 6 * KINDS; i++) {
        const int count = (int)test_random(&random, i % 5 ? 8 : 2000);
        const Trial trial = trial_draw(comms[thread], false, (Kind)(i % KINDS), count, &random);
        trial_run(&trial);
    }
    for (int i = 0; i < 200; i++) {
        int sum = i + thread;
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comms[thread]);
        CHECK_EQUAL(sum, (i + thread) * world_size);
    }
}

static atomic_int refusals;

/* The other ranks stay away until one of rank 0's two threads has been refused. */
static void share_communicator(int thread)
{
    int sum = 1;
    const int error = MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comms[0]);
    if (!error) {
        CHECK_EQUAL(sum, world_size);
        return;
    }
    CHECK_ERROR(error, MPI_ERR_OTHER, "another thread is inside MPI_Allreduce on solver");
    CHECK_ERROR(MPI_Ibarrier(comms[0], &form_request), MPI_ERR_OTHER, "two threads");
    refusals++;
    for (int rank = 1; rank < world_size; rank++)
        MPI_Send(NULL, 0, MPI_BYTE, rank, thread, MPI_COMM_WORLD);
}

static void check_sharing_is_refused(void)
{
    refusals = 0;
    if (world_rank == 0) {
        test_threads(2, share_communicator);
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        share_communicator(0);
    }
    CHECK_EQUAL(refusals, world_rank == 0);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    seed = test_seed();
    trials_start();
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    MPI_Comm_set_name(comms[0], "solver");
    MPI_Comm_set_errhandler(comms[0], MPI_ERRORS_RETURN);
    check_sharing_is_refused();
    test_threads(THREADS, work_alone);
    check_sharing_is_refused();
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&comms[i]);
    trials_finish();
    return test_finish();
}
