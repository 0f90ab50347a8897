/* The sending end of a ring. The caller holds the channel's lock throughout. */
#pragma once

#include "endpoints/shm/arena.h"
#include "endpoints/shm/record.h"
#include "locks/sanitizer.h"

typedef struct {
    Record *next;
    Record *last; /* of the segment, which is kept for the jump; NULL on a network channel */
    uint64_t position;
    RingControl *control;
    ArenaHeader *receiver;
    EndpointSet endpoint; /* the receiver's */
    struct Block *segment;
    unsigned pool;
} ShmWriter;

/* Makes a ring to an endpoint of a local peer, out of the blocks of this process's endpoint `pool`. */
Result shm_writer_open(ShmWriter *writer, const Peer *peer, unsigned endpoint, unsigned pool);

/* Room for a packet's body, or NULL without memory; then its publication. */
void *shm_reserve(ShmWriter *writer, unsigned type, size_t size);
void shm_commit(ShmWriter *writer);

/* What the receiver has not read yet. */
uint64_t shm_unread_bytes(const ShmWriter *writer);

COLD void shm_attend(ShmWriter *writer);

/* Publishes the record at `next`, which takes `lines` of the segment and `weight` positions. */
static ALWAYS_INLINE void shm_publish(ShmWriter *writer, size_t lines, size_t weight)
{
    enum { PREFETCH_LINES = 4 };
    Record *record = writer->next, *following = record + lines;
    const uint64_t position = writer->position;
    writer->next = following;
    writer->position = position + weight;
    if (UNLIKELY(atomic_load_explicit(&following->mark, memory_order_relaxed) == (uint32_t)(position + weight)))
        atomic_store_explicit(&following->mark, (uint32_t)position, memory_order_relaxed);
    sanitizer_release(&writer->control->consumed); /* the block's reuse is ordered by another process */
    atomic_store_explicit(&record->mark, (uint32_t)position, memory_order_release);
    prefetch_for_write(record + PREFETCH_LINES);

    atomic_signal_fence(memory_order_seq_cst); /* park_light_fence; ATTENTION_FENCE asks for a real one */
    if (UNLIKELY(atomic_load_explicit(&writer->control->attention, memory_order_relaxed) |
                 (atomic_load_explicit(&writer->receiver->sleeping, memory_order_relaxed) & writer->endpoint)))
        shm_attend(writer);
}
