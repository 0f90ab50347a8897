/* Rings that have been idle for long are no longer polled, and a message on one is still noticed. The job
 * ends with them idle, where a leak checker has to find them too. */
#include "tests/support/test.h"

enum { ROUNDS = 4 };

static void poll_in_vain(void)
{
    int found = 0;
    const double start = MPI_Wtime();
    for (int polls = 0; polls < 5000 || MPI_Wtime() < start + 0.03; polls++)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    for (int round = 0, value; round < ROUNDS; round++) {
        if (world_rank != 0) {
            MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
            continue;
        }
        for (int rank = 1; rank < world_size; rank++)
            MPI_Send(&round, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
        for (int rank = 1; rank < world_size; rank++) {
            MPI_Recv(&value, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_EQUAL(value, round);
        }
        poll_in_vain();
    }
    return test_finish();
}
