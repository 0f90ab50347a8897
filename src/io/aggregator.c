/* The aggregating side of a two-phase access. It holds one window at a time, and deals with many ranks at
 * once, each in a slot of its own, so that a late rank holds up no other's order.
 *
 * A window is read whole before its orders, each of which is answered at once. A window is written after all
 * its orders, and they are answered then: a rank's write returns with its data in the file. */
#include "src/io/two_phase.h"

#include "endpoints/base/memory.h"
#include "src/io/guard.h"

#include <errno.h>

enum {
    SLOTS_MOST = 64,
    WINDOWS_IN_SLOTS = 2 /* of data; ranks that all want the same bytes could otherwise need one each */
};

typedef enum { STAGE_OPEN, STAGE_READ, STAGE_SERVE, STAGE_WRITE, STAGE_ACKNOWLEDGE } Stage;

/* What a slot does next, once its transfer is complete. */
typedef enum { STEP_TAKE_RANK, STEP_RECEIVE, STEP_SERVE } Step;

typedef struct {
    Step step;
    int rank;
    bool transferring;
    Transfer transfer;
    size_t order_size;
    size_t held; /* its part of the aggregator's */
    Order *order;
    Reply *reply;
    char short_reply[sizeof(Reply)];
} Slot;

struct Aggregator {
    const Plan *plan;
    char *data;    /* the window; NULL without memory */
    char *covered; /* for a write, whether each of its bytes has been given */

    int64_t window;
    FileRange range;   /* what the access has of it */
    int64_t low, high; /* the same, from its start; after a read, what the file has */
    int number;        /* its errno value */
    RangeLock lock;    /* on that range */

    Stage stage;
    int next_rank; /* the first that has not had a slot in this stage */
    size_t held;   /* the bytes of the slots' orders for a write, or of their replies for a read */
    int slot_count;
    Slot slots[];
};

Aggregator *aggregator_new(const Plan *plan)
{
    const Comm *comm = plan->file->comm;
    int index = 0;
    while (index < plan->aggregators && plan->ranks[index] != comm->rank)
        index++;
    if (index == plan->aggregators)
        return NULL;
    const int64_t window = plan_first_window(plan, index, plan->range.low);
    if (!plan_meets(plan, window, plan->range))
        return NULL;
    const int slots = (int)size_min(comm->size, SLOTS_MOST);
    Aggregator *aggregator = memory_alloc_or_wait(sizeof *aggregator + slots * sizeof(Slot));
    char *data = memory_alloc(plan->window_size * (plan->writing ? 2 : 1));
    *aggregator = (Aggregator){.plan = plan, .data = data, .window = window, .slot_count = slots};
    aggregator->covered = data ? data + plan->window_size : NULL;
    memset(aggregator->slots, 0, slots * sizeof(Slot));
    return aggregator;
}

void aggregator_free(Aggregator *aggregator)
{
    if (!aggregator)
        return;
    free(aggregator->data);
    free(aggregator);
}

static void open_window(Aggregator *aggregator)
{
    const Plan *plan = aggregator->plan;
    const FileRange range = plan_clip(plan, aggregator->window, plan->range);
    const int64_t start = plan_window_start(plan, aggregator->window);
    aggregator->range = range;
    aggregator->low = range.low - start;
    aggregator->high = range.high - start;
    aggregator->number = aggregator->data ? 0 : ENOMEM;
    aggregator->lock =
        file_always_locks(plan->file) ? file_lock_for(plan->file, range, plan->writing) : (RangeLock){0};
    if (aggregator->data && plan->writing)
        memset(aggregator->covered + aggregator->low, false, range.high - range.low);
}

static int read_window(Aggregator *aggregator)
{
    const FileRange range = aggregator->range;
    aggregator->high = aggregator->low;
    return storage_read(aggregator->plan->file->descriptor, aggregator->data + aggregator->low,
                        range.high - range.low, range.low, &aggregator->high);
}

