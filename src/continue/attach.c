/* The calls of mpi-ext.h. Any thread may enter. */
#include "endpoints/base/config.h"
#include "src/continue/complete.h"
#include "src/continue/dispatcher.h"
#include "src/continue/run.h"
#include "src/continue/set.h"
#include "src/core/runtime.h"
#include "src/info/info.h"

enum {
    FORGETS_HANDLES = MPIX_CONT_REQUESTS_FREE | MPIX_CONT_REQBUF_VOLATILE,
    DEFERS = MPIX_CONT_DEFER_COMPLETE | MPIX_CONT_POLL_ONLY,
    ALL_FLAGS = FORGETS_HANDLES | DEFERS | MPIX_CONT_INVOKE_FAILED
};

typedef struct {
    int count;
    MPI_Request *handles;
    MPIX_Continue_cb_function *function;
    void *data;
    int flags;
    MPI_Status *statuses;
    CallbackSet *set;
} AttachCall;

static int check_flags(int flags)
{
    return flags & ~ALL_FLAGS
               ? error_new(MPI_ERR_ARG, "flags is %d, which is not made of MPIX_CONT_ flags", flags)
               : MPI_SUCCESS;
}

static int check_set(MPI_Request handle, CallbackSet **set)
{
    if (LIKELY((*set = set_from(handle))))
        return runtime_check();
    const Request *request = request_from(handle);
    return error_new(MPI_ERR_REQUEST, "cont_request is %s, not a request from MPIX_Continue_init",
                     request                      ? request->type->name
                     : handle == MPI_REQUEST_NULL ? "MPI_REQUEST_NULL"
                                                  : "a bad or freed handle");
}

static int read_policy(MPI_Info handle, RunPolicy *policy)
{
    Info *info;
    const int error = info_check(handle, &info);
    const bool program_only =
        !error && info_get_choice(info, "mpi_continue_thread", "application", &(int){0});
    *policy = endpoints_config.threaded && !program_only ? RUN_ANYWHERE : RUN_IN_ANY_WAIT;
    return error;
}

/* Programs give MPI_UNDEFINED for either number, since the proposal has had them in both orders. */
static int create(int flags, int max_poll, MPI_Info info, MPI_Request *handle)
{
    RunPolicy policy;
    flags = flags == MPI_UNDEFINED ? 0 : flags;
    int error = handle ? runtime_check() : error_null("cont_request");
    if (error || (error = check_flags(flags)) || (error = read_policy(info, &policy)))
        return error;
    if (max_poll < 0 && max_poll != MPI_UNDEFINED)
        return error_new(MPI_ERR_ARG, "max_poll is %d, which is negative", max_poll);
    const bool poll_only = flags & MPIX_CONT_POLL_ONLY;
    if (poll_only)
        policy = RUN_IN_ANY_WAIT;
    if ((error = callbacks_prepare(policy)))
        return error;
    operations_allow_notifiers();
    if (!held_calls)
        held_calls = &continuation_calls;
    return set_create(poll_only, max_poll > 0 ? (size_t)max_poll : SIZE_MAX, policy, handle);
}

int PMPIX_Continue_init(int flags, int max_poll, MPI_Info info, MPI_Request *cont_request)
{
    return error_raise(create(flags, max_poll, info, cont_request), __func__);
}
MPI_ALIAS(MPIX_Continue_init);

/* The request of a checked handle, or NULL if there is nothing to wait for. */
static Request *awaited_by(MPI_Request handle)
{
    Request *request = (Request *)handle;
    return handle != MPI_REQUEST_NULL && request != &completed_request &&
                   (request->active || set_from(handle))
               ? request
               : NULL;
}

static int check_inner_set(const AttachCall *call, int index, CallbackSet *inner)
{
    if (inner == call->set)
        return error_new(MPI_ERR_REQUEST, "a continuation request cannot be attached to itself");
    bool twice = set_is_observed(inner);
    for (int i = 0; i < index; i++)
        twice |= call->handles[i] == call->handles[index];
    return twice ? error_new(MPI_ERR_REQUEST, "the continuation request has a continuation already")
                 : MPI_SUCCESS;
}

