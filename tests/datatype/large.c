/* A noncontiguous message of more than 2 GiB arrives whole, and neither side makes a copy of it. The sender's
 * blocks overlap, so only the receiver needs that much memory. */
#include "tests/support/test.h"

#include <sys/resource.h>

enum { BLOCK = 1 << 17, BLOCKS = 2049, SLACK = 200 << 20 };

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    const size_t stride = world_rank == 0 ? 1 : BLOCK + 1, words = (BLOCKS - 1) * stride + BLOCK;
    uint64_t *data = test_alloc(words * sizeof *data);
    MPI_Datatype type;
    MPI_Type_vector(BLOCKS, BLOCK, (int)stride, MPI_UINT64_T, &type);
    MPI_Type_commit(&type);
    if (world_rank == 0) {
        for (size_t i = 0; i < words; i++)
            data[i] = i + 1;
        MPI_Send(data, 1, type, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Status status;
        MPI_Count bytes;
        MPI_Recv(data, 1, type, 0, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &bytes);
        CHECK_EQUAL(bytes, (2LL << 30) + BLOCK * sizeof *data);
        for (size_t block = 0; block < BLOCKS; block++) {
            uint64_t wrong = block ? data[block * stride - 1] : 0;
            for (size_t i = 0; i < BLOCK; i++)
                wrong |= data[block * stride + i] ^ (block + i + 1);
            CHECK_EQUAL(wrong, 0);
        }
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    CHECK((size_t)usage.ru_maxrss * 1024 < words * sizeof *data + SLACK);
    MPI_Type_free(&type);
    free(data);
    return test_finish();
}
