/* Runs a blocking collective in its caller: through the node's shared buffer where that applies, or else as a
 * schedule. */
#include "endpoints/base/memory.h"
#include "src/coll/direct.h"
#include "src/coll/mismatch.h"
#include "src/coll/plain.h"
#include "src/coll/state.h"
#include "src/core/call.h"
#include "src/core/settings.h"

/* The same in all ranks, even if their sizes disagree. Where there are several nodes, schedules have steps
 * for the first four. */
static bool suits_shared_buffer(const Collective *call, const Comm *comm, const CollState *state)
{
    if (comm->inter || (call->reduction.op && call->reduction.op->code == OP_USER))
        return false;
    return call->kind <= (state->placement.nodes == 1 ? COLL_ALLTOALL : COLL_ALLREDUCE);
}

/* A shared buffer costs a few system calls and pages, so only a communicator that is in real use gets one. */
static NOINLINE void count_towards_shared_buffer(CollState *state, Comm *comm)
{
    if (state->calls > setting_coll_direct_after || state->calls++ != setting_coll_direct_after ||
        setting_coll_direct == SETTING_OFF ||
        (state->placement.nodes > 1 && setting_coll_by_node == SETTING_OFF))
        return;
    Schedule schedule;
    coll_state_start_schedule(state, comm, FORM_BLOCKING, &schedule);
    state->shared = shared_buffer_open(&schedule);
    if (state->shared)
        shared_set_digest(state->shared, state->history.digest);
    state->direct = state->shared && state->placement.nodes == 1;
    schedule_clear(&schedule);
}

static NOINLINE int run_schedule(const Collective *call, Comm *comm, CollState *state, SharedBuffer *shared)
{
    Schedule schedule;
    coll_state_start_schedule(state, comm, FORM_BLOCKING, &schedule);
    schedule.shared = shared;
    const int error = schedule_build(&schedule, call);
    if (!error)
        return schedule_run_once(&schedule);
    history_take_back(&state->history, FORM_BLOCKING);
    if (suits_shared_buffer(call, comm, state) && !state->shared && state->calls <= setting_coll_direct_after)
        state->calls--;
    schedule_clear(&schedule);
    return error;
}

/* A call that has taken its steps in the shared buffer cannot be repeated, so it waits for memory. */
static NOINLINE int run_scan(const Collective *call, CollState *state)
{
    bool done;
    int error = direct_scan(state->shared, call, &done);
    for (unsigned attempts = 0; !done;) {
        error = run_schedule(call, state->shared->comm, state, NULL);
        done = !error || error_class_of(error) != MPI_ERR_NO_MEM;
        if (!done) {
            history_add(&state->history, FORM_BLOCKING);
            memory_wait(&attempts);
        }
    }
    return error;
}

static ALWAYS_INLINE int run_directly(const Collective *call, CollState *state)
{
    SharedBuffer *shared = state->shared;
    switch (call->kind) {
    case COLL_BARRIER:
        direct_barrier(shared);
        return MPI_SUCCESS;
    case COLL_BCAST: {
        const Buffer data = blocks_joined(&call->receive, 1);
        return shared->size == 2 ? direct_bcast_to_one(shared, call)
                                 : direct_bcast(shared, &data, call->root, MPI_SUCCESS);
    }
    case COLL_REDUCE:
        return direct_reduce_to_root(shared, call);
    case COLL_ALLREDUCE: {
        const Buffer in = datatype_buffer(collective_input(call), call->send.count, call->reduction.type);
        const Buffer out = datatype_buffer(call->receive.base, call->send.count, call->reduction.type);
        return direct_allreduce(shared, op_kernel(call->reduction.op, call->reduction.type), &in, &out);
    }
    case COLL_REDUCE_SCATTER:
        return direct_reduce_scatter(shared, call);
    case COLL_GATHER:
        return direct_gather(shared, call);
    case COLL_SCATTER:
        return direct_scatter(shared, call);
    case COLL_ALLGATHER:
        return (shared->size == 2 ? direct_allgather_with_one : direct_allgather)(shared, call);
    case COLL_ALLTOALL:
        return direct_alltoall(shared, call);
    default:
        return run_scan(call, state);
    }
}

static ALWAYS_INLINE bool has_failed(const CollState *state)
{
    return mismatch_ends(&state->history, FORM_BLOCKING, history_count(&state->history, FORM_BLOCKING));
}

/* A mismatch comes before any error that it has caused. */
static NOINLINE int prefer_mismatch(CollState *state, int error)
{
    return has_failed(state) ? mismatch_report(&state->history, state->history.comm, FORM_BLOCKING) : error;
}

static ALWAYS_INLINE int leave(CollState *state, int error)
{
    if (UNLIKELY(history_is_mismatched(&state->history)))
        error = prefer_mismatch(state, error);
    coll_state_leave(state);
    progress_poll_while_working(); /* a rank that never has to wait would not poll at all */
    return error;
}

int collective_run(const Collective *call, Signature signature, Comm *comm, const char *function)
{
    CollState *state;
    int error = coll_state_enter(comm, function, &state);
    if (error)
        return error;
    if (signature_variant(signature) == VARIANT_INTERNAL)
        atomic_store_explicit(&state->history.call,
                              atomic_load_explicit(&current_call.function, memory_order_relaxed),
                              memory_order_relaxed);
    coll_state_add(state, FORM_BLOCKING, signature);
    const bool suits = suits_shared_buffer(call, comm, state);
    if (suits && !state->shared && !has_failed(state))
        count_towards_shared_buffer(state, comm);
    SharedBuffer *shared = suits ? state->shared : NULL;
    if (!has_failed(state))
        error = shared && state->direct ? run_directly(call, state) : run_schedule(call, comm, state, shared);
    return leave(state, error);
}

int collective_run_plain(const Collective *call, Comm *comm, CollState *state, const char *function,
                         Signature signature)
{
    PIN_UNTIL_RETURN(comm);
    const char *occupant = coll_state_try_enter(state, function);
    if (UNLIKELY(occupant))
        return comm_raise(comm, coll_state_refuse(comm, occupant), function);
    call_note(function, comm_describe_collective, comm);
    coll_state_add(state, FORM_BLOCKING, signature);
    return comm_raise(comm, leave(state, run_directly(call, state)), function);
}
