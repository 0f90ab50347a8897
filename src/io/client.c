/* The ordering side of a two-phase access: one exchange at a time with each aggregator that this rank's range
 * meets, all at once. */
#include "src/io/two_phase.h"

#include "endpoints/base/memory.h"

#include <errno.h>

typedef struct {
    int64_t window;
    bool active;
    int64_t first, size; /* the bytes of the access that are in the window */
    Order *order;        /* both NULL if memory ran out, and the window is skipped with an empty order */
    Reply *reply;
    size_t order_size; /* an empty order is only announced */
    Transfer announcing, sending, receiving;
} Exchange;

struct Client {
    const Plan *plan;
    const Access *access;
    Buffer data;   /* empty if there is nothing to order */
    int number;    /* the first errno value */
    int64_t moved; /* up to the first byte that is known not to have been */
    int count;
    Exchange exchanges[];
};

void plan_send(const Plan *plan, Transfer *transfer, int rank, int tag, const void *data, size_t size)
{
    const Comm *comm = plan->file->comm;
    operation_start_for(&transfer->operation, plan->parent);
    transfer_send_or_wait(transfer, file_context(plan->file), comm_peer(comm, rank), comm->rank, tag,
                          buffer_of_bytes(data, size), SEND_STARTED);
}

void plan_receive(const Plan *plan, Transfer *transfer, int rank, int tag, void *data, size_t size)
{
    for (unsigned attempts = 0; transfer_receive_for(plan->parent, transfer, file_context(plan->file), rank,
                                                     tag, buffer_of_bytes(data, size)) != RESULT_OK;)
        memory_wait(&attempts);
}

static FileRange own_range(const Plan *plan)
{
    return plan->shares[plan->file->comm->rank].range;
}

Client *client_new(const Plan *plan, const Access *access, const Buffer *data)
{
    const FileRange range = own_range(plan);
    const int64_t first = range.low / plan->domain_size;
    const int count =
        access->size ? (int)size_min(plan->aggregators, (range.high - 1) / plan->domain_size - first + 1) : 0;
    Client *client = memory_alloc_or_wait(sizeof *client + count * sizeof(Exchange));
    *client = (Client){plan, access, data ? *data : (Buffer){0}, 0, access->size, count};
    for (int i = 0; i < count; i++)
        client->exchanges[i] =
            (Exchange){.window = plan_first_window(plan, (int)((first + i) % plan->aggregators), range.low)};
    return client;
}

/* Counts the pieces of an exchange, and stores them unless `pieces` is NULL. */
static int64_t list_pieces(const Client *client, const Exchange *exchange, OrderPiece *pieces)
{
    if (exchange->size == 0)
        return 0;
    const View *view = &client->plan->file->view;
    const int64_t shift = view->displacement - plan_window_start(client->plan, exchange->window);
    int64_t count = 0;
    RunCursor cursor;
    datatype_runs_start(&cursor, view->tile, client->access->position + exchange->first, exchange->size);
    for (Run run; datatype_runs_next(&cursor, &run); count++)
        if (pieces)
            pieces[count] = (OrderPiece){(uint32_t)(run.displacement + shift), (uint32_t)run.size};
    return count;
}

/* Makes the order, and room for the reply. Returns the size of the order. */
static size_t prepare_exchange(const Client *client, Exchange *exchange, size_t reply_size)
{
    const int64_t count = list_pieces(client, exchange, NULL);
    const size_t data_size = client->plan->writing ? exchange->size : 0;
    const size_t size = sizeof(Order) + count * sizeof(OrderPiece) + data_size;
    exchange->order = client->data.size ? memory_alloc(size) : NULL;
    exchange->reply = exchange->order ? memory_alloc(reply_size) : NULL;
    if (!exchange->reply) {
        free(exchange->order);
        exchange->order = NULL;
        return 0;
    }
    exchange->order->count = list_pieces(client, exchange, exchange->order->pieces);
    buffer_read(&client->data, exchange->first, data_size, exchange->order->pieces + count);
    return size;
}

static void start_exchange(const Client *client, Exchange *exchange, int rank)
{
    const Plan *plan = client->plan;
    const View *view = &plan->file->view;
    const FileRange range = plan_clip(plan, exchange->window, own_range(plan));
    const int64_t start = client->access->position, end = start + client->access->size;
    const int64_t first = view_search(view, start, end, range.low);
    exchange->first = first - start;
    exchange->size = view_search(view, first, end, range.high) - first;
    exchange->active = true;

    const size_t reply_size = sizeof(Reply) + (plan->writing ? 0 : exchange->size);
    exchange->order_size = prepare_exchange(client, exchange, reply_size);
    plan_receive(plan, &exchange->receiving, rank, plan->reply_tag, exchange->reply,
                 exchange->reply ? reply_size : 0);
    plan_send(plan, &exchange->announcing, rank, plan->order_tag, &exchange->order_size,
              sizeof exchange->order_size);
    if (exchange->order)
        plan_send(plan, &exchange->sending, rank, plan->order_tag, exchange->order, exchange->order_size);
}

static bool exchange_done(const Exchange *exchange)
{
    return operation_done(&exchange->receiving.operation) &&
           operation_done(&exchange->announcing.operation) &&
           (!exchange->order || operation_done(&exchange->sending.operation));
}

static void finish_exchange(Client *client, Exchange *exchange)
{
    const Reply *reply = exchange->reply;
    const int number = reply ? (int)reply->number : ENOMEM;
    int64_t moved = number ? 0 : exchange->size;
    if (!number && !client->plan->writing) {
        moved = reply->size;
        buffer_write(&client->data, exchange->first, moved, reply->data);
    }
    if (moved < exchange->size) {
        client->moved = (int64_t)size_min(client->moved, exchange->first + moved);
        client->number = client->number ? client->number : number;
    }
    free(exchange->order);
    free(exchange->reply);
    exchange->active = false;
    exchange->window = plan_next_window(client->plan, exchange->window);
}

Advance client_advance(Client *client)
{
    const Plan *plan = client->plan;
    bool advanced = false, active = false;
    for (int i = 0; i < client->count; i++) {
        Exchange *exchange = &client->exchanges[i];
        if (exchange->active && exchange_done(exchange)) {
            finish_exchange(client, exchange);
            advanced = true;
        }
        if (!exchange->active && plan_meets(plan, exchange->window, own_range(plan))) {
            start_exchange(client, exchange, plan->ranks[plan_aggregator_of(plan, exchange->window)]);
            advanced = true;
        }
        active |= exchange->active;
    }
    if (!active)
        return ADVANCE_FINISHED;
    return advanced ? ADVANCE_MOVED : ADVANCE_PARKED;
}

int client_finish(Client *client, int64_t *moved)
{
    const int number = client->number;
    *moved = client->moved;
    free(client);
    return number;
}
