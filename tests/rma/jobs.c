/* Ranks of two jobs may share a host unawares. The network does not join those, so it must not do the atomics
 * of their window. */
#include "src/rma/window.h"
#include "tests/rma/windows.h"

int main(UNUSED int argc, char **argv)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm other, all;
    MPI_Comm_get_parent(&other);
    const bool child = other != MPI_COMM_NULL;
    if (!child)
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                       MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(other, child, &all);

    int64_t *memory;
    MPI_Win win;
    MPI_Info info = info_with("mpi_accumulate_granularity", "1");
    MPI_Win_allocate(sizeof *memory, 1, info, all, &memory, &win);
    CHECK_EQUAL(window_from(win)->atomics, ATOMICS_GUARDED);
    MPI_Win_free(&win);
    MPI_Info_free(&info);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&other);
    return test_finish();
}
