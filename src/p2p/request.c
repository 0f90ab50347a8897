/* The life of a request: made, checked, cancelled, ended or freed. Any thread may enter. */
#include "src/p2p/completion.h"

static const RequestType completed_type = {.name = "a completed operation"};

Request completed_request = {.object = {.kind = OBJECT_REQUEST},
                             .type = &completed_type,
                             .active = true,
                             .transfer = {.completion = {.done = true}}};

/* Requests that the user freed while they were pending. */
static Lock orphans_lock;
static Request *orphans;
static size_t orphan_count, orphans_after_reaping;

Request *request_new(const RequestType *type, Comm *comm, Datatype *datatype)
{
    Request *request = request_take(type, comm, datatype);
    if (request) {
        request->active = !type->start;
        request->state = NULL;
    }
    return request;
}

void request_discard(Request *request)
{
    request_give_back(request);
}

int request_check(MPI_Request handle, Request **request)
{
    *request = object_from(handle, OBJECT_REQUEST);
    if (LIKELY(*request))
        return MPI_SUCCESS;
    if (handle == MPI_REQUEST_NULL)
        return error_new(MPI_ERR_REQUEST, "request is MPI_REQUEST_NULL");
    return error_new(MPI_ERR_REQUEST, "request is %p, which is not a request or has been freed",
                     (void *)handle);
}

int requests_check_array(int count, const MPI_Request handles[])
{
    if (count < 0)
        return error_new(MPI_ERR_COUNT, "count is %d, which is negative", count);
    if (count && !handles)
        return error_null(count == 1 ? "request" : "array_of_requests");
    for (int i = 0; i < count; i++) {
        Request *request;
        if (handles[i] != MPI_REQUEST_NULL && UNLIKELY(!object_from(handles[i], OBJECT_REQUEST)))
            return count == 1
                       ? request_check(handles[i], &request)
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

int request_query(Request *request, MPI_Status *status)
{
    status_fill_empty(status);
    return request->type->query ? request->type->query(request, status) : MPI_SUCCESS;
}

static int release(Request *request)
{
    const int error = request->type->release ? request->type->release(request) : MPI_SUCCESS;
    request_give_back(request);
    return error;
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
    const int late_error = keep ? MPI_SUCCESS : release(request);
    return error ? error : late_error;
}

int request_raise_kept(Request *failed, int code, const char *function)
{
    const bool persistent = failed && failed->type->start; /* the handler may free such a one */
    code = request_raise(failed, code, function);
    if (failed && !persistent)
        release(failed);
    return code;
}

int request_wait(MPI_Request *handle, MPI_Status *status)
{
    Request *unused = &completed_request;
    completion_wait(&((Request *)*handle)->transfer.completion);
    return request_end(handle, status, &unused);
}

static Request *take_orphans(void)
{
    lock_acquire(&orphans_lock, LOCK_LEAF);
    Request *taken = orphans;
    orphans = NULL;
    orphan_count = orphans_after_reaping = 0;
    lock_release(&orphans_lock);
    return taken;
}

/* Returns whether there are enough to be worth reaping. */
static bool add_orphan(Request *request, bool survivor)
{
    lock_acquire(&orphans_lock, LOCK_LEAF);
    request->next = orphans;
    orphans = request;
    orphan_count++;
    if (survivor)
        orphans_after_reaping = orphan_count;
    const bool due = orphan_count > 2 * orphans_after_reaping;
    lock_release(&orphans_lock);
    return due;
}

/* A receive that nobody sends to is not waited for: it stays posted, for a sender that may yet come. */
static void reap(bool wait)
{
    for (Request *request = take_orphans(), *next; request; request = next) {
        next = request->next;
        if (wait && !(request->type->plain_transfer && !request->transfer.sending))
            completion_wait(&request->transfer.completion);
        if (request_done(request))
            release(request);
        else
            add_orphan(request, true);
    }
}

void requests_drain(void)
{
    reap(true);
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
    *request = MPI_REQUEST_NULL;
    if (found == &completed_request)
        return MPI_SUCCESS;
    if (!found->active || request_done(found))
        return error_raise(release(found), __func__);
    if (found->type->abandon)
        return error_raise(found->type->abandon(found), __func__);
    if (add_orphan(found, false))
        reap(false);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Request_free);

int PMPI_Cancel(MPI_Request *request)
{
    Request *found;
    int error = check_abandonable(request, &found, "cancelled");
    if (!error && !found->active)
        error = error_new(MPI_ERR_REQUEST, "the request is %s that is not active", found->type->name);
    if (!error && found->type->cancel)
        error = found->type->cancel(found);
    return error ? request_raise(found, error, __func__) : MPI_SUCCESS;
}
MPI_ALIAS(MPI_Cancel);
