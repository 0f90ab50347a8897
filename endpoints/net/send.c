/* The sending side of channels: gathers packets into frames.
 *
 * The first nonblocking packet since the last poll leaves at once and puts its channel on the port's
 * `batching` stack. While the channel is there, further ones wait for company. Every poll, the helper
 * thread's included, empties the stack. Answers to the packets of one frame are gathered in the same way. */
#include "endpoints/base/memory.h"
#include "endpoints/channel.h"
#include "endpoints/net/port.h"
#include "endpoints/net/service.h"
#include "endpoints/settings.h"

typedef struct NetChannel {
    /* Fixed. */
    Channel *channel;
    Port *port;
    Route *route;
    struct NetChannel *next;

    /* Guarded by the channel's lock. */
    Frame *frame; /* not yet sent; its operation's `size` is what it holds */
    bool batching;
    bool stalled; /* the last frame had to queue, so there is no hurry with the next */
    struct NetChannel *next_batching;
} NetChannel;

static NetChannel *_Atomic all_channels;
THREAD_LOCAL const Port *port_answering;

Result net_channel_open(Channel *channel)
{
    NetChannel *self = memory_lines(sizeof *self);
    if (!self)
        return RESULT_NO_MEMORY;
    self->channel = channel;
    self->port = port_get(channel->local_endpoint);
    self->route = port_route(self->port, contact_of_peer(channel->peer), channel->remote_endpoint);
    self->next = atomic_load(&all_channels);
    while (!atomic_compare_exchange_weak(&all_channels, &self->next, self))
        continue;
    channel->net = self;
    return RESULT_OK;
}

static void send_frame_locked(NetChannel *self)
{
    contact_need(self->route->contact);
    lock_acquire(&self->port->lock, LOCK_PORT);
    port_send_frame_locked(self->port, self->route, self->frame, FRAME_PACKETS);
    self->stalled = self->route->backlog.first;
    self->channel->congested = self->stalled && self->route->held_bytes > (size_t)setting_unexpected_bytes;
    lock_release(&self->port->lock);
    self->frame = NULL;
}

static bool start_frame_locked(NetChannel *self, size_t room)
{
    if (self->frame)
        send_frame_locked(self);
    lock_acquire(&self->port->lock, LOCK_PORT);
    self->frame = port_frame_locked(self->port, sizeof(FrameHeader) + room);
    lock_release(&self->port->lock);
    if (self->frame)
        self->frame->operation.size = sizeof(FrameHeader);
    return self->frame;
}

void *net_reserve_locked(Channel *channel, unsigned type, size_t size)
{
    NetChannel *self = channel->net;
    const size_t room = sizeof(PacketHeader) + size_round_up(size, FRAME_ALIGNMENT);
    const bool fits = self->frame && room <= self->frame->operation.capacity - self->frame->operation.size;
    if (!fits && !start_frame_locked(self, room))
        return NULL;
    char *start = (char *)self->frame->bytes + self->frame->operation.size;
    self->frame->operation.size += room;
    memset(start + room - FRAME_ALIGNMENT, 0, FRAME_ALIGNMENT); /* padding must not carry old memory away */
    *(PacketHeader *)start = (PacketHeader){type, (uint32_t)size};
    return start + sizeof(PacketHeader);
}

static void start_batching_locked(NetChannel *self)
{
    self->batching = true;
    self->next_batching = atomic_load_explicit(&self->port->batching, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&self->port->batching, &self->next_batching, self))
        continue;
}

void net_commit_locked(Channel *channel, unsigned flags)
{
    NetChannel *self = channel->net;
    const bool may_wait = flags & PACKET_BATCH;
    const bool answer = self->port == port_answering;
    const bool hold = (may_wait && self->batching) || self->stalled || answer;
    if (!hold)
        send_frame_locked(self);
    if ((may_wait || hold) && !self->batching)
        start_batching_locked(self);
    if (hold && !answer)
        helper_nudge();
}

bool batches_flush(Port *port)
{
    if (!atomic_load(&port->batching))
        return false;
    bool sent = false;
    for (NetChannel *self = atomic_exchange(&port->batching, NULL), *next; self; self = next) {
        lock_acquire(&self->channel->lock, LOCK_CHANNEL);
        next = self->next_batching;
        self->batching = false;
        if (self->frame) {
            send_frame_locked(self);
            sent = true;
        }
        self->stalled = false; /* the next frame finds out anew */
        lock_release(&self->channel->lock);
    }
    return sent;
}

bool net_flush_batches(EndpointSet set)
{
    bool sent = false;
    for (; set; set &= set - 1)
        sent |= batches_flush(&ports[__builtin_ctzll(set)]);
    return sent;
}

void channels_free(void)
{
    for (NetChannel *self = atomic_exchange(&all_channels, NULL), *next; self; self = next) {
        next = self->next;
        free(self);
    }
}
