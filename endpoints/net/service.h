/* What the helper thread and the network layer need of each other. */
#pragma once

#include "endpoints/net/transport.h"

/* Says that there is work which no descriptor will announce. A load, unless the helper is in a long sleep.
 * Any thread may call it, with locks held. */
void helper_nudge(void);

/* The same for work that can wait a few milliseconds, since the calling thread will probably do it. */
void helper_remind(void);

/* Cuts any sleep short. */
void helper_kick(void);

/* The descriptor of an open port that has just been served, or a WireSleep. */
int net_prepare_sleep(unsigned endpoint);

/* Sends what these open ports hold back for company. Returns whether there was anything. */
bool net_flush_batches(EndpointSet set);

/* Asks silent peers for a sign of life, and ends the job over lost ones. Returns when to call it again, or
 * UINT64_MAX. Times are those of clock_nanoseconds. */
uint64_t net_watch(uint64_t now);

/* Frames that were turned away, for want of the secret or because they were malformed. */
uint64_t net_rejected_frames(void);
