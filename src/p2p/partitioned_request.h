/* The state of a partitioned request. partitioned.c describes the protocol. */
#pragma once

#include "src/core/request.h"
#include "src/p2p/partitioned_handshake.h"

/* Bits. Whoever starts a part that is watched finishes the request's signal. */
enum { PART_CLAIMED = 1, PART_STARTED = 2, PART_WATCHED = 4 };

/* One of the sender's partitions, on either side. Threads that mark different ones share no cache line. */
typedef struct {
    OWN_LINE _Atomic unsigned stage;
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
    Result result;    /* of the first part that failed */
    Operation signal; /* a child that ends with the handshake, or when a watched part starts */
} Partitioned;

extern const RequestType partitioned_send_type, partitioned_receive_type;

/* The bytes of a part, cut short where the receiver's buffer ends. For the thread that starts the part. */
Buffer part_buffer(Partitioned *self, int64_t index);

static inline bool part_done(const Part *part)
{
    return atomic_load_explicit(&part->stage, memory_order_acquire) & PART_STARTED &&
           operation_done(&part->transfer.operation);
}

static inline bool is_planned(const Partitioned *self)
{
    return atomic_load_explicit(&self->planned, memory_order_acquire);
}
