/* From an entry point to its form. Collectives that do not block run as progress hooks, behind a request or a
 * callback. */
#include "src/coll/forms.h"

#include "endpoints/base/memory.h"
#include "src/core/call.h"
#include "src/info/info.h"
#include "src/p2p/request.h"

/* A collective that outlives its call. */
typedef struct {
    Hook hook;
    CollDone *done;
    void *argument;
    bool owned; /* by a request; without one it frees itself */
    Schedule schedule;
    int held_count;
    Object *held[]; /* the user's datatypes and operation, which may be freed meanwhile */
} Operation;

static void operation_free(Operation *operation)
{
    schedule_clear(&operation->schedule);
    for (int i = 0; i < operation->held_count; i++)
        object_release(operation->held[i]);
    free(operation);
}

static void operation_finish(Operation *operation)
{
    CollDone *done = operation->done;
    void *argument = operation->argument;
    const int error = operation->schedule.error;
    if (!operation->owned)
        operation_free(operation);
    done(argument, error);
}

static HookState operation_advance(Hook *hook)
{
    Operation *operation = CONTAINER_OF(hook, Operation, hook);
    const int before = operation->schedule.next;
    if (!schedule_advance(&operation->schedule, false))
        return operation->schedule.next == before ? HOOK_IDLE : HOOK_ADVANCED;
    operation_finish(operation);
    return HOOK_FINISHED;
}

static void operation_start(Operation *operation)
{
    schedule_start(&operation->schedule);
    if (schedule_advance(&operation->schedule, false))
        operation_finish(operation);
    else
        hook_add(&operation->hook, schedule_endpoint(&operation->schedule));
}

static void hold(Operation *operation, Object *object)
{
    if (object && object->destroy) {
        object_retain(object);
        operation->held[operation->held_count++] = object;
    }
}

static void hold_types(Operation *operation, const Blocks *blocks)
{
    hold(operation, (Object *)blocks->type);
    for (int i = 0; i < blocks->type_count; i++)
        if (blocks_count(blocks, i))
            hold(operation, object_from(blocks->types[i], OBJECT_DATATYPE));
}

static int operation_new(const Collective *call, Comm *comm, FormKind form, Operation **result)
{
    CollState *state = coll_state(comm);
    const size_t most_held = 3 + (size_t)call->send.type_count + (size_t)call->receive.type_count;
    Operation *operation = state ? memory_alloc(sizeof *operation + most_held * sizeof(Object *)) : NULL;
    if (!operation)
        return error_no_memory();
    operation->hook.advance = operation_advance;
    operation->owned = false;
    operation->held_count = 0;
    coll_state_take_turn(state, comm, form, &operation->schedule);
    const int error = schedule_build(&operation->schedule, call);
    if (error) {
        coll_state_return_turn(state, form);
        operation_free(operation);
        return error;
    }
    hold(operation, (Object *)call->reduction.op);
    hold_types(operation, &call->send);
    hold_types(operation, &call->receive);
    *result = operation;
    return MPI_SUCCESS;
}

int collective_launch(const Collective *call, Comm *comm, CollDone *done, void *argument)
{
    Operation *operation;
    const int error = operation_new(call, comm, FORM_NONBLOCKING, &operation);
    if (error)
        return error;
    operation->done = done;
    operation->argument = argument;
    operation_start(operation);
    return MPI_SUCCESS;
}

static void signal_request(void *request, UNUSED int error)
{
    completion_signal(&((Request *)request)->transfer.completion, RESULT_OK);
}

static int start_request(Request *request)
{
    Operation *operation = request->state;
    completion_init(&request->transfer.completion, schedule_endpoint(&operation->schedule));
    operation_start(operation);
    return MPI_SUCCESS;
}

static int query_request(Request *request, UNUSED MPI_Status *status)
{
    return ((Operation *)request->state)->schedule.error;
}

static int release_request(Request *request)
{
    operation_free(request->state);
    return MPI_SUCCESS;
}

static const RequestType nonblocking_type = {.name = "a nonblocking collective",
                                             .query = query_request,
                                             .release = release_request,
                                             .must_complete = true};
static const RequestType persistent_type = {.name = "a persistent collective",
                                            .start = start_request,
                                            .query = query_request,
                                            .release = release_request,
                                            .must_complete = true};

static int make_request(const Collective *call, Comm *comm, FormKind form, MPI_Request *handle)
{
    const bool persistent = form == FORM_PERSISTENT;
    Request *request = request_new(persistent ? &persistent_type : &nonblocking_type, comm, NULL);
    Operation *operation;
    const int error = request ? operation_new(call, comm, form, &operation) : error_no_memory();
    if (error) {
        if (request)
            request_discard(request);
        return error;
    }
    operation->done = signal_request;
    operation->argument = request;
    operation->owned = true;
    request->state = operation;
    *handle = request_handle(request);
    return persistent ? MPI_SUCCESS : start_request(request);
}

static int run_in_form(const Collective *call, Comm *comm, const Form *form)
{
    if (form->kind == FORM_BLOCKING) {
        call_note(form->function, comm_describe, comm);
        return collective_run(call, comm, form->function);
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