/* Undoes hold_requests for the first `count`. */
static void let_go(const AttachCall *call, int count)
{
    for (int i = 0; i < count; i++)
        if (awaited_by(call->handles[i]) && !set_from(call->handles[i]))
            request_set_held((Request *)call->handles[i], false);
}

/* Counts the triggers that are needed, and finds the endpoint of the first operation. */
static int hold_requests(const AttachCall *call, int *triggers, unsigned *endpoint)
{
    for (int i = 0; i < call->count; i++) {
        Request *request = awaited_by(call->handles[i]);
        if (!request)
            continue;
        CallbackSet *inner = set_from(call->handles[i]);
        const int error = inner ? check_inner_set(call, i, inner)
                          : request->object.kind == OBJECT_HELD_REQUEST
                              ? error_new(MPI_ERR_REQUEST, "the request, %s, has a continuation already",
                                          request->type->name)
                              : MPI_SUCCESS;
        if (error) {
            let_go(call, i);
            return error;
        }
        ++*triggers;
        if (inner)
            continue;
        request_set_held(request, true);
        if (*endpoint == ENDPOINT_NONE && !request_done(request))
            *endpoint = request->transfer.operation.topic;
    }
    return MPI_SUCCESS;
}

static Advance fire(Operation *notifier)
{
    callback_drop_hold(CONTAINER_OF(notifier, Trigger, notifier)->callback);
    return ADVANCE_FINISHED;
}

static Advance fire_if_done(Operation *notifier)
{
    return request_done(CONTAINER_OF(notifier, Trigger, notifier)->request) ? fire(notifier) : ADVANCE_IDLE;
}

/* Polls look at the few operations that take no notifier: those that are ending, and those that began before
 * the first continuation request was made. */
static ALWAYS_INLINE void add_notifier(Trigger *trigger)
{
    Request *request = trigger->request;
    Operation *operation = &request->transfer.operation;
    operation_start_notifier(&trigger->notifier, fire);
    if (!operation_done(operation) &&
        (request->type->plain_transfer ? transfer_set_notifier(&request->transfer, &trigger->notifier)
                                       : operation_set_notifier(operation, &trigger->notifier)))
        return;
    if (fire_if_done(&trigger->notifier) == ADVANCE_FINISHED)
        return;
    operation_start_as(&trigger->notifier, operation->topic, NULL);
    operation_drive(&trigger->notifier, fire_if_done);
}

static ALWAYS_INLINE void arm_for_request(Trigger *trigger, MPI_Request *handle, bool forget)
{
    Request *request = (Request *)*handle;
    request->callback = trigger->callback;
    trigger->request = request;
    trigger->handle = forget || request->type->start ? NULL : handle;
    if (forget && !request->type->start)
        *handle = MPI_REQUEST_NULL;
    add_notifier(trigger);
}

static void arm(Trigger *trigger, MPI_Request *handle, bool forget)
{
    CallbackSet *inner = set_from(*handle);
    if (!inner) {
        arm_for_request(trigger, handle, forget);
        return;
    }
    trigger->error = MPI_SUCCESS;
    status_fill_empty(trigger->status);
    set_observe(inner, trigger);
}

static void arm_all(const AttachCall *call, Callback *callback)
{
    Trigger *trigger = callback->triggers;
    for (int i = 0; i < call->count; i++) {
        MPI_Request *handle = &call->handles[i];
        MPI_Status *status = status_at(call->statuses, i);
        if (awaited_by(*handle)) {
            trigger->callback = callback;
            trigger->status = status;
            arm(trigger, handle, call->flags & FORGETS_HANDLES);
            trigger = trigger->next;
        } else {
            status_of_nothing(status);
            if (*handle == request_completed())
                *handle = MPI_REQUEST_NULL;
        }
    }
}

