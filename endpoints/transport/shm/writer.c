/* The slow paths of a ring's sending end: opening and closing, new pages, payload blocks and waking. */
#include "endpoints/transport/shm/writer.h"

#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"
#include "endpoints/transport/shm/alert.h"
#include "endpoints/transport/shm/chunk.h"
#include "endpoints/transport/shm/laggard.h"

_Static_assert(offsetof(Record, body) + PACKET_SMALL <= RECORD_INLINE_LINES * sizeof(Record),
               "a small packet needs no block");

static void enter_page(ShmWriter *writer, Block *page, uint64_t position)
{
    write_prefetch_clear(page, RING_PAGE_LINES);
    writer->page = page;
    writer->next = page->address;
    writer->last = writer->next + RING_PAGE_LINES - 1;
    writer->origin = position - record_line(writer->next);
}

/* Until an endpoint accepts the ring, its sends ring the doorbell of endpoint 0. */
static bool open_ring_locked(ShmWriter *writer, unsigned id)
{
    ShmPeer *receiver = writer->receiver;
    lock_assert_held(&receiver->lock);
    Block *page = pool_take(writer->pool, RING_PAGE_LINES, false);
    if (!page)
        return false;
    const uint32_t line = writer->control_line = arena_take_control(receiver);
    RingControl *control = writer->control = line ? shared_file_at(&receiver->controls, line) : NULL;
    if (!control) {
        pool_return(writer->pool, page);
        return false;
    }
    control->sender = arena_self.key;
    control->name = peer_name(peer_self);
    control->channel = id;
    control->first_page = page->line;
    control->attention = receiver->asymmetric ? 0 : ATTENTION_FENCE;
    writer->doorbell = receiver->header->doorbells;
    enter_page(writer, page, 0);
    arena_push_ring(&receiver->header->new_rings, control, writer->control_line);
    writer->sibling = receiver->writers;
    receiver->writers = writer;
    laggards_add_writer(writer);
    return true;
}

Channel *shm_open_channel(Peer *peer, unsigned id, unsigned endpoint)
{
    ShmWriter *writer = memory_line_pairs(sizeof *writer);
    if (!writer)
        return NULL;
    ShmPeer *receiver = writer->receiver = peer->state;
    writer->pool = endpoint;
    lock_acquire(&receiver->lock, LOCK_PEER);
    writer->channel.closed = receiver->gone;
    const bool opened = writer->channel.closed || open_ring_locked(writer, id);
    lock_release(&receiver->lock);
    if (opened)
        return &writer->channel;
    free(writer);
    return NULL;
}

void shm_close_writers(ShmPeer *peer)
{
    lock_acquire(&peer->lock, LOCK_PEER);
    peer->gone = true;
    for (ShmWriter *writer = peer->writers; writer; writer = writer->sibling) {
        laggards_remove_writer(writer);
        lock_acquire(&writer->channel.lock, LOCK_CHANNEL);
        writer->channel.closed = true;
        writer->channel.congested = false;
        writer->next = writer->last = NULL;
        pool_lend(writer->pool, writer->page, writer->control, UINT64_MAX);
        pool_forget_ring(writer->pool, writer->control);
        lock_release(&writer->channel.lock);
    }
    peer->writers = NULL;
    lock_release(&peer->lock);
}

/* The record that follows the jump does the waking for both. */
static bool jump(ShmWriter *writer)
{
    Block *left = writer->page;
    Block *entered = writer->channel.closed ? NULL : pool_take(writer->pool, RING_PAGE_LINES, false);
    if (!entered)
        return false;
    Record *record = writer->next;
    const uint64_t position = shm_position(writer);
    enter_page(writer, entered, position + 1);
    record->block = entered->line;
    sanitizer_release(&writer->control->consumed);
    atomic_store_explicit(&record->header, RECORD_JUMP, memory_order_release);
    pool_lend(writer->pool, left, writer->control, position + 1);
    write_prefetch_expect(writer->pool, RING_PAGE_LINES);
    return true;
}

