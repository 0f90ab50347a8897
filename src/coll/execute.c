/* Runs schedules on a communicator's collective context. The caller of a blocking collective enters, or a
 * continuation.
 *
 * An error does not stop a schedule, since other ranks wait for its transfers. The rank goes on with empty
 * messages instead, which tell their receivers that the data is not to be trusted. */
#include "endpoints/base/memory.h"
#include "endpoints/progress/underway.h"
#include "src/coll/algorithms.h"
#include "src/coll/direct.h"
#include "src/coll/watch.h"
#include "src/core/request.h"

void schedule_start(Schedule *schedule)
{
    schedule->next = 0;
    schedule->error = MPI_SUCCESS;
    schedule->given_up = schedule->abandoned = false;
}

static Result launch_once(Schedule *schedule, const Step *step, Transfer *transfer)
{
    Comm *comm = schedule->comm;
    Context *context = &comm->contexts[PURPOSE_COLLECTIVE];
    const int tag = label_tag(schedule->label, step->remote);
    if (step->kind != STEP_SEND)
        return (step->kind == STEP_RECEIVE_OPERAND ? transfer_receive_operand : transfer_receive_for)(
            schedule->parent, transfer, context, label_source(schedule->label, step->rank), tag,
            step->buffer);
    const int peer = comm_peer_in(comm, step->remote, step->rank);
    const Buffer buffer = schedule->error && schedule->exact ? (Buffer){0} : step->buffer;
    operation_start_for(&transfer->operation, schedule->parent);
    transfer_send_or_wait(transfer, context, peer, label_source(schedule->label, comm->rank), tag, buffer,
                          SEND_NOW | SEND_STARTED | (schedule->copies_too ? SEND_BUSY : 0));
    return RESULT_OK;
}

static void launch(Schedule *schedule, const Step *step)
{
    if (schedule->given_up)
        return;
    Flight *flight = &schedule->flights[schedule->started++];
    flight->step = step;
    for (unsigned attempts = 0; launch_once(schedule, step, &flight->transfer) != RESULT_OK;)
        memory_wait(&attempts);
}

static int check_arrival(const Schedule *schedule, const Flight *flight)
{
    const Step *step = flight->step;
    const Transfer *transfer = &flight->transfer;
    const bool truncated = transfer->operation.result == RESULT_TRUNCATED;
    if (!truncated && transfer->operation.result != RESULT_OK)
        return error_from_transfer(transfer);
    if (step->kind == STEP_SEND)
        return MPI_SUCCESS;
    const size_t size = transfer->operation.status.size;
    if (step->kind == STEP_RECEIVE_TOKEN) {
        const bool same =
            !truncated && size == TOKEN_BYTES && memcmp(step->buffer.base, schedule->token, TOKEN_BYTES) == 0;
        return same ? MPI_SUCCESS : collective_disagreement();
    }
    if (truncated && transfer->offered == TOKEN_BYTES)
        return collective_disagreement();
    if (truncated)
        return collective_size_error(transfer->offered, step->buffer.size);
    if (size == step->buffer.size || !schedule->exact || step->kind == STEP_RECEIVE_ANY_SIZE)
        return MPI_SUCCESS;
    return size && size != TOKEN_BYTES ? collective_size_error(size, step->buffer.size)
                                       : collective_disagreement();
}

const Step *schedule_awaited(const Schedule *schedule)
{
    for (int i = schedule->landed; i < schedule->started; i++)
        if (!operation_done(&schedule->flights[i].transfer.operation))
            return schedule->flights[i].step;
    return NULL;
}

void schedule_abandon(Schedule *schedule, int error)
{
    schedule->error = error;
    schedule->given_up = schedule->abandoned = true;
    for (int i = schedule->landed; i < schedule->started; i++)
        transfer_cancel(&schedule->flights[i].transfer);
}

/* The caller of a blocking collective that is abandoned reports the mismatch in place of this. */
enum { ERROR_ABANDONED = MPI_ERR_NOT_SAME };

static NOINLINE void await_flight(Schedule *schedule, const Flight *flight)
{
    const Operation *operation = &flight->transfer.operation;
    const Whom whom = {comm_peer_in(schedule->comm, flight->step->remote, flight->step->rank),
                       flight->step->remote};
    Watch watch = {0};
    Waiter waiter = waiter_start(operation->topic);
    while (!operation_done(operation)) {
        if (schedule->abandoned)
            waiter_step(&waiter);
        else if (!watch_step(&watch, &waiter, schedule->comm, whom))
            schedule_abandon(schedule, ERROR_ABANDONED);
    }
    waiter_finish(&waiter);
}

static bool land_round(Schedule *schedule, bool wait)
{
    for (; schedule->landed < schedule->started; schedule->landed++) {
        const Flight *flight = &schedule->flights[schedule->landed];
        if (!operation_done(&flight->transfer.operation)) {
            if (!wait)
                return false;
            await_flight(schedule, flight);
        }
        if (!schedule->error)
            schedule->error = check_arrival(schedule, flight);
    }
    schedule->started = schedule->landed = 0;
    return true;
}

static void copy(Schedule *schedule, const Buffer *to, const Buffer *from)
{
    const size_t size = size_min(to->size, from->size);
    buffers_copy(to, from);
    if (!schedule->error && (size < from->size || (size < to->size && schedule->exact)))
        schedule->error = collective_size_error(from->size, to->size);
}

static void run_on_node(Schedule *schedule, const Step *step)
{
    SharedBuffer *shared = schedule->shared;
    if (schedule->abandoned)
        return;
    schedule->error = step->kind == STEP_NODE_BCAST
                          ? direct_bcast(shared, &step->buffer, step->rank, schedule->error)
                          : direct_reduce(shared, &schedule->reduction, step->a, step->out, step->count,
                                          step->rank, schedule->error);
    if (shared->detached)
        schedule_abandon(schedule, ERROR_ABANDONED);
}

static void run_step(Schedule *schedule, const Step *step)
{
    switch (step->kind) {
    case STEP_SEND:
    case STEP_RECEIVE:
    case STEP_RECEIVE_OPERAND:
    case STEP_RECEIVE_ANY_SIZE:
    case STEP_RECEIVE_TOKEN:
        launch(schedule, step);
        break;
    case STEP_WAIT:
        break;
    case STEP_COPY:
        if (!schedule->given_up)
            copy(schedule, &step->buffer, &step->from);
        break;
    case STEP_COMBINE:
        if (!schedule->error)
            reduction_combine(&schedule->reduction, step->a, step->b, step->out, step->count);
        break;
    case STEP_GIVE_UP:
        schedule->given_up = schedule->error;
        break;
    case STEP_FOLLOW_ROOT:
        bcast_follow_root(schedule);
        break;
    case STEP_NODE_REDUCE:
    case STEP_NODE_BCAST:
        run_on_node(schedule, step);
        break;
    }
}

bool schedule_needs_program(const Schedule *schedule)
{
    return schedule->steps[schedule->next].kind == STEP_COMBINE && schedule->reduction.op->code == OP_USER &&
           !thread_may_call_user();
}

bool schedule_advance(Schedule *schedule, bool wait)
{
    for (; schedule->next < schedule->count; schedule->next++) {
        const Step *step = &schedule->steps[schedule->next];
        if (step->kind == STEP_WAIT ? !land_round(schedule, wait) : schedule_needs_program(schedule))
            return false;
        run_step(schedule, step);
    }
    return true;
}

int schedule_run_once(Schedule *schedule)
{
    schedule_advance(schedule, true);
    schedule_clear(schedule);
    return schedule->error;
}
