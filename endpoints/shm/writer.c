/* The slow paths of a ring's sending end: new segments, payload blocks and the bell. */
#include "endpoints/shm/writer.h"

static void enter_segment(ShmWriter *writer, Block *segment, uint64_t position)
{
    Record *first = arena_block(arena_self.header, segment->line);
    warming_clear(segment, SEGMENT_LINES);
    writer->segment = segment;
    writer->next = first;
    writer->last = first + SEGMENT_LINES - 1;
    writer->origin = position - record_line(first);
    atomic_store_explicit(&writer->control->segment_start, position, memory_order_relaxed);
}

Result shm_writer_open(ShmWriter *writer, const Peer *peer, unsigned endpoint, unsigned pool)
{
    Block *segment = pool_take(pool, SEGMENT_LINES);
    if (!segment)
        return RESULT_NO_MEMORY;
    ArenaHeader *receiver = peer->shm->header;
    const uint32_t index = atomic_fetch_add(&receiver->rings, 1);
    if (index >= ARENA_RINGS_MAX)
        result_fatal("rank %d has reached the limit of %d shared-memory rings; lower STRAND_ENDPOINTS",
                     peer->name.rank, ARENA_RINGS_MAX);
    RingControl *control = arena_ring(receiver, index);
    control->sender = arena_self.key;
    control->name = peer_name(peer_self);
    control->attention = ATTENTION_PARKED | (peer->shm->asymmetric ? 0 : ATTENTION_FENCE);
    *writer = (ShmWriter){
        .control = control, .receiver = receiver, .endpoint = (EndpointSet)1 << endpoint, .pool = pool};
    control->first_segment = segment->line;
    enter_segment(writer, segment, 0);
    atomic_fetch_or(&receiver->open, writer->endpoint);
    return RESULT_OK;
}

static Block *take_block(ShmWriter *writer, size_t lines)
{
    Block *block = pool_take(writer->pool, lines);
    if (UNLIKELY(block && !block->ring) && arena_reserve() != UINT64_MAX) /* never lent, so new */
        writer->on_reserve = true;
    return block;
}

/* The record that follows the jump does the waking for both. */
static bool jump(ShmWriter *writer)
{
    Block *left = writer->segment, *entered = take_block(writer, SEGMENT_LINES);
    if (!entered)
        return false;
    Record *record = writer->next;
    const uint64_t position = shm_position(writer);
    enter_segment(writer, entered, position + 1);
    record->block = entered->line;
    atomic_store_explicit(&record->header, RECORD_JUMP, memory_order_release);
    pool_lend(writer->pool, left, writer->control, position + 1);
    warming_expect(writer->pool, SEGMENT_LINES);
    return true;
}

void *shm_reserve(ShmWriter *writer, unsigned type, size_t size)
{
    const bool fits = record_inline_lines(size) <= RECORD_INLINE_LINES;
    const size_t lines = fits ? record_inline_lines(size) : 1;
    if ((size_t)(writer->last - writer->next) < lines && !jump(writer))
        return NULL;
    Record *record = writer->next;
    writer->reserved = record_shape(fits ? type : type | RECORD_INDIRECT, size);
    if (fits)
        return record_body(record);
    Block *block = take_block(writer, record_block_lines(size));
    if (!block)
        return NULL;
    const uint32_t line = block->line;
    pool_lend(writer->pool, block, writer->control, shm_position(writer) + 1);
    warming_expect(writer->pool, record_block_lines(size));
    record->block = line;
    return (char *)arena_block(arena_self.header, line) + BLOCK_BODY_OFFSET;
}

void shm_commit(ShmWriter *writer)
{
    const uint32_t shape = writer->reserved;
    if (shape & RECORD_INDIRECT)
        writer->origin += record_block_lines(shape >> 8) - 1;
    shm_publish(writer, writer->next, shape, shape & RECORD_INDIRECT ? 1 : record_inline_lines(shape >> 8));
}

uint64_t shm_unread_bytes(const ShmWriter *writer)
{
    return (shm_position(writer) - atomic_load_explicit(&writer->control->consumed, memory_order_relaxed)) *
           CACHE_LINE;
}

void shm_attend(ShmWriter *writer)
{
    RingControl *control = writer->control;
    atomic_thread_fence(memory_order_seq_cst);
    if (atomic_load_explicit(&control->attention, memory_order_relaxed) & ATTENTION_PARKED) {
        atomic_fetch_and(&control->attention, ~(uint32_t)ATTENTION_PARKED);
        _Atomic uint32_t *top = &writer->receiver->bells[__builtin_ctzll(writer->endpoint)].top;
        const uint32_t self = (uint32_t)(control - arena_ring(writer->receiver, 0)) + 1;
        uint32_t below = atomic_load_explicit(top, memory_order_relaxed);
        do
            control->next_bell = below;
        while (!atomic_compare_exchange_weak(top, &below, self));
        atomic_thread_fence(memory_order_seq_cst);
    }
    arena_wake_if_asleep(writer->receiver, writer->endpoint);
}
