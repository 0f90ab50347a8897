/* Waiting: spin, then yield, then sleep. Any thread may enter.
 *
 * A thread sleeps in two steps. It arms: reads the futex, sets its endpoints in the arena's `sleeping`
 * word, fences heavily and polls. Its caller then tests the condition once more, and the next step sleeps.
 * Whoever stores after that sees the word and changes the futex.
 *
 * One sleeper, the watchman, also arms the endpoints that nobody polls, and times its sleep while there are
 * others, whose threads may leave. tests/models/sleep.pml checks this. */
#include "endpoints/base/clock.h"
#include "endpoints/net/net.h"
#include "endpoints/poll.h"
#include "endpoints/settings.h"
#include "endpoints/shm/warming.h"

#include <sched.h>

enum {
    SPINS_MAX = 256,
    SPINS_SHARING = 64,
    YIELD_ALONE_NANOSECONDS = 2500,   /* a yield that takes longer has let another thread run */
    YIELD_LOST_NANOSECONDS = 1000000, /* one that takes longer has let a thread use up its time slice */
    NO_YIELDS_NANOSECONDS = 50000000,
    BALANCING_NANOSECONDS = 20000000, /* within which the kernel parts two busy threads, if a core is idle */
    WATCH_NANOSECONDS = 2000000,
    AFTER_WAKE_DIVISOR = 8
};

#define FUTEX_VACANCY ((uint32_t)1 << 31)

uint64_t (*progress_on_sleep)(uint64_t waiting_since);

static _Atomic bool watchman;
static THREAD_LOCAL bool core_shared;
/* A thread that computes keeps a core that is yielded to it, but has to give way to one that is woken. */
static THREAD_LOCAL uint64_t no_yields_until;
static THREAD_LOCAL uint64_t first_lost_at, last_lost_at; /* of the latest series of lost yields */

void progress_wake(EndpointSet set)
{
    park_light_fence(park_asymmetric);
    arena_wake_if_asleep(arena_self.header, set);
}

void progress_wake_peer(Peer *peer, uint32_t key)
{
    park_light_fence(peer->shm->asymmetric);
    ArenaHeader *header = peer->shm->header;
    if (UNLIKELY(atomic_load_explicit(&header->sleeping, memory_order_relaxed)))
        arena_wake_if_asleep(header, (EndpointSet)1 << key % peer->endpoint_count);
}

void completion_signal(Completion *completion, Result result)
{
    completion_finish(completion, result);
}

void completion_wait(const Completion *completion)
{
    Waiter waiter = waiter_start(completion->endpoints);
    while (!completion_done(completion))
        waiter_step(&waiter);
    waiter_finish(&waiter);
}

void waiter_resign(Waiter *waiter)
{
    waiter->watching = waiter->armed = false;
    atomic_store(&watchman, false);
    park_wake(&arena_self.header->futex, FUTEX_VACANCY, 1);
}

static void watch_if_vacant(Waiter *waiter)
{
    waiter->watching = waiter->watching || !atomic_exchange(&watchman, true);
}

static void arm(Waiter *waiter)
{
    ArenaHeader *header = arena_self.header;
    const uint32_t ticket = atomic_load(&header->futex);
    watch_if_vacant(waiter);
    EndpointSet set = waiter->endpoints;
    if (waiter->watching)
        set |= endpoints_all() & ~poll_attended(waiter->endpoints);
    /* After a sleep that only timed out, the last fence still holds. */
    const bool fenced = ticket == waiter->ticket && !(set & ~waiter->armed_endpoints);
    atomic_fetch_or(&header->sleeping, set);
    if (!fenced)
        park_heavy_fence();
    waiter->ticket = ticket;
    waiter->armed_endpoints = set;
    const unsigned outcome = poll_as_guest(set);
    waiter->armed = outcome == POLL_IDLE;
    if (outcome & POLL_WORKED)
        waiter->idle_polls = 0;
}

static uint64_t polling_nanoseconds(void)
{
    return (uint64_t)setting_sleep_microseconds * 1000;
}

static COLD void go_to_sleep(Waiter *waiter)
{
    waiter->armed = false;
    if (waiter->endpoints & ~waiter->armed_endpoints)
        return;
    uint64_t limit = progress_on_sleep ? progress_on_sleep(waiter->waiting_since) : PARK_FOREVER;
    if (waiter->watching && (endpoints_all() & ~waiter->armed_endpoints) && limit > WATCH_NANOSECONDS)
        limit = WATCH_NANOSECONDS;
    atomic_fetch_add_explicit(&endpoint_first(waiter->endpoints)->sleeps, 1, memory_order_relaxed);
    if (atomic_load_explicit(&net_open_ports, memory_order_relaxed))
        net_before_sleep();
    const uint32_t bits = arena_futex_bits(waiter->armed_endpoints) | (waiter->watching ? 0 : FUTEX_VACANCY);
    /* Arming again at once would make a busy neighbour on the endpoint pay for a wake-up each message. */
    if (park_sleep(&arena_self.header->futex, waiter->ticket, bits, limit))
        waiter->sleep_at = clock_nanoseconds() + polling_nanoseconds() / AFTER_WAKE_DIVISOR;
    watch_if_vacant(waiter); /* this may be the one sleeper that was told, so it has to pass the word on */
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

static NOINLINE void rest(Waiter *waiter, bool first)
{
    const uint64_t now = clock_nanoseconds();
    if (first)
        waiter->sleep_at = now + polling_nanoseconds();
    if (!waiter->waiting_since)
        waiter->waiting_since = now;
    if (now >= waiter->sleep_at || now < no_yields_until) {
        arm(waiter);
        if (waiter->armed || !waiter->idle_polls)
            return;
    }
    sched_yield();
    const uint64_t away = clock_nanoseconds() - now;
    /* If other threads have been polling meanwhile, it was their turn, and they will yield too. */
    const bool lost = away > YIELD_LOST_NANOSECONDS && !poll_attended(waiter->endpoints);
    core_shared = away > YIELD_ALONE_NANOSECONDS && !lost;
    if (lost)
        note_lost_yield(now, now + away);
}

static ALWAYS_INLINE unsigned spin_limit(void)
{
    if (atomic_load_explicit(&net_open_ports, memory_order_relaxed)) /* each poll is a system call */
        return core_shared ? 1 : SPINS_SHARING;
    if (!core_shared)
        return SPINS_MAX;
    return endpoints_config.crowded ? 0 : SPINS_SHARING;
}

void waiter_step(Waiter *waiter)
{
    if (UNLIKELY(waiter->armed)) {
        go_to_sleep(waiter);
    } else if (poll_own(waiter->endpoints) & POLL_WORKED) {
        waiter->idle_polls = 0;
    } else if (waiter->idle_polls < spin_limit()) {
        waiter->idle_polls++;
        warming.idled = true;
        if (UNLIKELY(warming.lines))
            warming_step();
        else
            cpu_relax();
    } else {
        const bool first = waiter->idle_polls != UINT32_MAX;
        waiter->idle_polls = UINT32_MAX;
        rest(waiter, first);
    }
}
