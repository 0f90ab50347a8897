/* MPI_Alloc_mem gives any alignment that its hint asks for, whatever the size. */
#include "tests/support/test.h"

enum { BITS_MAX = 28 };

static void check_aligned(const char *format, size_t alignment, MPI_Aint size)
{
    char text[40], *block;
    MPI_Info info;
    snprintf(text, sizeof text, format, alignment);
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", text);
    MPI_Alloc_mem(size, info, &block);
    MPI_Info_free(&info);
    CHECK_EQUAL((uintptr_t)block % alignment, 0);
    memset(block, 1, (size_t)size);
    CHECK_EQUAL(MPI_Free_mem(block), MPI_SUCCESS);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    for (int bits = 0; bits <= BITS_MAX; bits++) {
        check_aligned("%zu", (size_t)1 << bits, 1);
        check_aligned(" %zu ", (size_t)1 << bits, 0);
        if (bits < 24)
            check_aligned("+0%zu", (size_t)1 << bits, 200001);
    }
    return test_finish();
}
