/* The life of continuation requests. Any thread may enter, with no lock held. */
#pragma once

#include "src/continue/types.h"

/* Returns an MPI error code. */
int set_create(bool poll_only, size_t max_poll, RunPolicy widest, MPI_Request *handle);

extern const RequestType set_type;

/* NULL if the handle is not a continuation request. */
static ALWAYS_INLINE CallbackSet *set_from(MPI_Request handle)
{
    const Request *request = object_from(handle, OBJECT_HELD_REQUEST);
    return request && request->type == &set_type ? request->state : NULL;
}

/* NULL without memory. */
CallbackQueue *set_queue(CallbackSet *set, unsigned endpoint);

/* How many callbacks are pending. It is never 0 between a callback and one that it attaches. */
uint64_t set_count_pending(const CallbackSet *set);

void set_start(CallbackSet *set);

/* Makes the set inactive, and returns the first error of its callbacks since it was last completed. */
int set_complete(CallbackSet *set);

/* For a callback of a queue that is counted. The second returns false if the program has freed the set, which
 * may then be gone. */
void set_count_up(CallbackSet *set);
bool set_count_down(CallbackSet *set);

/* Has the trigger fire once no callback of the set is pending, which completes the set. */
bool set_is_observed(CallbackSet *set);
void set_observe(CallbackSet *set, Trigger *trigger);

void set_note_failure(CallbackSet *set, void *data, int error);

/* Moves the data of failed callbacks to `data`, and returns how many. */
size_t set_take_failed(CallbackSet *set, void *data[], size_t most);

/* Has the descriptor, and no longer other threads, tell of ready callbacks. Returns an MPI error code. */
int set_open_descriptor(CallbackSet *set);

/* Whether a set that the program has freed has callbacks that are due: see queue_has_due. */
bool sets_have_due(RequestFilter *wanted, const void *argument);