static int attach(const AttachCall *call)
{
    CallbackSet *set = call->set;
    int triggers = 0;
    unsigned endpoint = ENDPOINT_NONE;
    const int error = hold_requests(call, &triggers, &endpoint);
    if (error)
        return error;
    bool counted;
    CallbackQueue *queue = set_queue(set, endpoint == ENDPOINT_NONE ? endpoint_of_thread() : endpoint);
    Callback *callback = queue ? queue_add_callback(queue, triggers, triggers + 1, &counted) : NULL;
    if (!callback) {
        let_go(call, call->count);
        return error_no_memory();
    }
    if (counted)
        set_count_up(set);
    callback->function = call->function;
    callback->data = call->data;
    arm_all(call, callback);
    if (call->flags & DEFERS || set->poll_only || !set->active || thread_is_in_callback(NULL))
        callback_drop_hold(callback);
    else if (callback_take_at_once(callback))
        callback_run(callback);
    return MPI_SUCCESS;
}

static NOINLINE int continue_all(AttachCall *call, MPI_Request cont_request, const char *function)
{
    int error = check_set(cont_request, &call->set);
    if (!error)
        error = call->function ? check_flags(call->flags) : error_null("cb");
    if (!error)
        error = requests_check_array(call->count, call->handles);
    return error_raise(error ? error : attach(call), function);
}

/* The usual case: one operation that is pending, and good arguments. The trigger's hold is then the only one.
 * Returns false, having done nothing, for all others. */
static ALWAYS_INLINE bool attach_quickly(const AttachCall *call, CallbackSet *set)
{
    Request *request = LIKELY(call->handles) ? object_from(*call->handles, OBJECT_REQUEST) : NULL;
    if (UNLIKELY(!set || !request || !request->active || request_done(request) || !call->function ||
                 call->flags & ~ALL_FLAGS || runtime_check()))
        return false;
    bool counted;
    CallbackQueue *queue = endpoint_table_get(&set->queues, request->transfer.operation.topic);
    Callback *callback = LIKELY(queue) ? queue_add_callback(queue, 1, 1, &counted) : NULL;
    if (UNLIKELY(!callback))
        return false;
    if (UNLIKELY(counted))
        set_count_up(set);
    callback->function = call->function;
    callback->data = call->data;
    callback->trigger.callback = callback;
    callback->trigger.status = call->statuses;
    request_set_held(request, true);
    arm_for_request(&callback->trigger, call->handles, call->flags & FORGETS_HANDLES);
    return true;
}

int PMPIX_Continue(MPI_Request *op_request, MPIX_Continue_cb_function *cb, void *cb_data, int flags,
                   MPI_Status *status, MPI_Request cont_request)
{
    if (LIKELY(attach_quickly(&(AttachCall){1, op_request, cb, cb_data, flags, status, NULL},
                              set_from(cont_request))))
        return MPI_SUCCESS;
    return continue_all(&(AttachCall){1, op_request, cb, cb_data, flags, status, NULL}, cont_request,
                        __func__);
}
MPI_ALIAS(MPIX_Continue);

int PMPIX_Continueall(int count, MPI_Request array_of_op_requests[], MPIX_Continue_cb_function *cb,
                      void *cb_data, int flags, MPI_Status *array_of_statuses, MPI_Request cont_request)
{
    return continue_all(
        &(AttachCall){count, array_of_op_requests, cb, cb_data, flags, array_of_statuses, NULL}, cont_request,
        __func__);
}
MPI_ALIAS(MPIX_Continueall);

int PMPIX_Continue_get_failed(MPI_Request cont_request, int *count, void *cb_data)
{
    CallbackSet *set;
    int error = check_set(cont_request, &set);
    if (!error)
        error = !count               ? error_null("count")
                : *count < 0         ? error_new(MPI_ERR_COUNT, "count is %d, which is negative", *count)
                : *count && !cb_data ? error_null("cb_data")
                                     : MPI_SUCCESS;
    if (!error)
        *count = (int)set_take_failed(set, (void **)cb_data, (size_t)*count);
    return error_raise(error, __func__);
}
MPI_ALIAS(MPIX_Continue_get_failed);

int PMPIX_Continue_get_fd(MPI_Request cont_request, int *fd)
{
    CallbackSet *set;
    int error = check_set(cont_request, &set);
    if (!error)
        error = fd ? set_open_descriptor(set) : error_null("fd");
    if (!error)
        *fd = set->descriptor;
    return error_raise(error, __func__);
}
MPI_ALIAS(MPIX_Continue_get_fd);
