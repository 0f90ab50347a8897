/* The one lock of the library: a ticket lock, or what STRAND_LOCK and STRAND_GRANULARITY put in its place.
 *
 * A zeroed Lock is free and needs no destruction. Locks are not recursive. Until lock_enable() is called
 * only one thread is in the library at a time, and locks cost a count of how many are skipped.
 *
 * Taking a lock is an acquire and no more: on aarch64 an earlier store may still pass a later load. */
#pragma once

#include "locks/compiler.h"

#include <ck_spinlock.h>
#include <pthread.h>

/* A thread may wait for a lock only while all that it holds are of a lower or the same level. Locks of
 * one level need an order of their own. Builds with assertions check this. */
typedef enum {
    LOCK_OUTER, /* an MPI object's lock, held while its holder sends or posts */
    LOCK_POLL,  /* an endpoint's rings, or a worker's completions */
    LOCK_INLET,
    LOCK_MAILBOX,
    LOCK_MATCHER,
    LOCK_HANDLER, /* what packet handlers share; its holder may send packets */
    LOCK_ROUTES,
    LOCK_PEER,
    LOCK_CHANNEL,
    LOCK_WORKER,
    LOCK_POOL,
    LOCK_LEAF, /* its holder takes no other lock */
    LOCK_LEVELS
} LockLevel;

typedef struct {
#if STRAND_LOCK_MUTEX
    pthread_mutex_t mutex;
#else
    ck_spinlock_ticket_t ticket;
#endif
    _Atomic uint32_t contended; /* acquisitions that had to wait */
#ifndef NDEBUG
    LockLevel level;
    const void *_Atomic owner;
#endif
} Lock;

/* While locking is off, skipping a lock takes a full fence, unless lock_enable can fence other threads. */
typedef enum { LOCKING_OFF, LOCKING_OFF_UNFENCED, LOCKING_STARTING, LOCKING_ON } Locking;
extern _Atomic Locking locking;
extern _Atomic unsigned locks_skipped; /* that the one thread in the library would hold, were locking on */

/* Turns locking on for good. The caller holds no lock. If another thread is in the library, it waits until
 * that one would hold none either. */
void lock_enable(void);

/* Spares the fence from now on if park_start has succeeded. */
void lock_rely_on_heavy_fence(void);

/* The parts of the functions below. */
void lock_wait(Lock *lock);
bool lock_skip_slowly(void);
bool lock_global_try(void);
void lock_global_acquire(Lock *lock);
void lock_global_release(void);
void lock_check_order(const Lock *lock, LockLevel level);
void lock_note_acquired(Lock *lock, LockLevel level);
void lock_note_released(Lock *lock);
void lock_check_held(const Lock *lock);

#include "locks/lock_word.h"

static ALWAYS_INLINE bool lock_needed(void)
{
    return atomic_load_explicit(&locking, memory_order_acquire) == LOCKING_ON;
}

static ALWAYS_INLINE void lock_count_skipped(int change)
{
    atomic_store_explicit(&locks_skipped, atomic_load_explicit(&locks_skipped, memory_order_relaxed) + change,
                          memory_order_release);
}

/* Whether the caller may go on without the lock. */
static ALWAYS_INLINE bool lock_skip(void)
{
    if (LIKELY(lock_needed()))
        return false;
    lock_count_skipped(1);
    atomic_signal_fence(memory_order_seq_cst); /* pairs with the heavy fence of lock_enable */
    return LIKELY(atomic_load_explicit(&locking, memory_order_relaxed) == LOCKING_OFF_UNFENCED) ||
           lock_skip_slowly();
}

static ALWAYS_INLINE bool lock_try(Lock *lock, UNUSED LockLevel level)
{
    if (lock_skip())
        return true;
    if (!(STRAND_GRANULARITY_GLOBAL ? lock_global_try() : lock_word_try(lock)))
        return false;
#ifndef NDEBUG
    lock_note_acquired(lock, level);
#endif
    return true;
}

static ALWAYS_INLINE void lock_acquire(Lock *lock, UNUSED LockLevel level)
{
    if (lock_skip())
        return;
#ifndef NDEBUG
    lock_check_order(lock, level);
#endif
    if (STRAND_GRANULARITY_GLOBAL)
        lock_global_acquire(lock);
    else if (UNLIKELY(!lock_word_seize(lock)))
        lock_wait(lock);
#ifndef NDEBUG
    lock_note_acquired(lock, level);
#endif
}

/* How a lock was taken. */
typedef enum { HOLD_SKIPPED, HOLD_TAKEN } LockHold;

static ALWAYS_INLINE LockHold lock_hold_needed(void)
{
    return LIKELY(lock_needed()) ? HOLD_TAKEN : HOLD_SKIPPED;
}

/* lock_try for a fast path, whose thread is nearly always alone there, and which is compiled once for each
 * lock_hold_needed. It makes no call, and may fail for no reason but that it would have to. */
static ALWAYS_INLINE bool lock_try_own(Lock *lock, UNUSED LockLevel level, LockHold hold)
{
    if (hold == HOLD_SKIPPED) {
        lock_count_skipped(1);
        atomic_signal_fence(memory_order_seq_cst); /* as in lock_skip */
        if (LIKELY(atomic_load_explicit(&locking, memory_order_relaxed) == LOCKING_OFF_UNFENCED))
            return true;
        lock_count_skipped(-1);
        return false;
    }
    if (!(STRAND_GRANULARITY_GLOBAL ? lock_global_try() : lock_word_seize(lock)))
        return false;
#ifndef NDEBUG
    lock_note_acquired(lock, level);
#endif
    return true;
}

static ALWAYS_INLINE void lock_release_own(Lock *lock, LockHold hold)
{
    if (hold == HOLD_SKIPPED) {
        lock_count_skipped(-1);
        return;
    }
#ifndef NDEBUG
    lock_note_released(lock);
#endif
    if (STRAND_GRANULARITY_GLOBAL)
        lock_global_release();
    else
        lock_word_release(lock);
}

static ALWAYS_INLINE void lock_release(Lock *lock)
{
    lock_release_own(lock, lock_hold_needed());
}

/* For a `_locked` function to say which lock it needs. Builds with assertions check it. */
static ALWAYS_INLINE void lock_assert_held(UNUSED const Lock *lock)
{
#ifndef NDEBUG
    lock_check_held(lock);
#endif
}

/* Tells the processor that this is a spin loop. */
static inline void cpu_relax(void)
{
#ifdef __aarch64__
    /* CK's stall is empty here, and most cores take `yield` for a no-op. This drains the pipeline. */
    __asm__ volatile("isb" : : : "memory");
#else
    ck_pr_stall();
#endif
}
