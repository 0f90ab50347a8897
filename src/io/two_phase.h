/* Two-phase access: many small interleaved pieces become a few large reads or writes.
 *
 * plan.h deals the windows of the file to the aggregators. For each window that its range meets, a rank sends
 * the aggregator the size of an order and then the order, and waits for the reply before it sends that
 * aggregator the next. An aggregator takes its windows in rising order. So the lowest unfinished window can
 * always go on.
 *
 * Both sides are state machines that never wait, stepped by one thread at a time. Their transfers are
 * children of the collective, so that it costs polls nothing while it waits for them. */
#pragma once

#include "src/io/plan.h"

/* An order: `count` pieces, and then for a write their data. */
typedef struct {
    uint32_t start, size; /* within the window */
} OrderPiece;

typedef struct {
    int64_t count;
    OrderPiece pieces[];
} Order;

/* A reply: for a read, `data` has `size` bytes, which are fewer than ordered at the end of the file. */
typedef struct {
    int64_t number; /* an errno value */
    int64_t size;
    char data[];
} Reply;

/* These start a message. Other ranks depend on it, so they wait for memory rather than failing. */
void plan_send(const Plan *plan, Transfer *transfer, int rank, int tag, const void *data, size_t size);
void plan_receive(const Plan *plan, Transfer *transfer, int rank, int tag, void *data, size_t size);

/* The ordering side, which every rank has. `data` is the access as it is stored, or NULL if that could not be
 * made, and all orders are to be empty. */
typedef struct Client Client;

Client *client_new(const Plan *plan, const Access *access, const Buffer *data);
Advance client_advance(Client *client);

/* Frees it. Returns an errno value, and gives the bytes at the start of the access that were moved. */
int client_finish(Client *client, int64_t *moved);

/* The aggregating side. NULL in a rank that has none. Its failures reach the ranks whose data they touch. */
typedef struct Aggregator Aggregator;

Aggregator *aggregator_new(const Plan *plan);
Advance aggregator_advance(Aggregator *aggregator);
void aggregator_free(Aggregator *aggregator);
