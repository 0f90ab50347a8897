/* A thread in MPI describes its own call, just before it would sleep or after a test that found nothing. So a
 * snapshot takes no lock on another thread's state, and a wait that never sleeps pays nothing. The threads
 * that say nothing are looked at from outside.
 *
 * A snapshot asks twice. Loops of tests are timed from the first time, and a wait that has ended by the
 * second is left out. The mutex is a plain one, since the library's locks may be off. */
#include "src/diagnostics/snapshot.h"

#include "endpoints/base/clock.h"
#include "endpoints/endpoints.h"
#include "endpoints/progress/wait.h"
#include "src/coll/describe.h"
#include "src/core/call.h"
#include "src/core/error_codes.h"
#include "src/core/event.h"
#include "src/core/runtime.h"
#include "src/core/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SECOND = 1000000000 };
enum { FIRST_PAUSE_MICROSECONDS = 150000, PAUSE_MICROSECONDS = 50000, LAST_PAUSES_MAX = 30 };
enum { TESTS_DESCRIBED = 32, TESTS_KEPT = 8 };
enum { TRAFFIC_NANOSECONDS = SECOND / 20 }; /* between a testing thread's looks at its counters */

/* A slow loop may not test during the snapshot that it has asked for. What it said before is kept so long. */
static const uint64_t TEST_KEPT_NANOSECONDS = 3ULL * SECOND;

typedef struct {
    ThreadState state;
    Stack stack;
    uint64_t since, seen_at;
} Description;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Description *descriptions[SNAPSHOT_THREADS_MAX];
static int description_count;

static _Atomic unsigned question; /* changes each time that threads are asked; 0 between snapshots */
static void (*on_overdue)(void);

static THREAD_LOCAL unsigned answered;       /* the question */
static THREAD_LOCAL uint64_t reported_since; /* the start of the wait that has had its report */

/* A run of failed tests, between which the thread has neither waited nor sent or received. */
static THREAD_LOCAL struct {
    uint64_t since, looked_at, traffic;
    int to_describe;
} tests;

static bool same_stack(const Stack *a, const Stack *b)
{
    return a->depth == b->depth && memcmp(a->addresses, b->addresses, a->depth * sizeof *a->addresses) == 0;
}

static void drop_locked(int index)
{
    free(descriptions[index]);
    descriptions[index] = descriptions[--description_count];
}

/* Replaces what the same thread has said of the same call, or of an earlier wait. */
static void keep(Description *made)
{
    pthread_mutex_lock(&mutex);
    int of_thread = 0;
    for (int i = description_count - 1; i >= 0; i--) {
        const Description *old = descriptions[i];
        if (old->state.place.thread != made->state.place.thread)
            continue;
        if (old->since != made->since || made->state.activity == THREAD_WAITS ||
            (same_stack(&old->stack, &made->stack) &&
             strcmp(old->state.awaited.text, made->state.awaited.text) == 0))
            drop_locked(i);
        else
            of_thread++;
    }
    if (of_thread < TESTS_KEPT && description_count < SNAPSHOT_THREADS_MAX)
        descriptions[description_count++] = made;
    else
        free(made);
    pthread_mutex_unlock(&mutex);
}

static void describe_call(const Call *call, Activity activity, uint64_t since, uint64_t now)
{
    Description *made = calloc(1, sizeof *made);
    if (!made)
        return;
    ThreadState *state = &made->state;
    made->since = since;
    made->seen_at = now;
    state->activity = activity;
    state->waited = now - since;
    state->place.thread = gettid();
    snprintf(state->place.call, sizeof state->place.call, "%s",
             call->function ? error_public_name(call->function) : "MPI");
    if (call->describe)
        call->describe(call->subject, &state->awaited);
    if (activity == THREAD_WAITS)
        collective_describe_blocking(&state->awaited);
    stack_capture(&made->stack, false);
    keep(made);
}

/* When the wait has to be reported, or UINT64_MAX. */
static uint64_t due_at(uint64_t since)
{
    return setting_hang_timeout && since != reported_since ? since + (uint64_t)setting_hang_timeout * SECOND
                                                           : UINT64_MAX;
}

/* A wait that is half way to its time-out needs no report after this one. */
static bool is_asked(uint64_t since, uint64_t now)
{
    const unsigned asked = question;
    if (!asked || asked == answered)
        return false;
    answered = asked;
    if (now - since >= (uint64_t)setting_hang_timeout * SECOND / 2)
        reported_since = since;
    return true;
}

static uint64_t before_sleep(uint64_t since)
{
    const uint64_t now = clock_nanoseconds();
    event_raise(EVENT_SLEEP, (EventData){{(int64_t)(now - since)}});
    if (is_asked(since, now))
        describe_call(&current_call, THREAD_WAITS, since, now);
    const uint64_t due = due_at(since);
    if (due > now)
        return due == UINT64_MAX ? PARK_FOREVER : due - now;
    reported_since = since;
    on_overdue();
    return PARK_FOREVER;
}

static void time_tests(uint64_t now)
{
    bool restart = !tests.since || current_call.function;
    call_note(NULL, NULL, NULL); /* so that the next test sees whether a call has waited */
    if (now - tests.looked_at >= TRAFFIC_NANOSECONDS && thread_endpoint < ENDPOINTS_MAX) {
        const uint64_t traffic = endpoint_counter(thread_endpoint, COUNTER_MESSAGES_SENT) +
                                 endpoint_counter(thread_endpoint, COUNTER_MESSAGES_RECEIVED);
        restart |= traffic != tests.traffic;
        tests.traffic = traffic;
        tests.looked_at = now;
    }
    if (restart)
        tests.since = now;
}

