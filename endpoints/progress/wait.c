/* The policy of waits and of loops that test: spin, then yield, then sleep. Any thread may enter.
 *
 * A thread sleeps in two steps. It arms: reads its endpoint's futex, subscribes to doorbells, arms them and
 * polls. Its caller then tests the condition once more, and the next step sleeps.
 *
 * One sleeper, the fallback waiter, also subscribes to the endpoints that nobody polls, and times its sleep
 * while there are others, whose threads may leave. tests/models/sleep.pml and fallback.pml check this. */
#include "endpoints/progress/wait.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/config.h"
#include "endpoints/base/settings.h"
#include "endpoints/progress/counters.h"
#include "endpoints/progress/underway.h"
#include "locks/lock.h"

#include <sched.h>

enum {
    SPINS_MAX = 256,
    SPINS_SHARING = 64,
    YIELD_ALONE_NANOSECONDS = 2500,   /* a yield that takes longer has let another thread run */
    YIELD_LOST_NANOSECONDS = 1000000, /* one that takes longer has let a thread use up its time slice */
    NO_YIELDS_NANOSECONDS = 50000000,
    BALANCING_NANOSECONDS = 20000000, /* within which the kernel parts two busy threads, if a core is idle */
    FALLBACK_NANOSECONDS = 2000000,
    UNFENCED_NANOSECONDS = 1000000, /* a thread's first sleep, which needs no heavy fence if it is woken */
    NAP_NANOSECONDS = 20000,        /* of a loop of calls, in place of a yield that would lose a time slice */
    ASK_NANOSECONDS = 200000,       /* of finding nothing, before peers' helper threads are asked */
    AFTER_WAKE_DIVISOR = 8,
    OWN_CORE_FACTOR = 500 /* see keeps_polling */
};

/* For calls that poll in passing. */
enum {
    PASSING_POLL_NANOSECONDS = 20000,
    PASSING_SLOW_NANOSECONDS = 1000000, /* after such a gap the next call looks at the clock too */
    PASSING_SHARED_NANOSECONDS = 20000, /* between yields, where the last let another thread run */
    PASSING_ALONE_NANOSECONDS = 200000
};

#define RESTING UINT32_MAX /* idle_polls, once the spinning is over */

uint64_t (*progress_on_sleep)(uint64_t waiting_since);
CallbackHook *_Atomic progress_callback_hook;

static struct {
    OWN_LINE_PAIR _Atomic bool taken;
    _Atomic uint16_t candidates[ENDPOINTS_MAX]; /* threads that have armed, and are still waiting */
    Observation seen[ENDPOINTS_MAX];            /* the fallback waiter's */
} fallback;

static THREAD_LOCAL bool core_shared;
/* A thread that computes keeps a core that is yielded to it, but has to give way to one that is woken. */
static THREAD_LOCAL uint64_t no_yields_until;
static THREAD_LOCAL uint64_t first_lost_at, last_lost_at; /* of the latest series of lost yields */

void operation_wait(const Operation *operation)
{
    Waiter waiter = waiter_start(operation->topic);
    while (!operation_done(operation))
        waiter_step(&waiter);
    waiter_finish(&waiter);
}

bool progress_has_sleepers(void)
{
    return fallback.taken;
}

unsigned progress_count_sleepers(void)
{
    unsigned count = 0;
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++)
        count += fallback.candidates[endpoint];
    return count;
}

/* A thread that is woken for the vacancy, but leaves instead, passes the word on in the same way. */
static void leave_candidates(const Waiter *waiter, unsigned own)
{
    fallback.candidates[own]--;
    if (waiter->fallback)
        fallback.taken = false;
    for (unsigned endpoint = 0; !fallback.taken && endpoint < endpoint_count; endpoint++) {
        if (fallback.candidates[endpoint]) {
            park_wake(&doorbells[endpoint].futex);
            break;
        }
    }
}

void waiter_leave(Waiter *waiter)
{
    poll_note_waiting(thread_endpoint, false);
    if (UNLIKELY(waiter->candidate))
        leave_candidates(waiter, thread_endpoint);
    waiter->idled = waiter->armed = waiter->candidate = waiter->fallback = false;
}

/* Returns PollOutcome bits. */
static unsigned watch(Waiter *waiter, unsigned own, Topic topic)
{
    doorbell_subscribe(topic, own);
    const DoorbellStage stage = doorbell_stage(doorbell_arm(topic));
    waiter->fenced &= stage >= DOORBELL_FENCED;
    const bool has_news = topic < ENDPOINTS_MAX && (stage != DOORBELL_QUIET || poll_network());
    return has_news ? poll_as_guest(topic) : POLL_IDLE;
}

