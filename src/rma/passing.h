/* When a request for a lock may pass a waiting one, provided that it conflicts with no holder.
 *
 * If it never might, a holder that waits for the newcomer, in a barrier say, would deadlock with it. If it
 * always might, epochs that overlap would starve the request that waits. So passing is allowed and forbidden
 * in turns, which grow with the time that the request has waited, until they outlast the program's epochs. */
#pragma once

#include "endpoints/progress/wait.h"

enum { PASSING_FIRST_NANOSECONDS = 1 << 21 };

/* `blocked_since` is when the waiting request came to be the next. A thread that `holds_locks` may be what
 * that request waits for, so it may pass at once, and more often. */
bool passing_allowed(uint64_t blocked_since, bool holds_locks);

/* The clock of a wait that may end by passing. It starts zeroed. */
typedef struct {
    uint64_t since, waited, next_look;
} Patience;

/* As waiter_step, but it returns true instead whenever it is time to try passing again. */
bool patience_step(Patience *patience, Waiter *waiter);
