/* The user's requests: checked, ended, cancelled or freed. Any thread may enter. */
#include "src/p2p/completion.h"

#include "src/core/error_codes.h"

const HeldCalls *_Atomic held_calls;

static COLD int error_bad_request(MPI_Request handle)
{
    if (handle == MPI_REQUEST_NULL)
        return error_new(MPI_ERR_REQUEST, "request is MPI_REQUEST_NULL");
    return error_new(MPI_ERR_REQUEST, "request is %p, which is not a request or has been freed",
                     (void *)handle);
}

int request_check(MPI_Request handle, Request **request)
{
    *request = request_from(handle);
    return LIKELY(*request) ? MPI_SUCCESS : error_nonzero(error_bad_request(handle));
}

int requests_check_array(int count, const MPI_Request handles[])
{
    if (count < 0)
        return error_new(MPI_ERR_COUNT, "count is %d, which is negative", count);
    if (count && !handles)
        return error_null(count == 1 ? "request" : "array_of_requests");
    for (int i = 0; i < count; i++) {
        if (handles[i] != MPI_REQUEST_NULL && UNLIKELY(!request_from(handles[i])))
            return count == 1
                       ? error_bad_request(handles[i])
                       : error_new(MPI_ERR_REQUEST,
                                   "array_of_requests[%d] is %p, which is not a request or has been freed", i,
                                   (void *)handles[i]);
    }
    return MPI_SUCCESS;
}

int request_raise(Request *request, int code, const char *function)
{
    if (request && request->type->raise)
        return request->type->raise(request, code, function);
    return comm_raise(request ? request->comm : NULL, code, function);
}

int request_end(MPI_Request *handle, MPI_Status *status, Request **failed)
{
    Request *request = (Request *)*handle;
    if (request_end_quickly(request, handle, status))
        return MPI_SUCCESS;
    if (request->object.kind != OBJECT_REQUEST || request == *failed) {
        *handle = MPI_REQUEST_NULL;
        return error_new(MPI_ERR_REQUEST, "array_of_requests holds the same request twice");
    }
    const int error = request_query(request, status);
    const bool keep = error && !*failed;
    if (keep)
        *failed = request;
    if (request->type->start) {
        request->active = false;
        return error;
    }
    *handle = MPI_REQUEST_NULL;
    const int late_error = keep ? MPI_SUCCESS : request_release(request);
    return error ? error : late_error;
}

int completion_raise(Mode mode, CompletionErrors errors, const char *function)
{
    /* Asked first, since the handler may free a request that is not kept. */
    const bool kept = mode != MODE_LOOK && errors.failed && !errors.failed->type->start;
    const int code = request_raise(errors.failed, errors.first, function);
    if (kept)
        request_release(errors.failed);
    return code;
}

int completion_raise_in_status(Mode mode, CompletionErrors errors, const char *function)
{
    char cause[MPI_MAX_ERROR_STRING];
    error_text(errors.first, cause);
    errors.first = error_new(MPI_ERR_IN_STATUS, "a request failed: %s", cause);
    const int raised = completion_raise(mode, errors, function);
    return raised == MPI_SUCCESS ? MPI_SUCCESS : MPI_ERR_IN_STATUS; /* programs compare with the constant */
}

int error_held(const Request *request)
{
    return error_new(MPI_ERR_REQUEST, "the request is %s with a continuation, which is what completes it",
                     request->type->name);
}

/* Checks the argument of MPI_Cancel or MPI_Request_free. */
static int check_abandonable(const MPI_Request *handle, Request **request, const char *verb)
{
    *request = NULL;
    const int error = handle ? request_check(*handle, request) : error_null("request");
    if (!error && (*request)->active && (*request)->type->must_complete && !request_done(*request))
        return error_new(MPI_ERR_REQUEST, "the request is %s, which cannot be %s while it is active",
                         (*request)->type->name, verb);
    return error;
}

int PMPI_Request_free(MPI_Request *request)
{
    Request *found;
    const int error = check_abandonable(request, &found, "freed");
    if (error)
        return request_raise(found, error, __func__);
    if (found->active && found->object.kind == OBJECT_HELD_REQUEST)
        return request_raise(found, error_held(found), __func__);
    *request = MPI_REQUEST_NULL;
    if (found == &completed_request)
        return MPI_SUCCESS;
    if (!found->active || request_done(found))
        return error_raise(request_release(found), __func__);
    if (found->type->abandon)
        return error_raise(found->type->abandon(found), __func__);
    request_orphan(found);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Request_free);

int request_cancel(const MPI_Request *handle, const char *function)
{
    Request *found;
    int error = check_abandonable(handle, &found, "cancelled");
    if (!error && !found->active)
        error = error_new(MPI_ERR_REQUEST, "the request is %s that is not active", found->type->name);
    if (!error && found->type->cancel)
        error = found->type->cancel(found);
    return error ? request_raise(found, error, function) : MPI_SUCCESS;
}

int PMPI_Cancel(MPI_Request *request)
{
    const HeldCalls *held = held_calls;
    return held && request ? held->cancel(request, __func__) : request_cancel(request, __func__);
}
MPI_ALIAS(MPI_Cancel);
