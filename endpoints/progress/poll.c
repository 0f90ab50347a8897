/* Polls endpoints: a thread's own, those that feed it, and those that nobody attends, without which correct
 * programs would deadlock. Pollers never queue for a lock. Any thread may enter. */
#include "endpoints/progress/poll.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/settings.h"
#include "endpoints/progress/counters.h"
#include "endpoints/progress/underway.h"

#include <sched.h>

enum {
    IDLE_POLLS_BETWEEN_CLOCKS = 16,
    POLLS_BETWEEN_CLOCKS = 256,
    BUSY_SWEEP_RATIO = 20, /* a thread that has work of its own sweeps so much more seldom */
    SWEEP_SHARE = 8,       /* sweeps take at most one part in so many of a core */
    SWEEP_LEASE_NANOSECONDS = 10000000,
    SWEEP_FENCE_NANOSECONDS = 1000000000, /* all that a sweep's heavy fence buys is cheaper sweeps */
    FEEDERS = 4,
    IDLE_POLLS_BETWEEN_FEEDERS = 4,
    FEEDER_POLLS = 1024,     /* that may find nothing before a feeder is dropped */
    FEEDER_OWN_POLL_COST = 4 /* in those, of each poll by the feeder's own threads */
};

typedef enum { SWEEP_IDLE, SWEEP_BUSY, SWEEP_DRAINING } Sweep;

/* Hints, so races on them are harmless. */
typedef struct {
    _Atomic uint16_t endpoint, polls_left;
    _Atomic uint32_t seen;
    _Atomic bool attended; /* so what is found there is its own threads' work, and no reason to stay */
} Feeder;

typedef struct {
    /* Written by the endpoint's threads, and read now and then by those that look for unattended endpoints.
     */
    OWN_LINE_PAIR _Atomic uint32_t polls;
    _Atomic uint32_t left_at; /* that count of polls */
    _Atomic bool waiting;
    const void *_Atomic poller;

    OWN_LINE Feeder feeders[FEEDERS];
} Attendance;

const PollSource *_Atomic poll_sources[POLL_SOURCES_MAX];
Counters endpoint_counters[ENDPOINTS_MAX];
THREAD_LOCAL bool progress_batched;
THREAD_LOCAL int progress_calls_left;

static Attendance attendance[ENDPOINTS_MAX];
static const char asking_token; /* a poller that is no thread: see poll_request_asking */

static struct {
    OWN_LINE_PAIR _Atomic uint64_t ended_at; /* the last sweep; in the future while one is under way */
    _Atomic uint64_t fence_due;
    _Atomic uint32_t seen[ENDPOINTS_MAX]; /* each endpoint's polls then */
} sweeps;

#define PEEK(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define POKE(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)

static ALWAYS_INLINE unsigned poll_transports(unsigned endpoint)
{
    unsigned outcome = PEEK(poll_sources[0])->poll(endpoint);
    const PollSource *network = poll_network();
    if (UNLIKELY(network))
        outcome |= network->poll(endpoint);
    operations_resume();
    return outcome;
}

static ALWAYS_INLINE unsigned poll_endpoint(unsigned endpoint)
{
    const unsigned outcome = poll_transports(endpoint);
    if (LIKELY(!operations_can_advance(endpoint)))
        return outcome;
    const Advance advance = operations_advance(endpoint);
    return outcome | (advance == ADVANCE_MOVED  ? POLL_WORKED
                      : advance == ADVANCE_BUSY ? POLL_BUSY
                                                : POLL_IDLE);
}

unsigned progress_drain(unsigned endpoint)
{
    return poll_transports(endpoint);
}

NOINLINE unsigned poll_as_guest(unsigned endpoint)
{
    return poll_endpoint(endpoint);
}

static ALWAYS_INLINE void count_poll(unsigned endpoint)
{
    POKE(attendance[endpoint].polls, PEEK(attendance[endpoint].polls) + 1);
}

bool endpoint_was_polled(unsigned endpoint, uint32_t *seen)
{
    const uint32_t before = *seen;
    *seen = PEEK(attendance[endpoint].polls);
    return *seen != before;
}

bool endpoint_is_attended(unsigned endpoint, Observation *last, uint64_t now)
{
    if (endpoint_was_polled(endpoint, &last->polls))
        last->attended_until = now + (uint64_t)setting_sweep_microseconds * 1000;
    return now < last->attended_until && last->polls != PEEK(attendance[endpoint].left_at);
}

bool endpoint_is_occupied(unsigned endpoint)
{
    return PEEK(attendance[endpoint].waiting) || PEEK(underway[endpoint].copying) ||
           operations_are_running(endpoint);
}

void poll_note_leaving(unsigned endpoint)
{
    POKE(attendance[endpoint].left_at, PEEK(attendance[endpoint].polls));
}