static void after_failed_test(const char *function, Describe *describe, const void *subject)
{
    const uint64_t now = clock_nanoseconds();
    time_tests(now);
    const bool asked = is_asked(tests.since, now), overdue = due_at(tests.since) <= now;
    if (asked || overdue)
        tests.to_describe = TESTS_DESCRIBED;
    if (tests.to_describe > 0) {
        tests.to_describe--;
        describe_call(&(Call){function, describe, subject}, THREAD_TESTS, tests.since, now);
    }
    if (overdue) {
        reported_since = tests.since;
        on_overdue();
    }
}

void snapshots_start(void (*overdue)(void))
{
    on_overdue = overdue;
    progress_on_sleep = before_sleep;
    if (setting_hang_timeout)
        call_on_failed_test = after_failed_test;
}

/* Returns when. */
static uint64_t ask(void)
{
    static unsigned asked;
    const uint64_t now = clock_nanoseconds();
    question = ++asked;
    call_on_failed_test = after_failed_test;
    progress_wake_all();
    return now;
}

/* Whether all that sleep have answered the second time, and all that seemed stuck the first time. */
static bool all_have_answered(uint64_t first_asked_at, uint64_t asked_at)
{
    unsigned waits = 0;
    bool owed = false;
    pthread_mutex_lock(&mutex);
    for (int i = 0; i < description_count; i++) {
        const Description *one = descriptions[i];
        const bool stuck = one->state.activity == THREAD_TESTS || one->state.waited >= STEADY_NANOSECONDS;
        waits += one->state.activity == THREAD_WAITS && one->seen_at >= asked_at;
        owed |= stuck && one->seen_at >= first_asked_at && one->seen_at < asked_at;
    }
    pthread_mutex_unlock(&mutex);
    return waits >= progress_count_sleepers() && !owed;
}

/* Moves the descriptions that are current into the arrays. */
static int collect(uint64_t asked_at, ThreadState *states, pid_t *threads, Stack *stacks)
{
    int count = 0;
    pthread_mutex_lock(&mutex);
    while (description_count > 0) {
        const Description *one = descriptions[0];
        if (one->seen_at + (one->state.activity == THREAD_TESTS ? TEST_KEPT_NANOSECONDS : 0) >= asked_at) {
            states[count] = one->state;
            threads[count] = one->state.place.thread;
            stacks[count++] = one->stack;
        }
        drop_locked(0);
    }
    pthread_mutex_unlock(&mutex);
    return count;
}

static bool alike(const ThreadState *a, const ThreadState *b)
{
    return a->activity == b->activity && strcmp(a->place.call, b->place.call) == 0 &&
           strcmp(a->place.line, b->place.line) == 0 && strcmp(a->place.callers, b->place.callers) == 0 &&
           strcmp(a->awaited.text, b->awaited.text) == 0;
}

/* One thread may have described one test twice, by different ways through the library. */
static bool repeats_another(const ThreadState *states, int index)
{
    for (int i = 0; i < index; i++)
        if (states[i].place.thread == states[index].place.thread && alike(&states[i], &states[index]))
            return true;
    return false;
}

static int merge_like_threads(ThreadState *states, int count)
{
    for (int i = 0; i < count; i++) {
        states[i].rank = runtime_rank();
        states[i].threads = !repeats_another(states, i);
    }
    int kept = 0;
    for (int i = 0; i < count; i++) {
        int like = 0;
        while (like < kept && !alike(&states[like], &states[i]))
            like++;
        if (like == kept)
            states[kept++] = states[i];
        else
            states[like].threads += states[i].threads;
    }
    return kept;
}

ThreadState *snapshot_take(int *count)
{
    const uint64_t first_asked_at = ask();
    usleep(FIRST_PAUSE_MICROSECONDS);
    const uint64_t asked_at = ask();
    int pauses = 0;
    do
        usleep(PAUSE_MICROSECONDS);
    while (!all_have_answered(first_asked_at, asked_at) && ++pauses < LAST_PAUSES_MAX);
    question = 0;
    call_on_failed_test = setting_hang_timeout ? after_failed_test : NULL;

    struct {
        pid_t threads[SNAPSHOT_THREADS_MAX];
        Stack stacks[SNAPSHOT_THREADS_MAX];
        Place places[SNAPSHOT_THREADS_MAX];
    } *room = malloc(sizeof *room);
    ThreadState *states = room ? calloc(SNAPSHOT_THREADS_MAX, sizeof *states) : NULL;
    *count = 0;
    if (states) {
        const int described = collect(asked_at, states, room->threads, room->stacks);
        const int placed =
            stacks_find_places(room->threads, room->stacks, described, room->places, SNAPSHOT_THREADS_MAX);
        for (int i = 0; i < placed; i++) {
            if (i < described)
                memcpy(room->places[i].call, states[i].place.call, sizeof room->places[i].call);
            else
                states[i].activity = THREAD_ELSEWHERE;
            states[i].place = room->places[i];
        }
        *count = merge_like_threads(states, placed > described ? placed : described);
    }
    free(room);
    return states;
}
