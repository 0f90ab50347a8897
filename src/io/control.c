/* The properties of an open file: its size, hints, mode and consistency. Any thread may query them. */
#include "src/io/plan.h"

#include "src/comm/group.h"
#include "src/environment/environment.h"
#include "src/io/background.h"

/* Returns an errno value. */
typedef int Resize(int descriptor, int64_t size);

/* The NFS client skips a truncation to the size that it has cached, and where the server cannot allocate, the
 * C library does so by reading and writing. */
static int change_size(File *file, Resize *change, int64_t size)
{
    RangeLock lock =
        file->system.nfs ? file_lock_for(file, (FileRange){0, RANGE_LOCK_FILE_END}, true) : (RangeLock){0};
    int error = file_lock_error(file, range_lock_wait(&lock));
    if (!error)
        error = storage_error(change(file->descriptor, size), "resize", file->name);
    range_lock_end(&lock);
    return error;
}

/* The first agreement keeps the change after every rank's earlier accesses, and the second before later ones.
 */
static int resize(MPI_File fh, MPI_Offset size, Resize *change, const char *function)
{
    File *file;
    int error = file_enter_collective(fh, &file, function);
    if (error)
        return file_raise(file, error, function);
    error = file_check_writable(file);
    if (!error)
        error = file_check_seekable(file);
    if (!error && size < 0)
        error = error_new(MPI_ERR_ARG, "size is %lld, which is negative", (long long)size);
    error = file_agree_same(file->comm, error, "size", size);
    if (error)
        return file_raise(file, error, function);
    if (file->comm->rank == 0) {
        error = change_size(file, change, size);
        file_note_written(file);
    }
    return file_raise(file, file_agree(file->comm, error), function);
}

int PMPI_File_set_size(MPI_File fh, MPI_Offset size)
{
    return resize(fh, size, storage_truncate, __func__);
}
MPI_ALIAS(MPI_File_set_size);

int PMPI_File_preallocate(MPI_File fh, MPI_Offset size)
{
    return resize(fh, size, storage_allocate, __func__);
}
MPI_ALIAS(MPI_File_preallocate);

/* In atomic mode this counts as a read of the whole file. On NFS any lock refreshes the size. */
int file_size(File *file, int64_t *size)
{
    background_await_file(file);
    progress_poll_in_passing();
    const FileRange range = {0, file->atomic ? RANGE_LOCK_FILE_END : 1};
    RangeLock lock = file_lock_for(file, range, file->amode & MPI_MODE_WRONLY);
    int error = file_lock_error(file, range_lock_wait(&lock));
    if (!error)
        error = storage_error(storage_size(file->descriptor, size), "find the size of", file->name);
    range_lock_end(&lock);
    return error;
}

int PMPI_File_get_size(MPI_File fh, MPI_Offset *size)
{
    File *file;
    int error = file_check_query(fh, &file, size, "size");
    if (!error)
        error = file_size(file, size);
    return file_raise(file, error, __func__);
}
MPI_ALIAS(MPI_File_get_size);

int file_flush(File *file)
{
    /* Linux reports a failed write-back once, and drops the data. So the failure is remembered here. */
    const int number = atomic_exchange(&file->written, false) ? storage_sync(file->descriptor) : 0;
    if (number)
        file->lost = number;
    return storage_error(file->lost, "store the data written to", file->name);
}

int PMPI_File_sync(MPI_File fh)
{
    File *file;
    int error = file_enter_collective(fh, &file, __func__);
    if (error)
        return file_raise(file, error, __func__);
    /* A program syncs before it turns to another handle of the file, which may want to sieve. */
    veto_lift(&file->veto);
    /* One rank's data may have been written by another, so all learn of a failure. */
    return file_raise(file, file_agree(file->comm, file_take_unreported(file, file_flush(file))), __func__);
}
MPI_ALIAS(MPI_File_sync);

int PMPI_File_set_atomicity(MPI_File fh, int flag)
{
    File *file;
    int error = file_enter_collective(fh, &file, __func__);
    if (error)
        return file_raise(file, error, __func__);
    veto_lift(&file->veto);
    error = file_agree_same(file->comm, MPI_SUCCESS, "flag", flag != 0);
    if (!error)
        file->atomic = flag != 0;
    return file_raise(file, error, __func__);
}
MPI_ALIAS(MPI_File_set_atomicity);

int PMPI_File_get_atomicity(MPI_File fh, int *flag)
{
    File *file;
    const int error = file_check_query(fh, &file, flag, "flag");
    if (!error)
        *flag = file->atomic;
    return file_raise(file, error, __func__);
}
MPI_ALIAS(MPI_File_get_atomicity);

int PMPI_File_get_amode(MPI_File fh, int *amode)
{
    File *file;
    const int error = file_check_query(fh, &file, amode, "amode");
    if (!error)
        *amode = file->amode;
    return file_raise(file, error, __func__);
}
MPI_ALIAS(MPI_File_get_amode);

int PMPI_File_get_group(MPI_File fh, MPI_Group *group)
{
    File *file;
    int error = file_check_query(fh, &file, group, "group");
    if (!error)
        error = group_from_map(&file->comm->remote, file->comm->session, group);
    return file_raise(file, error, __func__);
}
MPI_ALIAS(MPI_File_get_group);

int PMPI_File_set_info(MPI_File fh, MPI_Info info)
{
    File *file;
    Info *hints;
    int error = file_check(fh, &file);
    if (!error)
        error = info_check(info, &hints);
    if (!error)
        hints_take(&file->hints, hints);
    return file_raise(file, error, __func__);
}
MPI_ALIAS(MPI_File_set_info);

int PMPI_File_get_info(MPI_File fh, MPI_Info *info_used)
{
    File *file;
    const int error = file_check_query(fh, &file, info_used, "info_used");
    if (error)
        return file_raise(file, error, __func__);
    Info *info = info_new();
    if (strlen(file->name) < MPI_MAX_INFO_VAL)
        info_put(info, "filename", file->name);
    hints_put(&file->hints, info);
    info_put_number(info, "cb_nodes", plan_count_aggregators(file));
    if (file->system.contended && file->system.striping.unit > 0)
        info_put_number(info, "striping_unit", file->system.striping.unit);
    if (file->system.striping.count > 0)
        info_put_number(info, "striping_factor", file->system.striping.count);
    environment_put_memory_kinds(info);
    return file_raise(file, info_finish(info, info_used), __func__);
}
MPI_ALIAS(MPI_File_get_info);
