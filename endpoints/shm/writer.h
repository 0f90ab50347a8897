/* The sending end of a ring. The caller holds the channel's lock throughout. */
#pragma once

#include "endpoints/shm/arena.h"
#include "endpoints/shm/record.h"
#include "endpoints/shm/warming.h"
#include "locks/sanitizer.h"

typedef struct {
    Record *next;
    Record *last; /* of the segment, which is kept for the jump; NULL on a network channel */
    RingControl *control;
    ArenaHeader *receiver;
    EndpointSet endpoint; /* the receiver's */
    uint64_t origin;
    struct Block *segment;
    unsigned pool;
    uint32_t reserved; /* the shape of the record at `next` */
    bool on_reserve;   /* it has drawn on arena_reserve, so its backlog has to be looked at */
} ShmWriter;

/* Makes a ring to an endpoint of a local peer, out of the blocks of this process's endpoint `pool`. */
Result shm_writer_open(ShmWriter *writer, const Peer *peer, unsigned endpoint, unsigned pool);

/* Room for a packet's body, or NULL without memory; then its publication. */
void *shm_reserve(ShmWriter *writer, unsigned type, size_t size);
void shm_commit(ShmWriter *writer);

/* What the receiver has not read yet. */
uint64_t shm_unread_bytes(const ShmWriter *writer);

COLD void shm_attend(ShmWriter *writer);

static inline uint64_t shm_position(const ShmWriter *writer)
{
    return writer->origin + record_line(writer->next);
}

/* Publishes `record`, which is the next one and takes `lines` of the segment. */
static ALWAYS_INLINE void shm_publish(ShmWriter *writer, Record *record, uint32_t shape, size_t lines)
{
    writer->next = record + lines;
    sanitizer_release(&writer->control->consumed); /* the block's reuse is ordered by another process */
    atomic_store_explicit(&record->header, shape, memory_order_release);

    atomic_signal_fence(memory_order_seq_cst); /* park_light_fence; ATTENTION_FENCE asks for a real one */
    if (UNLIKELY(
            atomic_load_explicit(&writer->control->attention, memory_order_relaxed) |
            (atomic_load_explicit(&writer->receiver->sleeping, memory_order_relaxed) & writer->endpoint)))
        shm_attend(writer);
}

/* A receiver that keeps up with a burst prefetches lines that are yet to be written, and each would cost its
 * send a miss. So after publishing a line, a burst now and then takes back several at once, leaving the one
 * that the receiver polls. */
static ALWAYS_INLINE void shm_keep_ahead(const ShmWriter *writer)
{
    enum { RUN_LINES = 8 };
    Record *next = writer->next;
    const size_t left = (size_t)((char *)writer->last - (char *)next);
    if (UNLIKELY(left % (RUN_LINES * sizeof *next) == 0) && left && !warming.idled) {
#pragma GCC unroll 8
        for (int line = 1; line <= RUN_LINES; line++)
            atomic_store_explicit(&next[line].header, 0, memory_order_relaxed);
    }
    warming.idled = false;
}
