/* The memory of requests. Each thread has a stack of free ones, so taking and giving back share nothing. */
#pragma once

#include "src/core/request.h"
#include "src/core/tally.h"

typedef struct {
    Request *top;
    int room; /* how many more it may hold; 0 too until the thread is known to the pool */
} RequestStack;

extern THREAD_LOCAL RequestStack free_requests;

COLD Request *request_pool_refill(void);
COLD void request_pool_make_room(void);

/* For a request that has no datatype yet. */
static ALWAYS_INLINE void request_pin_datatype(Request *request, struct Datatype *datatype)
{
    atomic_store_explicit(&request->datatype, datatype, memory_order_relaxed);
    tally_pin((Object *)datatype);
}

/* Takes the top of the thread's stack, for a communicator that has been pinned for it. */
static ALWAYS_INLINE void request_pop(Request *request, const RequestType *type, struct Comm *comm)
{
    free_requests.top = request->next;
    free_requests.room++;
    request->object.kind = OBJECT_REQUEST;
    request->type = type;
    request->active = true;
    atomic_store_explicit(&request->comm, comm, memory_order_relaxed);
}

/* request_new, inline, for a type that is not persistent. */
static ALWAYS_INLINE Request *request_take(const RequestType *type, struct Comm *comm,
                                           struct Datatype *datatype)
{
    Request *request = free_requests.top;
    if (UNLIKELY(!request) && !(request = request_pool_refill()))
        return NULL;
    request_pop(request, type, comm);
    tally_pin((Object *)comm);
    if (datatype)
        request_pin_datatype(request, datatype);
    return request;
}

/* This may destroy what the request pinned, so call it with no lock held. */
static ALWAYS_INLINE void request_give_back(Request *request)
{
    Object *comm = (Object *)atomic_load_explicit(&request->comm, memory_order_relaxed);
    Object *datatype = (Object *)atomic_load_explicit(&request->datatype, memory_order_relaxed);
    request->object.kind = OBJECT_NONE;
    request->transfer.operation.result = RESULT_FAILED; /* so that it cannot be ended quickly again */
    atomic_store_explicit(&request->datatype, NULL, memory_order_relaxed);
    request->next = free_requests.top;
    free_requests.top = request;
    if (UNLIKELY(--free_requests.room < 0))
        request_pool_make_room();
    tally_unpin(datatype);
    tally_unpin(comm);
}
