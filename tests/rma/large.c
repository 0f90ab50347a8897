/* An accumulate of 1 GiB that travels in packets needs little memory at either end, even while the target
 * keeps it waiting for the lock. */
#include "tests/rma/windows.h"

#include <sys/resource.h>

enum { COUNT = 1 << 27, MARK_EVERY = 1 << 19, EXTRA_KILOBYTES_MAX = 16000 };

static long peak_kilobytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    int64_t *memory = test_alloc(COUNT * sizeof *memory);
    for (int i = 0; i < COUNT; i += world_rank ? 512 : MARK_EVERY) /* every page of the target */
        memory[i] = i + 1;
    MPI_Win win;
    MPI_Win_create(memory, world_rank ? COUNT * sizeof *memory : 0, sizeof *memory, MPI_INFO_NULL,
                   MPI_COMM_WORLD, &win);
    const long before = peak_kilobytes();
    if (world_rank == 1)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Accumulate(memory, COUNT, MPI_INT64_T, 1, 0, COUNT, MPI_INT64_T, MPI_SUM, win);
    } else {
        usleep(200000);
    }
    MPI_Win_unlock(1, win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_free(&win);
    const long extra = peak_kilobytes() - before;
    printf("rank %d needed %ld kB more\n", world_rank, extra);
    CHECK(extra < EXTRA_KILOBYTES_MAX);
    for (int i = 0; world_rank == 1 && i < COUNT; i += 512)
        CHECK_EQUAL(memory[i], (i % MARK_EVERY ? 1LL : 2LL) * (i + 1));
    free(memory);
    return test_finish();
}
