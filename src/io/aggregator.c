/* The aggregating side of a two-phase access. It holds one window and one order at a time.
 *
 * A window is read whole before its orders, each of which is answered at once. A window is written after all
 * its orders, only where they covered it, and answered then: a rank's write returns with its data in the
 * file. */
#include "src/io/two_phase.h"

#include "endpoints/base/memory.h"

#include <errno.h>

typedef enum { STAGE_OPEN, STAGE_PROBE, STAGE_SERVE, STAGE_ACKNOWLEDGE, STAGE_DONE } Stage;

struct Aggregator {
    const Plan *plan;
    char *data;    /* the window; NULL without memory */
    char *covered; /* for a write, whether each of its bytes has been given */

    int64_t window;
    int64_t low, high; /* what the access has of it, from its start; after a read, what the file has */
    int number;        /* its errno value */

    Stage stage; /* what to do once `transfer` is complete */
    int rank;    /* whose turn it is */
    bool transferring;
    Transfer transfer;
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
    StorageLock lock = {.holder = -1};
    if (!aggregator->number)
        aggregator->number =
            file_lock(file, (FileRange){offset + aggregator->low, offset + aggregator->high}, true, &lock);
    while (!aggregator->number && (next = memchr(next, true, end - next))) {
        const char *hole = memchr(next, false, end - next);
        const int64_t start = next - covered, size = (hole ? hole : end) - next;
        int64_t moved = 0;
        aggregator->number =
            storage_write(file->descriptor, aggregator->data + start, size, offset + start, &moved);
        next += size;
    }
    storage_unlock(&lock);
    file_note_written(file);
}

static void read_window(Aggregator *aggregator, FileRange range)
{
    const File *file = aggregator->plan->file;
    StorageLock lock;
    aggregator->number = file_lock(file, range, false, &lock);
    if (!aggregator->number)
        aggregator->number = storage_read(file->descriptor, aggregator->data + aggregator->low,
                                          range.high - range.low, range.low, &aggregator->high);
    storage_unlock(&lock);
}

static Stage next_window(Aggregator *aggregator)
{
    aggregator->window += aggregator->plan->aggregators;
    return STAGE_OPEN;
}

static Stage next_order(Aggregator *aggregator)
{
    if (next_rank(aggregator))
        return STAGE_PROBE;
    if (!aggregator->plan->writing)
        return next_window(aggregator);
    if (aggregator->data)
        write_window(aggregator);
    aggregator->rank = -1;
    return STAGE_ACKNOWLEDGE;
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
    aggregator->rank = -1;
    if (!aggregator->data) {
        aggregator->number = ENOMEM;
    } else if (plan->writing) {
        aggregator->high += size;
        memset(aggregator->covered + low, false, size);
    } else {
        read_window(aggregator, range);
    }
    return next_order(aggregator);
}

/* Returns whether the order has arrived. One that there is no room for is received into nothing. */
static bool receive_order(Aggregator *aggregator)
{
    const Plan *plan = aggregator->plan;
    Matched found;
    Message *message;
    Result result;
    for (unsigned attempts = 0;
         (result = transfer_probe(file_context(plan->file), aggregator->rank, plan->order_tag, &found,
                                  &message, &aggregator->transfer)) == RESULT_NO_MEMORY;)
        memory_wait(&attempts);
    aggregator->transferring = true; /* the order, or else the watch for it */
    if (result != RESULT_OK)
        return false;
    if (found.size > 0 && !(aggregator->order = memory_alloc(found.size)))
        aggregator->number = ENOMEM;
    transfer_receive_message(&aggregator->transfer, message,
                             buffer_of_bytes(aggregator->order, aggregator->order ? found.size : 0));
    return true;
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
    return next_order(aggregator);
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
    for (Advance state = ADVANCE_IDLE;; state = ADVANCE_MOVED) {
        if (aggregator->transferring && !operation_done(&aggregator->transfer.operation))
            return state;
        aggregator->transferring = false;
        free(aggregator->reply);
        aggregator->reply = NULL;
        switch (aggregator->stage) {
        case STAGE_OPEN:
            aggregator->stage = open_window(aggregator);
            break;
        case STAGE_PROBE:
            if (!receive_order(aggregator))
                return state;
            aggregator->stage = STAGE_SERVE;
            break;
        case STAGE_SERVE:
            aggregator->stage = serve_order(aggregator);
            break;
        case STAGE_ACKNOWLEDGE:
            aggregator->stage = acknowledge(aggregator);
            break;
        case STAGE_DONE:
            return ADVANCE_FINISHED;
        }
    }
}
