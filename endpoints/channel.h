/* The sending side of a channel, as the transports see it. */
#pragma once

#include "endpoints/packet.h"
#include "endpoints/shm/writer.h"

struct Channel {
    /* Guarded by the lock. */
    Lock lock;
    bool congested; /* the transport holds too much for the receiver */
    /* How many of the receiver's matchers hold too many unexpected messages. Written without the lock. */
    _Atomic uint32_t throttled;
    _Atomic uint64_t messages, bytes;
    ShmWriter shm;
    uint64_t unread_check_at;  /* the position in the ring before which it cannot be congested */
    uint64_t numbered_context; /* the last context to take a dense stamp here, and its counter */
    _Atomic uint64_t *number;
    uint64_t messages_when_polled;

    /* Fixed. */
    uint8_t local_endpoint, remote_endpoint;
    struct NetChannel *net; /* NULL on shared memory */
    Peer *peer;
    Channel *next; /* of those that leave from the same endpoint */
};

/* Room for a packet's body, or NULL without memory; then its release. */
void *channel_reserve_locked(Channel *channel, unsigned type, size_t size);
void channel_commit_locked(Channel *channel, unsigned flags);

/* Fills that room with `size` bytes of a payload from `offset`. */
static inline void channel_fill_locked(const Channel *channel, void *room, const Buffer *payload,
                                       size_t offset, size_t size)
{
    if (size >= WARMING_LONG_BYTES && !payload->layout && !channel->net)
        warming_copy_long(room, (const void *)((uintptr_t)payload->base + offset), size);
    else
        buffer_read(payload, offset, size, room);
}

/* Whether the receiver is too far behind to be sent payloads that it has not asked for. */
bool channel_backed_up_locked(Channel *channel);
