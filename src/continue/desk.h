/* The queues of callbacks at each endpoint. Any thread may enter. */
#pragma once

#include "src/continue/types.h"

/* A waiting callback with that many triggers, which have only their links set. It has a hold for each, and
 * one for the caller. NULL without memory. */
Callback *lane_add_callback(Lane *lane, int triggers, bool *counted);

/* Adds a hold to the callback that a request is held for, so that the request stays as it is. Returns NULL if
 * there is none, or if its operations have all ended. `*seen` is the handle, or MPI_REQUEST_NULL if there is
 * nothing left to cancel. */
Callback *desks_hold_request(const MPI_Request *handle, MPI_Request *seen);

/* Adds a hold to some of the waiting callbacks. Returns to how many. */
size_t lane_hold_waiting(Lane *lane, Callback *held[], size_t most);

/* The last hold makes the callback ready. Any locks may be held but a desk's or a set's. */
void callback_drop_hold(Callback *callback);

/* Whoever takes a callback runs it. Its requests are no longer held, and their handles are null or inactive.
 * These give NULL if none is ready. */
Callback *lane_take(Lane *lane);
Callback *desk_take(unsigned endpoint, Audience audience);

/* Drops a hold, and takes the callback if that was the last. */
bool callback_take_at_once(Callback *callback);

/* For one that has run. Returns whether its set counts it. If not, the set may be gone. */
bool callback_retire(Callback *callback);

/* How many callbacks are ready there for that audience. */
size_t desk_count_ready(unsigned endpoint, Audience audience);

/* After a change in who may run the set's callbacks. */
void lane_refresh(Lane *lane);

/* Has the set count the lane's pending callbacks from now on. */
void lane_start_counting(Lane *lane);

/* Whether a callback is ready or running, or waits only for requests that `wanted` picks. */
bool lane_has_due(Lane *lane, RequestFilter *wanted, const void *argument);

void desks_free_spares(void);
