/* The state of a partitioned request. partitioned.c describes the protocol. */
#pragma once

#include "src/core/request.h"

typedef struct {
    uint64_t context;
    int64_t parts, part_size;
} Plan;

/* A plan on its way. One that outlives its request stays in line, so that later requests match in the right
 * order; the communicator keeps a stack of those. */
typedef struct Handshake {
    Transfer transfer;
    Plan plan;
    struct Handshake *next;
} Handshake;

typedef enum { PART_IDLE, PART_CLAIMED, PART_STARTED } PartStage;

/* One of the sender's partitions, on either side. Threads that mark different ones share no cache line. */
typedef struct {
    OWN_LINE _Atomic PartStage stage;
    Transfer transfer;
    Layout layout; /* packs `whole` from `offset` */
    const Buffer *whole;
    size_t offset;
} Part;

typedef struct {
    /* Fixed. */
    Request *request;
    Handshake *handshake; /* NULL with MPI_PROC_NULL */
    Buffer buffer;
    size_t partition_size;
    int partitions, rank, tag;
    bool sending;

    /* Fixed once `planned` is set. */
    _Atomic bool planned;
    Plan plan;
    Context context;
    Part *parts;

    /* The continuation's while the request is active. */
    OWN_LINE int64_t posted;
    int64_t finished;
    Result result; /* of the first part that failed */
} Partitioned;

extern const RequestType partitioned_send_type, partitioned_receive_type;

/* The bytes of a part, cut short where the receiver's buffer ends. For the thread that starts the part. */
Buffer part_buffer(Partitioned *self, int64_t index);

static inline bool part_done(const Part *part)
{
    return atomic_load_explicit(&part->stage, memory_order_acquire) == PART_STARTED &&
           operation_done(&part->transfer.operation);
}

static inline bool is_planned(const Partitioned *self)
{
    return atomic_load_explicit(&self->planned, memory_order_acquire);
}
