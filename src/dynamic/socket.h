/* Waiting on sockets inside an MPI call. Messages keep moving meanwhile, and no lock is held. */
#pragma once

#include "src/launcher/external_wait.h"

/* Sends and receives at once, so that both ends may do it. RESULT_CANCELLED at the deadline. */
Result socket_swap(int fd, const void *out, size_t out_size, void *in, size_t in_size, ExternalWait *wait);
