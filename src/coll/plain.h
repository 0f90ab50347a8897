/* The short way into a blocking collective: on one node, with equal blocks of predefined datatypes without
 * gaps, and every argument valid. Anything else, errors included, goes to collective_enter, which says what
 * is wrong. */
#pragma once

#include "src/coll/forms.h"

/* For a call that has passed, on a communicator that is one node and has its shared buffer. */
int collective_run_plain(const Collective *call, Comm *comm, CollState *state, const char *function,
                         Signature signature);

static ALWAYS_INLINE bool plain_blocks(Blocks *blocks)
{
    if (UNLIKELY(blocks->shape != BLOCKS_EVEN || (uintptr_t)blocks->base <= (uintptr_t)MPI_IN_PLACE ||
                 (uint64_t)blocks->count > INT32_MAX || !datatype_plain_size(blocks->handle)))
        return false;
    blocks->type = datatype_predefined(blocks->handle);
    return true;
}

static ALWAYS_INLINE bool plain_reduction(Collective *call, bool receives)
{
    const bool in_place = receives && blocks_in_place(&call->send);
    Blocks input = {.shape = call->send.shape,
                    .base = in_place ? call->receive.base : call->send.base,
                    .count = call->send.count,
                    .handle = call->send.handle};
    if (UNLIKELY(!plain_blocks(&input) ||
                 (receives && ((uintptr_t)call->receive.base <= (uintptr_t)MPI_IN_PLACE ||
                               call->send.base == call->receive.base))))
        return false;
    call->reduction = (Reduction){op_if_it_reduces(call->op, input.type), input.type};
    call->send.type = call->receive.type = input.type;
    call->receive.count = input.count;
    return call->reduction.op;
}

/* `own` may be MPI_IN_PLACE. It is one block, or with `as_many` one for each rank. */
static ALWAYS_INLINE bool plain_blocks_beside(Blocks *own, Blocks *all, bool as_many, int rank)
{
    if (UNLIKELY(!plain_blocks(all)))
        return false;
    return blocks_in_place(own) ||
           (plain_blocks(own) && address_plus(own->base, as_many ? rank * own->count * own->type->size : 0) !=
                                     address_plus(all->base, rank * all->count * all->type->size));
}

/* Does what collective_check does, if it returns true. */
static ALWAYS_INLINE bool collective_is_plain(Collective *call, const Comm *comm)
{
    const bool is_root = call->root == comm->rank;
    if (UNLIKELY((unsigned)call->root >= (unsigned)comm->size))
        return false;
    switch (call->kind) {
    case COLL_BARRIER:
        return true;
    case COLL_BCAST:
        return plain_blocks(&call->receive);
    case COLL_GATHER:
        return is_root ? plain_blocks_beside(&call->send, &call->receive, false, comm->rank)
                       : plain_blocks(&call->send);
    case COLL_SCATTER:
        return is_root ? plain_blocks_beside(&call->receive, &call->send, false, comm->rank)
                       : plain_blocks(&call->receive);
    case COLL_ALLGATHER:
    case COLL_ALLTOALL:
        return plain_blocks_beside(&call->send, &call->receive, call->kind == COLL_ALLTOALL, comm->rank);
    default:
        return plain_reduction(call, call->kind != COLL_REDUCE || is_root);
    }
}

/* All of an entry point of a regular collective. */
static ALWAYS_INLINE int collective_call(Collective *call, MPI_Comm handle, Form form)
{
    /* Taken first, while the compiler still knows the call's constants. */
    const bool reduces = collective_reduces(call->kind);
    const Signature without_op =
        signature_make(call->kind, signature_variant_of_call(call), OP_USER, call->root);
    Comm *comm = form.kind == FORM_BLOCKING ? object_from(handle, OBJECT_COMM) : NULL;
    CollState *state = comm ? coll_state_peek(comm) : NULL;
    if (state && LIKELY(atomic_load_explicit(&state->direct, memory_order_relaxed) && !comm->freed &&
                        collective_is_plain(call, comm)))
        return collective_run_plain(call, comm, state, form.function,
                                    without_op +
                                        (reduces ? call->reduction.op->code << SIGNATURE_OP_SHIFT : 0));
    return collective_enter(call, handle, form);
}
