/* Copies to and from the private memory of a local peer. The kernel may deny them from the start, or from any
 * moment on, so every caller has another way. Any thread may call these, with locks held. */
#pragma once

#include "endpoints/transport/peer.h"

#include <sys/uio.h>

/* If not, peers are not told where this process has its cookie, and make no copies either. */
bool cross_copy_is_on(void);

/* Lets the launcher's other descendants copy from and to this process, where Yama would not. */
void cross_copy_start(void);

/* Whether the two functions below are worth a try. It turns false with the first denial. */
bool peer_can_copy(Peer *peer);

/* RESULT_FAILED if the kernel denies it. Some of the bytes may have been copied. */
Result peer_copy(const Peer *peer, void *here, uint64_t there, size_t size, bool writing);

/* The same in one call of the kernel, which moves less than 2 GiB, and nothing if it denies. Not for this
 * process itself. */
Result peer_copy_runs(const Peer *peer, struct iovec here, const struct iovec *there, size_t runs,
                      bool writing);
