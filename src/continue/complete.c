/* A set is complete when a test finds no callback pending. Nothing records that before, so callbacks write no
 * shared count. A callback may change or free the call's handles, so each pass reads them anew. */
#include "src/continue/complete.h"

#include "src/continue/descriptor.h"
#include "src/continue/dispatcher.h"
#include "src/continue/run.h"
#include "src/continue/set.h"
#include "src/core/call.h"

enum { CALLBACKS_SHOWN = 4 };

typedef enum { STANDING_INACTIVE, STANDING_PENDING, STANDING_COMPLETE } Standing;

typedef struct {
    int pending, complete;
    Topic topic;
    bool ready;   /* a callback is */
    bool limited; /* a set has a max_poll */
} Survey;

static Standing standing_of(MPI_Request handle)
{
    const CallbackSet *set = set_from(handle);
    if (set)
        return set_count_pending(set) ? STANDING_PENDING
               : set->active          ? STANDING_COMPLETE
                                      : STANDING_INACTIVE;
    const Request *request = object_from(handle, OBJECT_REQUEST);
    return !request || !request->active ? STANDING_INACTIVE
           : request_done(request)      ? STANDING_COMPLETE
                                        : STANDING_PENDING;
}

/* A wait also has to hear of callbacks that other threads attach meanwhile. Returns false, having done
 * nothing, if no callback is pending. */
static ALWAYS_INLINE bool survey_set(CallbackSet *set, Mode mode, Survey *found)
{
    Survey seen = *found;
    bool pending = false;
    unsigned at = 0;
    for (const CallbackQueue *queue; (queue = set_next_queue(set, &at));) {
        const uint64_t finished = queue->finished;
        const bool here = queue->attached != finished;
        if (mode == MODE_WAIT || here)
            seen.topic = topic_join(seen.topic, (Topic)queue->endpoint);
        seen.ready |= PEEK(queue->ready_count) != 0;
        pending |= here;
    }
    if (!pending && !set_count_pending(set))
        return false;
    if (!set->active)
        set_start(set);
    seen.limited |= set->max_poll != SIZE_MAX;
    *found = seen;
    return true;
}

static ALWAYS_INLINE Survey survey(const CompletionCall *call)
{
    Survey found = {.topic = TOPIC_NONE};
    for (int i = 0; i < call->count; i++) {
        CallbackSet *set = set_from(call->handles[i]);
        const Standing standing = !set                                  ? standing_of(call->handles[i])
                                  : survey_set(set, call->mode, &found) ? STANDING_PENDING
                                  : set->active                         ? STANDING_COMPLETE
                                                                        : STANDING_INACTIVE;
        found.pending += standing == STANDING_PENDING;
        found.complete += standing == STANDING_COMPLETE;
        if (!set && standing == STANDING_PENDING)
            found.topic = topic_join(found.topic, ((Request *)call->handles[i])->transfer.operation.topic);
    }
    return found;
}

static bool is_satisfied(const CompletionCall *call, const Survey *found)
{
    return !found->pending || (call->quorum != COMPLETE_ALL && found->complete);
}

static ALWAYS_INLINE void for_each_set(const CompletionCall *call, void (*action)(CallbackSet *))
{
    for (int i = 0; i < call->count; i++) {
        CallbackSet *set = set_from(call->handles[i]);
        if (set)
            action(set);
    }
}

static bool run_sets(const CompletionCall *call, Waiter *waiter)
{
    size_t ran = 0;
    for (int i = 0; i < call->count; i++) {
        CallbackSet *set = set_from(call->handles[i]);
        ran += set ? set_run(set, set->max_poll, waiter) : 0;
    }
    progress_flush();
    return ran;
}

static void describe_callback(const Callback *callback, Awaited *awaited)
{
    const Trigger *trigger = callback->triggers;
    while (trigger && (!trigger->request || request_done(trigger->request)))
        trigger = trigger->next;
    if (trigger)
        requests_describe(&(RequestList){1, &(MPI_Request){request_handle(trigger->request)}, NULL}, awaited);
}

static void describe_set(const CallbackSet *set, Awaited *awaited)
{
    const unsigned long long pending = set_count_pending(set);
    if (pending)
        awaited_begin(awaited, "a continuation request with %llu pending callback%s", pending,
                      pending == 1 ? "" : "s");
    Callback *held[CALLBACKS_SHOWN];
    size_t count = 0;
    unsigned at = 0;
    for (CallbackQueue *queue; (queue = set_next_queue(set, &at));)
        count += queue_hold_waiting(queue, held + count, CALLBACKS_SHOWN - count);
    for (size_t i = 0; i < count; i++) {
        describe_callback(held[i], awaited);
        callback_drop_hold(held[i]);
    }
}

static void describe(const void *subject, Awaited *awaited)
{
    const CompletionCall *call = subject;
    awaited->any_one = call->quorum != COMPLETE_ALL && call->count > 1;
    for (int i = 0; i < call->count; i++)
        if (set_from(call->handles[i]))
            describe_set(set_from(call->handles[i]), awaited);
    requests_describe(&(RequestList){call->count, call->handles, NULL}, awaited);
}

