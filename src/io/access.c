/* Checks a read or a write, finds its position, and hands it on. Any thread enters. */
#include "src/io/access.h"

#include "src/coll/coll.h"
#include "src/core/call.h"
#include "src/core/status.h"
#include "src/io/background.h"

static int check_mode(const File *file, unsigned mode)
{
    int error = MPI_SUCCESS;
    if (mode & ACCESS_WRITE)
        error = file_check_writable(file);
    else if (file->amode & MPI_MODE_WRONLY)
        error = error_new(MPI_ERR_ACCESS, "'%s' was opened with MPI_MODE_WRONLY", file->name);
    return error || (mode & (ACCESS_SHARED | ACCESS_ORDERED)) ? error : file_check_seekable(file);
}

/* Sets the size of the access as it is stored. */
static int measure(Access *access, const AccessCall *call)
{
    const View *view = &access->file->view;
    int64_t size = (int64_t)access->buffer.size;
    if (size == 0 || (view->tile->size == 0 && !access->writing))
        return MPI_SUCCESS;
    if (view->tile->size == 0)
        return error_new(MPI_ERR_TYPE, "the filetype has no data, so the view has no room for %lld bytes",
                         (long long)size);
    if (representation_converts(view->representation)) {
        const int error =
            conversion_init(&access->conversion, view->representation, (void *)call->buf, access->type);
        if (error)
            return error;
        if (__builtin_mul_overflow(call->count, access->conversion.stored_size, &size))
            return error_new(MPI_ERR_COUNT, "count is %lld, which is more than a file holds",
                             (long long)call->count);
    }
    if (size % view->etype_size != 0)
        return error_new(MPI_ERR_TYPE,
                         "the access has %lld bytes, which is no multiple of the %lld of the etype",
                         (long long)size, (long long)view->etype_size);
    access->size = size;
    return MPI_SUCCESS;
}

static int claim_individual(Access *access)
{
    File *file = access->file;
    int error;
    access->position = atomic_load(&file->position);
    do
        error = view_check_reach(&file->view, access->position, access->size);
    while (!error && !atomic_compare_exchange_weak(&file->position, &access->position,
                                                   access->position + access->size));
    return error;
}

/* Collective. The last rank learns the total, and so knows that all have ended their earlier accesses. */
static int claim_ordered(Access *access)
{
    File *file = access->file;
    const int last = file->comm->size - 1;
    int64_t before = access->size, start = -1, total;
    int error = coll_exscan_sum_int64(file->comm, &before, 1);
    if (!error && file->comm->rank == last && !__builtin_add_overflow(before, access->size, &total))
        error = shared_pointer_add(&file->shared, total, &start);
    const int failure = coll_bcast_bytes(file->comm, &start, sizeof start, last);
    if (error || failure)
        return error ? error : failure;
    if (start < 0 || __builtin_add_overflow(start, before, &access->position))
        return error_new(MPI_ERR_IO, "the shared pointer of '%s' could not be moved", file->name);
    return MPI_SUCCESS;
}

static int claim_position(Access *access, const AccessCall *call)
{
    File *file = access->file;
    int error;
    if (call->mode & ACCESS_INDIVIDUAL)
        return claim_individual(access);
    if (call->mode & ACCESS_AT)
        error = view_position(&file->view, call->offset, &access->position);
    else if (call->mode & ACCESS_SHARED)
        error = shared_pointer_add(&file->shared, access->size, &access->position);
    else
        error = claim_ordered(access);
    return error ? error : view_check_reach(&file->view, access->position, access->size);
}

static bool involves_others(const File *file, unsigned mode)
{
    return (mode & ACCESS_ALL) && file->comm->size > 1;
}

/* Checks a call on a good file, unless the caller has found an `error`, and moves the file pointer. After an
 * error this rank has played its part in a collective call, with no data. */
static int prepare(File *file, const AccessCall *call, int error, Access *access)
{
    const Access empty = {
        .file = file, .writing = call->mode & ACCESS_WRITE, .type = datatype_predefined(MPI_BYTE)};
    *access = empty;
    if (!error)
        error = check_mode(file, call->mode);
    if (!error)
        error = datatype_check_buffer(call->buf, call->count, call->datatype, &access->type, &access->buffer);
    if (!error)
        error = measure(access, call);
    if (!error)
        error = claim_position(access, call);
    else if (call->mode & ACCESS_ORDERED)
        claim_ordered(access);
    if (!error)
        background_await_conflicts(access);
    if (error && involves_others(file, call->mode))
        collective_start(&empty, NULL);
    return error;
}

static int start(File *file, const AccessCall *call, int error, MPI_Request *handle)
{
    Request *request = NULL;
    if (!error && !involves_others(file, call->mode) && !(request = independent_request_new()))
        error = error_no_memory();
    Access access;
    error = prepare(file, call, error, &access);
    if (!request) {
        if (!error)
            collective_start(&access, handle);
        return error;
    }
    if (!error)
        error = independent_request_start(request, &access);
    if (error)
        request_discard(request);
    else
        *handle = request_handle(request);
    return error;
}

static int enter(MPI_File fh, File **file, const char *function)
{
    const int error = file_check(fh, file);
    if (!error)
        call_note(function, file_describe, *file);
    return error;
}

int access_blocking(AccessCall call, MPI_Status *status, const char *function)
{
    PIN_UNTIL_RETURN(call.datatype);
    File *file;
    Access access;
    int64_t bytes = 0;
    int error = enter(call.fh, &file, function);
    if (!error)
        error = prepare(file, &call, MPI_SUCCESS, &access);
    if (!error && involves_others(file, call.mode)) {
        MPI_Request request;
        call_note(function, file_describe_collective, file);
        access.blocking = true;
        collective_start(&access, &request);
        return file_raise(file, request_wait(&request, status), function);
    }
    if (!error)
        error = independent_access(&access, &bytes);
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, bytes);
    return file_raise(file, error, function);
}

int access_nonblocking(AccessCall call, MPI_Request *request, const char *function)
{
    PIN_UNTIL_RETURN(call.datatype);
    File *file;
    if (request)
        *request = MPI_REQUEST_NULL;
    int error = enter(call.fh, &file, function);
    if (!error)
        error = start(file, &call, request ? MPI_SUCCESS : error_null("request"), request);
    return file_raise(file, error, function);
}

int access_begin(AccessCall call, const char *function)
{
    PIN_UNTIL_RETURN(call.datatype);
    File *file;
    int error = enter(call.fh, &file, function);
    if (error)
        return file_raise(file, error, function);
    if (file->split != MPI_REQUEST_NULL)
        error = error_new(MPI_ERR_IO, "an earlier split collective on '%s' has not been ended", file->name);
    error = start(file, &call, error, &file->split);
    if (!error)
        file->split_mode = call.mode;
    return file_raise(file, error, function);
}

int access_end(unsigned mode, MPI_File fh, MPI_Status *status, const char *function)
{
    File *file;
    int error = enter(fh, &file, function);
    if (!error && (file->split == MPI_REQUEST_NULL || file->split_mode != mode))
        error = error_new(MPI_ERR_IO, "no split collective of this kind has been begun on '%s'", file->name);
    if (!error) {
        error = request_wait(&file->split, status);
        file->split = MPI_REQUEST_NULL;
    }
    return file_raise(file, error, function);
}
