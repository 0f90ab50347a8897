/* Polls endpoints: a thread's own, and those that nobody attends, without which correct programs would
 * deadlock. Pollers never queue for a lock. Any thread may enter. */
#include "endpoints/poll.h"

#include "endpoints/base/clock.h"
#include "endpoints/net/net.h"
#include "endpoints/order.h"

enum {
    POLLS_BETWEEN_SWEEPS = 16,
    /* Looking at an attended endpoint costs its thread a cache miss, so that is done seldom. */
    ATTENDED_NANOSECONDS = 50000,
    TEST_SWEEP_NANOSECONDS = 2000,
    ADOPTED_POLLS = 256 /* with nothing arriving */
};

THREAD_LOCAL EndpointSet progress_batched;

static THREAD_LOCAL struct {
    uint32_t polls, adopted_polls;
    EndpointSet attended;
    Endpoint *adopted;
    uint64_t attended_until, swept_at;
    uint16_t seen[ENDPOINTS_MAX]; /* each endpoint's polls, when this thread last looked or polled */
} self;

static ALWAYS_INLINE unsigned poll_transports(Endpoint *endpoint)
{
    if (!lock_try(&endpoint->lock, LOCK_ENDPOINT))
        return POLL_BUSY;
    bool worked = shm_poll_locked(endpoint);
    if (UNLIKELY(atomic_load_explicit(&net_open_ports, memory_order_acquire) & endpoint_set(endpoint)))
        worked |= net_poll_locked(endpoint);
    Merge *merge = UNLIKELY(endpoint->unsettled) ? order_take_unsettled_locked(endpoint) : NULL;
    const bool more = merge && endpoint->unsettled;
    lock_release(&endpoint->lock);
    if (LIKELY(!merge))
        return worked ? POLL_WORKED : POLL_IDLE;
    if (more)
        progress_wake(endpoint_set(endpoint));
    order_settle(merge);
    return POLL_WORKED;
}

static ALWAYS_INLINE unsigned poll_endpoint(Endpoint *endpoint)
{
    unsigned outcome = poll_transports(endpoint);
    if (UNLIKELY(atomic_load_explicit(&endpoint->hook_count, memory_order_relaxed)))
        outcome |= hooks_run(endpoint);
    return outcome;
}

void progress_drain(unsigned endpoint)
{
    poll_transports(&endpoints[endpoint]);
}

void progress_flush_batched(void)
{
    poll_own(0);
}

NOINLINE unsigned poll_as_guest(EndpointSet set)
{
    unsigned outcome = POLL_IDLE;
    for (EndpointSet left = set & endpoints_open(); left; left &= left - 1)
        outcome |= poll_endpoint(endpoint_first(left));
    return outcome;
}

static EndpointSet look_for_pollers(EndpointSet set)
{
    EndpointSet attended = 0;
    for (EndpointSet left = set; left; left &= left - 1) {
        const Endpoint *endpoint = endpoint_first(left);
        const uint16_t polls = (uint16_t)atomic_load_explicit(&endpoint->polls, memory_order_relaxed);
        if (self.seen[endpoint->index] != polls)
            attended |= endpoint_set(endpoint);
        self.seen[endpoint->index] = polls;
    }
    return attended;
}

EndpointSet poll_attended(EndpointSet own)
{
    return look_for_pollers(endpoints_all() & ~own);
}

static NOINLINE unsigned sweep(EndpointSet own)
{
    const EndpointSet others = endpoints_open() & ~own;
    if (!others)
        return POLL_IDLE;
    const uint64_t now = clock_nanoseconds();
    const bool expired = now >= self.attended_until;
    if (expired)
        self.attended = 0;
    self.attended |= look_for_pollers(others & ~self.attended);
    if (expired)
        self.attended_until =
            now + ATTENDED_NANOSECONDS * (1 + (uint64_t)__builtin_popcountll(self.attended) / 2);
    self.swept_at = now;
    unsigned outcome = POLL_IDLE;
    for (EndpointSet left = others & ~self.attended; left; left &= left - 1) {
        Endpoint *endpoint = endpoint_first(left);
        if (!(poll_endpoint(endpoint) & POLL_WORKED))
            continue;
        outcome = POLL_WORKED;
        self.polls = POLLS_BETWEEN_SWEEPS - 1; /* there may be more to come */
        if (atomic_load_explicit(&net_open_ports, memory_order_relaxed) & endpoint_set(endpoint)) {
            self.adopted = endpoint;
            self.adopted_polls = ADOPTED_POLLS;
        }
    }
    return outcome;
}

/* Shows other threads that the endpoint is attended. */
static ALWAYS_INLINE void count_poll(Endpoint *endpoint)
{
    const uint32_t polls = atomic_load_explicit(&endpoint->polls, memory_order_relaxed) + 1;
    atomic_store_explicit(&endpoint->polls, polls, memory_order_relaxed);
    self.seen[endpoint->index] = (uint16_t)polls;
}

/* A waiting thread that finds a busy port with no thread, such as a window's at its target, polls it like its
 * own. The helper would otherwise be woken for each packet. */
static NOINLINE unsigned poll_adopted(EndpointSet own)
{
    Endpoint *endpoint = self.adopted;
    if (own & endpoint_set(endpoint) || !self.adopted_polls-- || look_for_pollers(endpoint_set(endpoint))) {
        self.adopted = NULL;
        return POLL_IDLE;
    }
    count_poll(endpoint);
    const unsigned outcome = poll_endpoint(endpoint) & POLL_WORKED;
    if (outcome)
        self.adopted_polls = ADOPTED_POLLS;
    return outcome;
}

static COLD void take_over(Endpoint *endpoint)
{
    if (atomic_exchange_explicit(&endpoint->poller, &thread_token, memory_order_relaxed))
        counter_add(&endpoint->handovers, 1);
}

unsigned poll_own(EndpointSet own)
{
    unsigned outcome = POLL_IDLE;
    if (UNLIKELY(progress_batched)) {
        own |= progress_batched;
        progress_batched = 0;
    }
    for (EndpointSet left = own & endpoints_open(); left; left &= left - 1) {
        Endpoint *endpoint = endpoint_first(left);
        count_poll(endpoint);
        if (UNLIKELY(atomic_load_explicit(&endpoint->poller, memory_order_relaxed) != &thread_token))
            take_over(endpoint);
        outcome |= poll_endpoint(endpoint);
    }
    if (UNLIKELY(self.adopted))
        outcome |= poll_adopted(own);
    if (UNLIKELY(++self.polls % POLLS_BETWEEN_SWEEPS == 0))
        outcome |= sweep(own);
    return outcome;
}

/* A program may test seldom and count on each test to move everything. */
bool progress_poll(EndpointSet set)
{
    self.adopted = NULL; /* the helper serves it sooner than the next test would */
    unsigned outcome = poll_own(set);
    if (!(outcome & POLL_WORKED) && (endpoints_open() & ~set) &&
        clock_nanoseconds() - self.swept_at > TEST_SWEEP_NANOSECONDS)
        outcome |= sweep(set);
    return outcome & POLL_WORKED;
}

bool progress_serve(EndpointSet set, EndpointSet *attended)
{
    bool worked = false;
    set &= endpoints_open();
    *attended = look_for_pollers(set);
    for (EndpointSet left = set & ~*attended; left; left &= left - 1) {
        const unsigned outcome = poll_transports(endpoint_first(left));
        worked |= outcome == POLL_WORKED;
        if (outcome == POLL_BUSY)
            *attended |= left & -left;
    }
    return worked;
}
