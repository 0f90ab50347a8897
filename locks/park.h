/* Sleeping and waking across threads and processes.
 *
 * A waker stores, then loads a flag; a sleeper sets the flag, then loads what was stored. One of them must
 * see the other, which takes a fence on both sides. Where the kernel allows, the sleeper's
 * park_heavy_fence() fences every running thread, so the waker's light fence is free. */
#pragma once

#include "locks/compiler.h"

#define PARK_FOREVER UINT64_MAX

/* Whether this process's threads are fenced by others' heavy fences, and its own reach them. */
extern bool park_asymmetric;

/* Tries to make that so. Call before any other thread uses this file. */
void park_start(void);

void park_heavy_fence(void);

/* `asymmetric`: that holds for both the caller's process and the sleeper's. */
static ALWAYS_INLINE void park_light_fence(bool asymmetric)
{
    if (LIKELY(asymmetric))
        atomic_signal_fence(memory_order_seq_cst);
    else
        atomic_thread_fence(memory_order_seq_cst);
}

/* Sleeps while *word is `expected`. Returns false if time ran out. */
bool park_sleep(_Atomic uint32_t *word, uint32_t expected, uint64_t nanoseconds);

/* Changes *word, and wakes all who sleep on it. Safe in a signal handler. */
void park_wake(_Atomic uint32_t *word);
