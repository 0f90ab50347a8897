/* Generalized requests: operations that the user carries out and completes. Any thread may enter. */
#include "endpoints/base/checker.h"
#include "endpoints/base/memory.h"
#include "src/binding/binding.h"
#include "src/core/call.h"
#include "src/core/runtime.h"
#include "src/p2p/completion.h"

typedef struct {
    MPI_Grequest_query_function *query;
    MPI_Grequest_free_function *free;
    MPI_Grequest_cancel_function *cancel;
    void *extra_state;
    _Atomic bool half_ended; /* by the first of MPI_Grequest_complete and MPI_Request_free */
} Callbacks;

static int generalized_query(Request *request, MPI_Status *status)
{
    const Callbacks *callbacks = request->state;
    MPI_Status filled = {.MPI_ERROR = MPI_SUCCESS}; /* the callback gets one even if the caller has none */
    status_fill_empty(&filled);
    const bool hidden = checker_enter_callback();
    const int error = callbacks->query ? callbacks->query(callbacks->extra_state, &filled) : MPI_SUCCESS;
    checker_leave_callback(hidden);
    if (status != MPI_STATUS_IGNORE) {
        filled.MPI_ERROR = status->MPI_ERROR;
        *status = filled;
    }
    return error;
}

static int generalized_cancel(Request *request)
{
    const Callbacks *callbacks = request->state;
    const bool hidden = checker_enter_callback();
    const int error =
        callbacks->cancel ? callbacks->cancel(callbacks->extra_state, request_done(request)) : MPI_SUCCESS;
    checker_leave_callback(hidden);
    return error;
}

static int generalized_release(Request *request)
{
    Callbacks *callbacks = request->state;
    const Call outer = current_call;
    const bool hidden = checker_enter_callback();
    const int error = callbacks->free ? callbacks->free(callbacks->extra_state) : MPI_SUCCESS;
    checker_leave_callback(hidden);
    call_resume(&outer);
    free(callbacks);
    return error;
}

static bool other_half_ended(const Request *request)
{
    Callbacks *callbacks = request->state;
    return atomic_exchange(&callbacks->half_ended, true);
}

static int generalized_end(Request *request)
{
    const int error = generalized_release(request);
    request_discard(request);
    return error;
}

static int generalized_abandon(Request *request)
{
    if (!other_half_ended(request))
        return MPI_SUCCESS;
    operation_wait(&request->transfer.operation); /* another thread is about to signal it */
    return generalized_end(request);
}

static const RequestType generalized_type = {.name = "a generalized request",
                                             .query = generalized_query,
                                             .cancel = generalized_cancel,
                                             .release = generalized_release,
                                             .abandon = generalized_abandon};

static int generalized_start(Callbacks callbacks, MPI_Request *handle)
{
    const int error = handle ? runtime_check() : error_null("request");
    if (error)
        return error;
    Callbacks *kept = memory_alloc(sizeof *kept);
    Request *request = kept ? request_new(&generalized_type, NULL, NULL) : NULL;
    if (!request) {
        free(kept);
        return error_no_memory();
    }
    *kept = callbacks;
    request->state = kept;
    operation_start(&request->transfer.operation);
    *handle = request_handle(request);
    return MPI_SUCCESS;
}

int PMPI_Grequest_start(MPI_Grequest_query_function *query_fn, MPI_Grequest_free_function *free_fn,
                        MPI_Grequest_cancel_function *cancel_fn, void *extra_state, MPI_Request *request)
{
    return error_raise(
        generalized_start((Callbacks){query_fn, free_fn, cancel_fn, extra_state, false}, request), __func__);
}
MPI_ALIAS(MPI_Grequest_start);

void *strand_grequest_state(MPI_Request request)
{
    const Request *found = request_from(request);
    return found && found->type == &generalized_type ? ((const Callbacks *)found->state)->extra_state : NULL;
}

int PMPI_Grequest_complete(MPI_Request request)
{
    Request *found;
    int error = request_check(request, &found);
    if (!error && found->type != &generalized_type)
        error = error_new(MPI_ERR_REQUEST, "request is %s, not %s", found->type->name, generalized_type.name);
    if (!error && request_done(found))
        error = error_new(MPI_ERR_REQUEST, "request has already been completed");
    if (error)
        return error_raise(error, __func__);
    if (other_half_ended(found))
        return error_raise(generalized_end(found), __func__);
    operation_finish(&found->transfer.operation, RESULT_OK);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Grequest_complete);
