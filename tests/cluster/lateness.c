/* Prints how late, in milliseconds, each of ten messages reaches a rank that has waited 100 ms for it. Both
 * ranks have to read one clock. */
#include "tests/support/test.h"

#include <time.h>

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    for (int i = 0; i < 10; i++) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (world_rank == 0) {
            usleep(100000);
            MPI_Send(&(double){milliseconds()}, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
        } else {
            double sent;
            MPI_Recv(&sent, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            printf("%.2f\n", milliseconds() - sent);
        }
    }
    return test_finish();
}
