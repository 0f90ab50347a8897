/* Polls endpoints: a thread's own, those that feed it, and those that nobody attends, without which correct
 * programs would deadlock. Pollers never queue for a lock. Any thread may enter. */
#include "endpoints/progress/poll.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/settings.h"
#include "endpoints/progress/counters.h"

enum {
    IDLE_POLLS_BETWEEN_CLOCKS = 16,
    POLLS_BETWEEN_CLOCKS = 256,
    BUSY_SWEEP_RATIO = 20, /* a thread that has work of its own sweeps so much more seldom */
    SWEEP_SHARE = 8,       /* sweeps take at most one part in so many of a core */
    SWEEP_LEASE_NANOSECONDS = 10000000,
    TIDY_NANOSECONDS = 500000000,
    FEEDERS = 4,
    IDLE_POLLS_BETWEEN_FEEDERS = 4,
    FEEDER_POLLS = 1024 /* that may find nothing before a feeder is dropped */
};

typedef struct {
    /* Written by the endpoint's threads, and read now and then by those that look for unattended endpoints. */
    OWN_LINE_PAIR _Atomic uint32_t polls;
    _Atomic bool waiting;
    const void *_Atomic poller;

    /* Hints, so races on them are harmless. */
    OWN_LINE struct {
        _Atomic uint16_t endpoint, polls_left;
    } feeders[FEEDERS];
} Attendance;

const PollSource *_Atomic poll_sources[POLL_SOURCES_MAX];
Counters endpoint_counters[ENDPOINTS_MAX];
THREAD_LOCAL bool progress_batched;

static Attendance attendance[ENDPOINTS_MAX];

static struct {
    OWN_LINE_PAIR _Atomic uint64_t ended_at; /* the last sweep; in the future while one is under way */
    _Atomic uint32_t seen[ENDPOINTS_MAX];    /* each endpoint's polls then */
} sweeps;

static struct {
    OWN_LINE_PAIR _Atomic uint64_t due;
} tidying;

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
    if (LIKELY(!PEEK(driven_operations[endpoint].count)))
        return outcome;
    const Advance advance = operations_advance(endpoint);
    return outcome | (advance == ADVANCE_MOVED ? POLL_WORKED : advance == ADVANCE_BUSY ? POLL_BUSY : POLL_IDLE);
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

void poll_note_waiting(unsigned endpoint, bool waiting)
{
    POKE(attendance[endpoint].waiting, waiting);
}

void progress_note_feeder(unsigned endpoint, unsigned feeder)
{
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
    }
}

/* A network's feeder counts as attended, or the helper thread would be woken for each of its packets. */
static unsigned poll_feeders(unsigned endpoint)
{
    unsigned outcome = POLL_IDLE;
    for (unsigned i = 0; i < FEEDERS; i++) {
        const unsigned left = PEEK(attendance[endpoint].feeders[i].polls_left);
        const unsigned feeder = PEEK(attendance[endpoint].feeders[i].endpoint);
        if (LIKELY(!left))
            continue;
        unsigned found = POLL_IDLE;
        if (feeder != endpoint && !PEEK(attendance[feeder].waiting)) {
            if (poll_network())
                count_poll(feeder);
            found = poll_as_guest(feeder) & POLL_WORKED;
        }
        POKE(attendance[endpoint].feeders[i].polls_left, found ? FEEDER_POLLS : left - 1);
        outcome |= found;
    }
    return outcome;
}

/* An endpoint whose doorbell is armed, fenced and silent needs no poll, so its lock is left alone. */
static bool is_quiet(unsigned endpoint)
{
    return doorbell_stage(atomic_load(&doorbells[endpoint].state)) == DOORBELL_QUIET && !poll_network();
}

