/* Steps on windows and files, which last for the whole run. */
#include "tests/soak/soak.h"

static MPI_Win shared_window; /* a counter, then BYTES_MAX for each thread */

static void passive_target(Worker *self)
{
    const MPI_Aint place = sizeof(long) + (MPI_Aint)self->index * BYTES_MAX;
    long before;
    MPI_Put(self->out, self->size, MPI_BYTE, ring.right, place, self->size, MPI_BYTE, shared_window);
    MPI_Fetch_and_op(&(long){1}, &before, MPI_LONG, 0, 0, MPI_SUM, shared_window);
    MPI_Win_flush_all(shared_window);
    CHECK(before >= self->added++);
    MPI_Get(self->in, self->size, MPI_BYTE, ring.right, place, self->size, MPI_BYTE, shared_window);
    MPI_Win_flush(ring.right, shared_window);
    check_from(self, ring.rank);
}

static void active_target(Worker *self)
{
    MPI_Win_fence(0, self->window);
    MPI_Accumulate(self->out, self->size, MPI_BYTE, ring.right, 0, self->size, MPI_BYTE, MPI_REPLACE,
                   self->window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, self->window);
    CHECK(pattern_holds(self->exposed, self->serial + ring.left, self->size));
}

static void file_access(Worker *self)
{
    MPI_File_write_at_all(self->file, (MPI_Offset)ring.rank * BYTES_MAX, self->out, self->size, MPI_BYTE,
                          MPI_STATUS_IGNORE);
    MPI_Barrier(self->comm);
    MPI_File_read_at(self->file, (MPI_Offset)ring.left * BYTES_MAX, self->in, self->size, MPI_BYTE,
                     MPI_STATUS_IGNORE);
    MPI_Barrier(self->comm);
    check_from(self, ring.left);
}

Step *const storage_steps[] = {passive_target, active_target, file_access, NULL};

void storage_open(void)
{
    long *counter;
    int job = getpid();
    MPI_Bcast(&job, 1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Win_allocate(sizeof(long) + THREADS * BYTES_MAX, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &counter,
                     &shared_window);
    *counter = 0;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    for (Worker *worker = workers; worker < workers + THREADS; worker++) {
        char name[64];
        snprintf(name, sizeof name, "soak.%d.%d", job, worker->index);
        worker->exposed = test_alloc(BYTES_MAX);
        MPI_Win_create(worker->exposed, BYTES_MAX, 1, MPI_INFO_NULL, worker->comm, &worker->window);
        MPI_File_open(worker->comm, name, MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE,
                      MPI_INFO_NULL, &worker->file);
    }
    MPI_Win_lock_all(0, shared_window);
}

void storage_close(void)
{
    long added = 0, counted;
    for (Worker *worker = workers; worker < workers + THREADS; worker++) {
        added += worker->added;
        MPI_File_close(&worker->file);
        MPI_Win_free(&worker->window);
        free(worker->exposed);
    }
    MPI_Fetch_and_op(NULL, &counted, MPI_LONG, 0, 0, MPI_NO_OP, shared_window);
    MPI_Win_unlock_all(shared_window);
    CHECK_EQUAL(counted, added * ring.size);
    MPI_Win_free(&shared_window);
}
