/* What all calls on a file share: checks of its handle and mode, agreement between its ranks, and its error
 * handler. Any thread enters. */
#include "src/io/file.h"

#include "src/coll/coll.h"
#include "src/core/call.h"
#include "src/core/runtime.h"
#include "src/io/background.h"

#include <stdio.h>

static ErrhandlerSlot null_file_errhandler = ERRHANDLER_SLOT_RETURN;

int file_check(MPI_File handle, File **file)
{
    *file = object_from(handle, OBJECT_FILE);
    if (LIKELY(*file && (*file)->comm))
        return MPI_SUCCESS;
    *file = NULL;
    if (handle == MPI_FILE_NULL)
        return error_new(MPI_ERR_FILE, "fh is MPI_FILE_NULL");
    return error_new(MPI_ERR_FILE, "fh is %p, which is not an open file", (void *)handle);
}

int file_enter_collective(MPI_File handle, File **file, const char *function)
{
    int error = file_check(handle, file);
    if (!error)
        error = runtime_check();
    if (error)
        return error;
    call_note(function, file_describe_collective, *file);
    comm_mark_call((*file)->comm, function);
    Waiter waiter = waiter_start(context_topic(file_context(*file)));
    while (atomic_load(&(*file)->pending) > 0)
        waiter_step(&waiter);
    waiter_finish(&waiter);
    background_await_file(*file);
    progress_poll_in_passing(); /* with one rank, the call itself has nothing to wait for */
    return MPI_SUCCESS;
}

int file_check_seekable(const File *file)
{
    if (file->amode & MPI_MODE_SEQUENTIAL)
        return error_new(MPI_ERR_UNSUPPORTED_OPERATION, "'%s' was opened with MPI_MODE_SEQUENTIAL",
                         file->name);
    return MPI_SUCCESS;
}

int file_check_writable(const File *file)
{
    if (file->amode & MPI_MODE_RDONLY)
        return error_new(MPI_ERR_READ_ONLY, "'%s' was opened with MPI_MODE_RDONLY", file->name);
    return MPI_SUCCESS;
}

int file_lock_error(const File *file, int number)
{
    return storage_error(
        number, file->atomic ? "take the lock that atomic mode needs on" : "take the lock that NFS needs on",
        file->name);
}

void file_describe(const void *subject, Awaited *awaited)
{
    awaited_begin(awaited, "on the file '%s'", ((const File *)subject)->name);
}

void file_describe_collective(const void *subject, Awaited *awaited)
{
    const File *file = subject;
    file_describe(file, awaited);
    if (file->comm)
        awaited_set_members(awaited, file->comm);
}

enum { AGREED_MOST = 4 };

/* Also makes each value the greatest of the ranks'. */
static int agree(Comm *comm, int error, int64_t *values, int count)
{
    int64_t most[1 + AGREED_MOST] = {error ? (int64_t)error_class_of(error) << 32 | comm->rank : 0};
    memcpy(most + 1, values, count * sizeof *values);
    const int failure = coll_allreduce_int64(comm, most, 1 + count, MPI_MAX);
    memcpy(values, most + 1, count * sizeof *values);
    if (error || failure)
        return error ? error : failure;
    if (most[0])
        return error_new((int)(most[0] >> 32), "the call failed in rank %d of the file's group",
                         (int)(most[0] & INT32_MAX));
    return MPI_SUCCESS;
}

int file_agree_same(Comm *comm, int error, const char *argument, int64_t value)
{
    /* The greatest complement is that of the least value. */
    int64_t values[] = {value, ~value};
    error = agree(comm, error, values, COUNT_OF(values));
    const int64_t greatest = values[0], least = ~values[1];
    if (!error && least != greatest)
        return error_new(MPI_ERR_NOT_SAME, "%s is %lld in one rank and %lld in another", argument,
                         (long long)least, (long long)greatest);
    return error;
}

int file_agree_any(Comm *comm, int error, bool *flags, int count)
{
    int64_t values[AGREED_MOST];
    for (int i = 0; i < count; i++)
        values[i] = flags[i];
    error = agree(comm, error, values, count);
    for (int i = 0; i < count; i++)
        flags[i] = values[i];
    return error;
}

int file_agree(Comm *comm, int error)
{
    return file_agree_same(comm, error, "", 0);
}

int file_raise(File *file, int code, const char *function)
{
    if (LIKELY(code == MPI_SUCCESS))
        return MPI_SUCCESS;
    if (!file)
        return errhandler_slot_raise(&null_file_errhandler, MPI_FILE_NULL, code, function);
    return errhandler_slot_raise(&file->errhandler, file, code, function);
}

void file_inherit_errhandler(File *file)
{
    errhandler_slot_copy(&file->errhandler, &null_file_errhandler);
}

/* MPI_FILE_NULL is a good handle here. */
static int find_errhandler(MPI_File handle, File **file, ErrhandlerSlot **slot)
{
    *file = NULL;
    const int error = handle == MPI_FILE_NULL ? MPI_SUCCESS : file_check(handle, file);
    *slot = *file ? &(*file)->errhandler : &null_file_errhandler;
    return error;
}

int PMPI_File_set_errhandler(MPI_File fh, MPI_Errhandler errhandler)
{
    File *file;
    ErrhandlerSlot *slot;
    const int error = find_errhandler(fh, &file, &slot);
    return file_raise(file, error ? error : errhandler_slot_set(slot, OBJECT_FILE, errhandler), __func__);
}
MPI_ALIAS(MPI_File_set_errhandler);

int PMPI_File_get_errhandler(MPI_File fh, MPI_Errhandler *errhandler)
{
    File *file;
    ErrhandlerSlot *slot;
    const int error = find_errhandler(fh, &file, &slot);
    return file_raise(file, error ? error : errhandler_slot_get(slot, errhandler), __func__);
}
MPI_ALIAS(MPI_File_get_errhandler);

int PMPI_File_call_errhandler(MPI_File fh, int errorcode)
{
    File *file;
    ErrhandlerSlot *slot;
    const int error = find_errhandler(fh, &file, &slot);
    return error ? file_raise(file, error, __func__) : errhandler_slot_call(slot, fh, errorcode, __func__);
}
MPI_ALIAS(MPI_File_call_errhandler);
