/* Maps streams and windows to channels and endpoints. Any thread may enter. */
#include "src/rma/channels.h"

#include "endpoints/base/memory.h"

Channel *stream_channel(Peer *peer, unsigned number)
{
    Channel *channel;
    for (unsigned attempts = 0; !(channel = peer_channel(peer, number));)
        memory_wait(&attempts);
    return channel;
}

Channel *stream_answer_channel(Peer *peer, unsigned number)
{
    return stream_channel(peer, number);
}

void channel_send_or_wait(Channel *channel, unsigned type, const void *header, size_t header_size,
                          const Buffer *payload, size_t offset, size_t size, unsigned flags)
{
    for (unsigned attempts = 0;
         packet_send(channel, type, header, header_size, payload, offset, size, flags) != RESULT_OK;)
        memory_wait(&attempts);
}

EndpointSet stream_channel_endpoints(const Channel *channel, unsigned number)
{
    return channel_endpoint(channel) | (EndpointSet)1 << number % endpoint_count;
}

static EndpointSet waking_endpoint(const Win *win)
{
    return context_endpoint(&win->comm->lanes[LANE_COLLECTIVE], 0);
}

/* Where ranks use their threads alike, packets arrive at the endpoint of the thread that waits for them. */
static EndpointSet polled_endpoints(const Win *win)
{
    return waking_endpoint(win) | (EndpointSet)1 << stream_number_of_thread();
}

Waiter window_waiter(const Win *win)
{
    return waiter_start(polled_endpoints(win));
}

void window_poll(const Win *win)
{
    progress_poll(polled_endpoints(win));
}

void window_wake(const Win *win)
{
    progress_wake(waking_endpoint(win));
}

void window_wake_all_ranks(const Win *win)
{
    for (int rank = 0; rank < win->size; rank++)
        progress_wake_peer(peer_get(comm_peer(win->comm, rank)), win->comm->lanes[LANE_USER].base);
}
