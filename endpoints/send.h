/* The fast path of a send: a small contiguous message into the ring to a process on this node. It costs
 * one lock, no allocation and no system call, and writes only the channel and the ring. */
#pragma once

#include "endpoints/stamp.h"

_Static_assert(sizeof(Envelope) + BYTES_FEW == sizeof(((Record *)0)->body), "these fill one line");

/* Returns whether the message is sent. If not, nothing has happened and transfer_send will do it. The size is
 * at most BYTES_FEW, and the context is not CONTEXT_SINGLE. */
static ALWAYS_INLINE bool transfer_try_send(Context *context, int to, int source, int tag, const void *data,
                                            size_t size)
{
    const Peer *peer = atomic_load_explicit(&peers_reached[to], memory_order_acquire);
    if (UNLIKELY(!peer))
        return false;
    const unsigned remote =
        remainder_of(context->base + (uint32_t)tag, peer->endpoint_magic, peer->endpoint_count);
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
    Envelope *envelope = record_body(record);
    const uint64_t stamp = stamp_local(context, peer);
    *envelope = (Envelope){context->id, source, tag, stamp};
    bytes_copy_few(envelope + 1, data, size);
    counter_add(&channel->messages, 1);
    counter_add(&channel->bytes, size);
    shm_publish(&channel->shm, record, record_shape(PACKET_EAGER, sizeof *envelope + size), 1);
    shm_keep_ahead(&channel->shm);
    lock_release(&channel->lock);
    return true;
}
