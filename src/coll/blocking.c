/* Runs a blocking collective in its caller: on the node's board where that applies, or else as a schedule. */
#include "src/coll/direct.h"
#include "src/coll/forms.h"
#include "src/coll/state.h"
#include "src/runtime/settings.h"

/* The same in all ranks, even if their sizes disagree. */
static bool suits_board(const Collective *call, const Comm *comm)
{
    if (call->kind == COLL_REDUCE || call->kind == COLL_ALLREDUCE)
        return !comm->inter && call->reduction.op->code != OP_USER;
    return !comm->inter && (call->kind == COLL_BARRIER || call->kind == COLL_BCAST);
}

/* A board costs a few system calls and pages, so only a communicator that is in real use gets one. */
static NOINLINE void count_towards_board(CollState *state, Comm *comm)
{
    if (state->calls++ != setting_coll_direct_after || setting_coll_direct == SETTING_OFF ||
        (state->placement.nodes > 1 && setting_coll_by_node == SETTING_OFF))
        return;
    Schedule schedule;
    coll_state_take_turn(state, comm, FORM_BLOCKING, &schedule);
    state->board = board_open(&schedule);
    schedule_clear(&schedule);
}

static void get_familiar(CollState *state, const Collective *call)
{
    const Datatype *type = call->reduction.type;
    if (type->object.destroy || !type->dense || !type->size)
        return;
    state->familiar = (Familiar){.type = datatype_handle(type),
                                 .op = object_handle(&call->reduction.op->object),
                                 .count_bound = state->board->cell_room / (size_t)type->size + 1,
                                 .element = (size_t)type->size,
                                 .kernel = op_kernel(call->reduction.op, type)};
}

static int run_on_board(const Collective *call, CollState *state)
{
    if (call->kind == COLL_BARRIER) {
        direct_barrier(state->board);
        return MPI_SUCCESS;
    }
    if (call->kind == COLL_BCAST) {
        const Buffer data = blocks_joined(&call->receive, 1);
        return direct_bcast(state->board, &data, call->root, MPI_SUCCESS);
    }
    if (call->kind == COLL_ALLREDUCE)
        get_familiar(state, call);
    return direct_reduce(state->board, &call->reduction, collective_input(call), call->receive.base,
                         call->send.count, call->kind == COLL_REDUCE ? call->root : DIRECT_TO_ALL,
                         MPI_SUCCESS);
}

static NOINLINE int run_schedule(const Collective *call, Comm *comm, CollState *state, Board *board)
{
    Schedule schedule;
    coll_state_take_turn(state, comm, FORM_BLOCKING, &schedule);
    schedule.board = board;
    int error = schedule_build(&schedule, call);
    if (!error) {
        schedule_advance(&schedule, true);
        error = schedule.error;
    } else {
        coll_state_return_turn(state, FORM_BLOCKING);
        if (suits_board(call, comm) && state->calls <= setting_coll_direct_after)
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
    const bool suits = suits_board(call, comm);
    if (suits && !state->board)
        count_towards_board(state, comm);
    Board *board = suits ? state->board : NULL;
    error = board && state->placement.nodes == 1 ? run_on_board(call, state)
                                                 : run_schedule(call, comm, state, board);
    coll_state_leave(state);
    return error;
}
