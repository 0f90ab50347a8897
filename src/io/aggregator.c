/* The aggregating side of a two-phase access. It holds one window and one order at a time.
 *
 * A window is read whole before its orders, each of which is answered at once. A window is written after all
 * its orders, only where they covered it, and answered then: a rank's write returns with its data in the
 * file. */
#include "src/io/two_phase.h"

#include "endpoints/base/memory.h"

#include <errno.h>

typedef enum {
    STAGE_OPEN,
    STAGE_READ,
    STAGE_NEXT,
    STAGE_RECEIVE,
    STAGE_SERVE,
    STAGE_WRITE,
    STAGE_ACKNOWLEDGE,
    STAGE_DONE
} Stage;

struct Aggregator {
    const Plan *plan;
    char *data;    /* the window; NULL without memory */
    char *covered; /* for a write, whether each of its bytes has been given */

    int64_t window;
    int64_t low, high; /* what the access has of it, from its start; after a read, what the file has */
    int number;        /* its errno value */
    RangeLock lock;    /* on that part */

    Stage stage; /* what to do once `transfer` is complete */
    int rank;    /* whose turn it is */
    bool transferring;
    Transfer transfer;
    size_t order_size;
    Order *order;
    Reply *reply;
    char short_reply[sizeof(Reply)];
};

Aggregator *aggregator_new(const Plan *plan)
{
    const Comm *comm = plan->file->comm;
    const int index = (int)(((int64_t)comm->rank * plan->aggregators + comm->size - 1) / comm->size);
    if (index == plan->aggregators || plan_rank_of(plan, index) != comm->rank)
        return NULL;
    const int64_t window = plan_first_window(plan, index, plan->range.low);
    if (!plan_meets(plan, window, plan->range))
        return NULL;
    Aggregator *aggregator = memory_alloc_or_wait(sizeof *aggregator);
    char *data = memory_alloc(plan->window_size * (plan->writing ? 2 : 1));
    *aggregator = (Aggregator){.plan = plan, .data = data, .window = window, .stage = STAGE_OPEN};
    aggregator->covered = data ? data + plan->window_size : NULL;
    return aggregator;
}

void aggregator_free(Aggregator *aggregator)
{
    if (!aggregator)
        return;
    free(aggregator->data);
    free(aggregator);
}

/* Moves the turn on to the next rank that meets the window. Returns whether there is one. */
static bool next_rank(Aggregator *aggregator)
{
    const Plan *plan = aggregator->plan;
    while (++aggregator->rank < plan->file->comm->size)
        if (plan_meets(plan, aggregator->window, plan->shares[aggregator->rank].range))
            return true;
    return false;
}

static void write_window(Aggregator *aggregator)
{
    File *file = aggregator->plan->file;
    const int64_t offset = aggregator->window * aggregator->plan->window_size;
    const char *covered = aggregator->covered, *end = covered + aggregator->high,
               *next = covered + aggregator->low;
    const int64_t size_limit = storage_size_limit(file->descriptor);
    while (!aggregator->number && (next = memchr(next, true, end - next))) {
        const char *hole = memchr(next, false, end - next);
        const int64_t start = next - covered, size = (hole ? hole : end) - next;
        int64_t moved = 0;
        aggregator->number = storage_write(file->descriptor, aggregator->data + start, size, offset + start,
                                           size_limit, &moved);
        next += size;
    }
    file_note_written(file);
}

static void read_window(Aggregator *aggregator)
{
    const FileRange range = aggregator->lock.range;
    aggregator->number = storage_read(aggregator->plan->file->descriptor, aggregator->data + aggregator->low,
                                      range.high - range.low, range.low, &aggregator->high);
}

/* Reads or writes the window, unless it has failed already. Returns false while its lock is taken. */
static bool try_window(Aggregator *aggregator, void (*move)(Aggregator *))
{
    if (aggregator->number)
        return true;
    const int number = range_lock_try(&aggregator->lock);
    if (number == EAGAIN)
        return false;
    aggregator->number = number;
    if (!number)
        move(aggregator);
    range_lock_end(&aggregator->lock);
    return true;
}

static Stage next_window(Aggregator *aggregator)
{
    aggregator->window += aggregator->plan->aggregators;
    return STAGE_OPEN;
}

