/* A loop of blocking collectives moves other work, also in a rank that never has to wait in them. */
#include "tests/support/test.h"

#include <sched.h>
#include <stdatomic.h>

enum { WARM_UP = 40, ROUNDS_MAX = 2000 };

static atomic_int *rounds_ended; /* by each rank, in memory that both map */

static void await_round(int rank, int round)
{
    while (rounds_ended[rank] < round)
        sched_yield();
}

/* The ranks take turns outside MPI, so rank 0 finds each broadcast there already. */
static void broadcast_until_received(void)
{
    MPI_Request request;
    int word = 7, done = false;
    if (world_rank == 0) {
        MPI_Irecv(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
        rounds_ended[0] = 1;
    } else {
        await_round(0, 1);
        MPI_Issend(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    }
    for (int round = 2; !done; round++) {
        CHECK(round < ROUNDS_MAX);
        await_round(!world_rank, round - world_rank);
        if (world_rank == 1)
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        MPI_Bcast(&done, 1, MPI_INT, 1, MPI_COMM_WORLD);
        rounds_ended[world_rank] = round;
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(void)
{
    MPI_Win win;
    MPI_Aint size;
    int unit;
    test_start(MPI_THREAD_SINGLE);
    MPI_Win_allocate_shared(world_rank ? 0 : 2 * sizeof *rounds_ended, 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                            &rounds_ended, &win);
    MPI_Win_shared_query(win, 0, &size, &unit, &rounds_ended);
    rounds_ended[world_rank] = 0;
    for (int i = 0; i < WARM_UP; i++)
        MPI_Barrier(MPI_COMM_WORLD);
    broadcast_until_received();
    MPI_Win_free(&win);
    return test_finish();
}
