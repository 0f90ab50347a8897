/* Channels and the table of packet handlers. Any thread may enter. */
#include "endpoints/channel.h"

#include "endpoints/base/memory.h"
#include "endpoints/endpoint.h"
#include "endpoints/net/net.h"
#include "endpoints/settings.h"
#include "endpoints/shm/alert.h"

/* The end of the arena has to last for the envelopes of all channels, so each may fill this part of it. */
enum { RESERVE_SHARE = 1024 };

static PacketHandler *_Atomic handlers[PACKET_TYPES];

void packet_register(unsigned type, PacketHandler *handler)
{
    handlers[type] = handler;
}

bool packet_deliver_locked(Endpoint *endpoint, int from, unsigned type, const void *body, size_t size)
{
    PacketHandler *handler = type < PACKET_TYPES ? handlers[type] : NULL;
    return handler && handler(endpoint, from, body, size);
}

static Channel *open_channel_locked(Peer *peer, unsigned remote)
{
    /* Whole pairs of lines, since processors fetch them so. */
    Channel *channel = memory_lines(sizeof *channel + CACHE_LINE);
    if (!channel)
        return NULL;
    Endpoint *local = endpoint_for(remote);
    channel->peer = peer;
    channel->local_endpoint = (uint8_t)local->index;
    channel->remote_endpoint = (uint8_t)remote;
    const Result result =
        peer->local ? shm_writer_open(&channel->shm, peer, remote, local->index) : net_channel_open(channel);
    if (result == RESULT_FAILED)
        result_fatal("cannot reach rank %d: %s", peer->name.rank, result_cause());
    if (result != RESULT_OK) {
        free(channel);
        return NULL;
    }
    Channel *head = atomic_load(&local->channels);
    do
        channel->next = head;
    while (!atomic_compare_exchange_weak(&local->channels, &head, channel));
    atomic_store_explicit(&peer->channels[remote], channel, memory_order_release);
    return channel;
}

Channel *peer_channel(Peer *peer, uint32_t key)
{
    const unsigned remote = remainder_of(key, peer->endpoint_magic, peer->endpoint_count);
    Channel *channel = atomic_load_explicit(&peer->channels[remote], memory_order_acquire);
    if (LIKELY(channel))
        return channel;
    lock_acquire(&peer->lock, LOCK_PEER);
    channel = atomic_load_explicit(&peer->channels[remote], memory_order_relaxed);
    if (!channel)
        channel = open_channel_locked(peer, remote);
    lock_release(&peer->lock);
    return channel;
}

EndpointSet channel_endpoint(const Channel *channel)
{
    return (EndpointSet)1 << channel->local_endpoint;
}

void *channel_reserve_locked(Channel *channel, unsigned type, size_t size)
{
    return channel->net ? net_reserve_locked(channel, type, size) : shm_reserve(&channel->shm, type, size);
}

void channel_commit_locked(Channel *channel, unsigned flags)
{
    if (channel->net) {
        net_commit_locked(channel, flags);
        if (flags & PACKET_BATCH)
            progress_batched |= channel_endpoint(channel);
        return;
    }
    shm_commit(&channel->shm);
    if (flags & PACKET_URGENT)
        shm_alert_send(channel->peer->shm);
}

bool channel_backed_up_locked(Channel *channel)
{
    /* The receiver's position is on a line that it writes, so look only when it could matter. */
    ShmWriter *ring = &channel->shm;
    if (!channel->net && (shm_position(ring) >= channel->unread_check_at || ring->on_reserve)) {
        const uint64_t unread = shm_unread_bytes(ring);
        uint64_t budget = (uint64_t)setting_unexpected_bytes;
        if (ring->on_reserve)
            budget = size_min(budget, arena_reserve() / RESERVE_SHARE);
        channel->congested = unread > budget;
        ring->on_reserve &= channel->congested;
        channel->unread_check_at =
            channel->congested ? 0 : shm_position(ring) + (budget - unread) / CACHE_LINE;
    }
    return channel->congested || atomic_load_explicit(&channel->throttled, memory_order_relaxed);
}

Result packet_send(Channel *channel, unsigned type, const void *header, size_t header_size,
                   const Buffer *payload, size_t offset, size_t size, unsigned flags)
{
    lock_acquire(&channel->lock, LOCK_CHANNEL);
    char *body = channel_reserve_locked(channel, type, header_size + size);
    if (LIKELY(body)) {
        bytes_copy(body, header, header_size);
        if (size)
            channel_fill_locked(channel, body + header_size, payload, offset, size);
        channel_commit_locked(channel, flags);
    }
    lock_release(&channel->lock);
    return body ? RESULT_OK : RESULT_NO_MEMORY;
}

void packet_reply(int to, uint32_t key, unsigned type, const void *header, size_t header_size,
                  const Buffer *payload, size_t offset, size_t size)
{
    for (unsigned attempts = 0;; memory_wait(&attempts)) {
        Channel *channel = peer_channel(peer_get(to), key);
        if (channel &&
            packet_send(channel, type, header, header_size, payload, offset, size, PACKET_NOW) == RESULT_OK)
            return;
    }
}