/* Gives the bytes that the orders have covered, and how to write them. */
static Sieve walk_window(const Aggregator *aggregator, Pieces *pieces)
{
    pieces_marked(pieces, aggregator->range, aggregator->data + aggregator->low,
                  aggregator->covered + aggregator->low);
    return sieve_for_writes(&aggregator->plan->file->hints, aggregator->plan->window_size);
}

static int write_window_locked(Aggregator *aggregator)
{
    Pieces pieces;
    const Sieve sieve = walk_window(aggregator, &pieces);
    return guard_write_locked(aggregator->plan->file, sieve, &pieces, &(int64_t){0});
}

/* These read or write the window, unless it has failed already. They return false while its lock is taken. */
static bool try_window(Aggregator *aggregator, int (*move)(Aggregator *))
{
    if (aggregator->number)
        return true;
    const int number = range_lock_try(&aggregator->lock);
    if (number == EAGAIN)
        return false;
    aggregator->number = number ? number : move(aggregator);
    range_lock_end(&aggregator->lock);
    return true;
}

static bool try_write_window(Aggregator *aggregator)
{
    File *file = aggregator->plan->file;
    if (aggregator->number || file_always_locks(file))
        return try_window(aggregator, write_window_locked);
    Pieces pieces;
    const Sieve sieve = walk_window(aggregator, &pieces);
    return guard_try_write(file, &aggregator->lock, sieve, &pieces, &(int64_t){0}, &aggregator->number);
}

static void scatter_order(Aggregator *aggregator, const Order *order)
{
    const char *data = (const char *)(order->pieces + order->count);
    for (int64_t i = 0; i < order->count; i++) {
        const OrderPiece piece = order->pieces[i];
        bytes_copy(aggregator->data + piece.start, data, piece.size);
        memset(aggregator->covered + piece.start, true, piece.size);
        data += piece.size;
    }
}

static size_t ordered_bytes(const Order *order)
{
    size_t size = 0;
    for (int64_t i = 0; i < order->count; i++)
        size += order->pieces[i].size;
    return size;
}

static Reply *gather_order(const Aggregator *aggregator, const Order *order, size_t ordered)
{
    Reply *reply = memory_alloc(sizeof *reply + ordered);
    if (!reply)
        return NULL;
    *reply = (Reply){0, 0};
    for (int64_t i = 0; i < order->count && order->pieces[i].start < aggregator->high; i++) {
        const OrderPiece piece = order->pieces[i];
        const size_t size = size_min(piece.size, aggregator->high - piece.start);
        bytes_copy(reply->data + reply->size, aggregator->data + piece.start, size);
        reply->size += (int64_t)size;
    }
    return reply;
}

/* Sends slot->reply, or else only `number`. */
static void send_reply(const Plan *plan, Slot *slot, int number)
{
    const Reply *reply = slot->reply;
    memcpy(slot->short_reply, &(Reply){number, 0}, sizeof(Reply));
    plan_send(plan, &slot->transfer, slot->rank, plan->reply_tag,
              reply ? (const void *)reply : slot->short_reply, sizeof(Reply) + (reply ? reply->size : 0));
    slot->transferring = true;
}

static void receive(const Plan *plan, Slot *slot, void *data, size_t size)
{
    plan_receive(plan, &slot->transfer, slot->rank, plan->order_tag, data, size);
    slot->transferring = true;
}

/* Fails only while another slot holds something, which its transfer will free. */
static bool hold(Aggregator *aggregator, Slot *slot, size_t size)
{
    if (aggregator->held > 0 &&
        aggregator->held + size > WINDOWS_IN_SLOTS * (size_t)aggregator->plan->window_size)
        return false;
    aggregator->held += size;
    slot->held = size;
    return true;
}

