/* One rank's read or write through its view. Threads share nothing here but the descriptor.
 *
 * Data that is scattered in memory, or has to be converted, goes through a stage, a step at a time. A write
 * that may sieve is cut further into slices with a lock each, so that ranks whose views interleave follow
 * each other through the file. */
#include "src/io/access.h"

#include "endpoints/base/memory.h"
#include "src/core/settings.h"
#include "src/io/guard.h"

#include <errno.h>

/* The bytes of the next slice, of at most `size` from `position`. It ends where those of other ranks do,
 * unless that leaves too few pieces to be worth a lock. */
static int64_t slice_size(const View *view, int64_t span, int64_t position, int64_t size)
{
    enum { PIECES_LEAST = 64 };
    const int64_t piece = view_mean_piece(view);
    if (view->tile->dense || span == 0 || size / PIECES_LEAST <= piece)
        return size;
    const int64_t offset = view_offset(view, position), start = offset - offset % span;
    const int64_t end = start + (int64_t)size_min(span, INT64_MAX - start);
    return view_search(view, position + PIECES_LEAST * piece, position + size, end) - position;
}

/* Where byte `done` of the access is in memory. */
static char *next_data(const Independent *work)
{
    return work->stage ? work->stage + (work->done - work->step_start)
                       : (char *)work->access->buffer.base + work->done;
}

/* Writes the rest of the step. Returns false while a lock is taken. */
static bool write_step(Independent *work)
{
    File *file = work->access->file;
    int number = 0;
    while (!number && work->done < work->step_end) {
        const int64_t position = work->access->position + work->done, left = work->step_end - work->done;
        const Sieve sieve = sieve_for_writes(&file->hints, file->hints.write.sieve_size);
        /* A lock that waits keeps its range, though the hints may change. */
        if (!work->slice_lock.claims)
            work->slice = file->sieving && !file_always_locks(file)
                              ? slice_size(&file->view, sieve.span, position, left)
                              : left;
        Pieces pieces;
        pieces_of_view(&pieces, &file->view, position, work->slice, next_data(work));
        if (file_always_locks(file))
            number = guard_write_locked(file, sieve, &pieces, &work->done);
        else if (!guard_try_write(file, &work->slice_lock, sieve, &pieces, &work->done, &number))
            return false;
    }
    work->error = storage_error(number, "write", file->name);
    return true;
}

static void read_step(Independent *work)
{
    const Access *access = work->access;
    const File *file = access->file;
    Pieces pieces;
    int64_t moved = 0;
    pieces_of_view(&pieces, &file->view, access->position + work->done, work->step_end - work->done,
                   next_data(work));
    const int number = sieve_read(sieve_for_reads(&file->hints), file->descriptor, &pieces, &moved);
    const int error = storage_error(number, "read", file->name);
    int failure = MPI_SUCCESS;
    if (access_converts(access))
        failure = conversion_decode(&access->conversion, work->done, moved, work->stage);
    else if (work->stage)
        buffer_write(&access->buffer, work->done, moved, work->stage);
    work->done += failure ? 0 : moved;
    work->error = error ? error : failure;
}

/* For a write, this fills the stage. */
static int start_step(Independent *work)
{
    const Access *access = work->access;
    const bool converts = access_converts(access);
    work->step_start = work->done;
    work->step_end = access->size;
    if (!converts && !access->buffer.layout)
        return MPI_SUCCESS;
    const int64_t step = converts ? conversion_step(&access->conversion) : setting_io_buffer_bytes;
    const int64_t size = (int64_t)size_min(step, access->size - work->done);
    work->step_end = work->done + size;
    if (!work->stage && !(work->stage = memory_alloc(size)))
        return error_no_memory();
    if (access->writing && converts)
        return conversion_encode(&access->conversion, work->done, size, work->stage);
    if (access->writing)
        buffer_read(&access->buffer, work->done, size, work->stage);
    return MPI_SUCCESS;
}

/* Returns false while a lock is taken. */
static bool move_all(Independent *work)
{
    while (!work->error && work->done < work->access->size) {
        if (work->done == work->step_end && (work->error = start_step(work)))
            break;
        if (!work->access->writing)
            read_step(work);
        else if (!write_step(work))
            return false;
        if (work->done < work->step_end) /* the end of the file, or an error */
            break;
    }
    return true;
}

void independent_start(Independent *work, const Access *access)
{
    File *file = access->file;
    *work = (Independent){.access = access};
    if (access->size > 0 && file_always_locks(file))
        work->lock =
            file_lock_for(file, view_range(&file->view, access->position, access->size), access->writing);
}

bool independent_try(Independent *work, int64_t *bytes)
{
    const Access *access = work->access;
    /* An access that has this lock needs no other, and so ends in this call. */
    const int number = range_lock_try(&work->lock);
    if (number == EAGAIN)
        return false;
    work->error = file_lock_error(access->file, number);
    if (!move_all(work))
        return false;
    range_lock_end(&work->lock);
    free(work->stage);
    *bytes = work->done;
    const int failure =
        access_converts(access) ? conversion_native_size(&access->conversion, work->done, bytes) : 0;
    work->error = work->error ? work->error : failure;
    return true;
}

int independent_access(const Access *access, int64_t *bytes)
{
    if (!access->writing) /* a program may read until another process has written */
        progress_poll_in_passing();
    Independent work;
    independent_start(&work, access);
    while (!independent_try(&work, bytes))
        progress_poll(TOPIC_NONE);
    return work.error;
}
