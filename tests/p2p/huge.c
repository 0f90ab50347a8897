/* A message of more than 2 GiB arrives whole. */
#include "tests/support/test.h"

int main(void)
{
    const MPI_Count words = ((MPI_Count)1 << 28) + 12345, step = 509;
    test_start(MPI_THREAD_MULTIPLE);
    uint64_t *data = test_alloc(words * sizeof *data);
    if (world_rank == 0) {
        for (MPI_Count i = words - 1; i >= 0; i -= step)
            data[i] = i + 1;
        MPI_Send_c(data, words * 8, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Status status;
        MPI_Count count;
        MPI_Recv_c(data, words * 8, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &count);
        CHECK_EQUAL(count, words * 8);
        for (MPI_Count i = words - 1; i >= 0; i -= step)
            CHECK_EQUAL(data[i], i + 1);
    }
    free(data);
    return test_finish();
}
