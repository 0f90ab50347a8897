/* Packets: the active messages under every protocol, and the channels and inlets that carry them. */
#pragma once

#include "endpoints/base/settings.h"
#include "endpoints/transport/transport.h"

/* The largest body on a network, and the largest payload that fits a block of shared memory with its header.
 */
enum { PACKET_MAX = 65536 + 256, PAYLOAD_ON_NODE_MAX = 65000 };

static inline size_t eager_bytes_on_node(void)
{
    return size_min((size_t)setting_eager_bytes, PAYLOAD_ON_NODE_MAX);
}

typedef enum {
    PACKET_EAGER = 1,
    PACKET_RTS,
    PACKET_CTS,
    PACKET_FRAGMENT,
    PACKET_CREDIT,
    PACKET_PUSHED,
    PACKET_FIN,
    PACKET_WITHDRAW,
    PACKET_THROTTLE,
    PACKET_FENCE,
    PACKET_FETCH,
    PACKET_PAYLOAD,
    PACKET_NOTE,          /* for hang reports */
    PACKET_COLL_QUESTION, /* these two are for collectives that may not match */
    PACKET_COLL_FINDING,
    PACKET_FIRST_RMA = 16, /* 16 types for one-sided communication */
    PACKET_FIRST_NET = 32, /* 8 types for the network layer */
    PACKET_TYPES = 40
} PacketType;

typedef enum {
    PACKET_MALFORMED,
    PACKET_HANDLED,
    PACKET_LATER /* it is delivered again, and nothing behind it meanwhile */
} PacketOutcome;

/* `body` is aligned to 8 bytes and lasts until the handler returns. It may have come from a network, so the
 * handler checks all of it. A handler runs in whichever thread polls, and on any endpoint. It may send
 * packets, defer operations and take locks from LOCK_MAILBOX up, but may not wait, poll or call the user. */
typedef PacketOutcome PacketHandler(Inlet *inlet, const void *body, size_t size);

/* Call before any peer can send that type. */
void packet_register(unsigned type, PacketHandler *handler);

COLD Channel *channel_open(Peer *peer, unsigned id);

/* These return NULL without memory. */
static ALWAYS_INLINE Channel *channel_of(Peer *peer, unsigned endpoint)
{
    Channel *channel = endpoint_table_get(&peer->channels, endpoint);
    return LIKELY(channel) ? channel : channel_open(peer, endpoint);
}

/* For answers that no thread of this process stands behind. Each of the peer's endpoints gets a channel of
 * its own for them, so that its threads do not meet on one inlet. */
Channel *channel_for_answers(Peer *peer, unsigned remote_endpoint);

/* The same for handlers, which have nobody to report to: it waits for memory. */
Channel *channel_of_or_wait(int peer, unsigned endpoint);

/* Over all channels that have ever left from an endpoint. */
typedef struct {
    uint64_t messages, bytes, contended;
} ChannelTotals;

ChannelTotals channels_total(unsigned endpoint);

/* Frees the channels to a peer, once nothing uses them. */
void channels_forget_peer(Peer *peer);

/* A packet is reserved, filled and committed under the channel's lock. */
static ALWAYS_INLINE void *channel_reserve_locked(Channel *channel, unsigned type, size_t size,
                                                  unsigned flags)
{
    lock_assert_held(&channel->lock);
    return channel->peer->transport->reserve(channel, type, size, flags);
}

static ALWAYS_INLINE void channel_fill_locked(const Channel *channel, void *room, const Buffer *payload,
                                              size_t offset, size_t size)
{
    enum { LONG_BYTES = 8192 };
    if (UNLIKELY(size >= LONG_BYTES) && !payload->layout && channel->peer->transport->copy_in)
        channel->peer->transport->copy_in(room, (const void *)((uintptr_t)payload->base + offset), size);
    else
        buffer_read(payload, offset, size, room);
}

static ALWAYS_INLINE void channel_commit_locked(Channel *channel, unsigned flags)
{
    channel->sent++;
    channel->peer->transport->commit(channel, flags);
}