static unsigned sweep_endpoint(unsigned endpoint, bool *wants_fence)
{
    if (is_quiet(endpoint))
        return POLL_IDLE;
    uint32_t seen = PEEK(sweeps.seen[endpoint]);
    const bool polled = endpoint_was_polled(endpoint, &seen);
    if (polled)
        POKE(sweeps.seen[endpoint], seen);
    if (polled || PEEK(attendance[endpoint].waiting))
        return POLL_IDLE;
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
static NOINLINE unsigned sweep_if_due(unsigned own, bool idle)
{
    const uint64_t now = clock_nanoseconds();
    poll_tidy_if_due(now);
    const uint64_t period = (uint64_t)setting_sweep_microseconds * 1000 * (idle ? 1 : BUSY_SWEEP_RATIO);
    uint64_t ended_at = PEEK(sweeps.ended_at);
    if (PEEK(endpoint_count) == 1 || now < ended_at + period ||
        !atomic_compare_exchange_strong(&sweeps.ended_at, &ended_at, now + SWEEP_LEASE_NANOSECONDS))
        return POLL_IDLE;
    unsigned outcome = POLL_IDLE;
    bool wants_fence = false;
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++) {
        if (endpoint != own && sweep_endpoint(endpoint, &wants_fence) & POLL_WORKED) {
            progress_note_feeder(own, endpoint);
            outcome = POLL_WORKED;
        }
    }
    const uint64_t end = clock_nanoseconds();
    POKE(sweeps.ended_at, outcome ? end : end + size_min((end - now) * SWEEP_SHARE, SWEEP_LEASE_NANOSECONDS));
    if (wants_fence)
        doorbells_fence_if_due(end);
    return outcome;
}

static COLD void take_over(unsigned endpoint)
{
    if (atomic_exchange_explicit(&attendance[endpoint].poller, &thread_token, memory_order_relaxed))
        endpoint_count_event(endpoint, COUNTER_HANDOVERS);
}

static ALWAYS_INLINE unsigned poll_attending(unsigned endpoint)
{
    count_poll(endpoint);
    if (UNLIKELY(PEEK(attendance[endpoint].poller) != &thread_token))
        take_over(endpoint);
    return poll_endpoint(endpoint);
}

static NOINLINE unsigned poll_topic(unsigned own, Topic topic)
{
    if (topic < ENDPOINTS_MAX)
        return poll_attending(topic) | poll_feeders(topic);
    unsigned outcome = POLL_IDLE;
    for (unsigned endpoint = 0; topic == TOPIC_ANY_ENDPOINT && endpoint < endpoint_count; endpoint++) {
        if (endpoint != own && !is_quiet(endpoint) &&
            !PEEK(attendance[endpoint].waiting))
            outcome |= poll_as_guest(endpoint);
    }
    return outcome;
}

unsigned poll_own(unsigned endpoint, Topic topic, unsigned idle_polls)
{
    progress_batched = false;
    unsigned outcome = poll_attending(endpoint);
    if (UNLIKELY(topic != endpoint && topic != TOPIC_NONE))
        outcome |= poll_topic(endpoint, topic);
    const bool idle = !(outcome & POLL_WORKED);
    if (idle && idle_polls % IDLE_POLLS_BETWEEN_FEEDERS == IDLE_POLLS_BETWEEN_FEEDERS - 1)
        outcome |= poll_feeders(endpoint);
    if (idle && idle_polls % IDLE_POLLS_BETWEEN_CLOCKS == IDLE_POLLS_BETWEEN_CLOCKS - 1)
        outcome |= sweep_if_due(endpoint, true);
    else if (UNLIKELY(PEEK(attendance[endpoint].polls) % POLLS_BETWEEN_CLOCKS == 0))
        outcome |= sweep_if_due(endpoint, false);
    return outcome;
}

/* A program may test seldom and count on each test to move everything, so each looks as far as a long wait does. */
bool progress_poll_once(Topic topic)
{
    static THREAD_LOCAL unsigned polls;
    const unsigned own = endpoint_of_thread();
    return poll_own(own, topic, PEEK(endpoint_count) == 1 ? ++polls : UINT32_MAX) & POLL_WORKED;
}

void progress_flush_batched(void)
{
    poll_own(endpoint_of_thread(), TOPIC_NONE, 0);
}

void progress_tidy_soon(void)
{
    POKE(tidying.due, 0);
}

uint64_t poll_tidy_if_due(uint64_t now)
{
    uint64_t due = PEEK(tidying.due);
    if (now < due || !atomic_compare_exchange_strong(&tidying.due, &due, now + TIDY_NANOSECONDS))
        return TIDY_NANOSECONDS;
    bool more = false;
    for (unsigned i = 0; i < POLL_SOURCES_MAX; i++) {
        const PollSource *source = poll_sources[i];
        more |= source && source->tidy && source->tidy();
    }
    return more ? TIDY_NANOSECONDS : PARK_FOREVER;
}
