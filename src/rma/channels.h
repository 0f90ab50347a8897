/* Which channels carry one-sided packets, and how a thread waits for them. A stream's number is the endpoint
 * that it leaves from, and nothing is assumed about the endpoint that handles a packet. */
#pragma once

#include "endpoints/transport/packet.h"
#include "src/rma/window.h"

/* The channel for answers to a peer's stream. It waits for memory, so handlers may call it. */
Channel *stream_answer_channel(Peer *peer, unsigned number);

/* For waits on a window's own state: posts, completes, the gate and locks in shared memory. Whoever changes
 * that state wakes the window in this process, or in all of a window that is on_node. */
Waiter window_waiter(const Win *win);
void window_wake(const Win *win);
void window_wake_all_ranks(const Win *win);
