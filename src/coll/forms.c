/* From an entry point to its form. Collectives that do not block are parked until one of their transfers
 * ends, and end in the continuation of another operation, such as a request's. */
#include "src/coll/forms.h"

#include "endpoints/base/memory.h"
#include "endpoints/progress/helper_signal.h"
#include "src/coll/describe.h"
#include "src/coll/idle_memory.h"
#include "src/coll/mismatch.h"
#include "src/coll/parked.h"
#include "src/core/call.h"
#include "src/core/request.h"
#include "src/info/info.h"
#include "src/op/floating.h"

/* A collective that outlives its call. */
typedef struct {
    Operation operation;
    Operation *then;
    int *outcome; /* NULL if a request owns it; else it frees itself */
    Parked parked;
    Floating floating; /* if it reduces */
    Schedule schedule;
    int held_count;
    Object *held[]; /* the user's datatypes and operation, which may be freed meanwhile */
} Execution;

static void execution_free(Execution *execution)
{
    schedule_clear(&execution->schedule);
    for (int i = 0; i < execution->held_count; i++)
        object_release(execution->held[i]);
    free(execution);
    idle_memory_note_freed(sizeof(Execution));
}

static void execution_end(Execution *execution)
{
    Operation *then = execution->then;
    if (execution->outcome) {
        *execution->outcome = execution->schedule.error;
        execution_free(execution);
    }
    then->continuation(then);
}

static bool reduces(const Execution *execution)
{
    return execution->schedule.reduction.op;
}

static COLD bool reduce_on_helper(Execution *execution)
{
    fenv_t own;
    floating_enter(&execution->floating, &own);
    const bool ended = schedule_advance(&execution->schedule, false);
    floating_leave(&execution->floating, &own);
    return ended;
}

static Advance execution_advance(Operation *operation)
{
    Execution *execution = CONTAINER_OF(operation, Execution, operation);
    if (!(thread_is_helper && reduces(execution) ? reduce_on_helper(execution)
                                                 : schedule_advance(&execution->schedule, false))) {
        parked_add(&execution->parked, operation->topic);
        return schedule_needs_program(&execution->schedule) ? operation_leave_to_program(operation)
                                                            : ADVANCE_PARKED;
    }
    parked_remove(&execution->parked);
    execution_end(execution);
    return ADVANCE_FINISHED;
}

static void execution_start(Execution *execution)
{
    operation_start(&execution->operation);
    schedule_start(&execution->schedule);
    if (reduces(execution))
        floating_capture(&execution->floating);
    if (schedule_advance(&execution->schedule, false))
        execution_end(execution);
    else
        operation_drive(&execution->operation, execution_advance);
}

static void hold(Execution *execution, Object *object)
{
    if (object && object->destroy) {
        object_retain(object);
        execution->held[execution->held_count++] = object;
    }
}

static void hold_types(Execution *execution, const Blocks *blocks)
{
    hold(execution, (Object *)blocks->type);
    for (int i = 0; i < blocks->type_count; i++)
        if (blocks_used_count(blocks, i))
            hold(execution, object_from(blocks->types[i], OBJECT_DATATYPE));
}

static int execution_new(const Collective *call, Signature signature, Comm *comm, FormKind form,
                         Execution **result)
{
    CollState *state = coll_state(comm);
    if (state && mismatch_ends(&state->history, form, history_count(&state->history, form) + 1))
        return error_nonzero(mismatch_report(&state->history, comm, form));
    const size_t most_held = 3 + (size_t)call->send.type_count + (size_t)call->receive.type_count;
    Execution *execution = state ? memory_alloc(sizeof *execution + most_held * sizeof(Object *)) : NULL;
    if (!execution)
        return error_no_memory();
    idle_memory_note_taken(sizeof(Execution));
    execution->outcome = NULL;
    execution->held_count = 0;
    coll_state_add(state, form, signature);
    parked_init(&execution->parked,
                (HistoryEntry){comm, form, signature, history_count(&state->history, form)},
                &execution->schedule);
    coll_state_start_schedule(state, comm, form, &execution->schedule);
    execution->schedule.parent = &execution->operation;
    const int error = schedule_build(&execution->schedule, call);
    if (error) {
        history_take_back(&state->history, form);
        execution_free(execution);
        return error;
    }
    hold(execution, (Object *)call->reduction.op);
    hold_types(execution, &call->send);
    hold_types(execution, &call->receive);
    *result = execution;
    return MPI_SUCCESS;
}