/* A channel that has carried a request to send carries its fragments too, however late the match. */
bool progress_ask_for_help(unsigned endpoint, bool waiting)
{
    const PollSource *node = PEEK(poll_sources[0]);
    bool lagging = node->ask_for_help(endpoint, waiting);
    for (unsigned word = 0; word < COUNT_OF(underway->carriers); word++) {
        _Atomic uint64_t *carriers = &underway[endpoint].carriers[word];
        for (uint64_t left = *carriers ? atomic_exchange(carriers, 0) : 0; left; left &= left - 1) {
            const unsigned carrier = 64 * word + (unsigned)__builtin_ctzll(left);
            if (underway[endpoint].transfers)
                underway_note_carrier(endpoint, carrier);
            lagging |= node->ask_for_help(carrier, waiting);
        }
    }
    return lagging;
}

/* Polls compare their thread with the last poller anyway, so they look for this at no cost. */
void poll_request_asking(unsigned endpoint)
{
    POKE(attendance[endpoint].poller, &asking_token);
}

void poll_note_waiting(unsigned endpoint, bool waiting)
{
    POKE(attendance[endpoint].waiting, waiting);
}

void progress_note_feeder(unsigned endpoint, unsigned feeder)
{
    if (feeder == endpoint)
        return;
    Attendance *self = &attendance[endpoint];
    unsigned weakest = 0;
    for (unsigned i = 0; i < FEEDERS; i++) {
        if (PEEK(self->feeders[i].endpoint) == feeder) {
            weakest = i;
            break;
        }
        if (PEEK(self->feeders[i].polls_left) < PEEK(self->feeders[weakest].polls_left))
            weakest = i;
    }
    if (PEEK(self->feeders[weakest].endpoint) != feeder ||
        PEEK(self->feeders[weakest].polls_left) < FEEDER_POLLS / 2) {
        POKE(self->feeders[weakest].endpoint, (uint16_t)feeder);
        POKE(self->feeders[weakest].polls_left, FEEDER_POLLS);
        POKE(self->feeders[weakest].seen, PEEK(attendance[feeder].polls));
        POKE(self->feeders[weakest].attended, false);
    }
}

/* A network's feeder counts as attended during a wait, or the helper thread would be woken for each of its
 * packets. Between tests the helper serves it sooner than the next test would. */
static unsigned poll_feeder(Feeder *feeder, unsigned left, bool waiting)
{
    const unsigned endpoint = PEEK(feeder->endpoint);
    uint32_t seen = PEEK(attendance[endpoint].polls);
    const uint32_t own_polls = seen - PEEK(feeder->seen);
    left -= (unsigned)size_min(left, 1 + (size_t)own_polls * FEEDER_OWN_POLL_COST);
    const bool leave_it = !left || PEEK(attendance[endpoint].waiting) || (own_polls && waiting);
    if (!leave_it && waiting && poll_network())
        POKE(attendance[endpoint].polls, ++seen);
    const unsigned found = leave_it ? POLL_IDLE : poll_as_guest(endpoint) & POLL_WORKED;
    const bool attended = own_polls || PEEK(feeder->attended);
    POKE(feeder->seen, seen);
    POKE(feeder->attended, attended);
    POKE(feeder->polls_left, (uint16_t)(found && !attended ? FEEDER_POLLS : left));
    return found;
}

static unsigned poll_feeders(unsigned endpoint, bool waiting)
{
    unsigned outcome = POLL_IDLE;
    for (unsigned i = 0; i < FEEDERS; i++) {
        Feeder *feeder = &attendance[endpoint].feeders[i];
        const unsigned left = PEEK(feeder->polls_left);
        if (UNLIKELY(left))
            outcome |= poll_feeder(feeder, left, waiting);
    }
    return outcome;
}

/* An endpoint whose doorbell is armed, fenced and silent needs no poll, so its lock is left alone. */
static bool is_quiet(unsigned endpoint)
{
    return doorbell_stage(atomic_load(&doorbells[endpoint].state)) == DOORBELL_QUIET && !poll_network();
}

static unsigned sweep_endpoint(unsigned endpoint, Sweep sweep, bool *wants_fence)
{
    if (is_quiet(endpoint))
        return POLL_IDLE;
    uint32_t seen = PEEK(sweeps.seen[endpoint]);
    const bool polled = endpoint_was_polled(endpoint, &seen);
    if (polled)
        POKE(sweeps.seen[endpoint], seen);
    if (polled || PEEK(attendance[endpoint].waiting))
        return POLL_IDLE;
    if (sweep == SWEEP_DRAINING)
        return progress_drain(endpoint);
    if (poll_network())
        return poll_as_guest(endpoint);
    const uint32_t state = doorbell_arm((Topic)endpoint);
    const unsigned outcome = poll_as_guest(endpoint);
    if (outcome == POLL_IDLE && doorbell_stage(state) == DOORBELL_FENCED)
        doorbell_note_quiet(endpoint, state);
    *wants_fence |= outcome == POLL_IDLE && doorbell_stage(state) == DOORBELL_ARMED;
    return outcome;
}

