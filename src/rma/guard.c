/* Takes and releases guards. Any thread may enter, with locks held. */
#include "src/rma/guard.h"

#include <sched.h>

enum { SPINS_BEFORE_YIELD = 64 };

static void await_free(const Guard *guard)
{
    for (unsigned spins = 0; guard->held;) {
        if (++spins < SPINS_BEFORE_YIELD)
            cpu_relax();
        else
            sched_yield();
    }
}

static void acquire_span(Guard *guard, const Guard *end)
{
    for (; guard < end; guard++)
        while (atomic_exchange(&guard->held, true))
            await_free(guard);
}

/* In ascending order, so that holders cannot wait in a circle. */
void guards_acquire(Guards guards)
{
    Guard *all = guards.control->guards;
    const unsigned end = guards.first + guards.count;
    if (end > GUARDS)
        acquire_span(all, all + (end - GUARDS));
    acquire_span(all + guards.first, all + size_min(end, GUARDS));
}

void guards_release(Guards guards)
{
    for (unsigned i = guards.first; i < guards.first + guards.count; i++)
        atomic_store_explicit(&guards.control->guards[i % GUARDS].held, false, memory_order_release);
}

void guards_await_holders(const Control *control)
{
    for (unsigned i = 0; i < GUARDS; i++)
        await_free(&control->guards[i]);
}
