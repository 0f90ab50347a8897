/* The counts that tests read, and the limits on some of them. Any thread enters. The accesses are relaxed, so
 * that they hide no race of the program's from the thread sanitizer. */
#include "tests/fabrics/standin/objects.h"

StandinCounts counts;

uint64_t count_add(uint64_t *count, uint64_t amount)
{
    return __atomic_add_fetch(count, amount, __ATOMIC_RELAXED);
}

void count_set(uint64_t *count, uint64_t value)
{
    __atomic_store_n(count, value, __ATOMIC_RELAXED);
}

static bool replace(uint64_t *count, uint64_t *seen, uint64_t value)
{
    return __atomic_compare_exchange_n(count, seen, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

bool gauge_take(StandinGauge *gauge, uint64_t amount, uint64_t limit)
{
    uint64_t open = 0, peak = 0;
    do {
        if (amount > limit - open) {
            count_add(&gauge->refused, 1);
            return false;
        }
    } while (!replace(&gauge->open, &open, open + amount));
    while (peak < open + amount && !replace(&gauge->peak, &peak, open + amount))
        continue;
    return true;
}

void gauge_return(StandinGauge *gauge, uint64_t amount)
{
    count_add(&gauge->open, -amount);
}

EXPORT StandinCounts standin_counts(void)
{
    StandinCounts copy;
    for (size_t i = 0; i < sizeof copy / sizeof(uint64_t); i++)
        ((uint64_t *)&copy)[i] = __atomic_load_n((uint64_t *)&counts + i, __ATOMIC_RELAXED);
    return copy;
}
