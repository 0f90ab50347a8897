/* Reads rings, moves them between endpoints, and stops polling those that stay idle, so that a poll costs
 * nothing for a silent peer. A ring belongs to whoever holds the lock of the inbox that serves it. */
#include "endpoints/transport/shm/reader.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/memory.h"
#include "endpoints/base/validate.h"
#include "endpoints/transport/packet.h"
#include "endpoints/transport/shm/chunk.h"
#include "endpoints/transport/shm/loan.h"
#include "endpoints/transport/shm/record.h"
#include "endpoints/transport/shm/shm.h"
#include "endpoints/transport/stranger.h"

enum {
    BATCH_RECORDS = 128,
    PREFETCHED_LINES = 24,
    BATCH_LINES = 4096, /* of payloads, which are copied under the inbox's lock */
    /* Making rings dormant takes a heavy fence, so it waits for a few idle ones and is done seldom. */
    DORMANCY_RINGS = 8,
    DORMANCY_POLLS = 1024,
    DORMANCY_NANOSECONDS = 10000000
};

typedef enum { RING_POLLED, RING_DORMANT, RING_MOVING, RING_CLOSED } RingState;

typedef struct ShmReader {
    Inlet inlet;
    Record *next;
    uint64_t origin;
    struct ShmReader *link;
    ShmPeer *sender;
    RingControl *control;
    Record *page;
    uint32_t control_line, page_line;
    _Atomic RingState state;
    bool wake_due; /* ATTENTION_DORMANT was set, and the sender has not answered it since */
    uint64_t position_when_checked;
    uint64_t fences_when_set; /* that had begun */
} ShmReader;

typedef struct {
    OWN_LINE_PAIR Lock lock;
    ShmReader *polled;
    uint32_t polled_count, polls;
    uint64_t checked_at;
    ShmReader *_Atomic arriving; /* a stack of those that move here */
} Inbox;

static Inbox inboxes[ENDPOINTS_MAX];

static struct {
    OWN_LINE_PAIR _Atomic bool busy; /* a thread has taken new rings, and not yet listed them all */
} accepting;

static struct {
    OWN_LINE_PAIR _Atomic uint32_t count;
} moves;

static _Atomic bool peers_may_leave;

static ALWAYS_INLINE uint64_t position_of(const ShmReader *reader)
{
    return reader->origin + record_line(reader->next);
}

static ALWAYS_INLINE bool has_record(const ShmReader *reader)
{
    return atomic_load_explicit(&reader->next->header, memory_order_acquire);
}

void shm_let_peers_leave(bool may_leave)
{
    peers_may_leave = may_leave;
}

/* A sender's memory is mapped as it is needed, which takes the sender alive. One that has finalised may also
 * be gone when this process starts a later session. Its ring then falls silent. */
static COLD void note_unreadable(ShmReader *reader)
{
    static Record nothing;
    if (owner_has_ended(&reader->control->sender.owner)) {
        reader->origin = position_of(reader) - record_line(&nothing);
        reader->next = &nothing;
    } else if (!peers_may_leave && !(reader->sender && reader->sender->header->departed)) {
        result_fatal("cannot receive from rank %d: %s", reader->control->name.rank, result_cause());
    }
}

/* NULL if the sender has left. */
static ALWAYS_INLINE void *block_of(ShmReader *reader, uint32_t line)
{
    void *block = shared_file_at(&reader->sender->blocks, line);
    if (UNLIKELY(!block))
        note_unreadable(reader);
    return block;
}

static bool enter_page(ShmReader *reader, uint32_t line, uint64_t position)
{
    Record *page = block_of(reader, line);
    if (!page)
        return false;
    if (reader->next)
        chunk_note_visit(reader->page, reader->page_line);
    chunk_note_visit(reader->page = page, reader->page_line = line);
    reader->next = page;
    reader->origin = position - record_line(page);
    return true;
}

