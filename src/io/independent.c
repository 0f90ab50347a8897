/* One rank's read or write through its view. Threads share nothing here but the descriptor.
 *
 * A write touches only the bytes of its view, so it cannot undo what others write between them. A read may
 * pass over small holes. */
#include "src/io/access.h"

#include "endpoints/base/memory.h"
#include "src/core/settings.h"

#include <errno.h>

/* Runs that lie close enough for one system call to read them all. */
typedef struct {
    Run runs[512];
    size_t count;
    int64_t size; /* of the runs, without the holes */
    char *sieve;  /* holds their span; made on need */
    int64_t room; /* the largest span */
} Cluster;

static int64_t run_end(Run run)
{
    return run.displacement + run.size;
}

static bool cluster_takes(const Cluster *cluster, Run run)
{
    const int64_t hole = run.displacement - run_end(cluster->runs[cluster->count - 1]);
    return cluster->count < COUNT_OF(cluster->runs) && hole >= 0 && hole <= setting_io_hole_bytes &&
           run_end(run) - cluster->runs[0].displacement <= cluster->room;
}

static int cluster_read(Cluster *cluster, const File *file, char *data, int64_t *moved)
{
    const int64_t low = cluster->runs[0].displacement, offset = file->view.displacement + low;
    if (cluster->count == 1)
        return storage_read(file->descriptor, data, cluster->size, offset, moved);
    if (!cluster->sieve && !(cluster->sieve = memory_alloc(cluster->room)))
        return ENOMEM;
    int64_t got = 0;
    const int number = storage_read(file->descriptor, cluster->sieve,
                                    run_end(cluster->runs[cluster->count - 1]) - low, offset, &got);
    for (size_t i = 0; i < cluster->count && cluster->runs[i].displacement - low < got; i++) {
        const int64_t from = cluster->runs[i].displacement - low;
        const size_t size = size_min(cluster->runs[i].size, got - from);
        bytes_copy(data, cluster->sieve + from, size);
        data += size;
        *moved += (int64_t)size;
    }
    return number;
}

static int read_runs(const File *file, int64_t position, int64_t size, char *data, int64_t *moved)
{
    const FileRange range = view_range(&file->view, position, size);
    Cluster cluster;
    cluster.sieve = NULL;
    cluster.room = (int64_t)size_min(setting_io_buffer_bytes, range.high - range.low);
    RunCursor cursor;
    Run run;
    int number = 0;
    datatype_runs_start(&cursor, file->view.tile, position, size);
    for (bool more = datatype_runs_next(&cursor, &run); more && !number;) {
        cluster.count = 0;
        cluster.size = 0;
        do {
            cluster.runs[cluster.count++] = run;
            cluster.size += run.size;
            more = datatype_runs_next(&cursor, &run);
        } while (more && cluster_takes(&cluster, run));
        const int64_t wanted = *moved + cluster.size;
        number = cluster_read(&cluster, file, data + *moved, moved);
        if (*moved < wanted)
            break;
    }
    free(cluster.sieve);
    return number;
}

static int write_runs(const File *file, int64_t position, int64_t size, const char *data, int64_t *moved)
{
    const int64_t size_limit = storage_size_limit(file->descriptor);
    RunCursor cursor;
    int number = 0;
    datatype_runs_start(&cursor, file->view.tile, position, size);
    for (Run run; !number && datatype_runs_next(&cursor, &run);)
        number = storage_write(file->descriptor, data + *moved, run.size,
                               file->view.displacement + run.displacement, size_limit, moved);
    return number;
}

/* Moves bytes [done, done + size) of the access between the file and contiguous memory. */
static int move(const Access *access, int64_t done, int64_t size, char *data, int64_t *moved)
{
    const File *file = access->file;
    const int64_t position = access->position + done;
    int number;
    *moved = 0;
    if (file->view.tile->dense) {
        const int64_t offset = file->view.displacement + file->view.tile->true_lb + position;
        number = access->writing ? storage_write(file->descriptor, data, size, offset,
                                                 storage_size_limit(file->descriptor), moved)
                                 : storage_read(file->descriptor, data, size, offset, moved);
    } else {
        number = access->writing ? write_runs(file, position, size, data, moved)
                                 : read_runs(file, position, size, data, moved);
    }
    return storage_error(number, access->writing ? "write" : "read", file->name);
}

static int write_step(const Access *access, int64_t done, int64_t size, char *stage, int64_t *moved)
{
    int error = MPI_SUCCESS;
    if (access_converts(access))
        error = conversion_encode(&access->conversion, done, size, stage);
    else
        buffer_read(&access->buffer, done, size, stage);
    return error ? error : move(access, done, size, stage, moved);
}

static int read_step(const Access *access, int64_t done, int64_t size, char *stage, int64_t *moved)
{
    const int error = move(access, done, size, stage, moved);
    if (!access_converts(access)) {
        buffer_write(&access->buffer, done, *moved, stage);
        return error;
    }
    const int failure = conversion_decode(&access->conversion, done, *moved, stage);
    if (failure)
        *moved = 0;
    return error ? error : failure;
}

/* For data that is scattered in memory, or has to be converted. */
static int move_staged(const Access *access, int64_t *done)
{
    const int64_t step =
        access_converts(access) ? conversion_step(&access->conversion) : setting_io_buffer_bytes;
    char *stage = memory_alloc(size_min(step, access->size));
    if (!stage)
        return error_no_memory();
    int error = MPI_SUCCESS;
    for (int64_t moved = step; !error && moved == step && *done < access->size; *done += moved) {
        const int64_t size = (int64_t)size_min(step, access->size - *done);
        moved = 0;
        error = access->writing ? write_step(access, *done, size, stage, &moved)
                                : read_step(access, *done, size, stage, &moved);
    }
    free(stage);
    return error;
}

static int move_all(const Access *access, int64_t *bytes)
{
    const int error = access_converts(access) || access->buffer.layout
                          ? move_staged(access, bytes)
                          : move(access, 0, access->size, access->buffer.base, bytes);
    if (access->writing)
        file_note_written(access->file);
    const int failure =
        access_converts(access) ? conversion_native_size(&access->conversion, *bytes, bytes) : 0;
    return error ? error : failure;
}

RangeLock independent_lock_for(const Access *access)
{
    File *file = access->file;
    if (access->size == 0 || !(file->atomic || file->nfs))
        return (RangeLock){0};
    return file_lock_for(file, view_range(&file->view, access->position, access->size), access->writing);
}

int independent_access_locked(const Access *access, RangeLock *lock, int lock_number, int64_t *bytes)
{
    *bytes = 0;
    int error = file_lock_error(access->file, lock_number);
    if (!error && access->size > 0)
        error = move_all(access, bytes);
    range_lock_end(lock);
    return error;
}

int independent_access(const Access *access, int64_t *bytes)
{
    if (!access->writing) /* a program may read until another process has written */
        progress_poll_in_passing();
    RangeLock lock = independent_lock_for(access);
    return independent_access_locked(access, &lock, range_lock_wait(&lock), bytes);
}
