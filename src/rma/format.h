/* The packets of one-sided communication.
 *
 * An origin sends batches of steps down a stream. It has one for each target and each of its own endpoints,
 * and a stream keeps to one channel. The target carries out a stream's batches in order, on any of its
 * endpoints, and answers a batch that fetches data, asks for an answer or has a fault.
 * An answer also stands for all the batches before it. */
#pragma once

#include "endpoints/transport/packet.h"
#include "src/op/op.h"

enum {
    PACKET_RMA_BATCH = PACKET_FIRST_RMA,
    PACKET_RMA_ANSWER,
    PACKET_RMA_POST,
    PACKET_RMA_COMPLETE,
    PACKET_RMA_GATE
};

enum { STREAMS_MAX = 512 };
_Static_assert((int)ENDPOINTS_MAX <= (int)STREAMS_MAX, "every endpoint has a stream");

/* How every packet starts, and all of a post, a complete or a packet of the gate. */
typedef struct {
    uint64_t window;
    int32_t rank;    /* of the sender, in the window */
    uint16_t stream; /* its number at the origin */
    uint16_t flags;  /* those of a batch, or a GateMessage */
} Address;

/* See gate.c. */
typedef enum {
    /* To the root. */
    GATE_ASK_EXCLUSIVE,
    GATE_ASK_ALL,
    GATE_URGE,
    GATE_URGE_AS_HOLDER,
    GATE_RETURN,
    GATE_PRESS_HEARD,

    /* From the root. */
    GATE_ADMIT,
    GATE_URGE_HEARD,
    GATE_RECALL,
    GATE_PRESS,

    /* To the target of an exclusive request, on the stream that carried it. */
    GATE_SUSPEND,
    GATE_RESUME,

    /* Its answers to GATE_SUSPEND. */
    GATE_SUSPENDED,
    GATE_NOT_WAITING
} GateMessage;

/* The lock is taken before the steps, which wait at the target until it is free, and released after them. */
enum { BATCH_ASKS = 1, BATCH_LOCK_SHARED = 2, BATCH_LOCK_EXCLUSIVE = 4, BATCH_UNLOCK = 8 };

/* Followed by steps. */
typedef struct {
    Address address;
    uint64_t position; /* the bytes that the stream has moved, both ways, up to the end of this batch */
} Batch;

typedef enum {
    STEP_PUT,
    STEP_GET,
    STEP_ACCUMULATE,
    STEP_FETCH, /* an accumulate that returns the old values; it has no data with MPI_NO_OP */
    STEP_SWAP,  /* its data is the new value and then the one to compare with */
    STEP_KEY,   /* fetches the NetKey of the window */
    STEP_OPEN,
    STEP_DESCRIBE
} StepKind;

/* Followed by its data, padded to 8 bytes unless the packet ends there. */
typedef struct {
    uint8_t kind;
    uint8_t continues; /* `place` is the token of a long access, and this is its next piece */
    OpKernel kernel;
    uint32_t size;
    int64_t place; /* else an offset in the window, or an address in a dynamic one */
} Step;

/* The data of STEP_OPEN, which starts a long access: one that takes several steps or has a derived type. The
 * flattened type follows in pieces of STEP_DESCRIBE. The target checks all of the range before it touches
 * any. */
typedef struct {
    int64_t offset, count; /* of elements of the type, or without one of bytes */
    uint64_t size;         /* of the data that will be moved */
    uint64_t description_size;
    uint64_t done; /* of that data, by cross-memory copies before they were denied */
} Opening;

/* An access that the target refused. `size` is 0 if there was none. */
typedef struct {
    int64_t offset;
    uint64_t size;
} Fault;

/* Followed, for each step that fetches, by a word that is 1 if it was refused, and then by its padded size.
 */
typedef struct {
    Address address;
    uint64_t position;
    Fault fault;
} Answer;

enum {
    STEP_ALIGNMENT = 8,
    DESCRIPTION_MAX = 1 << 30,
    STEPS_BYTES = 4096,     /* of a batch, but for the data of its last step */
    PIECE_MAX = 56 * 1024,  /* the largest size of a step */
    FETCHED_MAX = 60 * 1024 /* what may follow an Answer */
};

_Static_assert(sizeof(Batch) + STEPS_BYTES + PIECE_MAX <= PACKET_MAX, "a batch is one packet");
_Static_assert(sizeof(Answer) + FETCHED_MAX <= PACKET_MAX, "an answer is one packet");

static inline size_t step_padded(size_t size)
{
    return (size + STEP_ALIGNMENT - 1) & ~(size_t)(STEP_ALIGNMENT - 1);
}

/* The bytes that follow a step. */
static inline size_t step_carries(const Step *step)
{
    if (step->kind == STEP_GET || step->kind == STEP_KEY ||
        (step->kind == STEP_FETCH && op_kernel_code(step->kernel) == OP_NO_OP))
        return 0;
    return step->kind == STEP_SWAP ? 2 * (size_t)step->size : step->size;
}

static inline bool step_kind_fetches(unsigned kind)
{
    return (1U << STEP_GET | 1U << STEP_FETCH | 1U << STEP_SWAP | 1U << STEP_KEY) >> kind & 1;
}

/* The bytes that it adds to the answer. */
static inline size_t step_fetches(const Step *step)
{
    return step_kind_fetches(step->kind) ? sizeof(uint64_t) + step_padded(step->size) : 0;
}
