/* Faults that no local file system gives on request: stingy and interrupted system calls, a failed
 * write-back, and a lack of memory. This program's pread, pwrite and fdatasync stand in for the C library's.
 */
#include "endpoints/base/memory.h"
#include "tests/io/files.h"

#include <errno.h>
#include <sys/syscall.h>

enum { COUNT = 200, STINGY_BYTES = 7 };

static bool stingy;
static int write_errno, sync_errno; /* the second for one call */

static ssize_t transfer(long call, int descriptor, uintptr_t data, size_t size, off_t offset)
{
    static unsigned calls;
    if (stingy && calls++ % 3 == 0) {
        errno = EINTR;
        return -1;
    }
    return syscall(call, descriptor, data, stingy && size > STINGY_BYTES ? STINGY_BYTES : size, offset);
}

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    return transfer(SYS_pread64, fd, (uintptr_t)buf, nbytes, offset);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    errno = write_errno;
    return write_errno ? -1 : transfer(SYS_pwrite64, fd, (uintptr_t)buf, n, offset);
}

int fdatasync(int fildes)
{
    errno = sync_errno;
    sync_errno = 0;
    return errno ? -1 : (int)syscall(SYS_fdatasync, fildes);
}

static void fill(int *values, int stamp)
{
    for (int i = 0; i < COUNT; i++)
        values[i] = (stamp * COUNT + i) * world_size + world_rank;
}

static void short_and_interrupted_calls_are_continued(void)
{
    int values[COUNT], back[COUNT];
    MPI_File file = open_world("stingy", SCRATCH);
    stingy = true;
    for (int round = 0; round < 2; round++) {
        const MPI_Offset offset = round ? 0 : world_rank * (MPI_Offset)sizeof values;
        fill(values, round);
        OK(MPI_File_write_at_all(file, offset, values, COUNT, MPI_INT, MPI_STATUS_IGNORE));
        OK(MPI_File_read_at(file, offset, back, COUNT, MPI_INT, MPI_STATUS_IGNORE));
        CHECK(memcmp(values, back, sizeof back) == 0);
        set_cyclic_view(file, MPI_INT, "native");
    }
    stingy = false;
    OK(MPI_File_close(&file));
}

static void an_aggregators_failure_reaches_the_ranks_whose_data_it_held(void)
{
    int values[COUNT] = {0};
    MPI_Status status;
    MPI_File file = open_world("quota", SCRATCH);
    set_hint(file, "cb_nodes", "1");
    set_cyclic_view(file, MPI_INT, "native");
    write_errno = world_rank == 0 ? EDQUOT : 0;
    CHECK_ERROR(MPI_File_write_all(file, values, world_rank ? COUNT : 0, MPI_INT, &status),
                world_rank ? MPI_ERR_QUOTA : MPI_SUCCESS, "");
    CHECK_EQUAL(count_of(&status, MPI_INT), 0);
    write_errno = 0;
    OK(MPI_File_close(&file));
}

static void a_failed_write_back_is_never_forgotten(void)
{
    const char *cause = world_rank == 1 ? "cannot store" : "rank 1";
    MPI_File file = open_world("lost", MPI_MODE_CREATE | MPI_MODE_WRONLY);
    OK(MPI_File_write_at(file, world_rank, "a", 1, MPI_CHAR, MPI_STATUS_IGNORE));
    sync_errno = world_rank == 1 ? ENOSPC : 0;
    CHECK_ERROR(MPI_File_sync(file), MPI_ERR_NO_SPACE, cause);
    CHECK_ERROR(MPI_File_sync(file), MPI_ERR_NO_SPACE, cause);
    CHECK_ERROR(MPI_File_close(&file), MPI_ERR_NO_SPACE, cause);
    if (world_rank == 0)
        OK(MPI_File_delete("lost", MPI_INFO_NULL));
}

/* Returns whether the call succeeded. */
static bool succeeded(int error)
{
    memory_fail_every(0);
    if (error)
        CHECK_ERROR(error, MPI_ERR_NO_MEM, "");
    return !error;
}

static void without_memory_an_access_is_right_or_says_so(const char *datarep)
{
    int values[COUNT], back[COUNT], failures = 0;
    MPI_File file = open_world("memory", SCRATCH);
    set_hint(file, "cb_buffer_size", "1000");
    set_cyclic_view(file, MPI_INT, datarep);
    for (int period = 2; period < 25; period++) {
        const uint64_t own_period = period % world_size == world_rank ? period : 0;
        fill(values, period);
        memory_fail_every(own_period);
        const bool written =
            succeeded(MPI_File_write_at_all(file, 0, values, COUNT, MPI_INT, MPI_STATUS_IGNORE));
        failures += !written;
        if (!written)
            OK(MPI_File_write_at(file, 0, values, COUNT, MPI_INT, MPI_STATUS_IGNORE));
        memory_fail_every(own_period);
        if (succeeded(MPI_File_read_at_all(file, 0, back, COUNT, MPI_INT, MPI_STATUS_IGNORE)))
            CHECK(memcmp(values, back, sizeof back) == 0);
        OK(MPI_File_read_at(file, 0, back, COUNT, MPI_INT, MPI_STATUS_IGNORE));
        CHECK(memcmp(values, back, sizeof back) == 0);
    }
    MPI_Allreduce(MPI_IN_PLACE, &failures, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(failures > 0);
    OK(MPI_File_close(&file));
}

int main(void)
{
    files_start(MPI_THREAD_SINGLE);
    short_and_interrupted_calls_are_continued();
    an_aggregators_failure_reaches_the_ranks_whose_data_it_held();
    a_failed_write_back_is_never_forgotten();
    without_memory_an_access_is_right_or_says_so("native");
    without_memory_an_access_is_right_or_says_so("external32");
    return files_finish();
}
