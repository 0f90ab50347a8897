/* Opens channels and inlets, and keeps the table of packet handlers. Any thread may enter. */
#include "endpoints/transport/packet.h"

#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"

PacketHandler *_Atomic packet_handlers[PACKET_TYPES];

/* The channels that leave from each endpoint, and what the forgotten ones have counted. */
static Lock register_lock;
static struct {
    Map channels; /* by address */
    ChannelTotals forgotten;
} registers[ENDPOINTS_MAX];

void packet_register(unsigned type, PacketHandler *handler)
{
    packet_handlers[type] = handler;
}

static Channel *open_locked(Peer *peer, unsigned id)
{
    lock_assert_held(&peer->lock);
    const unsigned endpoint = id < ENDPOINTS_MAX ? id : 0;
    void *_Atomic *place =
        endpoint_table_place(id < ENDPOINTS_MAX ? &peer->channels : &peer->answers, id % ENDPOINTS_MAX);
    if (!place || *place)
        return place ? *place : NULL;
    Channel *channel = peer->transport->open(peer, id, endpoint);
    if (!channel)
        return NULL;
    channel->peer = peer;
    channel->id = (uint16_t)id;
    channel->endpoint = (uint16_t)endpoint;
    channel->next = peer->all_channels;
    peer->all_channels = channel;
    lock_acquire(&register_lock, LOCK_LEAF);
    map_put_or_wait(&registers[endpoint].channels, (uintptr_t)channel, channel);
    lock_release(&register_lock);
    *place = channel;
    return channel;
}

Channel *channel_open(Peer *peer, unsigned id)
{
    lock_acquire(&peer->lock, LOCK_PEER);
    Channel *channel = open_locked(peer, id);
    lock_release(&peer->lock);
    return channel;
}

Channel *channel_for_answers(Peer *peer, unsigned remote_endpoint)
{
    if (remote_endpoint == 0)
        return channel_of(peer, 0);
    Channel *channel = endpoint_table_get(&peer->answers, remote_endpoint);
    return LIKELY(channel) ? channel : channel_open(peer, ENDPOINTS_MAX + remote_endpoint);
}

Channel *channel_of_or_wait(int peer, unsigned endpoint)
{
    Channel *channel;
    for (unsigned attempts = 0; !(channel = channel_of(peer_get(peer), endpoint));)
        memory_wait(&attempts);
    return channel;
}

static void add_to_totals(ChannelTotals *totals, const Channel *channel)
{
    totals->messages += channel->messages;
    totals->bytes += channel->bytes;
    totals->contended += channel->lock.contended;
}

ChannelTotals channels_total(unsigned endpoint)
{
    lock_acquire(&register_lock, LOCK_LEAF);
    ChannelTotals totals = registers[endpoint].forgotten;
    const Map *channels = &registers[endpoint].channels;
    for (uint32_t i = 0; i < channels->capacity; i++)
        if (channels->slots[i].value)
            add_to_totals(&totals, channels->slots[i].value);
    lock_release(&register_lock);
    return totals;
}

void channels_forget_peer(Peer *peer)
{
    for (Channel *channel = atomic_exchange(&peer->all_channels, NULL), *next; channel; channel = next) {
        next = channel->next;
        lock_acquire(&register_lock, LOCK_LEAF);
        map_remove(&registers[channel->endpoint].channels, (uintptr_t)channel);
        add_to_totals(&registers[channel->endpoint].forgotten, channel);
        lock_release(&register_lock);
        map_clear(&channel->routes);
        free(channel);
    }
    endpoint_table_clear(&peer->channels);
    endpoint_table_clear(&peer->answers);
}

Result packet_send(Channel *channel, unsigned type, const void *header, size_t header_size,
                   const Buffer *payload, size_t offset, size_t size, unsigned flags)
{
    lock_acquire(&channel->lock, LOCK_CHANNEL);
    char *body = channel_reserve_locked(channel, type, header_size + size, flags);
    const Result result = LIKELY(body) ? RESULT_OK : channel_failure_locked(channel);
    if (LIKELY(body)) {
        bytes_copy(body, header, header_size);
        if (size)
            channel_fill_locked(channel, body + header_size, payload, offset, size);
        channel_commit_locked(channel, flags);
    }
    lock_release(&channel->lock);
    return result;
}

void packet_send_or_wait(Channel *channel, unsigned type, const void *header, size_t header_size,
                         const Buffer *payload, size_t offset, size_t size, unsigned flags)
{
    for (unsigned attempts = 0;
         packet_send(channel, type, header, header_size, payload, offset, size, flags) == RESULT_NO_MEMORY;)
        memory_wait(&attempts);
}

void inlet_open(Inlet *inlet, const Transport *transport, int peer, unsigned id, unsigned endpoint)
{
    inlet->peer = peer;
    inlet->id = (uint16_t)id;
    inlet->transport = transport;
    inlet->endpoint = (uint16_t)endpoint;
    inlet->wanted = ENDPOINT_NONE;
    inlet->streak = (uint32_t)setting_streak; /* it starts anywhere, so the first vote decides */
    inlet->next = atomic_load(&peer_inlets[peer]);
    while (!atomic_compare_exchange_weak(&peer_inlets[peer], &inlet->next, inlet))
        continue;
}

NOINLINE void inlet_vote_to_move(Inlet *inlet, unsigned endpoint)
{
    progress_note_feeder(endpoint, inlet_endpoint(inlet));
    const uint32_t streak = atomic_load_explicit(&inlet->streak, memory_order_relaxed) + 1;
    const bool long_enough = streak >= setting_streak;
    atomic_store_explicit(&inlet->streak, long_enough ? 0 : streak, memory_order_relaxed);
    if (long_enough)
        atomic_store_explicit(&inlet->wanted, (uint16_t)endpoint, memory_order_relaxed);
}
