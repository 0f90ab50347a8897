/* A subject for reports.py. Two threads take turns on one tag and receive with MPI_ANY_TAG. With an argument,
 * rank 1 finishes only after a line on rank 0's standard input. */
#include "tests/support/test.h"

static pthread_barrier_t turn;

static void take_turns(int thread)
{
    for (int round = 0, value; round < 400; round++) {
        if (round % 2 == thread) {
            MPI_Sendrecv(&round, 1, MPI_INT, 0, 0, &value, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_SELF,
                         MPI_STATUS_IGNORE);
            CHECK_EQUAL(value, round);
        }
        pthread_barrier_wait(&turn);
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    test_start(MPI_THREAD_MULTIPLE);
    pthread_barrier_init(&turn, NULL, 2);
    test_threads(2, take_turns);
    if (argc > 1 && world_rank == 0) {
        CHECK_EQUAL(getchar(), '\n');
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (argc > 1 && world_rank == 1) {
        MPI_Ssend(NULL, 0, MPI_BYTE, 0, 7, MPI_COMM_WORLD);
    }
    return test_finish();
}