static void *reserve_block(ShmWriter *writer, size_t lines, bool optional)
{
    LoanBlock taken = lines >= LOAN_LEAST_LINES ? loan_take(writer->pool, writer->receiver, lines, optional)
                                                : (LoanBlock){0};
    if (!taken.address) {
        const Block *block =
            pool_take_and_lend(writer->pool, lines, optional, writer->control, shm_position(writer) + 1);
        if (!block)
            return NULL;
        write_prefetch_expect(writer->pool, lines);
        taken = (LoanBlock){block->address, block->line, LOAN_NONE};
    }
    writer->reserved_block = taken;
    if (writer->receiver != &arena_self)
        write_prefetch_note_payload(lines * CACHE_LINE);
    return (char *)taken.address + BLOCK_BODY_OFFSET;
}

void *shm_reserve(Channel *channel, unsigned type, size_t size, unsigned flags)
{
    ShmWriter *writer = (ShmWriter *)channel;
    const bool fits = record_inline_lines(size) <= RECORD_INLINE_LINES;
    const size_t lines = fits ? record_inline_lines(size) : 1;
    if ((size_t)(writer->last - writer->next) < lines && !jump(writer))
        return NULL;
    Record *record = writer->next;
    writer->reserved = record_shape(fits ? type : type | RECORD_INDIRECT, size);
    return fits ? record_body(record)
                : reserve_block(writer, record_block_lines(size), flags & PACKET_OPTIONAL);
}

void shm_commit(Channel *channel, unsigned flags)
{
    ShmWriter *writer = (ShmWriter *)channel;
    const uint32_t shape = writer->reserved;
    if (shape & RECORD_INDIRECT) {
        const LoanBlock *block = &writer->reserved_block;
        if (block->loan != LOAN_NONE)
            chunk_note_visit(block->address, block->line);
        writer->next->block = block->line; /* no sooner: the receiver polls that line, and takes it back */
        writer->next->loan = block->loan;
        writer->origin += record_block_lines(shape >> 8) - 1;
    }
    if (shm_publish(writer, writer->next, shape,
                    shape & RECORD_INDIRECT ? 1 : record_inline_lines(shape >> 8)))
        shm_attend(writer);
    if (flags & PACKET_AWAITED)
        writer->awaited_until = shm_position(writer);
    if (UNLIKELY(flags & PACKET_URGENT))
        shm_alert_send(channel->peer, ALERT_URGENT);
}

/* The receiver's position is on a line that it writes, so look only when it could matter. */
void shm_look_for_congestion(Channel *channel)
{
    ShmWriter *writer = (ShmWriter *)channel;
    const uint64_t position = shm_position(writer);
    if (LIKELY(position < writer->unread_check_at) || channel->closed)
        return;
    const uint64_t unread = position - atomic_load_explicit(&writer->control->consumed, memory_order_relaxed);
    const uint64_t budget = (uint64_t)setting_unexpected_bytes / CACHE_LINE;
    channel->congested = unread > budget;
    writer->unread_check_at = channel->congested ? 0 : position + budget - unread;
}

bool shm_is_read(Channel *channel, uint64_t *position)
{
    const ShmWriter *writer = (ShmWriter *)channel;
    lock_acquire(&channel->lock, LOCK_CHANNEL);
    if (!*position && !channel->closed)
        *position = shm_position(writer);
    const bool read = channel->closed || writer->control->consumed >= *position;
    lock_release(&channel->lock);
    return read;
}

void shm_attend(ShmWriter *writer)
{
    RingControl *control = writer->control;
    ArenaHeader *header = writer->receiver->header;
    atomic_thread_fence(memory_order_seq_cst);
    const uint32_t attention = atomic_load(&control->attention);
    const unsigned endpoint = attention / ATTENTION_ENDPOINT;
    if (attention & ATTENTION_DORMANT) {
        atomic_fetch_and(&control->attention, ~(uint32_t)ATTENTION_DORMANT);
        arena_push_ring(&header->endpoints[endpoint].woken_rings, control, writer->control_line);
    }
    writer->expected = endpoint * ATTENTION_ENDPOINT;
    writer->doorbell = &header->doorbells[endpoint];
    if (doorbell_stage(atomic_load(&writer->doorbell->state)) != DOORBELL_IDLE &&
        doorbell_ring(header->doorbells, (Topic)endpoint))
        shm_alert_send(writer->channel.peer, ALERT_DOORBELL);
}
