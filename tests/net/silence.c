/* The watch on lost peers, with STRAND_NET_TIMEOUT=2. Rank 1 first computes for longer than that, which is no
 * fault. Then it stops dead with its connections open, as it would look behind a cut link. */
#include "tests/support/test.h"

#include <signal.h>

int main(void)
{
    int value = 0;
    test_start(MPI_THREAD_SINGLE);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 1)
        usleep(2200000);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        fputs("a busy peer was waited for\n", stderr);
        MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    }
    MPI_Recv(&value, 1, MPI_INT, 1 - world_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    raise(SIGSTOP);
    return 1;
}
