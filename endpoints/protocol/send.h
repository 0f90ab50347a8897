/* The fast path of a send: a small contiguous message into the ring to a process on this node. It costs one
 * lock, no allocation and no system call, and writes only the channel and the ring. It is the one place that
 * goes past the table of a transport. */
#pragma once

#include "endpoints/protocol/route.h"
#include "endpoints/transport/shm/writer.h"

_Static_assert(sizeof(Envelope) + BYTES_FEW == sizeof(((Record *)0)->body), "these fill one line");

enum { SEND_QUICK_BYTES = BYTES_FEW + (RECORD_INLINE_LINES - 1) * CACHE_LINE };

/* The receiver polls the first line, and takes it back after each write. So that is written last. */
static ALWAYS_INLINE void send_fill_record(char *payload, const char *data, size_t size)
{
    if (LIKELY(size <= BYTES_FEW)) {
        bytes_copy_few(payload, data, size);
        return;
    }
    memcpy(payload + size - BYTES_FEW, data + size - BYTES_FEW, BYTES_FEW);
    for (size_t at = (size - 1) / BYTES_FEW * BYTES_FEW; at;) {
        at -= BYTES_FEW;
        memcpy(payload + at, data + at, BYTES_FEW);
        atomic_signal_fence(memory_order_seq_cst); /* keeps it a loop, in this order */
    }
}

/* Wakes the receiver of what has just been published, and releases the channel's lock. */
COLD void send_attend_and_leave(ShmWriter *writer);

/* The calling thread's ring to a peer, or NULL. */
static ALWAYS_INLINE ShmWriter *send_own_ring(int to)
{
    const Peer *peer = atomic_load_explicit(&peers_reached[to], memory_order_acquire);
    return LIKELY(peer && peer->local) ? endpoint_table_get(&peer->channels, thread_endpoint) : NULL;
}

typedef enum {
    QUICK_REFUSED, /* nothing has happened, and transfer_send will do it */
    QUICK_SENT,
    QUICK_TO_ATTEND /* it is sent, and send_attend_and_leave has to follow */
} QuickSend;

/* For at most SEND_QUICK_BYTES. It makes no call, so that its caller need save no registers. */
static ALWAYS_INLINE QuickSend send_quickly(ShmWriter *writer, LockHold hold, Context *context,
                                            const int *source, int tag, const void *data, size_t size)
{
    Channel *channel = &writer->channel;
    if (UNLIKELY(!lock_try_own(&channel->lock, LOCK_CHANNEL, hold)))
        return QUICK_REFUSED;
    Record *record = writer->next;
    const size_t lines = size <= BYTES_FEW ? 1 : record_inline_lines(sizeof(Envelope) + size);
    Sender *sender;
    if (UNLIKELY((lines == 1 ? record == writer->last : (size_t)(writer->last - record) < lines) ||
                 (channel->congested | atomic_load_explicit(&channel->throttled, memory_order_relaxed)) ||
                 !route_is_open_locked(context, channel, tag, &sender) ||
                 (sender && !stamp_needs_no_call()))) {
        lock_release_own(&channel->lock, hold);
        return QUICK_REFUSED;
    }
    Envelope *envelope = record_body(record);
    const uint64_t stamp = route_stamp_locked((Departure){channel, sender});
    channel->sent++;
    send_fill_record((char *)(envelope + 1), data, size);
    *envelope = (Envelope){context->id, *source, tag, stamp};
    counter_add(&channel->messages, 1);
    counter_add(&channel->bytes, size);
    if (shm_publish(writer, record, record_shape(PACKET_EAGER, sizeof *envelope + size), lines))
        return QUICK_TO_ATTEND;
    shm_keep_ahead(writer, record + lines, lines);
    lock_release_own(&channel->lock, hold);
    return QUICK_SENT;
}
