/* A rank whose threads are blocked in MPI_Recv uses under 5% of a core. Load can only lower the share. */
#include "tests/support/test.h"

#include <time.h>

enum { THREADS = 2 };

static void receive(int thread)
{
    MPI_Recv(NULL, 0, MPI_BYTE, 0, thread, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void block_for(useconds_t microseconds)
{
    if (world_rank == 1) {
        test_threads(THREADS, receive);
        return;
    }
    usleep(microseconds);
    for (int thread = 0; thread < THREADS; thread++)
        MPI_Ssend(NULL, 0, MPI_BYTE, 1, thread, MPI_COMM_WORLD);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    block_for(0); /* opens the endpoints */
    const double start = MPI_Wtime();
    const clock_t used_before = clock();
    block_for(1000000);
    const double share = (double)(clock() - used_before) / CLOCKS_PER_SEC / (MPI_Wtime() - start);
    if (world_rank == 1) {
        printf("%.2f%% of a core\n", 100 * share);
        CHECK(share < 0.05);
    }
    return test_finish();
}
