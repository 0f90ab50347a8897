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

extern bool stamp_uses_tsc;
uint64_t stamp_monotonic_time(void);

static ALWAYS_INLINE bool stamp_needs_no_call(void)
{
    return LIKELY(stamp_uses_tsc);
}

/* Unlike rdtsc, rdtscp waits for the loads by which a thread learnt that its turn had come. */
static ALWAYS_INLINE uint64_t stamp_time(void)
{
#ifdef __x86_64__
    if (LIKELY(stamp_uses_tsc)) {
        unsigned processor;
        return __builtin_ia32_rdtscp(&processor);
    }
#endif
    return stamp_monotonic_time();
}
