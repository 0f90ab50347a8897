/* A callback never starts inside another, unless that one tests or waits for its set. So a program with one
 * thread needs no care for re-entry, and the depth is at most the number of sets. */
#include "src/continue/run.h"

#include "endpoints/base/checker.h"
#include "endpoints/base/clock.h"
#include "endpoints/progress/underway.h"
#include "src/continue/dispatcher.h"
#include "src/continue/runner.h"
#include "src/continue/set.h"
#include "src/core/call.h"

enum { VISIT_NANOSECONDS = 1000000 };

typedef struct Running {
    Callback *callback;
    const struct Running *outer;
} Running;

static THREAD_LOCAL const Running *innermost;

bool thread_is_in_callback(const CallbackSet *set)
{
    const Running *running = innermost;
    while (running && set && running->callback->queue->set != set)
        running = running->outer;
    return running;
}

void callback_replace_data(void *data)
{
    innermost->callback->data = data;
}

static int conclude(const Trigger *trigger)
{
    Request *request = trigger->request;
    int error = request ? MPI_SUCCESS : trigger->error;
    if (request && (request->type->start ||
                    !request_end_quickly(request, &(MPI_Request){MPI_REQUEST_NULL}, trigger->status))) {
        error = request_query(request, trigger->status);
        const int late_error = request->type->start ? MPI_SUCCESS : request_release(request);
        error = error ? error : late_error;
    }
    if (trigger->status != MPI_STATUS_IGNORE)
        trigger->status->MPI_ERROR = error;
    return error;
}

bool callback_run(Callback *callback)
{
    CallbackSet *set = callback->queue->set;
    const Running running = {callback, innermost};
    const Call outer = current_call;
    innermost = &running;
    int first_error = MPI_SUCCESS;
    for (const Trigger *trigger = callback->triggers; trigger; trigger = trigger->next) {
        const int error = conclude(trigger);
        first_error = first_error ? first_error : error;
    }
    const bool hidden = checker_enter_callback();
    const int error = callback->function(first_error, callback->data);
    checker_leave_callback(hidden);
    innermost = running.outer;
    call_resume(&outer);
    if (UNLIKELY(error))
        set_note_failure(set, callback->data, error);
    return !callback_retire(callback) || set_count_down(set);
}

/* While callbacks run, others have to take over what the waiter does for the process. */
static void interrupt(Waiter *waiter)
{
    if (waiter) {
        waiter_finish(waiter);
        waiter->idle_polls = 0;
    }
}

size_t set_run(CallbackSet *set, size_t most, Waiter *waiter)
{
    size_t ran = 0;
    const unsigned own = endpoint_of_thread(), count = thread_is_in_callback(set) ? 0 : endpoint_count;
    for (unsigned i = 0; i < count && ran < most; i++) {
        CallbackQueue *queue = endpoint_table_get(&set->queues, own + i < count ? own + i : own + i - count);
        size_t left = queue ? size_min(PEEK(queue->ready_count), most - ran) : 0;
        for (Callback *callback; left && (callback = queue_take(queue)); left--) {
            interrupt(waiter);
            ran++;
            if (!callback_run(callback))
                return ran;
        }
    }
    return ran;
}

/* Only those that are ready now, since each may make another ready. */
static bool run_at(unsigned endpoint, RunPolicy policy, Waiter *waiter)
{
    bool ran = false;
    size_t left = dispatcher_count_ready(endpoint, policy);
    for (Callback *callback; left && (callback = dispatcher_take(endpoint, policy)); left--) {
        interrupt(waiter);
        callback_run(callback);
        ran = true;
    }
    return ran;
}

/* No runner takes what is for the program at an endpoint whose thread is away. So other threads look there
 * now and then, and before they sleep. */
static bool is_time_to_visit(const Waiter *waiter)
{
    static THREAD_LOCAL uint64_t due;
    if (endpoint_count == 1 || (waiter && waiter->candidate))
        return endpoint_count > 1;
    const uint64_t now = clock_nanoseconds();
    if (now < due)
        return false;
    due = now + VISIT_NANOSECONDS;
    return true;
}

static bool any_ready_for_runners(void)
{
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++)
        if (dispatcher_count_ready(endpoint, RUN_ANYWHERE))
            return true;
    return false;
}

static bool run_in_wait(Waiter *waiter)
{
    if (innermost || (waiter && !waiter->reentrant)) {
        /* The helper thread leaves a sleeper's endpoint alone. */
        if (waiter && waiter->candidate && any_ready_for_runners())
            runners_wake();
        return false;
    }
    const unsigned own = endpoint_of_thread();
    bool ran = run_at(own, RUN_IN_ANY_WAIT, waiter);
    ran |= run_at(own, RUN_ANYWHERE, waiter);
    if (!ran && is_time_to_visit(waiter)) {
        for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++)
            ran |= run_at(endpoint, RUN_IN_ANY_WAIT, waiter);
    }
    if (ran)
        progress_flush();
    return ran;
}

/* A runner stands in for the endpoint's thread, so what a callback posts stays where its messages arrive. */
static void stand_in(unsigned endpoint, size_t left)
{
    thread_endpoint = endpoint;
    for (Callback *callback; left && (callback = dispatcher_take(endpoint, RUN_ANYWHERE)); left--) {
        runners_note_step();
        if (left > 1 || any_ready_for_runners()) /* this one may wait for them */
            runners_wake();
        callback_run(callback);
    }
    progress_flush();
    underway_hand_over(endpoint);
    thread_endpoint = ENDPOINT_NONE;
}

static bool run_for_program(void)
{
    bool ran = false;
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++) {
        const size_t ready = dispatcher_count_ready(endpoint, RUN_ANYWHERE);
        if (ready)
            stand_in(endpoint, ready);
        ran |= ready > 0;
    }
    return ran;
}

int callbacks_prepare(RunPolicy policy)
{
    if (!progress_callback_hook)
        progress_callback_hook = run_in_wait;
    return policy == RUN_ANYWHERE ? runners_start(run_for_program) : MPI_SUCCESS;
}

static void describe_finalizing(UNUSED const void *subject, Awaited *awaited)
{
    awaited_begin(awaited, "the callbacks of a continuation request that was freed");
}

void callbacks_drain(RequestFilter *wanted, const void *argument)
{
    if (!progress_callback_hook || innermost)
        return;
    const Call outer = current_call;
    call_note(outer.function, describe_finalizing, NULL);
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++)
        progress_poll_once((Topic)endpoint); /* a receive's message may have come while nobody polled */
    Waiter waiter = waiter_start_reentrant(TOPIC_ANY_ENDPOINT);
    while (sets_have_due(wanted, argument))
        waiter_step(&waiter);
    waiter_finish(&waiter);
    call_resume(&outer);
}

void callbacks_finalize(void)
{
    if (!progress_callback_hook)
        return;
    callbacks_drain(request_is_no_receive, NULL);
    runners_stop();
    progress_callback_hook = NULL;
    dispatchers_free_spares();
}
