/* Runs a blocking collective in its caller: through the node's shared buffer where that applies, or else as a
 * schedule. */
#include "src/coll/direct.h"
#include "src/coll/forms.h"
#include "src/coll/state.h"
#include "src/core/settings.h"

/* The same in all ranks, even if their sizes disagree. */
static bool suits_shared_buffer(const Collective *call, const Comm *comm)
{
    if (call->kind == COLL_REDUCE || call->kind == COLL_ALLREDUCE)
        return !comm->inter && call->reduction.op->code != OP_USER;
    return !comm->inter && (call->kind == COLL_BARRIER || call->kind == COLL_BCAST);
}

/* A shared buffer costs a few system calls and pages, so only a communicator that is in real use gets one. */
static NOINLINE void count_towards_shared_buffer(CollState *state, Comm *comm)
{
    if (state->calls++ != setting_coll_direct_after || setting_coll_direct == SETTING_OFF ||
        (state->placement.nodes > 1 && setting_coll_by_node == SETTING_OFF))
        return;
    Schedule schedule;
    coll_state_take_turn(state, comm, FORM_BLOCKING, &schedule);
    state->shared = shared_buffer_open(&schedule);
    schedule_clear(&schedule);
}

static void cache_plan(CollState *state, const Collective *call)
{
    const Datatype *type = call->reduction.type;
    if (type->object.destroy || !type->dense || !type->size)
        return;
    state->cached_plan = (CachedPlan){.type = datatype_handle(type),
                                      .op = object_handle(&call->reduction.op->object),
                                      .count_bound = state->shared->slot_room / (size_t)type->size + 1,
                                      .element = (size_t)type->size,
                                      .kernel = op_kernel(call->reduction.op, type)};
}

static int run_in_shared_buffer(const Collective *call, CollState *state)
{
    if (call->kind == COLL_BARRIER) {
        direct_barrier(state->shared);
        return MPI_SUCCESS;
    }
    if (call->kind == COLL_BCAST) {
        const Buffer data = blocks_joined(&call->receive, 1);
        return direct_bcast(state->shared, &data, call->root, MPI_SUCCESS);
    }
    if (call->kind == COLL_ALLREDUCE)
        cache_plan(state, call);
    return direct_reduce(state->shared, &call->reduction, collective_input(call), call->receive.base,
                         call->send.count, call->kind == COLL_REDUCE ? call->root : DIRECT_TO_ALL,
                         MPI_SUCCESS);
}

static NOINLINE int run_schedule(const Collective *call, Comm *comm, CollState *state, SharedBuffer *shared)
{
    Schedule schedule;
    coll_state_take_turn(state, comm, FORM_BLOCKING, &schedule);
    schedule.shared = shared;
    int error = schedule_build(&schedule, call);
    if (!error) {
        schedule_advance(&schedule, true);
        error = schedule.error;
    } else {
        coll_state_return_turn(state, FORM_BLOCKING);
        if (suits_shared_buffer(call, comm) && state->calls <= setting_coll_direct_after)
            state->calls--;
    }
    schedule_clear(&schedule);
    return error;
}

int collective_run(const Collective *call, Comm *comm, const char *function)
{
    CollState *state;
    int error = coll_state_enter(comm, function, &state);
    if (error)
        return error;
    const bool suits = suits_shared_buffer(call, comm);
    if (suits && !state->shared)
        count_towards_shared_buffer(state, comm);
    SharedBuffer *shared = suits ? state->shared : NULL;
    error = shared && state->placement.nodes == 1 ? run_in_shared_buffer(call, state)
                                                  : run_schedule(call, comm, state, shared);
    coll_state_leave(state);
    progress_poll_while_working(); /* a rank that never has to wait would not poll at all */
    return error;
}