static ALWAYS_INLINE void mark_consumed(const ShmReader *reader)
{
    atomic_store_explicit(&reader->control->consumed, position_of(reader), memory_order_release);
}

/* Returns whether the packet was handled. */
static ALWAYS_INLINE bool deliver(ShmReader *reader, unsigned type, const void *body, size_t size)
{
    const PacketOutcome outcome = packet_deliver(&reader->inlet, type, body, size);
    if (UNLIKELY(outcome == PACKET_MALFORMED))
        result_fatal("rank %d sent a packet of type %u that makes no sense here", reader->control->name.rank,
                     type);
    return outcome == PACKET_HANDLED;
}

static NOINLINE bool read_from_block(ShmReader *reader, uint32_t shape)
{
    const size_t size = shape >> 8, lines = record_block_lines(size);
    const uint32_t first = reader->next->block;
    const Loan loan = (Loan)reader->next->loan;
    char *block = loan == LOAN_RETURNED ? shared_file_at(&arena_self.blocks, first) : block_of(reader, first);
    if (UNLIKELY(!block))
        return false;
    /* So that the payload's first lines come together with the envelope's, and not after it. */
    for (size_t line = 0; line < size_min(lines, PREFETCHED_LINES); line++)
        __builtin_prefetch(block + line * CACHE_LINE);
    chunk_note_visit(block, first);
    if (!deliver(reader, shape & (RECORD_INDIRECT - 1), block + BLOCK_BODY_OFFSET, size))
        return false;
    chunk_note_visit(block, first);
    if (lines >= LOAN_LEAST_LINES)
        loan_note_read(inlet_endpoint(&reader->inlet), reader->sender, lines,
                       (LoanBlock){block, first, loan});
    reader->next++;
    reader->origin += lines - 1;
    mark_consumed(reader); /* at once, so that a pipeline's blocks are reused while they are warm */
    return true;
}

static NOINLINE unsigned read_batch(ShmReader *reader)
{
    const uint64_t start = position_of(reader);
    unsigned packets = 0;
    while (packets < BATCH_RECORDS) {
        Record *record = reader->next;
        const uint32_t shape = (uint32_t)atomic_load_explicit(&record->header, memory_order_acquire);
        if (!shape)
            break;
        if (UNLIKELY(shape == RECORD_JUMP)) {
            if (!enter_page(reader, record->block, position_of(reader) + 1))
                break;
        } else if (UNLIKELY(shape & RECORD_INDIRECT)) {
            if (position_of(reader) - start > BATCH_LINES || !read_from_block(reader, shape))
                break;
            packets++;
        } else {
            Record *after = record + 1;
            if (shape >> 8 > sizeof record->body) /* its other lines come while it is matched */
                for (const Record *end = record + record_inline_lines(shape >> 8); after < end; after++)
                    __builtin_prefetch(after);
            if (UNLIKELY(!deliver(reader, (uint8_t)shape, record_body(record), shape >> 8)))
                break;
            reader->next = after;
            packets++;
        }
    }
    inlet_finish_run(&reader->inlet, packets);
    mark_consumed(reader);
    return position_of(reader) != start ? POLL_WORKED : POLL_BUSY;
}

static void validate(const Inbox *inbox)
{
    unsigned count = 0;
    for (const ShmReader *reader = inbox->polled; reader; reader = reader->link, count++) {
        VALIDATE(reader->state == RING_POLLED && &inboxes[inlet_endpoint(&reader->inlet)] == inbox);
        VALIDATE(reader->control->attention / ATTENTION_ENDPOINT == inlet_endpoint(&reader->inlet));
        VALIDATE(reader->control->consumed == position_of(reader) && !reader->inlet.kept);
    }
    VALIDATE(count == inbox->polled_count);
}

static void list_locked(Inbox *inbox, ShmReader *reader)
{
    lock_assert_held(&inbox->lock);
    reader->state = RING_POLLED;
    reader->link = inbox->polled;
    inbox->polled = reader;
    inbox->polled_count++;
}

