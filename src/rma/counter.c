/* A counter is a window that returns its errors, and stays in one passive-target epoch. */
#include "src/rma/counter.h"

#include "src/rma/window.h"

int window_counter_open(Comm *comm, Win **window)
{
    MPI_Win handle = MPI_WIN_NULL;
    const int error = window_allocate(comm, (Shape){sizeof(int64_t), 1}, &handle);
    *window = window_from(handle);
    if (!*window)
        return error;
    (*window)->errhandler = (ErrhandlerSlot)ERRHANDLER_SLOT_RETURN;
    return PMPI_Win_lock_all(MPI_MODE_NOCHECK, handle);
}

int window_counter_close(Win *window)
{
    MPI_Win handle = (MPI_Win)window;
    const int error = window ? PMPI_Win_unlock_all(handle) : MPI_SUCCESS;
    return window && !error ? PMPI_Win_free(&handle) : error;
}

int window_counter_update(Win *window, MPI_Op op, int64_t value, int64_t *before)
{
    const int error = PMPI_Fetch_and_op(&value, before, MPI_INT64_T, 0, 0, op, (MPI_Win)window);
    return error ? error : PMPI_Win_flush(0, (MPI_Win)window);
}
