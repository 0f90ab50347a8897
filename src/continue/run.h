/* Running callbacks. Any thread may enter, with no lock held. */
#pragma once

#include "src/continue/types.h"

/* Lets waits and tests run callbacks, and starts a runner for RUN_ANYWHERE. Returns an MPI error code. */
int callbacks_prepare(RunPolicy policy);

/* For a callback that the caller has taken. Returns false if its set has been freed, and may be gone. */
bool callback_run(Callback *callback);

/* For a wrapper of the program's callback, while it runs: what MPIX_Continue_get_failed is to give. */
void callback_replace_data(void *data);

/* Whether this thread is in a callback of that set, or with NULL of any. */
bool thread_is_in_callback(const CallbackSet *set);

/* Runs up to `most` of those that are ready now, unless this thread is in one of them. `waiter` is finished
 * before the first. Returns how many ran. The set may have been freed by then. */
size_t set_run(CallbackSet *set, size_t most, Waiter *waiter);

/* For finalisation: waits for the callbacks of freed sets whose requests are complete or picked by `wanted`.
 */
void callbacks_drain(RequestFilter *wanted, const void *argument);

/* The same for all but unfinished receives. No callback runs from then on. */
void callbacks_finalize(void);
