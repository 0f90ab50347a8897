/* The fast path of a send: a small contiguous message into the ring to a process on this node. It costs
 * one lock, no allocation and no system call, and writes only the channel and the ring. */
#pragma once

#include "endpoints/stamp.h"

/* Returns whether the message is sent. If not, nothing has happened and transfer_send will do it. */
static ALWAYS_INLINE bool transfer_try_send(Context *context, int to, int source, int tag, const void *data,
                                            size_t size)
{
    const Peer *peer = atomic_load_explicit(&peers_reached[to], memory_order_acquire);
    if (UNLIKELY(!peer || size > sizeof(((Record *)0)->body) - sizeof(Envelope)))
        return false;
    const unsigned remote = remainder_of(context_key(context, tag), peer->endpoint_magic, peer->endpoint_count);
    Channel *channel = atomic_load_explicit(&peer->channels[remote], memory_order_acquire);
    if (UNLIKELY(!channel || !lock_try(&channel->lock, LOCK_CHANNEL)))
        return false;
    /* A network channel has no ring, and so no room in it. */
    Record *record = channel->shm.next;
    if (UNLIKELY(record == channel->shm.last || channel->congested ||
                 atomic_load_explicit(&channel->throttled, memory_order_relaxed))) {
        lock_release(&channel->lock);
        return false;
    }
    const uint64_t stamp = stamp_needed(context, peer) ? stamp_local(context) : 0;
    Envelope *envelope = record_body(record);
    record->shape = (uint32_t)(sizeof *envelope + size) << 8 | PACKET_EAGER;
    *envelope = (Envelope){context->id, source, tag, stamp};
    bytes_copy(envelope + 1, data, size);
    shm_publish(&channel->shm, 1, 1);
    counter_add(&channel->messages, 1);
    counter_add(&channel->bytes, size);
    lock_release(&channel->lock);
    return true;
}
