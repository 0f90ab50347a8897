/* Which accesses to a target that is reached by cross-memory copies join a batch, and spare their system
 * calls.
 *
 * In an active epoch the target is about to call the library, so small ones travel as packets. In a passive
 * one, or if it has no helper thread, it may be computing, so the origin copies a batch of small puts and
 * accumulates itself (copied_batch.h). A batch makes the flushes of all threads look at it, so there a thread
 * that flushes after each access makes none. */
#pragma once

#include "src/rma/format.h"
#include "src/rma/target.h"

enum { BATCHED_ACTIVE_BYTES = 4096, BATCHED_PASSIVE_BYTES = 1024 };

/* How many such accesses the thread has made, up to 2. */
typedef struct {
    uint8_t since_flush, before_flush;
} Burst;

extern THREAD_LOCAL Burst thread_burst;

/* For a contiguous access with no request, to a ready target. */
static ALWAYS_INLINE bool batching_would_admit(const Target *target, StepKind kind, size_t size)
{
    if (atomic_load_explicit(&target->active, memory_order_relaxed))
        return size <= BATCHED_ACTIVE_BYTES;
    return size <= BATCHED_PASSIVE_BYTES && !step_kind_fetches(kind) &&
           (thread_burst.since_flush || thread_burst.before_flush == 2);
}

static ALWAYS_INLINE void batching_note_access(void)
{
    thread_burst.since_flush += thread_burst.since_flush < 2;
}

static inline void batching_note_flush(void)
{
    if (thread_burst.since_flush)
        thread_burst = (Burst){0, thread_burst.since_flush};
}
