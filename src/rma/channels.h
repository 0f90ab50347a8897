/* Which channels carry one-sided packets, and how a thread waits for them. The rest of the chapter knows a
 * stream only by its number, and assumes nothing about the endpoint that handles a packet. */
#pragma once

#include "endpoints/packet.h"
#include "src/rma/window.h"

/* The number of the calling thread's streams, which is that of its endpoint. */
static inline unsigned stream_number_of_thread(void)
{
    return endpoint_of_thread();
}

/* The channel of this process's stream `number` to a peer, and the one for answers to that peer's stream
 * `number`. Each is the same in every thread and call. They wait for memory, so handlers may call them. */
Channel *stream_channel(Peer *peer, unsigned number);
Channel *stream_answer_channel(Peer *peer, unsigned number);

/* packet_send that waits for memory. */
void channel_send_or_wait(Channel *channel, unsigned type, const void *header, size_t header_size,
                          const Buffer *payload, size_t offset, size_t size, unsigned flags);

/* What to poll for the answers to a stream, and to wake when one has come. */
EndpointSet stream_channel_endpoints(const Channel *channel, unsigned number);

/* For waits on a window's own state: posts, completes, the gate and locks in shared memory. Whoever changes
 * that state wakes the window in this process, or in all of a window that is on_node. */
Waiter window_waiter(const Win *win);
void window_poll(const Win *win);
void window_wake(const Win *win);
void window_wake_all_ranks(const Win *win);
