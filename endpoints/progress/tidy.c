/* Any thread may enter. */
#include "endpoints/progress/tidy.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/memory.h"
#include "endpoints/base/result.h"
#include "endpoints/base/settings.h"
#include "endpoints/progress/doorbell.h"

enum {
    CHORES_MAX = 16,
    TRIM_SHARE = 16, /* trimming takes at most one part in so many of a core */
    AGE_SHARE = 8,
    TRIM_NANOSECONDS = 1000000
};

typedef struct {
    OWN_LINE_PAIR _Atomic uint64_t due;
    Tidier *_Atomic chores[CHORES_MAX];
} Round;

static Round tidying, trimming;

static struct {
    OWN_LINE _Atomic bool remains;
    _Atomic uint64_t noted_at;
} excess;

static void add(Round *round, Tidier *chore)
{
    for (unsigned i = 0; i < CHORES_MAX; i++) {
        Tidier *found = NULL;
        if (atomic_compare_exchange_strong(&round->chores[i], &found, chore) || found == chore)
            return;
    }
    result_fatal("more than %d layers give back memory", CHORES_MAX);
}

void progress_add_tidier(Tidier *tidy)
{
    add(&tidying, tidy);
}

void progress_add_trimmer(Tidier *trim)
{
    add(&trimming, trim);
}

void progress_tidy_soon(void)
{
    atomic_store_explicit(&tidying.due, 0, memory_order_relaxed);
}

static bool claim(Round *round, uint64_t now, uint64_t period)
{
    uint64_t due = atomic_load_explicit(&round->due, memory_order_relaxed);
    return now >= due && atomic_compare_exchange_strong(&round->due, &due, now + period);
}

static bool run(Round *round)
{
    bool more = false;
    for (unsigned i = 0; i < CHORES_MAX; i++) {
        Tidier *chore = atomic_load(&round->chores[i]);
        more |= chore && chore();
    }
    return more;
}

/* What stays in excess for long is in use, and is looked at ever more seldom. */
static COLD void trim(uint64_t now, uint64_t period)
{
    if (atomic_exchange(&memory_excess.noted, false))
        excess.noted_at = now;
    const bool more = run(&trimming);
    excess.remains = memory_trim_heap(HEAP_KEPT_BYTES) || more;
    const uint64_t end = clock_nanoseconds(), age = end - size_min(end, excess.noted_at);
    trimming.due =
        end + size_min(size_max((end - now) * TRIM_SHARE, TRIM_NANOSECONDS + age / AGE_SHARE), period);
}

static bool may_have_excess(void)
{
    return memory_excess.noted || excess.remains;
}

uint64_t tidy_if_due(uint64_t now)
{
    const uint64_t period = (uint64_t)setting_tidy_milliseconds * 1000000;
    if (UNLIKELY(may_have_excess()) && claim(&trimming, now, period))
        trim(now, period);
    bool more = true;
    if (UNLIKELY(claim(&tidying, now, period))) {
        more = run(&tidying);
        more |= memory_trim_heap(HEAP_IDLE_BYTES);
    }
    if (may_have_excess())
        return size_max(trimming.due, now + TRIM_NANOSECONDS) - now;
    return more ? period : PARK_FOREVER;
}