static unsigned watch_other_endpoints(Waiter *waiter, unsigned own)
{
    const uint64_t now = clock_nanoseconds();
    unsigned outcome = waiter->fallback && endpoint_limit > 1 ? watch(waiter, own, TOPIC_NEW_ENDPOINT) : 0;
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++) {
        if (endpoint == own || endpoint == waiter->topic)
            continue;
        if (waiter->topic != TOPIC_ANY_ENDPOINT &&
            endpoint_is_attended(endpoint, &fallback.seen[endpoint], now))
            waiter->sleep_limit = FALLBACK_NANOSECONDS;
        else
            outcome |= watch(waiter, own, (Topic)endpoint);
    }
    return outcome;
}

static void arm(Waiter *waiter, unsigned own)
{
    waiter->futex = atomic_load(&doorbells[own].futex);
    if (!waiter->candidate)
        fallback.candidates[own]++;
    waiter->candidate = waiter->fenced = true;
    waiter->fallback = waiter->fallback || (!fallback.taken && !atomic_exchange(&fallback.taken, true));
    waiter->armed_topic = waiter->topic;
    waiter->sleep_limit = PARK_FOREVER;
    unsigned outcome = watch(waiter, own, (Topic)own);
    if (waiter->topic < TOPICS && waiter->topic != own)
        outcome |= watch(waiter, own, waiter->topic);
    if (waiter->fallback || waiter->topic == TOPIC_ANY_ENDPOINT)
        outcome |= watch_other_endpoints(waiter, own);
    waiter->armed = outcome == POLL_IDLE;
    if (outcome & POLL_WORKED)
        waiter->idle_polls = 0;
}

static uint64_t polling_nanoseconds(void)
{
    return (uint64_t)setting_sleep_microseconds * 1000;
}

static bool ask_for_help(unsigned own, Topic topic)
{
    bool laggards = progress_ask_for_help(own, true);
    if (topic < ENDPOINTS_MAX && topic != own)
        laggards |= progress_ask_for_help(topic, true);
    for (unsigned endpoint = 0; topic == TOPIC_ANY_ENDPOINT && endpoint < endpoint_count; endpoint++)
        if (endpoint != own && underway_any(endpoint))
            laggards |= progress_ask_for_help(endpoint, true);
    return laggards;
}

static void ask_soon(Waiter *waiter, uint64_t now)
{
    waiter->ask_at = now + ASK_NANOSECONDS;
    waiter->laggards = true;
}

/* An alert may go unheard, so a thread asks again, ever more seldom. */
static void ask_if_due(Waiter *waiter, uint64_t now)
{
    if (now < waiter->ask_at)
        return;
    waiter->laggards = ask_for_help(thread_endpoint, waiter->topic);
    waiter->ask_at = now + size_max(ASK_NANOSECONDS, (now - waiter->idle_since) / 2);
}

/* 0 if the thread has to arm again first. */
static uint64_t sleep_limit(Waiter *waiter)
{
    const uint64_t now = clock_nanoseconds();
    ask_if_due(waiter, now);
    uint64_t limit = size_min(waiter->sleep_limit, waiter->laggards ? waiter->ask_at - now : PARK_FOREVER);
    if (!waiter->fenced)
        limit = size_min(limit, now < waiter->sleep_at + UNFENCED_NANOSECONDS ? UNFENCED_NANOSECONDS
                                                                              : doorbells_fence_if_due(now));
    if (limit && waiter->fallback)
        limit = size_min(limit, tidy_if_due(now));
    return limit && progress_on_sleep ? size_min(limit, progress_on_sleep(waiter->waiting_since)) : limit;
}

/* A sleep that times out leads straight to the next, so that the thread does not pass for attending. */
static COLD void go_to_sleep(Waiter *waiter, unsigned own)
{
    waiter->armed = false;
    if (waiter->topic != waiter->armed_topic || progress_run_callbacks(waiter))
        return;
    const uint64_t limit = sleep_limit(waiter);
    if (limit) {
        endpoint_count_event(own, COUNTER_SLEEPS);
        if (poll_network())
            poll_network()->before_sleep();
        /* Arming again at once would make a busy neighbour pay for a wake-up each message. */
        if (park_sleep(&doorbells[own].futex, waiter->futex, limit)) {
            const uint64_t now = clock_nanoseconds();
            waiter->sleep_at = now + polling_nanoseconds() / AFTER_WAKE_DIVISOR;
            ask_soon(waiter, now);
            return;
        }
    }
    arm(waiter, own);
}

/* Not at the first: a thread that sleeps is not moved to an idle core, and tends to wake beside its waker. */
static void note_lost_yield(uint64_t from, uint64_t to)
{
    if (from - last_lost_at > 2 * (uint64_t)NO_YIELDS_NANOSECONDS)
        first_lost_at = from;
    last_lost_at = to;
    if (to - first_lost_at > BALANCING_NANOSECONDS)
        no_yields_until = to + NO_YIELDS_NANOSECONDS;
}

static bool others_have_polled(unsigned own)
{
    static THREAD_LOCAL uint32_t polls_before;
    uint32_t polls = 0;
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++) {
        uint32_t seen = 0;
        if (endpoint != own)
            endpoint_was_polled(endpoint, &seen);
        polls += seen;
    }
    const bool changed = polls != polls_before;
    polls_before = polls;
    return changed;
}

