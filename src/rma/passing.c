/* Each doubling of a wait has four quarters. All may pass in the first, holders of locks in the next two, and
 * nobody in the last. Any thread may enter. */
#include "src/rma/passing.h"

#include "endpoints/base/clock.h"

enum { QUARTER_BITS = 2, QUARTERS = 1 << QUARTER_BITS, LOOKS_PER_WAIT = 4 * QUARTERS };

bool passing_allowed(uint64_t blocked_since, bool holds_locks)
{
    const uint64_t waited = clock_nanoseconds() - blocked_since;
    if (waited < PASSING_FIRST_NANOSECONDS)
        return holds_locks;
    const uint64_t quarter = (waited >> (63 - __builtin_clzll(waited) - QUARTER_BITS)) % QUARTERS;
    return quarter == 0 || (holds_locks && quarter < QUARTERS - 1);
}

/* The request ahead has waited at least as long as this one, so no quarter goes by without a look. */
bool patience_step(Patience *patience, Waiter *waiter)
{
    const uint64_t now = clock_nanoseconds();
    const bool due = patience->since && now >= patience->next_look;
    if (!patience->since)
        patience->since = now;
    patience->waited = now - patience->since;
    if (now >= patience->next_look)
        patience->next_look =
            now + size_max(PASSING_FIRST_NANOSECONDS / QUARTERS, patience->waited / LOOKS_PER_WAIT);
    if (due)
        return true;
    waiter->sleep_limit = size_min(waiter->sleep_limit, patience->next_look - now);
    waiter_step(waiter);
    return false;
}