/* It polls even if callbacks are ready, since they may keep making others ready. */
static ALWAYS_INLINE Survey test(const CompletionCall *call)
{
    Survey found = survey(call);
    if (found.ready)
        progress_poll_once(found.topic);
    else
        progress_poll(found.topic);
    if (!run_sets(call, NULL) && !found.limited)
        progress_run_callbacks(NULL);
    return survey(call);
}

static Survey wait(const CompletionCall *call)
{
    Waiter waiter = waiter_start_reentrant(TOPIC_NONE);
    call_note(call->function, describe, call);
    Survey found;
    for (bool ran = false; found = survey(call), !is_satisfied(call, &found);) {
        waiter.topic = found.topic;
        if (ran || !found.ready)
            waiter_step(&waiter);
        ran = found.ready;
        if (found.ready)
            run_sets(call, &waiter);
    }
    waiter_finish(&waiter);
    call_note(call->function, NULL, NULL);
    progress_flush();
    progress_poll_while_working();
    return found;
}

static void conclude(const CompletionCall *call, int index, MPI_Status *status, CompletionErrors *errors)
{
    MPI_Request *handle = &call->handles[index];
    CallbackSet *set = set_from(*handle);
    int error;
    if (set) {
        status_fill_empty(status);
        error = call->mode == MODE_LOOK ? set->error : set_complete(set);
        if (error && !errors->first)
            *errors = (CompletionErrors){error, (Request *)*handle};
    } else {
        error = request_conclude(call->mode, handle, status, errors);
    }
    if (call->quorum != COMPLETE_ANY && status != MPI_STATUS_IGNORE)
        status->MPI_ERROR = error;
}

static void conclude_all(const CompletionCall *call, CompletionErrors *errors)
{
    for (int i = 0; i < call->count; i++) {
        if (standing_of(call->handles[i]) == STANDING_INACTIVE)
            status_of_nothing(status_at(call->statuses, i));
        else
            conclude(call, i, status_at(call->statuses, i), errors);
    }
}

/* Returns how many. That is 0 after all if another thread has just attached a callback. */
static int conclude_some(const CompletionCall *call, int most, CompletionErrors *errors)
{
    int count = 0;
    for (int i = 0; i < call->count && count < most; i++) {
        if (standing_of(call->handles[i]) == STANDING_COMPLETE) {
            call->indices[count] = i;
            conclude(call, i, status_at(call->statuses, count++), errors);
        }
    }
    return count;
}

/* Gives the call its results, and returns whether it has completed. */
static bool answer(const CompletionCall *call, const Survey *found, CompletionErrors *errors)
{
    const bool none_active = !found->pending && !found->complete;
    switch (call->quorum) {
    case COMPLETE_ANY:
        *call->indices = MPI_UNDEFINED;
        if (none_active)
            status_of_nothing(call->statuses);
        *call->answer = none_active || (found->complete && conclude_some(call, 1, errors));
        break;
    case COMPLETE_SOME:
        *call->answer = none_active ? MPI_UNDEFINED : conclude_some(call, call->count, errors);
        break;
    case COMPLETE_ALL:
        if ((*call->answer = is_satisfied(call, found)))
            conclude_all(call, errors);
        break;
    }
    return *call->answer;
}

static int check_held(const CompletionCall *call, Request **request)
{
    for (int i = 0; i < call->count; i++) {
        const CallbackSet *set = set_from(call->handles[i]);
        if (set && call->mode == MODE_WAIT && (call->quorum == COMPLETE_ALL || call->count == 1) &&
            thread_is_in_callback(set))
            return error_new(MPI_ERR_REQUEST, "a callback cannot wait for its own continuation request");
        if (!set && (*request = object_from(call->handles[i], OBJECT_HELD_REQUEST)))
            return error_held(*request);
    }
    return MPI_SUCCESS;
}

static int complete(const CompletionCall *call)
{
    Request *held = NULL;
    const int error = check_held(call, &held);
    if (error)
        return request_raise(held, error, call->function);
    CompletionErrors errors = {0};
    bool completed;
    do {
        for_each_set(call, descriptor_enter);
        const Survey found = call->mode == MODE_WAIT ? wait(call) : test(call);
        for_each_set(call, descriptor_leave);
        completed = answer(call, &found, &errors);
    } while (!completed && call->mode == MODE_WAIT);
    if (!completed)
        call_note_failed_test(call->function, describe, call);
    if (!errors.first)
        return MPI_SUCCESS;
    return call->quorum == COMPLETE_ANY ? completion_raise(call->mode, errors, call->function)
                                        : completion_raise_in_status(call->mode, errors, call->function);
}

/* Another thread may be about to run the request's callback, which nulls the handle. The program cannot know
 * which comes first, so a cancel that comes too late is no error. */
static int cancel(const MPI_Request *handle, const char *function)
{
    MPI_Request seen;
    Callback *callback = dispatchers_hold_request(handle, &seen);
    if (set_from(seen))
        return error_raise(error_new(MPI_ERR_REQUEST, "a continuation request cannot be cancelled"),
                           function);
    const int error = seen == MPI_REQUEST_NULL ? MPI_SUCCESS : request_cancel(&seen, function);
    if (callback)
        callback_drop_hold(callback);
    return error;
}

const HeldCalls continuation_calls = {complete, cancel};