static void unlist_locked(Inbox *inbox, ShmReader **link, RingState state)
{
    lock_assert_held(&inbox->lock);
    (*link)->state = state;
    *link = (*link)->link;
    inbox->polled_count--;
}

/* The sender may still ring the old doorbell for a record that the new endpoint's next poll does not see yet.
 * So the new doorbell is rung too: whoever arms it again has to fence again. */
static void send_to_endpoint(ShmReader *reader, unsigned endpoint)
{
    _Atomic uint32_t *attention = &reader->control->attention;
    *attention = (*attention & ATTENTION_FENCE) + endpoint * ATTENTION_ENDPOINT;
    reader->inlet.endpoint = (uint16_t)endpoint;
    reader->link = atomic_load(&inboxes[endpoint].arriving);
    while (!atomic_compare_exchange_weak(&inboxes[endpoint].arriving, &reader->link, reader))
        continue;
    moves.count++;
    progress_wake((Topic)endpoint);
}

uint32_t shm_ring_moves(void)
{
    return moves.count;
}

static RingControl *control_at(uint32_t line)
{
    RingControl *control = shared_file_at(&arena_self.controls, line);
    if (!control)
        result_fatal("cannot receive: %s", result_cause());
    return control;
}

static void accept_ring(RingControl *control, uint32_t line, unsigned endpoint)
{
    const int peer = peer_number(control->name);
    if (peer < 0)
        result_fatal("more than %d processes of other jobs have connected", strangers_limit());
    ShmReader *reader = memory_line_pairs_or_wait(sizeof *reader);
    reader->sender = arena_attach(&control->sender, peer);
    reader->control = control;
    if (!reader->sender || !enter_page(reader, control->first_page, 0)) {
        note_unreadable(reader);
        free(reader);
        return;
    }
    reader->control_line = line;
    reader->state = RING_MOVING;
    control->reader = reader;
    inlet_open(&reader->inlet, &shm_transport, peer, control->channel, endpoint);
    send_to_endpoint(reader, endpoint);
}

bool shm_list_inlets(unsigned endpoint)
{
    _Atomic uint32_t *top = &arena_self.header->new_rings;
    if (!atomic_load(top))
        return !atomic_load(&accepting.busy);
    if (atomic_exchange(&accepting.busy, true))
        return false;
    for (uint32_t line = atomic_exchange(top, 0), next; line; line = next) {
        RingControl *control = control_at(line);
        next = control->next;
        accept_ring(control, line, endpoint);
    }
    accepting.busy = false;
    return true;
}

static COLD void admit_rings_locked(Inbox *inbox, _Atomic uint32_t *woken)
{
    for (ShmReader *reader = atomic_exchange(&inbox->arriving, NULL), *next; reader; reader = next) {
        next = reader->link;
        list_locked(inbox, reader);
    }
    for (uint32_t line = atomic_exchange(woken, 0); line;) {
        const RingControl *control = control_at(line);
        line = control->next;
        control->reader->wake_due = false;
        if (control->reader->state == RING_DORMANT)
            list_locked(inbox, control->reader);
    }
    if (VALIDATING)
        validate(inbox);
}

static ALWAYS_INLINE void check_arrivals_locked(Inbox *inbox, unsigned endpoint)
{
    _Atomic uint32_t *woken = &arena_self.header->endpoints[endpoint].woken_rings;
    if (UNLIKELY(atomic_load_explicit(woken, memory_order_relaxed) ||
                 atomic_load_explicit(&inbox->arriving, memory_order_relaxed)))
        admit_rings_locked(inbox, woken);
}

