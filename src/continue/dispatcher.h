/* The queues of callbacks at each endpoint. Any thread may enter. */
#pragma once

#include "src/continue/types.h"

/* A waiting callback with that many triggers, which have only their links set. NULL without memory. */
Callback *queue_add_callback(CallbackQueue *queue, int triggers, int holds, bool *counted);

/* Adds a hold to the callback that a request is held for, so that the request stays as it is. Returns NULL if
 * there is none, or if its operations have all ended. `*seen` is the handle, or MPI_REQUEST_NULL if there is
 * nothing left to cancel. */
Callback *dispatchers_hold_request(const MPI_Request *handle, MPI_Request *seen);

/* Adds a hold to some of the waiting callbacks. Returns to how many. */
size_t queue_hold_waiting(CallbackQueue *queue, Callback *held[], size_t most);

/* The last hold makes the callback ready. Any locks may be held but a dispatcher's or a set's. */
void callback_drop_hold(Callback *callback);

/* Whoever takes a callback runs it. Its requests are no longer held, and their handles are null or inactive.
 * These give NULL if none is ready. */
Callback *queue_take(CallbackQueue *queue);
Callback *dispatcher_take(unsigned endpoint, RunPolicy policy);

/* Drops a hold, and takes the callback if that was the last. */
bool callback_take_at_once(Callback *callback);

/* For one that has run. Returns whether its set counts it. If not, the set may be gone. */
bool callback_retire(Callback *callback);

/* How many callbacks are ready there for that policy. */
size_t dispatcher_count_ready(unsigned endpoint, RunPolicy policy);

/* After a change in who may run the set's callbacks. */
void queue_refresh(CallbackQueue *queue);

/* Has the set count the queue's pending callbacks from now on. */
void queue_start_counting(CallbackQueue *queue);

/* Whether a callback is ready or running, or waits only for requests that `wanted` picks. */
bool queue_has_due(CallbackQueue *queue, RequestFilter *wanted, const void *argument);

void dispatchers_free_spares(void);
