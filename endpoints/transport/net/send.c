/* The sending side of channels: gathers packets into numbered frames.
 *
 * The first nonblocking packet since the last poll leaves at once and puts its channel on the worker's
 * `batching` stack. While the channel is there, further ones are coalesced. Every poll, the helper thread's
 * included, empties the stack. On a fast network no packet waits for company. Answers to the packets of one
 * frame are gathered in the same way.
 *
 * A channel starts at the peer's worker 0, and goes wherever the peer redirects it. */
#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"
#include "endpoints/transport/net/service.h"
#include "endpoints/transport/net/worker.h"

typedef struct NetChannel {
    Channel channel;

    /* Fixed. */
    Worker *worker;

    /* Guarded by the channel's lock. */
    Connection *connection;
    Frame *frame; /* not yet sent; its work request's `size` is what it holds */
    uint32_t sequence;
    bool batching;
    bool stalled; /* the last frame had to queue, so there is no hurry with the next */
    struct NetChannel *next_batching;

    _Atomic uint8_t remote; /* the worker that the peer wants it to lead to */
} NetChannel;

THREAD_LOCAL const Worker *worker_answering;

Channel *net_open_channel(Peer *peer, UNUSED unsigned id, unsigned endpoint)
{
    NetChannel *self = memory_line_pairs(sizeof *self);
    if (!self)
        return NULL;
    self->worker = worker_get(endpoint);
    self->connection = worker_connection(self->worker, contact_of_peer(peer), 0);
    return &self->channel;
}

bool channel_redirect(int number, unsigned id, unsigned remote)
{
    const Peer *peer = peers_reached[number];
    if (!peer || peer->transport != &net_transport || id >= CHANNEL_IDS)
        return false;
    NetChannel *self =
        endpoint_table_get(id < ENDPOINTS_MAX ? &peer->channels : &peer->answers, id % ENDPOINTS_MAX);
    if (self)
        self->remote = (uint8_t)remote;
    return self;
}

static void send_frame_locked(NetChannel *self)
{
    lock_assert_held(&self->channel.lock);
    Contact *contact = self->connection->contact;
    const unsigned remote = atomic_load_explicit(&self->remote, memory_order_acquire);
    contact_need(contact);
    lock_acquire(&self->worker->lock, LOCK_WORKER);
    if (UNLIKELY(remote != self->connection->remote))
        self->connection = worker_connection_locked(self->worker, contact, remote);
    Connection *connection = self->connection;
    worker_send_frame_locked(
        self->worker, connection, self->frame,
        (FrameHeader){.kind = FRAME_PACKETS, .channel = self->channel.id, .sequence = self->sequence++});
    self->stalled = connection->backlog.first;
    self->channel.congested = self->stalled && connection->held_bytes > (size_t)setting_unexpected_bytes;
    lock_release(&self->worker->lock);
    self->frame = NULL;
}

static bool start_frame_locked(NetChannel *self, size_t room)
{
    if (self->frame)
        send_frame_locked(self);
    lock_acquire(&self->worker->lock, LOCK_WORKER);
    self->frame = worker_frame_locked(self->worker, sizeof(FrameHeader) + room);
    lock_release(&self->worker->lock);
    if (self->frame)
        self->frame->work.size = sizeof(FrameHeader);
    return self->frame;
}

void *net_reserve_locked(Channel *channel, unsigned type, size_t size, UNUSED unsigned flags)
{
    NetChannel *self = (NetChannel *)channel;
    const size_t room = sizeof(PacketHeader) + size_round_up(size, FRAME_ALIGNMENT);
    const bool fits = self->frame && room <= self->frame->work.capacity - self->frame->work.size;
    if (!fits && !start_frame_locked(self, room))
        return NULL;
    char *start = (char *)self->frame->bytes + self->frame->work.size;
    self->frame->work.size += room;
    memset(start + room - FRAME_ALIGNMENT, 0, FRAME_ALIGNMENT); /* padding must not carry old memory away */
    *(PacketHeader *)start = (PacketHeader){type, (uint32_t)size};
    return start + sizeof(PacketHeader);
}

static void start_batching_locked(NetChannel *self)
{
    self->batching = true;
    self->next_batching = atomic_load_explicit(&self->worker->batching, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&self->worker->batching, &self->next_batching, self))
        continue;
}

void net_commit_locked(Channel *channel, unsigned flags)
{
    NetChannel *self = (NetChannel *)channel;
    const bool may_wait = flags & (PACKET_BATCH | PACKET_LAZY) && !network.abilities.fast;
    const bool answer = self->worker == worker_answering;
    const bool hold = (may_wait && self->batching) || self->stalled || answer;
    if (!hold)
        send_frame_locked(self);
    if ((may_wait || hold) && !self->batching)
        start_batching_locked(self);
    if (hold && !answer)
        helper_nudge();
    progress_batched |= flags & PACKET_BATCH && self->batching;
}

bool batches_flush(Worker *worker)
{
    if (!atomic_load(&worker->batching))
        return false;
    bool sent = false;
    for (NetChannel *self = atomic_exchange(&worker->batching, NULL), *next; self; self = next) {
        lock_acquire(&self->channel.lock, LOCK_CHANNEL);
        next = self->next_batching;
        self->batching = false;
        if (self->frame) {
            send_frame_locked(self);
            sent = true;
        }
        self->stalled = false; /* the next frame finds out anew */
        lock_release(&self->channel.lock);
    }
    return sent;
}

bool net_flush_batches(WorkerSet set)
{
    bool sent = false;
    for (; set; set &= set - 1)
        sent |= batches_flush(&workers[__builtin_ctzll(set)]);
    return sent;
}

bool channels_are_idle(const Peer *peer)
{
    bool idle = true;
    for (Channel *channel = peer->all_channels; channel; channel = channel->next) {
        lock_acquire(&channel->lock, LOCK_CHANNEL);
        idle &= !((NetChannel *)channel)->batching;
        lock_release(&channel->lock);
    }
    return idle;
}