/* After a heavy fence, either this sees a sender's record or the sender sees ATTENTION_DORMANT. */
static COLD void rest_idle_rings_locked(Inbox *inbox)
{
    const uint64_t now = clock_nanoseconds();
    if (now - inbox->checked_at < DORMANCY_NANOSECONDS)
        return;
    inbox->checked_at = now;
    bool any = false;
    for (ShmReader *reader = inbox->polled; reader; reader = reader->link) {
        if (position_of(reader) == reader->position_when_checked && !reader->wake_due) {
            atomic_fetch_or(&reader->control->attention, ATTENTION_DORMANT);
            reader->fences_when_set = heavy_fences.begun;
            reader->wake_due = true;
        }
        any |= reader->wake_due;
        reader->position_when_checked = position_of(reader);
    }
    if (any)
        doorbells_fence_if_due(now);
    const uint64_t fences = heavy_fences.finished;
    for (ShmReader **link = &inbox->polled; any && *link;) {
        if ((*link)->wake_due && fences > (*link)->fences_when_set && !has_record(*link))
            unlist_locked(inbox, link, RING_DORMANT);
        else
            link = &(*link)->link;
    }
}

static ALWAYS_INLINE unsigned read_rings_locked(Inbox *inbox, unsigned endpoint)
{
    unsigned outcome = POLL_IDLE;
    for (ShmReader **link = &inbox->polled, *reader; (reader = *link);) {
        if (has_record(reader)) {
            outcome |= read_batch(reader);
            const unsigned wish = inlet_take_wish(&reader->inlet);
            if (UNLIKELY(wish != ENDPOINT_NONE) && wish != endpoint && !reader->wake_due) {
                unlist_locked(inbox, link, RING_MOVING);
                send_to_endpoint(reader, wish);
                continue;
            }
        }
        link = &reader->link;
    }
    return outcome;
}

unsigned shm_poll(unsigned endpoint)
{
    Inbox *inbox = &inboxes[endpoint];
    unsigned outcome = POLL_IDLE;
    if (UNLIKELY(atomic_load_explicit(&arena_self.header->new_rings, memory_order_relaxed)) &&
        !shm_list_inlets(endpoint))
        outcome = POLL_BUSY;
    if (!lock_try(&inbox->lock, LOCK_POLL))
        return POLL_BUSY;
    check_arrivals_locked(inbox, endpoint);
    outcome |= read_rings_locked(inbox, endpoint);
    if (UNLIKELY(inbox->polled_count > DORMANCY_RINGS) && ++inbox->polls % DORMANCY_POLLS == 0)
        rest_idle_rings_locked(inbox);
    lock_release(&inbox->lock);
    return outcome;
}

/* A closed ring's control may belong to another by now. */
uint64_t shm_packets_sent(const Inlet *inlet)
{
    const ShmReader *reader = (const ShmReader *)inlet;
    const uint64_t sent = atomic_load(&reader->control->sent);
    return reader->state == RING_CLOSED ? 0 : sent;
}

static bool close_reader(ShmReader *reader)
{
    const unsigned endpoint = inlet_endpoint(&reader->inlet);
    Inbox *inbox = &inboxes[endpoint];
    if (!lock_try(&inbox->lock, LOCK_POLL))
        return false;
    check_arrivals_locked(inbox, endpoint);
    const bool closing =
        inlet_endpoint(&reader->inlet) == endpoint && reader->state != RING_MOVING && !has_record(reader);
    if (closing) {
        ShmReader **link = &inbox->polled;
        while (*link && *link != reader)
            link = &(*link)->link;
        if (*link)
            unlist_locked(inbox, link, RING_CLOSED);
        reader->state = RING_CLOSED;
        arena_free_control(reader->control, reader->control_line);
    }
    lock_release(&inbox->lock);
    return closing;
}

bool shm_close_readers(const ShmPeer *peer)
{
    bool closed = shm_list_inlets(0);
    for (Inlet *inlet = peer_inlets[peer->number]; inlet; inlet = inlet->next) {
        ShmReader *reader = (ShmReader *)inlet;
        closed &= inlet->transport != &shm_transport || reader->state == RING_CLOSED || close_reader(reader);
    }
    return closed;
}