/* One thread sweeps at a time, on a lease, so that one that loses its core holds nobody up for long. */
static NOINLINE unsigned sweep_if_due(unsigned own, Sweep sweep)
{
    const uint64_t now = clock_nanoseconds();
    if (sweep != SWEEP_DRAINING)
        tidy_if_due(now);
    const uint64_t period =
        (uint64_t)setting_sweep_microseconds * 1000 * (sweep == SWEEP_IDLE ? 1 : BUSY_SWEEP_RATIO);
    uint64_t ended_at = PEEK(sweeps.ended_at);
    if (PEEK(endpoint_count) == 1 || now < ended_at + period ||
        !atomic_compare_exchange_strong(&sweeps.ended_at, &ended_at, now + SWEEP_LEASE_NANOSECONDS))
        return POLL_IDLE;
    unsigned outcome = POLL_IDLE;
    bool wants_fence = false;
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++) {
        if (endpoint != own && sweep_endpoint(endpoint, sweep, &wants_fence) & POLL_WORKED) {
            progress_note_feeder(own, endpoint);
            outcome = POLL_WORKED;
        }
    }
    const uint64_t end = clock_nanoseconds();
    POKE(sweeps.ended_at, outcome ? end : end + size_min((end - now) * SWEEP_SHARE, SWEEP_LEASE_NANOSECONDS));
    if (wants_fence && end >= PEEK(sweeps.fence_due) && !doorbells_fence_if_due(end))
        POKE(sweeps.fence_due, end + SWEEP_FENCE_NANOSECONDS);
    return outcome;
}

void progress_drain_for_sender(void)
{
    progress_drain(thread_endpoint);
    if (PEEK(endpoint_count) > 1)
        sweep_if_due(thread_endpoint, SWEEP_DRAINING);
}

static COLD void take_over(unsigned endpoint)
{
    const void *last =
        atomic_exchange_explicit(&attendance[endpoint].poller, &thread_token, memory_order_relaxed);
    if (last == &asking_token)
        progress_ask_for_help(endpoint, true);
    else if (last)
        endpoint_count_event(endpoint, COUNTER_HANDOVERS);
}

static ALWAYS_INLINE unsigned poll_attending(unsigned endpoint)
{
    count_poll(endpoint);
    if (UNLIKELY(PEEK(attendance[endpoint].poller) != &thread_token))
        take_over(endpoint);
    return poll_endpoint(endpoint);
}

static NOINLINE unsigned poll_topic(unsigned own, Topic topic, bool waiting)
{
    if (topic < ENDPOINTS_MAX)
        return poll_attending(topic) | poll_feeders(topic, waiting);
    unsigned outcome = POLL_IDLE;
    for (unsigned endpoint = 0; topic == TOPIC_ANY_ENDPOINT && endpoint < endpoint_count; endpoint++) {
        if (endpoint != own && !is_quiet(endpoint) && !PEEK(attendance[endpoint].waiting))
            outcome |= poll_as_guest(endpoint);
    }
    return outcome;
}

unsigned poll_own(unsigned endpoint, Topic topic, unsigned idle_polls, bool waiting)
{
    progress_batched = false;
    progress_calls_left = CALLS_BETWEEN_CLOCKS;
    unsigned outcome = poll_attending(endpoint);
    if (UNLIKELY(topic != endpoint && topic != TOPIC_NONE))
        outcome |= poll_topic(endpoint, topic, waiting);
    const bool idle = !(outcome & POLL_WORKED);
    if (idle && idle_polls % IDLE_POLLS_BETWEEN_FEEDERS == IDLE_POLLS_BETWEEN_FEEDERS - 1)
        outcome |= poll_feeders(endpoint, waiting);
    if (idle && idle_polls % IDLE_POLLS_BETWEEN_CLOCKS == IDLE_POLLS_BETWEEN_CLOCKS - 1)
        outcome |= sweep_if_due(endpoint, SWEEP_IDLE);
    else if (UNLIKELY(PEEK(attendance[endpoint].polls) % POLLS_BETWEEN_CLOCKS == 0))
        outcome |= sweep_if_due(endpoint, SWEEP_BUSY);
    return outcome;
}

static ALWAYS_INLINE bool is_helped(unsigned own, Topic topic)
{
    return underway[own].helped || (topic < ENDPOINTS_MAX && underway[topic].helped);
}

/* A test is to find done whatever it would have done itself, had the helper thread not been there first. */
static COLD unsigned poll_after_helper(unsigned own, Topic topic)
{
    while (!thread_is_helper && is_helped(own, topic))
        sched_yield();
    return poll_own(own, topic, 0, false);
}

/* A program may test seldom and count on each test to move everything, so each looks as far as a long wait
 * does. */
bool progress_poll_once(Topic topic)
{
    static THREAD_LOCAL unsigned polls;
    const unsigned own = endpoint_of_thread();
    unsigned outcome = poll_own(own, topic, PEEK(endpoint_count) == 1 ? ++polls : UINT32_MAX, false);
    if (UNLIKELY(outcome & POLL_BUSY || is_helped(own, topic)))
        outcome |= poll_after_helper(own, topic);
    return outcome & POLL_WORKED;
}

void progress_flush_batched(void)
{
    poll_own(endpoint_of_thread(), TOPIC_NONE, 0, false);
}
