/* The fast path of MPI_Allreduce: a short vector on one node, with the predefined datatype and operation that
 * the last such call had checked. It costs one atomic operation, and no allocation or system call. */
#pragma once

#include "src/coll/direct.h"
#include "src/coll/state.h"
#include "src/core/call.h"

enum { NO_CACHED_PLAN = -1 };

/* Returns what the entry point does, or NO_CACHED_PLAN if nothing has happened. */
static ALWAYS_INLINE int cached_plan_allreduce(const void *send, void *receive, int64_t count,
                                               MPI_Datatype type, MPI_Op op, MPI_Comm handle,
                                               const char *function)
{
    Comm *comm = object_from(handle, OBJECT_COMM);
    CollState *state = comm ? coll_state_peek(comm) : NULL;
    if (UNLIKELY(!state || !send || send == receive || (uintptr_t)receive <= (uintptr_t)MPI_IN_PLACE ||
                 coll_state_try_enter(state, function)))
        return NO_CACHED_PLAN;
    const CachedPlan *plan = &state->cached_plan;
    if (UNLIKELY(type != plan->type || op != plan->op || (uint64_t)count >= plan->count_bound)) {
        coll_state_leave(state);
        return NO_CACHED_PLAN;
    }
    PIN_UNTIL_RETURN(comm);
    call_note(function, comm_describe, comm);
    const int error =
        direct_allreduce_short(state->shared, plan->kernel, send == MPI_IN_PLACE ? receive : send, receive,
                               (size_t)count * plan->element);
    coll_state_leave(state);
    progress_poll_while_working();
    return comm_raise(comm, error, function);
}
