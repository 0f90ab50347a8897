/* Waiting for a lock, the single lock of the global build, and the checks of builds with assertions. */
#include "locks/lock.h"

#include "locks/park.h"

#include <ck_backoff.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

_Atomic Locking locking;
_Atomic unsigned locks_skipped;

static void await_locking(void)
{
    while (!lock_needed())
        sched_yield();
}

void lock_enable(void)
{
    for (Locking seen = atomic_load(&locking); seen < LOCKING_STARTING;) {
        if (!atomic_compare_exchange_strong(&locking, &seen, LOCKING_STARTING))
            continue;
        if (seen == LOCKING_OFF_UNFENCED)
            park_heavy_fence();
        while (atomic_load(&locks_skipped))
            sched_yield();
        locking = LOCKING_ON;
        break;
    }
    await_locking();
}

void lock_rely_on_heavy_fence(void)
{
    if (park_asymmetric)
        atomic_compare_exchange_strong(&locking, &(Locking){LOCKING_OFF}, LOCKING_OFF_UNFENCED);
}

/* A thread that has skipped a lock skips those inside it too. */
NOINLINE bool lock_skip_slowly(void)
{
    atomic_thread_fence(memory_order_seq_cst); /* pairs with the exchange in lock_enable */
    if (atomic_load(&locking) < LOCKING_STARTING || locks_skipped > 1)
        return true;
    lock_count_skipped(-1);
    await_locking();
    return false;
}

#if STRAND_LOCK_MUTEX

static void word_acquire(Lock *lock)
{
    pthread_mutex_lock(&lock->mutex);
}

#else

enum { SPINS = 6, FIRST_BACKOFF = 16, YIELDS_BEFORE_QUEUEING = 256 };

static void queue_for_ticket(Lock *lock)
{
    const uint32_t ticket = lock_word_take_ticket(lock);
    while (!lock_word_is_serving(lock, ticket))
        sched_yield();
}

static uint64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

/* Threads that keep meeting at a lock do more in turns than together, since what it guards then stays in one
 * cache. So a thread that has only just waited stands aside before it tries again, for longer each time. */
static void stand_aside(void)
{
    enum { AGAIN_NANOSECONDS = 30000, STEP_NANOSECONDS = 250, MOST_NANOSECONDS = 3000 };
    static THREAD_LOCAL uint64_t until;
    static THREAD_LOCAL uint32_t pause;
    const uint64_t now = nanoseconds();
    pause =
        now - until < AGAIN_NANOSECONDS ? (uint32_t)size_min(pause + STEP_NANOSECONDS, MOST_NANOSECONDS) : 0;
    for (until = now + pause; pause && nanoseconds() < until;)
        cpu_relax();
}

/* A queue of tickets moves at the scheduler's pace once one of its threads is descheduled, so a thread
 * joins it only after others have overtaken it for long. */
static void word_acquire(Lock *lock)
{
    ck_backoff_t backoff = FIRST_BACKOFF;
    stand_aside();
    for (int attempt = 0; attempt < SPINS + YIELDS_BEFORE_QUEUEING; attempt++) {
        if (attempt < SPINS)
            ck_backoff_eb(&backoff);
        else
            sched_yield();
        if (lock_word_try(lock))
            return;
    }
    queue_for_ticket(lock);
}

#endif

static void count_contention(Lock *lock)
{
    atomic_fetch_add_explicit(&lock->contended, 1, memory_order_relaxed);
}

NOINLINE void lock_wait(Lock *lock)
{
    word_acquire(lock);
    count_contention(lock);
}

/* In the global build every Lock stands for this one, so a thread holds it several times over. */
static struct {
    OWN_LINE Lock lock;
} global;
static THREAD_LOCAL unsigned global_depth;

bool lock_global_try(void)
{
    if (global_depth == 0 && !lock_word_try(&global.lock))
        return false;
    global_depth++;
    return true;
}

void lock_global_acquire(Lock *lock)
{
    if (lock_global_try())
        return;
    word_acquire(&global.lock);
    global_depth = 1;
    count_contention(lock);
}

void lock_global_release(void)
{
    if (--global_depth == 0)
        lock_word_release(&global.lock);
}

#ifndef NDEBUG

static _Thread_local unsigned held[LOCK_LEVELS];

static void require(bool holds, const char *fault)
{
    if (!holds) {
        char line[160]; /* not through stderr, whose lock a thread of the program may hold */
        const int length = snprintf(line, sizeof line, "strand: internal error: %.120s\n", fault);
        UNUSED const ssize_t written = write(STDERR_FILENO, line, length);
        abort();
    }
}

void lock_check_order(const Lock *lock, LockLevel level)
{
    require(atomic_load_explicit(&lock->owner, memory_order_relaxed) != held, "a lock is taken twice");
    for (unsigned higher = level + 1; higher < LOCK_LEVELS; higher++)
        require(held[higher] == 0, "locks are taken out of order");
}

void lock_check_held(const Lock *lock)
{
    if (lock_needed())
        require(atomic_load_explicit(&lock->owner, memory_order_relaxed) == held,
                "a function is called without the lock that it needs");
    else
        require(atomic_load(&locks_skipped), "a function is called without the lock that it needs");
}

void lock_note_acquired(Lock *lock, LockLevel level)
{
    atomic_store_explicit(&lock->owner, held, memory_order_relaxed);
    lock->level = level;
    held[level]++;
}

void lock_note_released(Lock *lock)
{
    require(atomic_load_explicit(&lock->owner, memory_order_relaxed) == held,
            "a lock is released by a thread that does not hold it");
    atomic_store_explicit(&lock->owner, NULL, memory_order_relaxed);
    held[lock->level]--;
}

#endif
