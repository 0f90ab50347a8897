/* Rank 1 leaves without running exit handlers, so it says no goodbye. Rank 0 has finalised and needs nobody,
 * and goes on for longer than STRAND_NET_TIMEOUT=1. */
#include "tests/support/test.h"

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Barrier(MPI_COMM_WORLD);
    test_finish();
    if (world_rank == 1)
        _exit(0);
    sleep(3);
    return 0;
}
