/* One call of a collective, described apart from its form and from any live communicator. */
#pragma once

#include "src/datatype/datatype.h"
#include "src/op/op.h"

/* An address that may be computed from MPI_BOTTOM, or lie outside the memory that it leads to. */
static inline void *address_plus(const void *base, int64_t bytes)
{
    return (void *)((uintptr_t)base + (uintptr_t)bytes);
}

/* A caller's array of int, or of MPI_Count or MPI_Aint. */
typedef struct {
    const void *values;
    bool wide;
} Numbers;

#define NUMBERS(array) ((Numbers){array, sizeof *(array) == sizeof(int64_t)})

static inline int64_t numbers_at(Numbers numbers, int i)
{
    return numbers.wide ? ((const int64_t *)numbers.values)[i] : ((const int *)numbers.values)[i];
}

typedef enum {
    BLOCKS_EVEN,    /* `count` elements each, end to end */
    BLOCKS_COUNTED, /* `counts`, end to end */
    BLOCKS_VARYING, /* `counts`, at `displacements` in elements */
    BLOCKS_TYPED    /* `counts` of `types`, at `displacements` in bytes */
} BlocksShape;

/* A send or receive buffer: one block, or one for each rank or neighbour. */
typedef struct {
    BlocksShape shape;
    void *base;
    int64_t count;
    Numbers counts, displacements;
    MPI_Datatype handle;
    const MPI_Datatype *types;
    const int *ranks; /* the neighbour of each block, in a neighbourhood collective */
    Datatype *type; /* what `handle` names; NULL if this rank does not use the buffer, or for BLOCKS_TYPED */
    int type_count; /* how many of `types` this rank uses */
} Blocks;

static inline Blocks blocks_even(const void *base, int64_t count, MPI_Datatype type)
{
    return (Blocks){.shape = BLOCKS_EVEN, .base = (void *)base, .count = count, .handle = type};
}

static inline Blocks blocks_counted(const void *base, Numbers counts, MPI_Datatype type)
{
    return (Blocks){.shape = BLOCKS_COUNTED, .base = (void *)base, .counts = counts, .handle = type};
}

static inline Blocks blocks_varying(const void *base, Numbers counts, Numbers displacements,
                                    MPI_Datatype type)
{
    return (Blocks){BLOCKS_VARYING, (void *)base, .counts = counts, .displacements = displacements,
                    .handle = type};
}

static inline Blocks blocks_typed(const void *base, Numbers counts, Numbers displacements,
                                  const MPI_Datatype *types)
{
    return (Blocks){BLOCKS_TYPED, (void *)base, .counts = counts, .displacements = displacements,
                    .types = types};
}

static inline bool blocks_in_place(const Blocks *blocks)
{
    return blocks->base == MPI_IN_PLACE;
}

static inline int64_t blocks_count(const Blocks *blocks, int i)
{
    return blocks->shape == BLOCKS_EVEN ? blocks->count : numbers_at(blocks->counts, i);
}

/* 0 for a block of MPI_PROC_NULL, whose entries in the caller's arrays may be anything. */
static inline int64_t blocks_used_count(const Blocks *blocks, int i)
{
    return blocks->ranks && blocks->ranks[i] == MPI_PROC_NULL ? 0 : blocks_count(blocks, i);
}

Buffer blocks_displaced_at(const Blocks *blocks, int i);

/* Block i. Not for BLOCKS_COUNTED. */
static ALWAYS_INLINE Buffer blocks_at(const Blocks *blocks, int i)
{
    if (blocks->shape != BLOCKS_EVEN)
        return blocks_displaced_at(blocks, i);
    return datatype_buffer(address_plus(blocks->base, i * blocks->count * blocks->type->extent),
                           blocks->count, blocks->type);
}

/* Copies as much as fits. */
static ALWAYS_INLINE void buffers_copy(const Buffer *to, const Buffer *from)
{
    const size_t size = size_min(to->size, from->size);
    if (LIKELY(!from->layout))
        buffer_write(to, 0, size, from->base);
    else if (!to->layout)
        buffer_read(from, 0, size, to->base);
    else
        datatype_copy(to, from, size);
}

/* The first `count` blocks of BLOCKS_EVEN, as one. */
static inline Buffer blocks_joined(const Blocks *blocks, int count)
{
    return datatype_buffer(blocks->base, blocks->count * count, blocks->type);
}

typedef enum {
    COLL_BARRIER,
    COLL_BCAST, /* its buffer is `receive` */
    COLL_REDUCE,
    COLL_ALLREDUCE,
    COLL_REDUCE_SCATTER,
    COLL_SCAN,
    COLL_EXSCAN,
    COLL_GATHER,
    COLL_SCATTER,
    COLL_ALLGATHER,
    COLL_ALLTOALL,
    COLL_NEIGHBOR_ALLGATHER,
    COLL_NEIGHBOR_ALLTOALL,
    COLL_KINDS
} CollKind;

static ALWAYS_INLINE bool collective_reduces(CollKind kind)
{
    return kind >= COLL_REDUCE && kind <= COLL_EXSCAN;
}

/* This rank's neighbours, in the order of a neighbourhood collective's blocks. */
typedef struct {
    int in_degree, out_degree;
    int *sources, *destinations; /* ranks, or MPI_PROC_NULL */
    bool opposed;                /* they come in pairs, below and above along one dimension */
} Neighbors;

/* What is applied to which elements. */
typedef struct {
    Op *op;
    Datatype *type;
} Reduction;

typedef struct {
    CollKind kind;
    int root;
    Blocks send, receive;
    MPI_Op op;
    Reduction reduction;
    const Neighbors *neighbors; /* given for a neighbourhood collective */
} Collective;

/* What a reduction reads. */
static inline const void *collective_input(const Collective *call)
{
    return blocks_in_place(&call->send) ? call->receive.base : call->send.base;
}

static inline void *reduction_at(const Reduction *reduction, const void *base, int64_t element)
{
    return address_plus(base, element * reduction->type->extent);
}

void reduction_copy(const Reduction *reduction, void *to, const void *from, int64_t count);

/* out = a op b. `out` may be `b`. It may be `a` too, and then a user's operation overwrites `b`. */
void reduction_combine(const Reduction *reduction, const void *a, const void *b, void *out, int64_t count);

/* MPI_ERR_TRUNCATE, for sizes that should have been equal. */
COLD int collective_size_error(size_t sent, size_t room);
COLD int collective_disagreement(void);
