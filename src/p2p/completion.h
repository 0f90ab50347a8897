/* The ends of requests, shared by the calls that wait, test and free. */
#pragma once

#include "src/core/request_pool.h"
#include "src/core/status.h"
#include "src/p2p/describe.h"
#include "src/p2p/p2p.h"

/* MPI_ERR_REQUEST for a bad handle, MPI_REQUEST_NULL included. Sets *request to NULL then. */
int request_check(MPI_Request handle, Request **request);

/* Checks a count and an array, in which handles may be MPI_REQUEST_NULL. */
int requests_check_array(int count, const MPI_Request handles[]);

/* Calls the handler that the request's errors belong to. `request` may be NULL. */
COLD int request_raise(Request *request, int code, const char *function);

/* The request if it is active, for a handle that has been checked. */
static ALWAYS_INLINE Request *request_if_active(MPI_Request handle)
{
    Request *request = (Request *)handle;
    return handle != MPI_REQUEST_NULL && request->active ? request : NULL;
}

/* Ends a complete request and returns its error, unraised. If there is one and `*failed` is NULL, the
 * request is kept there for completion_raise, since its error handler may go with it. */
int request_end(MPI_Request *handle, MPI_Status *status, Request **failed);

/* The error for a call that would end a request which has a continuation. */
COLD int error_held(const Request *request);

int request_cancel(const MPI_Request *handle, const char *function);

typedef enum {
    MODE_WAIT,
    MODE_TEST,
    MODE_LOOK /* as a test, but requests stay as they are */
} Mode;

/* The errors of a call that ends requests. */
typedef struct {
    int first;
    Request *failed; /* whose handler is called; it is kept until then */
} CompletionErrors;

/* Ends a complete request, or with MODE_LOOK only queries it. Notes its error and returns it. */
static ALWAYS_INLINE int request_conclude(Mode mode, MPI_Request *handle, MPI_Status *status,
                                          CompletionErrors *errors)
{
    const int error = mode == MODE_LOOK ? request_query((Request *)*handle, status)
                                        : request_end(handle, status, &errors->failed);
    if (UNLIKELY(error) && !errors->first) {
        errors->first = error;
        if (mode == MODE_LOOK)
            errors->failed = (Request *)*handle;
    }
    return error;
}

/* These raise the first error: as it is, and as MPI_ERR_IN_STATUS for a call that ends several requests. */
COLD int completion_raise(Mode mode, CompletionErrors errors, const char *function);
COLD int completion_raise_in_status(Mode mode, CompletionErrors errors, const char *function);

typedef enum { COMPLETE_ANY, COMPLETE_SOME, COMPLETE_ALL } Quorum;

/* A call of the Wait, Test and Request_get_status families, with checked arguments. */
typedef struct {
    Mode mode;
    Quorum quorum;
    int count;
    MPI_Request *handles;
    int *answer;  /* the flag, or for COMPLETE_SOME the count */
    int *indices; /* one for COMPLETE_ANY, and none for COMPLETE_ALL */
    MPI_Status *statuses;
    const char *function;
} CompletionCall;

/* src/continue takes over the calls that may involve held requests, once there can be any. */
typedef struct {
    int (*complete)(const CompletionCall *call);
    int (*cancel)(const MPI_Request *handle, const char *function);
} HeldCalls;

extern const HeldCalls *_Atomic held_calls;

static ALWAYS_INLINE MPI_Status *status_at(MPI_Status statuses[], int index)
{
    return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[index];
}

static inline void status_of_nothing(MPI_Status *status)
{
    status_fill_empty(status);
    if (status != MPI_STATUS_IGNORE)
        status->MPI_ERROR = MPI_SUCCESS;
}

/* request_end for the cases that matter most. Returns false, having done nothing, for the others. */
static ALWAYS_INLINE bool request_end_quickly(Request *request, MPI_Request *handle, MPI_Status *status)
{
    const Operation *operation = &request->transfer.operation;
    if (request == &completed_request) {
        status_fill_empty(status);
        *handle = MPI_REQUEST_NULL;
        return true;
    }
    if (UNLIKELY(!request->type->plain_transfer || operation->result != RESULT_OK ||
                 operation->buffer.layout))
        return false;
    if (request->transfer.sending)
        status_fill_empty(status);
    else
        status_fill(status, operation->status.source, operation->status.tag, (int64_t)operation->status.size);
    if (request->type->start) {
        request->active = false;
    } else {
        request_give_back(request);
        *handle = MPI_REQUEST_NULL;
    }
    return true;
}

/* Waits for an active request, ends it, and raises its error. */
int request_complete(MPI_Request *handle, MPI_Status *status, const char *function);

/* Waits for all active requests among checked handles. */
void requests_await_all(int count, const MPI_Request handles[], const char *function);