/* The steps of a slot. Each returns whether it has done anything. */
static bool take_rank(Aggregator *aggregator, Slot *slot)
{
    const Plan *plan = aggregator->plan;
    const bool freed = slot->held > 0;
    aggregator->held -= slot->held;
    slot->held = 0;
    free(slot->reply);
    slot->reply = NULL;
    while (aggregator->next_rank < plan->file->comm->size) {
        slot->rank = aggregator->next_rank++;
        const FileRange range = plan->shares[slot->rank].range;
        if (range.high <= aggregator->range.low || aggregator->range.high <= range.low)
            continue;
        if (aggregator->stage == STAGE_ACKNOWLEDGE) {
            send_reply(plan, slot, aggregator->number);
        } else {
            receive(plan, slot, &slot->order_size, sizeof slot->order_size);
            slot->step = STEP_RECEIVE;
        }
        return true;
    }
    return freed;
}

/* An order that there is no room for is received into nothing. */
static bool receive_order(Aggregator *aggregator, Slot *slot)
{
    if (aggregator->plan->writing && !hold(aggregator, slot, slot->order_size))
        return false;
    slot->step = STEP_SERVE;
    if (slot->order_size == 0)
        return true;
    if (!(slot->order = memory_alloc(slot->order_size)))
        aggregator->number = ENOMEM;
    receive(aggregator->plan, slot, slot->order, slot->order ? slot->order_size : 0);
    return true;
}

static bool serve_order(Aggregator *aggregator, Slot *slot)
{
    const bool usable = slot->order && !aggregator->number;
    if (!aggregator->plan->writing) {
        if (usable && !hold(aggregator, slot, ordered_bytes(slot->order)))
            return false;
        slot->reply = usable ? gather_order(aggregator, slot->order, slot->held) : NULL;
        send_reply(aggregator->plan, slot, aggregator->number ? aggregator->number : ENOMEM);
    } else if (usable) {
        scatter_order(aggregator, slot->order);
    }
    free(slot->order);
    slot->order = NULL;
    slot->step = STEP_TAKE_RANK;
    return true;
}

static bool step_slot(Aggregator *aggregator, Slot *slot)
{
    if (slot->transferring && !operation_done(&slot->transfer.operation))
        return false;
    slot->transferring = false;
    if (slot->step == STEP_TAKE_RANK)
        return take_rank(aggregator, slot);
    return slot->step == STEP_RECEIVE ? receive_order(aggregator, slot) : serve_order(aggregator, slot);
}

/* Returns whether every rank that meets the window has been through a slot. If not, a transfer is pending. */
static bool advance_slots(Aggregator *aggregator)
{
    bool moved = true, idle = true;
    while (moved) {
        moved = false;
        idle = true;
        for (Slot *slot = aggregator->slots; slot < aggregator->slots + aggregator->slot_count; slot++) {
            moved |= step_slot(aggregator, slot);
            idle &= slot->step == STEP_TAKE_RANK && !slot->transferring;
        }
    }
    if (idle)
        aggregator->next_rank = 0;
    return idle;
}

static Stage next_window(Aggregator *aggregator)
{
    aggregator->window = plan_next_window(aggregator->plan, aggregator->window);
    return STAGE_OPEN;
}

Advance aggregator_advance(Aggregator *aggregator)
{
    const Plan *plan = aggregator->plan;
    for (;;) {
        switch (aggregator->stage) {
        case STAGE_OPEN:
            if (!plan_meets(plan, aggregator->window, plan->range))
                return ADVANCE_FINISHED;
            open_window(aggregator);
            aggregator->stage = plan->writing ? STAGE_SERVE : STAGE_READ;
            break;
        case STAGE_READ:
            if (!try_window(aggregator, read_window))
                return ADVANCE_BUSY;
            aggregator->stage = STAGE_SERVE;
            break;
        case STAGE_SERVE:
            if (!advance_slots(aggregator))
                return ADVANCE_PARKED;
            aggregator->stage = plan->writing ? STAGE_WRITE : next_window(aggregator);
            break;
        case STAGE_WRITE:
            if (!try_write_window(aggregator))
                return ADVANCE_BUSY;
            aggregator->stage = STAGE_ACKNOWLEDGE;
            break;
        case STAGE_ACKNOWLEDGE:
            if (!advance_slots(aggregator))
                return ADVANCE_PARKED;
            aggregator->stage = next_window(aggregator);
            break;
        }
    }
}