/* Why a reservation failed. */
static inline Result channel_failure_locked(const Channel *channel)
{
    return channel->closed ? RESULT_UNREACHABLE : RESULT_NO_MEMORY;
}

static ALWAYS_INLINE bool channel_congested_locked(Channel *channel)
{
    lock_assert_held(&channel->lock);
    if (channel->peer->transport->look_for_congestion)
        channel->peer->transport->look_for_congestion(channel);
    return channel->congested;
}

/* Sends `header` followed by `size` bytes of `payload` from `offset`; `payload` may be NULL if `size` is 0.
 * Both are copied before it returns. Fails with RESULT_NO_MEMORY or RESULT_UNREACHABLE. */
Result packet_send(Channel *channel, unsigned type, const void *header, size_t header_size,
                   const Buffer *payload, size_t offset, size_t size, unsigned flags);

/* For those with nobody to report to: it waits for memory, and drops what is for a peer that has ended. */
void packet_send_or_wait(Channel *channel, unsigned type, const void *header, size_t header_size,
                         const Buffer *payload, size_t offset, size_t size, unsigned flags);

void inlet_vote_to_move(Inlet *inlet, unsigned endpoint);

/* Says that a packet of the inlet was for a thread of this endpoint. After a streak of those, the inlet moves
 * there. Any thread may vote, with any locks held. */
static ALWAYS_INLINE void inlet_vote(Inlet *inlet, unsigned endpoint)
{
    if (UNLIKELY(endpoint != atomic_load_explicit(&inlet->endpoint, memory_order_relaxed)))
        inlet_vote_to_move(inlet, endpoint);
    else
        atomic_store_explicit(&inlet->streak, 0, memory_order_relaxed);
}

static ALWAYS_INLINE unsigned inlet_endpoint(const Inlet *inlet)
{
    return atomic_load_explicit(&inlet->endpoint, memory_order_relaxed);
}

static ALWAYS_INLINE void inlet_release_kept(Inlet *inlet)
{
    if (inlet->kept) {
        lock_release(inlet->kept);
        inlet->kept = NULL;
    }
}

/* The rest is for transports. */

/* Sets up a zeroed inlet, and lists it with its peer. */
void inlet_open(Inlet *inlet, const Transport *transport, int peer, unsigned id, unsigned endpoint);

/* The endpoint that it should move to, or ENDPOINT_NONE. */
static ALWAYS_INLINE unsigned inlet_take_wish(Inlet *inlet)
{
    if (LIKELY(atomic_load_explicit(&inlet->wanted, memory_order_relaxed) == ENDPOINT_NONE))
        return ENDPOINT_NONE;
    return atomic_exchange(&inlet->wanted, ENDPOINT_NONE);
}

extern PacketHandler *_Atomic packet_handlers[PACKET_TYPES];

/* Runs the handler. A run of these is followed by inlet_finish_run, with the number that were not put off. */
static ALWAYS_INLINE PacketOutcome packet_deliver(Inlet *inlet, unsigned type, const void *body, size_t size)
{
    if (UNLIKELY(type != PACKET_EAGER))
        inlet_release_kept(inlet);
    PacketHandler *handler =
        type < PACKET_TYPES ? atomic_load_explicit(&packet_handlers[type], memory_order_acquire) : NULL;
    return LIKELY(handler) ? handler(inlet, body, size) : PACKET_MALFORMED;
}

static ALWAYS_INLINE void inlet_finish_run(Inlet *inlet, unsigned packets)
{
    inlet_release_kept(inlet);
    if (inlet->wake_due) {
        inlet->wake_due = false;
        inlet_vote(inlet, inlet_endpoint(inlet));
        progress_wake((Topic)inlet_endpoint(inlet));
    }
    const uint64_t before = atomic_load_explicit(&inlet->delivered, memory_order_relaxed);
    atomic_store_explicit(&inlet->delivered, before + packets, memory_order_release);
}
