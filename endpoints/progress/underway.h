/* What is under way at each endpoint, which is what the helper thread may have to go on with while the
 * endpoint's threads are outside MPI. A posted receive is not: its sender asks for help if it needs any.
 *
 * The endpoint's threads write these counts, and the helper thread reads them by its timer. Locks may be
 * held.
 */
#pragma once

#include "endpoints/base/config.h"
#include "endpoints/progress/endpoint.h"
#include "endpoints/progress/helper_signal.h"

typedef struct {
    OWN_LINE_PAIR _Atomic uint64_t transfers; /* in a rendezvous; written under the lock of their table */
    _Atomic uint64_t parked;                  /* operations; written by the thread that runs continuations */
    _Atomic uint64_t awaited;
    _Atomic bool copying; /* one of its threads is in deferred continuations, and so does not poll */
    _Atomic bool helped;  /* the helper thread is polling it; written by that thread */
    /* The other endpoints whose channels have carried its requests to send. */
    _Atomic uint64_t carriers[ENDPOINTS_MAX / 64];
} Underway;

extern Underway underway[ENDPOINTS_MAX];

/* Goes up when this thread begins a rendezvous or copies for one. */
extern THREAD_LOCAL unsigned underway_steps;

bool underway_any(unsigned endpoint);

/* Count what the program may wait for outside MPI. While there is any, the helper thread serves the endpoints
 * that nobody polls as soon as their doorbells ring, whether or not a core is idle. */
void underway_await(unsigned endpoint);
void underway_stop_awaiting(unsigned endpoint);

/* Says that this thread leaves the endpoint to the helper thread, which then need not find that out by its
 * timer. A system call, unless the helper is listening there already. */
void underway_hand_over(unsigned endpoint);

void underway_note_carrier(unsigned endpoint, unsigned carrier);

/* A continuation for which this is false returns operation_leave_to_program. */
static inline bool thread_may_call_user(void)
{
    return !thread_is_helper || endpoints_config.threaded;
}
