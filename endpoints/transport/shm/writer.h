/* The sending end of a ring, which is a channel on a node. The caller holds the channel's lock, unless a
 * comment says otherwise. The inline functions are the one way past the table of a transport: protocol/send.h
 * uses them. */
#pragma once

#include "endpoints/base/list.h"
#include "endpoints/transport/shm/loan.h"
#include "endpoints/transport/shm/prefetch.h"
#include "endpoints/transport/shm/record.h"
#include "endpoints/transport/transport.h"
#include "locks/sanitizer.h"

typedef struct ShmWriter {
    Channel channel;
    Record *next;
    Record *last; /* of the page, which is kept for the jump; NULL like `next` once the channel is closed */
    RingControl *control;
    const Doorbell *doorbell; /* of the endpoint that serves the ring, if its attention is `expected` */
    uint32_t expected;
    uint32_t reserved; /* the shape of the record at `next` */
    uint64_t origin;
    uint64_t unread_check_at; /* the position before which it cannot be congested */
    Block *page;
    ShmPeer *receiver;
    LoanBlock reserved_block;
    uint32_t control_line;
    unsigned pool;
    struct ShmWriter *sibling; /* to the same peer */
    uint64_t awaited_until;    /* the position after its last PACKET_AWAITED */
    ListLink link;             /* among those of its endpoint (laggard.c) */
} ShmWriter;

/* These are the transport's. */
Channel *shm_open_channel(Peer *peer, unsigned id, unsigned endpoint);
void *shm_reserve(Channel *channel, unsigned type, size_t size, unsigned flags);
void shm_commit(Channel *channel, unsigned flags);
void shm_look_for_congestion(Channel *channel);

/* Whether the receiver has read up to `*position`. If that is 0, it becomes the present one. No lock is held.
 */
bool shm_is_read(Channel *channel, uint64_t *position);

/* Closes the channels to a peer that has ended. No lock is held. */
void shm_close_writers(ShmPeer *peer);

COLD void shm_attend(ShmWriter *writer);

static inline uint64_t shm_position(const ShmWriter *writer)
{
    return writer->origin + record_line(writer->next);
}

/* Publishes `record`, which is the next one and takes `lines` of the page. The channel has counted it.
 * Returns whether shm_attend has to follow. */
static ALWAYS_INLINE bool shm_publish(ShmWriter *writer, Record *record, uint32_t shape, size_t lines)
{
    RingControl *control = writer->control;
    const uint64_t sent = writer->channel.sent;
    writer->next = record + lines;
    sanitizer_release(&control->consumed); /* the block's reuse is ordered by another process */
    atomic_store_explicit(&record->header, shape, memory_order_release);
    atomic_store_explicit(&control->sent, sent, memory_order_release);

    atomic_signal_fence(memory_order_seq_cst); /* park_light_fence; ATTENTION_FENCE asks for a real one */
    return UNLIKELY(atomic_load_explicit(&control->attention, memory_order_relaxed) != writer->expected ||
                    doorbell_is_armed(writer->doorbell));
}

/* A receiver that keeps up with a burst prefetches lines that are yet to be written, and each would cost its
 * send a miss. So after publishing a record, a burst now and then takes back several at once, leaving the one
 * that the receiver polls. */
static ALWAYS_INLINE void shm_keep_ahead(const ShmWriter *writer, Record *next, size_t lines_published)
{
    enum { RUN_LINES = 8 };
    if (LIKELY(record_line(next) % RUN_LINES >= lines_published) || writer->last - next < RUN_LINES)
        return;
    if (!write_prefetch.idled) {
#pragma GCC unroll 8
        for (int ahead = 1; ahead <= RUN_LINES; ahead++)
            atomic_store_explicit(&next[ahead].header, 0, memory_order_relaxed);
    }
    write_prefetch.idled = false;
}
