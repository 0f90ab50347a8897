/* Waiting on sockets inside an MPI call. Messages keep moving meanwhile, and no lock is held. */
#pragma once

#include "endpoints/base/result.h"

#include <poll.h>

/* The state of one wait. Zeroed, it has no limit. */
typedef struct {
    uint64_t deadline; /* on the monotonic clock; 0 for none */
    uint64_t since;    /* its first step, for hang reports */
    unsigned idle_steps;
} Patience;

Patience patience_of(int64_t seconds);

/* Makes progress, then polls for at most a few milliseconds. False once the deadline has passed. */
bool socket_step(Patience *patience, struct pollfd *fds, int count);

/* Sends and receives at once, so that both ends may do it. RESULT_CANCELLED at the deadline. */
Result socket_swap(int fd, const void *out, size_t out_size, void *in, size_t in_size, Patience *patience);