int collective_launch(const Collective *call, Signature signature, Comm *comm, Operation *then, int *outcome)
{
    Execution *execution;
    const int error = execution_new(call, signature, comm, FORM_NONBLOCKING, &execution);
    if (error)
        return error;
    execution->then = then;
    execution->outcome = outcome;
    execution_start(execution);
    return MPI_SUCCESS;
}

/* Its query finds the error in the schedule. */
static Advance finish_request(Operation *operation)
{
    operation_finish(operation, RESULT_OK);
    return ADVANCE_FINISHED;
}

static int start_request(Request *request)
{
    Execution *execution = request->state;
    operation_start(&request->transfer.operation);
    request->transfer.operation.continuation = finish_request;
    execution_start(execution);
    return MPI_SUCCESS;
}

static int query_request(Request *request, UNUSED MPI_Status *status)
{
    const Execution *execution = request->state;
    if (reduces(execution))
        floating_raise(&execution->floating);
    return execution->schedule.error;
}

static int release_request(Request *request)
{
    execution_free(request->state);
    return MPI_SUCCESS;
}

static const RequestType nonblocking_type = {.name = "a nonblocking collective",
                                             .query = query_request,
                                             .release = release_request,
                                             .describe = collective_describe_request,
                                             .must_complete = true};
static const RequestType persistent_type = {.name = "a persistent collective",
                                            .start = start_request,
                                            .query = query_request,
                                            .release = release_request,
                                            .describe = collective_describe_request,
                                            .must_complete = true};

HistoryEntry history_entry_of_request(const Request *request)
{
    return ((const Execution *)request->state)->parked.entry;
}

static int make_request(const Collective *call, Comm *comm, FormKind form, MPI_Request *handle)
{
    const bool persistent = form == FORM_PERSISTENT;
    Request *request = request_new(persistent ? &persistent_type : &nonblocking_type, comm, NULL);
    Execution *execution;
    const int error =
        request ? execution_new(call, signature_of(call, comm), comm, form, &execution) : error_no_memory();
    if (error) {
        if (request)
            request_discard(request);
        return error;
    }
    execution->then = &request->transfer.operation;
    request->state = execution;
    *handle = request_handle(request);
    return persistent ? MPI_SUCCESS : start_request(request);
}

static int run_in_form(const Collective *call, Comm *comm, const Form *form)
{
    if (form->kind == FORM_BLOCKING) {
        call_note(form->function, comm_describe_collective, comm);
        return collective_run(call, signature_of(call, comm), comm, form->function);
    }
    Info *info;
    CollState *state;
    int error = form->request ? info_check(form->info, &info) : error_null("request");
    if (!error)
        error = coll_state_enter(comm, form->function, &state);
    if (error)
        return error;
    error = make_request(call, comm, form->kind, form->request);
    coll_state_leave(state);
    return error;
}

static void pin_types(const Blocks *blocks)
{
    for (int i = 0; i < blocks->type_count; i++)
        if ((uintptr_t)blocks->types[i] >= PREDEFINED_HANDLES)
            pins_add((const void *[]){blocks->types[i]}, 1);
}

int collective_enter(Collective *call, MPI_Comm handle, Form form)
{
    PIN_UNTIL_RETURN(handle, call->op, call->send.handle, call->receive.handle);
    Comm *comm;
    int error = comm_check(handle, &comm);
    if (!error)
        error = collective_check(call, comm);
    if (error)
        return comm_raise(comm, error, form.function);
    pin_types(&call->send);
    pin_types(&call->receive);
    return comm_raise(comm, run_in_form(call, comm, &form), form.function);
}
