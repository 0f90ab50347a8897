/* Stamps: the sender's half of MPI_ANY_TAG's order. A stamp is taken under the channel's lock, and its value
 * is larger than that of every message that the program sent before it on the same route. order.h is the
 * other half. A stamp with neither mark is a sole sender's, and all earlier messages are delivered before its
 * own. */
#pragma once

#include "endpoints/base/clock.h"
#include "locks/compiler.h"

/* On a node: a time. A library cannot see how a program orders its threads, and a clock needs no shared
 * write. */
#define STAMP_CLOCK ((uint64_t)1 << 62)

/* On a network: an era, and under it a count of the era's messages from 1, with no gaps. */
#define STAMP_DENSE ((uint64_t)1 << 63)
enum { STAMP_ERA = 1 << 24 };

static ALWAYS_INLINE uint64_t stamp_value(uint64_t stamp)
{
    return stamp & (STAMP_CLOCK - 1);
}

static inline uint64_t stamp_era_start(uint64_t value)
{
    return value - value % STAMP_ERA;
}

void stamp_start(void);

extern bool stamp_uses_counter; /* the processor's */
extern unsigned stamp_counter_shift;
uint64_t stamp_monotonic_time(void);

static ALWAYS_INLINE bool stamp_needs_no_call(void)
{
    return LIKELY(stamp_uses_counter);
}

#if defined(__x86_64__)

/* Unlike rdtsc, rdtscp waits for the loads by which a thread learnt that its turn had come. */
static ALWAYS_INLINE uint64_t stamp_read_counter(void)
{
    unsigned processor;
    return __builtin_ia32_rdtscp(&processor);
}

#elif defined(__aarch64__)

/* The isb does the same for the loads that a branch has tested, such as that of the channel's lock. The
 * counter may stand for 40 ns, long enough for another send, so this returns only once it has moved on. */
static ALWAYS_INLINE uint64_t stamp_read_counter(void)
{
    uint64_t now, later;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(now) : : "memory");
    do
        __asm__ volatile("mrs %0, cntvct_el0" : "=r"(later) : : "memory");
    while (later <= now);
    return now << stamp_counter_shift;
}

#else

static ALWAYS_INLINE uint64_t stamp_read_counter(void)
{
    return stamp_monotonic_time();
}

#endif

/* Later than every time that was returned before this call, in any thread. It counts faster than a thread
 * sends. */
static ALWAYS_INLINE uint64_t stamp_time(void)
{
    return LIKELY(stamp_uses_counter) ? stamp_read_counter() : stamp_monotonic_time();
}
