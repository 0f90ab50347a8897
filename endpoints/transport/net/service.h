/* What the helper thread and tests need of the network layer. */
#pragma once

#include "endpoints/progress/helper_signal.h"
#include "endpoints/transport/net/driver.h"

/* The descriptor of an open worker that has just been served, or a DriverSleep. `*soon` says that the
 * worker also has work that its descriptor may not announce. */
int net_prepare_sleep(unsigned worker, bool *soon);

/* Sends what these open workers hold back to be coalesced. Returns whether there was anything. */
bool net_flush_batches(WorkerSet set);

/* Asks silent peers for a sign of life, and ends the job over lost ones. Returns when to call it again, or
 * UINT64_MAX. Times are those of clock_nanoseconds. */
uint64_t net_watch(uint64_t now);

/* All false unless a network has started. */
const Abilities *net_abilities(void);

/* Frames that were turned away, for want of the secret or because they were malformed. */
uint64_t net_rejected_frames(void);
