/* Runs schedules on a communicator's collective context. The caller of a blocking collective enters, or a
 * continuation.
 *
 * An error does not stop a schedule, since other ranks wait for its transfers. The rank goes on with empty
 * messages instead, which tell their receivers that the data is not to be trusted. */
#include "endpoints/base/memory.h"
#include "src/coll/algorithms.h"
#include "src/coll/direct.h"
#include "src/coll/history.h"
#include "src/core/request.h"

void schedule_start(Schedule *schedule)
{
    schedule->next = 0;
    schedule->error = MPI_SUCCESS;
    schedule->given_up = false;
}

static Result launch_once(Schedule *schedule, const Step *step, Transfer *transfer)
{
    Comm *comm = schedule->comm;
    Context *context = &comm->contexts[PURPOSE_COLLECTIVE];
    /* The two groups of an intercommunicator have the same ranks, so the tag tells them apart. */
    const int tag = schedule->tag + step->remote;
    if (step->kind != STEP_SEND)
        return (step->kind == STEP_RECEIVE_OPERAND ? transfer_receive_operand : transfer_receive_for)(
            schedule->parent, transfer, context, step->rank, tag, step->buffer);
    const int peer = rank_map_peer(step->remote ? &comm->remote : comm_local_map(comm), step->rank);
    const Buffer buffer = schedule->error && schedule->exact ? (Buffer){0} : step->buffer;
    operation_start_for(&transfer->operation, schedule->parent);
    transfer_send_or_wait(transfer, context, peer, comm->rank, tag, buffer,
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

static bool land_round(Schedule *schedule, bool wait)
{
    for (; schedule->landed < schedule->started; schedule->landed++) {
        const Flight *flight = &schedule->flights[schedule->landed];
        if (!operation_done(&flight->transfer.operation)) {
            if (!wait)
                return false;
            history_waiting_on = schedule->comm;
            operation_wait(&flight->transfer.operation);
            history_waiting_on = NULL;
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
        schedule->error = direct_reduce(schedule->shared, &schedule->reduction, step->a, step->out,
                                        step->count, step->rank, schedule->error);
        break;
    case STEP_NODE_BCAST:
        schedule->error = direct_bcast(schedule->shared, &step->buffer, step->rank, schedule->error);
        break;
    }
}

bool schedule_advance(Schedule *schedule, bool wait)
{
    for (; schedule->next < schedule->count; schedule->next++) {
        const Step *step = &schedule->steps[schedule->next];
        if (step->kind == STEP_WAIT && !land_round(schedule, wait))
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