static void yield(unsigned own, uint64_t now)
{
    sched_yield();
    const uint64_t away = clock_nanoseconds() - now;
    /* If other threads have been polling meanwhile, it was their turn, and they will yield too. */
    const bool lost = away > YIELD_LOST_NANOSECONDS && !others_have_polled(own);
    core_shared = away > YIELD_ALONE_NANOSECONDS && !lost;
    if (lost)
        note_lost_yield(now, now + away);
}

/* Waking from a fast network costs hundreds of its messages, so a thread whose core nobody else wants polls
 * on, until that cost is small beside the wait. */
static bool keeps_polling(const Waiter *waiter, uint64_t now)
{
    return poll_network() && poll_network()->fast && !core_shared && !endpoints_config.crowded &&
           now - waiter->idle_since < polling_nanoseconds() * OWN_CORE_FACTOR;
}

static NOINLINE void rest(Waiter *waiter, unsigned own)
{
    const uint64_t now = clock_nanoseconds();
    if (waiter->idle_polls != RESTING) {
        waiter->idle_since = now;
        ask_soon(waiter, now);
    }
    ask_if_due(waiter, now);
    if (waiter->idle_polls != RESTING || keeps_polling(waiter, now))
        waiter->sleep_at = now + polling_nanoseconds();
    waiter->idle_polls = RESTING;
    if (!waiter->waiting_since)
        waiter->waiting_since = now;
    /* A program that has asked for long polling gets it, whatever its yields cost. */
    if (now >= waiter->sleep_at || (now < no_yields_until && polling_nanoseconds() < NO_YIELDS_NANOSECONDS)) {
        waiter->sleep_at = size_min(waiter->sleep_at, now);
        arm(waiter, own);
        if (waiter->armed || !waiter->idle_polls)
            return;
    }
    yield(own, now);
}

static ALWAYS_INLINE unsigned spin_limit(void)
{
    if (poll_network() && !poll_network()->fast)
        return core_shared ? 1 : SPINS_SHARING;
    if (!core_shared)
        return SPINS_MAX;
    return endpoints_config.crowded ? 0 : SPINS_SHARING;
}

void waiter_step(Waiter *waiter)
{
    const unsigned own = endpoint_of_thread();
    if (UNLIKELY(waiter->armed)) {
        go_to_sleep(waiter, own);
        return;
    }
    if (poll_own(own, waiter->topic, waiter->idle_polls, true) & POLL_WORKED ||
        progress_run_callbacks(waiter)) {
        waiter->idle_polls = 0;
        return;
    }
    if (!waiter->idled)
        poll_note_waiting(own, true);
    waiter->idled = true;
    if (waiter->idle_polls < spin_limit()) {
        waiter->idle_polls++;
        atomic_load_explicit(&poll_sources[0], memory_order_relaxed)->spin();
    } else {
        rest(waiter, own);
    }
}

/* A loop of calls may wait for something that rings no doorbell, so it cannot sleep for long. */
static void give_way(uint64_t now)
{
    if (now >= no_yields_until)
        yield(thread_endpoint, now);
    else
        nanosleep(&(struct timespec){0, NAP_NANOSECONDS}, NULL);
}

static void rest_between_tests(Topic topic, uint64_t *ask_at)
{
    const uint64_t now = clock_nanoseconds();
    if (*ask_at && now >= *ask_at)
        ask_for_help(thread_endpoint, topic);
    if (now >= *ask_at)
        *ask_at = now + ASK_NANOSECONDS;
    give_way(now);
}

bool progress_poll(Topic topic)
{
    static THREAD_LOCAL unsigned idle_tests;
    static THREAD_LOCAL uint64_t ask_at;
    const bool worked = progress_poll_once(topic);
    if (!worked && ++idle_tests <= spin_limit())
        return false;
    idle_tests = 0;
    if (worked)
        ask_at = 0;
    else
        rest_between_tests(topic, &ask_at);
    return worked;
}

/* These calls may be doing useful work, so the clock bounds what polls and yields take from it. */
NOINLINE void progress_poll_overdue(bool yielding)
{
    static THREAD_LOCAL uint64_t polled_at, running_since;
    const uint64_t now = clock_nanoseconds(), gap = now - polled_at;
    progress_calls_left = CALLS_BETWEEN_CLOCKS;
    if (gap < PASSING_POLL_NANOSECONDS)
        return;
    tidy_if_due(now);
    const bool worked = progress_poll_once(TOPIC_NONE);
    const bool slow = gap > PASSING_SLOW_NANOSECONDS;
    if (worked || slow) {
        running_since = now;
    } else if (yielding &&
               now - running_since > (core_shared ? PASSING_SHARED_NANOSECONDS : PASSING_ALONE_NANOSECONDS)) {
        give_way(now);
        running_since = clock_nanoseconds();
    }
    polled_at = clock_nanoseconds();
    if (slow)
        progress_calls_left = 0;
}
