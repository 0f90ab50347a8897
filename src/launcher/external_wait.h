/* An external wait is for what lies outside the endpoints: a socket, a launcher, or a condition that wakes
 * nobody. It moves messages as any wait does, and is woken by them. Call with no lock held. */
#pragma once

#include "endpoints/progress/wait.h"

#include <poll.h>

enum { EXTERNAL_WAIT_DESCRIPTORS_MAX = 20 };

/* The state of one wait. Zeroed, it has no limit. */
typedef struct {
    uint64_t deadline; /* on the monotonic clock; 0 for none */

    /* If set, a step also ends when this holds. It is tested after each poll and each wake-up. */
    bool (*is_over)(void *argument);
    void *argument;

    const Operation *operation; /* if set, a step also ends when this is done */

    uint64_t since; /* its first step */
    Waiter waiter;
} ExternalWait;

/* 0 is no limit. */
ExternalWait external_wait_within(int64_t seconds);

/* Returns when a descriptor is ready, or else when it is time for the caller to look again: after an eighth
 * of the wait so far, within 0.2 and 100 ms. False once the deadline has passed. */
bool external_wait_step(ExternalWait *wait, struct pollfd *fds, int count);
