/* The state of a partitioned request. partitioned.c describes the protocol. */
#pragma once

#include "endpoints/base/list.h"
#include "src/core/request.h"
#include "src/p2p/partitioned_handshake.h"

enum { PART_PARTITIONS_MAX = 64, PART_MASK_BYTES = PART_PARTITIONS_MAX / 8 };

/* A run of the sender's partitions, on either side, with one message under way at a time. A mask has a bit
 * for each of them. Threads that work on different parts share no cache line. */
typedef struct {
    /* The sender's, guarded by the lock. */
    OWN_LINE Lock lock;
    uint64_t claimed, ready, sent;
    bool watched; /* whoever starts its last message finishes the request's signal */

    _Atomic uint64_t arrived;  /* at the receiver */
    _Atomic bool tended;       /* `tender` is driven */
    _Atomic bool posted;       /* the receiver's transfer has started */
    uint64_t carried;          /* by the message under way */
    struct Partitioned *whole; /* these two are fixed */
    uint64_t all;
    Layout layout;
    Transfer transfer;
    Operation tender; /* sends what is held, or receives what a message lacked */
} Part;

typedef struct Partitioned {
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
    int64_t part_count;

    /* partitioned_send.c's. */
    _Atomic bool helped, held;
    ListLink link;

    /* The continuation's while the request is active. */
    OWN_LINE int64_t posted;
    int64_t finished;
    Result result;    /* of the first part that failed */
    Operation signal; /* a child that ends with the handshake, or when a watched part is all sent */
} Partitioned;

extern const RequestType partitioned_send_type, partitioned_receive_type;

static inline Operation *partitioned_operation(const Partitioned *self)
{
    return &self->request->transfer.operation;
}

static inline bool is_planned(const Partitioned *self)
{
    return atomic_load_explicit(&self->planned, memory_order_acquire);
}

/* partitioned_part.c */

/* The message of the partitions that a sender's part has `carried`, or the room for any in a receiver's. */
Buffer part_buffer(Part *part);

/* Has the request's endpoint call `tend` from its next poll on. Locks may be held. */
void part_start_tending(Part *part, Continuation *tend);

/* Fails only with RESULT_NO_MEMORY. */
Result part_receive(Part *part);

/* Whether the sender's partition of that number is in the receiver's buffer. */
bool partition_has_arrived(const Partitioned *self, int64_t partition);

/* partitioned_send.c */

/* Whether the calling thread marks so fast that more will probably follow at once. No lock is held. */
bool parts_may_hold(Partitioned *self);

/* Claims all these partitions for the calling thread, or returns those that another call has. */
uint64_t part_claim(Part *part, uint64_t mask);
void part_unclaim(Part *part, uint64_t mask);

/* Sends them, or with `hold` perhaps leaves them for a while. Unless `taken` is NULL it claims them first,
 * and puts the outcome there. If it fails they are not claimed. Once it has been given the last partition,
 * another thread may complete the request and free it. */
Result part_make_ready(Part *part, uint64_t mask, bool hold, uint64_t *taken);

/* For the request's continuation: whether a sender's part is over. If not, something will bring that back. */
bool part_finish_sending(Part *part);

/* Before a send request is freed. */
void parts_forget(Partitioned *self);
