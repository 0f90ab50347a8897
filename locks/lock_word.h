/* The bare mutual exclusion under lock.h, which alone includes this file. */
#pragma once

#include "locks/sanitizer.h"

#if STRAND_LOCK_MUTEX

static ALWAYS_INLINE bool lock_word_try(Lock *lock)
{
    return pthread_mutex_trylock(&lock->mutex) == 0;
}

static ALWAYS_INLINE bool lock_word_seize(Lock *lock)
{
    return lock_word_try(lock);
}

static ALWAYS_INLINE void lock_word_release(Lock *lock)
{
    pthread_mutex_unlock(&lock->mutex);
}

#elif defined(CK_F_SPINLOCK_TICKET_TRYLOCK) /* x86, where both counts share a word and CK's fences are free \
                                             */

/* Takes a ticket only if it is served at once. */
static ALWAYS_INLINE bool lock_word_try(Lock *lock)
{
    /* CK's own try-lock loads both halves at once, which stalls on the release's store to one of them. */
    const uint16_t *halves = (const uint16_t *)(const void *)&lock->ticket.value;
    const uint32_t serving = ck_pr_load_16(&halves[0]), free = serving * 0x10001;
    if (UNLIKELY(ck_pr_load_16(&halves[1]) != serving ||
                 !ck_pr_cas_32(&lock->ticket.value, free, free + 0x10000)))
        return false;
    ck_pr_fence_lock();
    sanitizer_acquire(lock);
    return true;
}

/* The same without a first look, for a lock that is seldom taken. */
static ALWAYS_INLINE bool lock_word_seize(Lock *lock)
{
    uint32_t free;
    __asm__ volatile("movzwl %1, %0; imull $0x10001, %0, %0" : "=r"(free) : "m"(lock->ticket.value) : "cc");
    if (UNLIKELY(!ck_pr_cas_32(&lock->ticket.value, free, free + 0x10000)))
        return false;
    ck_pr_fence_lock();
    sanitizer_acquire(lock);
    return true;
}

static inline uint32_t lock_word_take_ticket(Lock *lock)
{
    return ck_pr_faa_32(&lock->ticket.value, 1U << 16) >> 16;
}

/* If so, the caller holds the lock. */
static inline bool lock_word_is_serving(Lock *lock, uint32_t ticket)
{
    if ((uint16_t)ck_pr_load_32(&lock->ticket.value) != ticket)
        return false;
    ck_pr_fence_lock();
    sanitizer_acquire(lock);
    return true;
}

static ALWAYS_INLINE void lock_word_release(Lock *lock)
{
    sanitizer_release(lock);
    /* Only the holder writes the low half, so it needs no locked increment, which CK's has. */
    ck_pr_fence_unlock();
    __asm__ volatile("addw $1, %0" : "+m"(lock->ticket.value) : : "memory", "cc");
}

#else /* The same on CK's two counts, but not with its fences: on aarch64 each is a full barrier. */

static ALWAYS_INLINE uint32_t lock_word_serving(Lock *lock)
{
    return __atomic_load_n(&lock->ticket.position, __ATOMIC_ACQUIRE); /* pairs with lock_word_release */
}

static ALWAYS_INLINE bool lock_word_take_if_next(Lock *lock, uint32_t ticket)
{
    return __atomic_compare_exchange_n(&lock->ticket.next, &ticket, ticket + 1, false, __ATOMIC_ACQUIRE,
                                       __ATOMIC_RELAXED);
}

static ALWAYS_INLINE bool lock_word_try(Lock *lock)
{
    const uint32_t serving = lock_word_serving(lock);
    return __atomic_load_n(&lock->ticket.next, __ATOMIC_RELAXED) == serving &&
           lock_word_take_if_next(lock, serving);
}

static ALWAYS_INLINE bool lock_word_seize(Lock *lock)
{
    return lock_word_take_if_next(lock, lock_word_serving(lock));
}

static inline uint32_t lock_word_take_ticket(Lock *lock)
{
    return __atomic_fetch_add(&lock->ticket.next, 1, __ATOMIC_RELAXED);
}

static inline bool lock_word_is_serving(Lock *lock, uint32_t ticket)
{
    return lock_word_serving(lock) == ticket;
}

static ALWAYS_INLINE void lock_word_release(Lock *lock)
{
    const uint32_t served = __atomic_load_n(&lock->ticket.position, __ATOMIC_RELAXED);
    __atomic_store_n(&lock->ticket.position, served + 1, __ATOMIC_RELEASE);
}

#endif
