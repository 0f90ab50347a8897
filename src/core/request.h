/* Requests of every chapter. The Wait and Test family, MPI_Start, MPI_Cancel and MPI_Request_free work on
 * all of them through a RequestType.
 *
 * A request is complete when transfer.operation is done. A chapter that uses no Transfer calls
 * operation_start on it when it starts, and operation_finish at the end. */
#pragma once

#include "endpoints/protocol/transfer.h"
#include "src/core/api.h"
#include "src/core/awaited.h"

typedef struct Request Request;

/* All but `name` may be NULL. They are called with no lock held, and those that return an int return an MPI
 * error code. */
typedef struct {
    const char *name; /* for messages: "a nonblocking collective" */
    /* Makes the request persistent: it is inactive until MPI_Start calls this. */
    int (*start)(Request *request);
    /* Offers it the time of a thread that is about to wait for it. */
    void (*hasten)(Request *request);
    /* The outcome of a complete request, perhaps asked for more than once. `status` is already empty, and
     * may be MPI_STATUS_IGNORE. */
    int (*query)(Request *request, MPI_Status *status);
    int (*cancel)(Request *request);
    /* Frees `state`. A request that the user frees while it is pending is released once it completes. */
    int (*release)(Request *request);
    /* Takes over a request that the user frees while it is pending, and ends it with request_discard. */
    int (*abandon)(Request *request);
    /* Calls the handler of a window or a file. Without it, errors are raised on `comm`. */
    int (*raise)(Request *request, int code, const char *function);
    /* For hang reports, in place of the name. */
    void (*describe)(const Request *request, Awaited *awaited);
    bool must_complete;  /* cancelling or freeing it while it is pending is an error */
    bool plain_transfer; /* its Transfer is a send or a receive in the user's context */
} RequestType;

struct Request {
    Object object;
    const RequestType *type;
    /* Pins: what these name outlives the request, with no write to a reference count. Either may be NULL. */
    struct Comm *_Atomic comm;
    struct Datatype *_Atomic datatype;
    bool active;
    int destination; /* of a send, for hang reports */
    Request *next;
    Transfer transfer;
    void *state;               /* the type's */
    struct Callback *callback; /* of its latest continuation, if it is persistent or held */
};

/* From the calling thread's pool. Active unless the type is persistent. NULL without memory. */
Request *request_new(const RequestType *type, struct Comm *comm, struct Datatype *datatype);

/* Gives a request back without calling `release`: for one that could not be started. It may destroy what the
 * request pinned, so call it with no lock held. */
void request_discard(Request *request);

static inline MPI_Request request_handle(Request *request)
{
    return (MPI_Request)request;
}

/* NULL for a bad handle. Unlike object_from it takes a held request too, also while another thread is
 * attaching the continuation. */
static ALWAYS_INLINE Request *request_from(MPI_Request handle)
{
    if (UNLIKELY((uintptr_t)handle < PREDEFINED_HANDLES))
        return NULL;
    Request *request = (Request *)handle;
    const ObjectKind kind = __atomic_load_n(&request->object.kind, __ATOMIC_RELAXED);
    return LIKELY(kind == OBJECT_REQUEST) || kind == OBJECT_HELD_REQUEST ? request : NULL;
}

static inline void request_set_held(Request *request, bool held)
{
    __atomic_store_n(&request->object.kind, held ? OBJECT_HELD_REQUEST : OBJECT_REQUEST, __ATOMIC_RELAXED);
}

static inline Request *request_of(Operation *operation)
{
    return CONTAINER_OF(operation, Request, transfer.operation);
}

extern Request completed_request;

/* A shared handle for operations that are over when their call returns, and have an empty status. */
static inline MPI_Request request_completed(void)
{
    return request_handle(&completed_request);
}

static ALWAYS_INLINE bool request_done(const Request *request)
{
    return operation_done(&request->transfer.operation);
}

static ALWAYS_INLINE void request_hasten(Request *request)
{
    if (UNLIKELY(request->type->hasten))
        request->type->hasten(request);
}

/* The status and the error of a complete request. */
int request_query(Request *request, MPI_Status *status);

/* Calls `release` and gives the request back, once it is complete or inactive. */
int request_release(Request *request);

/* The error, if any, of a transfer that has ended. */
int error_from_transfer(const Transfer *transfer);

/* Has a pending request released some time after it completes. */
void request_orphan(Request *request);

/* Waits for a request that the library made for itself and that is not persistent, frees it, and returns its
 * error unraised. */
int request_wait(MPI_Request *handle, MPI_Status *status);

/* Picks the pending requests that are worth waiting for. It is called with a lock of level LOCK_LEAF held. */
typedef bool RequestFilter(const Request *request, const void *argument);

/* A receive that nobody sends to is not waited for: it stays posted, for a sender that may yet come. */
bool request_is_no_receive(const Request *request, const void *argument);

/* For finalisation: waits for the requests that the user freed while they were pending, but for receives. */
void requests_drain(void);

/* Waits for those of them that `wanted` picks. */
void requests_drain_where(RequestFilter *wanted, const void *argument);
