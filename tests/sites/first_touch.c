/* Each rank allocates its own part of a window and no other, and a rank that gets no pages fails the window
 * in all. */
#include "tests/support/test.h"

#include <errno.h>
#include <fcntl.h>

enum { UNIT = 1 << 20 };

static off_t allocated;
static bool refusing;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int posix_fallocate(int descriptor, off_t offset, off_t size)
{
    allocated += size;
    return refusing ? ENOSPC : fallocate(descriptor, 0, offset, size) ? errno : 0;
}

static int make(bool shared, MPI_Win *win)
{
    void *base;
    allocated = 0;
    return (shared ? MPI_Win_allocate_shared : MPI_Win_allocate)((MPI_Aint)world_rank * UNIT, 1,
                                                                 MPI_INFO_NULL, MPI_COMM_WORLD, &base, win);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    test_return_errors();
    for (int shared = 0; shared < 2; shared++) {
        MPI_Win win;
        refusing = world_rank == 1;
        CHECK_ERROR(make(shared, &win), MPI_ERR_NO_MEM, refusing ? "no pages left" : "another process");
        refusing = false;
        CHECK_EQUAL(make(shared, &win), MPI_SUCCESS);
        CHECK_EQUAL(allocated, world_rank * UNIT);
        MPI_Win_free(&win);
    }
    return test_finish();
}
