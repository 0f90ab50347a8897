/* The memory of requests. Each thread has a stack of free ones, so taking and giving back share nothing.
 * A request's memory is never anything else, so its pins can be read at any time. */
#pragma once

#include "src/core/request.h"

enum { REQUEST_SLAB = 64, REQUESTS_KEPT_MAX = 1024 };

typedef struct {
    Request *top;
    int room; /* how many more it may hold; 0 too until the thread is known to the pool */
} RequestStack;

extern THREAD_LOCAL RequestStack free_requests;

COLD Request *request_pool_refill(void);
COLD void request_pool_make_room(void);

/* request_new, inline, for a type that is not persistent. */
static ALWAYS_INLINE Request *request_take(const RequestType *type, struct Comm *comm,
                                           struct Datatype *datatype)
{
    Request *request = free_requests.top;
    if (UNLIKELY(!request) && !(request = request_pool_refill()))
        return NULL;
    free_requests.top = request->next;
    free_requests.room++;
    request->object.kind = OBJECT_REQUEST;
    request->type = type;
    request->active = true;
    atomic_store_explicit(&request->comm, comm, memory_order_relaxed);
    if (datatype)
        atomic_store_explicit(&request->datatype, datatype, memory_order_relaxed);
    return request;
}

static ALWAYS_INLINE void request_give_back(Request *request)
{
    request->object.kind = OBJECT_NONE;
    request->transfer.operation.result = RESULT_FAILED; /* so that it cannot be ended quickly again */
    atomic_store_explicit(&request->comm, NULL,
                          memory_order_release); /* pairs with request_pool_visit_pins */
    atomic_store_explicit(&request->datatype, NULL, memory_order_release);
    request->next = free_requests.top;
    free_requests.top = request;
    if (UNLIKELY(--free_requests.room < 0))
        request_pool_make_room();
}

/* How many requests exist, free ones included. */
size_t request_pool_size(void);
void request_pool_visit_pins(PinVisitor *visit, void *argument);
