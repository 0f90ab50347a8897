/* The fast path of a send: a small contiguous message into the ring to a process on this node. It costs one
 * lock, no allocation and no system call, and writes only the channel and the ring. It is the one place that
 * goes past the table of a transport. */
#pragma once

#include "endpoints/protocol/route.h"
#include "endpoints/transport/shm/writer.h"

_Static_assert(sizeof(Envelope) + BYTES_FEW == sizeof(((Record *)0)->body), "these fill one line");

/* Returns whether the message is sent. If not, nothing has happened and transfer_send will do it. The size is
 * at most BYTES_FEW. */
static ALWAYS_INLINE bool transfer_try_send(Context *context, int to, int source, int tag, const void *data,
                                            size_t size)
{
    const Peer *peer = atomic_load_explicit(&peers_reached[to], memory_order_acquire);
    const unsigned endpoint = thread_endpoint;
    if (UNLIKELY(!peer || !peer->local || endpoint == ENDPOINT_NONE))
        return false;
    Channel *channel = endpoint_table_get(&peer->channels, endpoint);
    if (UNLIKELY(!channel || !lock_try(&channel->lock, LOCK_CHANNEL)))
        return false;
    ShmWriter *writer = (ShmWriter *)channel;
    Record *record = writer->next;
    Sender *sender;
    if (UNLIKELY(record == writer->last || channel->congested ||
                 atomic_load_explicit(&channel->throttled, memory_order_relaxed) ||
                 !route_is_open_locked(context, channel, tag, &sender))) {
        lock_release(&channel->lock);
        return false;
    }
    Envelope *envelope = record_body(record);
    const uint64_t stamp = route_stamp_locked((Departure){channel, sender});
    *envelope = (Envelope){context->id, source, tag, stamp};
    bytes_copy_few(envelope + 1, data, size);
    counter_add(&channel->messages, 1);
    counter_add(&channel->bytes, size);
    channel->sent++;
    shm_publish(writer, record, record_shape(PACKET_EAGER, sizeof *envelope + size), 1);
    shm_keep_ahead(writer);
    lock_release(&channel->lock);
    return true;
}
