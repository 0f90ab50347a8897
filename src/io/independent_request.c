/* The requests of independent accesses. A short access is carried out within its call, so its request is born
 * complete. A long one goes on in the background. Any thread enters. */
#include "endpoints/base/memory.h"
#include "src/core/request_pool.h"
#include "src/core/status.h"
#include "src/io/background.h"

typedef struct {
    Access access;
    Background work;
} LongAccess;

static int query_short(Request *request, MPI_Status *status)
{
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, (intptr_t)request->state);
    return MPI_SUCCESS;
}

static const RequestType short_type = {.name = "a file access", .query = query_short};

static void hasten(Request *request)
{
    background_hasten(&((LongAccess *)request->state)->work);
}

static int query(Request *request, MPI_Status *status)
{
    const LongAccess *self = request->state;
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, self->work.bytes);
    return background_take_error(&self->work);
}

static int release(Request *request)
{
    LongAccess *self = request->state;
    object_release(&self->access.file->object);
    free(self);
    return MPI_SUCCESS;
}

static int raise_error(Request *request, int code, const char *function)
{
    return file_raise(((const LongAccess *)request->state)->access.file, code, function);
}

static void describe(const Request *request, Awaited *awaited)
{
    const Access *access = &((const LongAccess *)request->state)->access;
    awaited_begin(awaited, "a %s the file '%s'", access->writing ? "write to" : "read of",
                  access->file->name);
}

static const RequestType long_type = {.name = "a file access",
                                      .hasten = hasten,
                                      .query = query,
                                      .release = release,
                                      .raise = raise_error,
                                      .describe = describe};

Request *independent_request_new(void)
{
    return request_new(&short_type, NULL, NULL);
}

/* Returns false without memory or a thread. */
static bool start_long(Request *request, const Access *access)
{
    LongAccess *self = memory_alloc(sizeof *self);
    if (!self)
        return false;
    *self = (LongAccess){*access, {.access = &self->access, .operation = &request->transfer.operation}};
    if (!background_start(&self->work)) {
        free(self);
        return false;
    }
    object_retain(&access->file->object);
    request_pin_datatype(request, access->type);
    request->type = &long_type;
    request->state = self;
    return true;
}

int independent_request_start(Request *request, const Access *access)
{
    operation_start(&request->transfer.operation);
    if (background_suits(access) && start_long(request, access))
        return MPI_SUCCESS;
    int64_t bytes;
    const int error = independent_access(access, &bytes);
    request->state = (void *)(intptr_t)bytes;
    operation_finish(&request->transfer.operation, RESULT_OK);
    return error;
}
