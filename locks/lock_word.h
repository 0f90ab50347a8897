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

#else

/* Takes a ticket only if it is served at once. */
static ALWAYS_INLINE bool lock_word_try(Lock *lock)
{
#ifdef CK_F_SPINLOCK_TICKET_TRYLOCK
    /* CK's own try-lock loads both halves at once, which stalls on the release's store to one of them. */
    const uint16_t *halves = (const uint16_t *)(const void *)&lock->ticket.value;
    const uint32_t serving = ck_pr_load_16(&halves[0]), free = serving * 0x10001;
    if (UNLIKELY(ck_pr_load_16(&halves[1]) != serving ||
                 !ck_pr_cas_32(&lock->ticket.value, free, free + 0x10000)))
        return false;
    ck_pr_fence_lock();
#else
    const unsigned serving = ck_pr_load_uint(&lock->ticket.position);
    if (ck_pr_load_uint(&lock->ticket.next) != serving ||
        !ck_pr_cas_uint(&lock->ticket.next, serving, serving + 1))
        return false;
    ck_pr_fence_lock();
#endif
    sanitizer_acquire(lock);
    return true;
}

/* The same without a first look, for a lock that is seldom taken. */
static ALWAYS_INLINE bool lock_word_seize(Lock *lock)
{
#ifdef CK_F_SPINLOCK_TICKET_TRYLOCK
    uint32_t free;
    __asm__ volatile("movzwl %1, %0; imull $0x10001, %0, %0" : "=r"(free) : "m"(lock->ticket.value) : "cc");
    if (UNLIKELY(!ck_pr_cas_32(&lock->ticket.value, free, free + 0x10000)))
        return false;
    ck_pr_fence_lock();
    sanitizer_acquire(lock);
    return true;
#else
    return lock_word_try(lock);
#endif
}

static ALWAYS_INLINE void lock_word_release(Lock *lock)
{
    sanitizer_release(lock);
#ifdef CK_F_SPINLOCK_TICKET_TRYLOCK
    /* Only the holder writes the low half, so it needs no locked increment, which CK's has. */
    ck_pr_fence_unlock();
    __asm__ volatile("addw $1, %0" : "+m"(lock->ticket.value) : : "memory", "cc");
#else
    ck_spinlock_ticket_unlock(&lock->ticket);
#endif
}

#endif
