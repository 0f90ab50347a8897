/* Reads rings, and parks those that stay idle so that a poll costs nothing for a silent peer. */
#include "endpoints/shm/reader.h"

#include "endpoints/arrival.h"
#include "endpoints/base/clock.h"
#include "endpoints/base/memory.h"
#include "endpoints/shm/record.h"
#include "locks/park.h"
#include "locks/sanitizer.h"

enum {
    BATCH_RECORDS = 128,
    /* Parking interrupts every running rank, so it waits for a few idle rings and is done seldom. */
    PARK_RINGS = 8,
    PARK_CHECK_POLLS = 1024,
    PARK_NANOSECONDS = 10000000
};

typedef struct ShmReader {
    Record *next;
    uint64_t origin;
    struct ShmReader *link;
    const ArenaHeader *sender;
    RingControl *control;
    uint64_t position_when_checked;
    int peer;
    bool polled;
    bool bell_due; /* ATTENTION_PARKED was set, and the bell has not come since */
} ShmReader;

static ALWAYS_INLINE uint64_t position_of(const ShmReader *reader)
{
    return reader->origin + record_line(reader->next);
}

static ALWAYS_INLINE bool has_record(const ShmReader *reader)
{
    return atomic_load_explicit(&reader->next->header, memory_order_acquire);
}

static void enter_segment(ShmReader *reader, uint32_t segment, uint64_t position)
{
    reader->next = arena_block(reader->sender, segment);
    reader->origin = position - record_line(reader->next);
}

static ALWAYS_INLINE void mark_consumed(const ShmReader *reader)
{
    atomic_store_explicit(&reader->control->consumed, position_of(reader), memory_order_release);
}

static NOINLINE void read_other_record(Endpoint *endpoint, ShmReader *reader, uint32_t shape)
{
    Record *record = reader->next;
    const unsigned type = shape & (RECORD_INDIRECT - 1);
    const size_t size = shape >> 8;
    const void *body = record_body(record);
    if (shape == RECORD_JUMP) {
        enter_segment(reader, record->block, position_of(reader) + 1);
        return;
    }
    if (shape & RECORD_INDIRECT) {
        body = (char *)arena_block(reader->sender, record->block) + BLOCK_BODY_OFFSET;
        reader->next++;
        reader->origin += record_block_lines(size) - 1;
    } else {
        reader->next += record_inline_lines(size);
    }
    if (!packet_deliver_locked(endpoint, reader->peer, type, body, size))
        result_fatal("rank %d sent a packet of type %u that makes no sense here", reader->control->name.rank,
                     type);
    mark_consumed(reader); /* at once, so that a pipeline's blocks are reused while they are warm */
}

static NOINLINE void read_batch(Endpoint *endpoint, ShmReader *reader)
{
    for (unsigned left = BATCH_RECORDS; left; left--) {
        Record *record = reader->next;
        const uint64_t header = atomic_load_explicit(&record->header, memory_order_acquire);
        if (!header)
            break;
        const size_t size = (uint32_t)header >> 8;
        if (LIKELY((uint8_t)header == PACKET_EAGER)) {
            reader->next = record + record_inline_lines(size);
            arrival_eager_locked(endpoint, reader->peer, record_body(record), size - sizeof(Envelope));
        } else {
            read_other_record(endpoint, reader, (uint32_t)header);
        }
    }
    mark_consumed(reader);
}

static ShmReader *reader_create(RingControl *control)
{
    const ShmPeer *sender = arena_attach(&control->sender);
    if (!sender)
        result_fatal("cannot receive from rank %d: %s", control->name.rank, result_cause());
    ShmReader *reader = memory_lines_or_wait(sizeof *reader);
    reader->sender = sender->header;
    reader->control = control;
    sanitizer_scan_for_pointers(control, sizeof *control); /* nothing else points to a parked reader */
    enter_segment(reader, control->first_segment, 0);
    reader->peer = peer_number(control->name);
    if (reader->peer < 0)
        result_fatal("more than %d processes of other jobs have connected", PEERS_FOREIGN_MAX);
    return reader;
}

static COLD void answer_bells(ShmInbox *inbox, _Atomic uint32_t *top)
{
    for (uint32_t bell = atomic_exchange(top, 0); bell;) {
        RingControl *control = arena_ring(arena_self.header, bell - 1);
        bell = control->next_bell;
        if (!control->reader)
            control->reader = reader_create(control);
        ShmReader *reader = control->reader;
        reader->bell_due = false;
        if (!reader->polled) {
            reader->polled = true;
            reader->link = inbox->polled;
            inbox->polled = reader;
            inbox->polled_count++;
        }
    }
}

static ALWAYS_INLINE void check_bells(Endpoint *endpoint)
{
    _Atomic uint32_t *top = &arena_self.header->bells[endpoint->index].top;
    if (UNLIKELY(atomic_load_explicit(top, memory_order_relaxed)))
        answer_bells(&endpoint->inbox, top);
}

/* After the heavy fence, either this sees a sender's record or the sender sees ATTENTION_PARKED. */
static COLD void park_idle_rings(ShmInbox *inbox)
{
    const uint64_t now = clock_nanoseconds();
    if (now - inbox->parked_at < PARK_NANOSECONDS)
        return;
    inbox->parked_at = now;
    bool any = false;
    for (ShmReader *reader = inbox->polled; reader; reader = reader->link) {
        if (position_of(reader) == reader->position_when_checked && !reader->bell_due) {
            atomic_fetch_or(&reader->control->attention, ATTENTION_PARKED);
            reader->bell_due = true;
        }
        any |= reader->bell_due;
        reader->position_when_checked = position_of(reader);
    }
    if (!any)
        return;
    park_heavy_fence();
    for (ShmReader **link = &inbox->polled; *link;) {
        ShmReader *reader = *link;
        if (reader->bell_due && !has_record(reader)) {
            *link = reader->link;
            reader->polled = false;
            inbox->polled_count--;
        } else {
            link = &reader->link;
        }
    }
}

bool shm_poll_locked(Endpoint *endpoint)
{
    ShmInbox *inbox = &endpoint->inbox;
    bool any = false;
    check_bells(endpoint);
    for (ShmReader *reader = inbox->polled; reader; reader = reader->link) {
        if (has_record(reader)) {
            read_batch(endpoint, reader);
            any = true;
        }
    }
    if (UNLIKELY(inbox->polled_count > PARK_RINGS) && ++inbox->polls % PARK_CHECK_POLLS == 0)
        park_idle_rings(inbox);
    return any;
}

void shm_drain_locked(Endpoint *endpoint)
{
    check_bells(endpoint);
    for (ShmReader *reader = endpoint->inbox.polled; reader; reader = reader->link) {
        if (!has_record(reader))
            continue;
        /* A busy sender could keep the ring from ever being empty, but what counts ends in the segment
         * that it is in now. A batch covers more than one segment. */
        _Static_assert((int)BATCH_RECORDS > (int)SEGMENT_LINES, "the last batch must finish a segment");
        const uint64_t start = atomic_load_explicit(&reader->control->segment_start, memory_order_relaxed);
        for (bool last = false; !last && has_record(reader);) {
            last = position_of(reader) >= start;
            read_batch(endpoint, reader);
        }
    }
}