static Stage next_order(Aggregator *aggregator)
{
    const Plan *plan = aggregator->plan;
    if (!next_rank(aggregator))
        return plan->writing ? STAGE_WRITE : next_window(aggregator);
    plan_receive(plan, &aggregator->transfer, aggregator->rank, plan->order_tag, &aggregator->order_size,
                 sizeof aggregator->order_size);
    aggregator->transferring = true;
    return STAGE_RECEIVE;
}

static Stage open_window(Aggregator *aggregator)
{
    const Plan *plan = aggregator->plan;
    if (!plan_meets(plan, aggregator->window, plan->range))
        return STAGE_DONE;
    const FileRange range = plan_clip(plan, aggregator->window, plan->range);
    const int64_t low = range.low % plan->window_size, size = range.high - range.low;
    aggregator->low = aggregator->high = low;
    aggregator->number = 0;
    aggregator->lock = file_lock_for(plan->file, range, plan->writing);
    aggregator->rank = -1;
    if (!aggregator->data) {
        aggregator->number = ENOMEM;
    } else if (plan->writing) {
        aggregator->high += size;
        memset(aggregator->covered + low, false, size);
    }
    return plan->writing ? STAGE_NEXT : STAGE_READ;
}

/* An order that there is no room for is received into nothing. */
static Stage receive_order(Aggregator *aggregator)
{
    if (aggregator->order_size == 0)
        return STAGE_SERVE;
    if (!(aggregator->order = memory_alloc(aggregator->order_size)))
        aggregator->number = ENOMEM;
    plan_receive(aggregator->plan, &aggregator->transfer, aggregator->rank, aggregator->plan->order_tag,
                 aggregator->order, aggregator->order ? aggregator->order_size : 0);
    aggregator->transferring = true;
    return STAGE_SERVE;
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

static Reply *gather_order(const Aggregator *aggregator, const Order *order)
{
    size_t ordered = 0;
    for (int64_t i = 0; i < order->count; i++)
        ordered += order->pieces[i].size;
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

/* Sends aggregator->reply, or else only `number`. */
static void send_reply(Aggregator *aggregator, int number)
{
    const Reply *reply = aggregator->reply;
    memcpy(aggregator->short_reply, &(Reply){number, 0}, sizeof(Reply));
    plan_send(aggregator->plan, &aggregator->transfer, aggregator->rank, aggregator->plan->reply_tag,
              reply ? (const void *)reply : aggregator->short_reply,
              sizeof(Reply) + (reply ? reply->size : 0));
    aggregator->transferring = true;
}

static Stage serve_order(Aggregator *aggregator)
{
    const bool usable = aggregator->order && !aggregator->number;
    if (!aggregator->plan->writing) {
        aggregator->reply = usable ? gather_order(aggregator, aggregator->order) : NULL;
        send_reply(aggregator, aggregator->number ? aggregator->number : ENOMEM);
    } else if (usable) {
        scatter_order(aggregator, aggregator->order);
    }
    free(aggregator->order);
    aggregator->order = NULL;
    return STAGE_NEXT;
}

static Stage acknowledge(Aggregator *aggregator)
{
    if (!next_rank(aggregator))
        return next_window(aggregator);
    send_reply(aggregator, aggregator->number);
    return STAGE_ACKNOWLEDGE;
}

Advance aggregator_advance(Aggregator *aggregator)
{
    for (;;) {
        if (aggregator->transferring && !operation_done(&aggregator->transfer.operation))
            return ADVANCE_PARKED;
        aggregator->transferring = false;
        free(aggregator->reply);
        aggregator->reply = NULL;
        switch (aggregator->stage) {
        case STAGE_OPEN:
            aggregator->stage = open_window(aggregator);
            break;
        case STAGE_READ:
            if (!try_window(aggregator, read_window))
                return ADVANCE_BUSY;
            aggregator->stage = STAGE_NEXT;
            break;
        case STAGE_NEXT:
            aggregator->stage = next_order(aggregator);
            break;
        case STAGE_RECEIVE:
            aggregator->stage = receive_order(aggregator);
            break;
        case STAGE_SERVE:
            aggregator->stage = serve_order(aggregator);
            break;
        case STAGE_WRITE:
            if (!try_window(aggregator, write_window))
                return ADVANCE_BUSY;
            aggregator->rank = -1;
            aggregator->stage = STAGE_ACKNOWLEDGE;
            break;
        case STAGE_ACKNOWLEDGE:
            aggregator->stage = acknowledge(aggregator);
            break;
        case STAGE_DONE:
            return ADVANCE_FINISHED;
        }
    }
}
