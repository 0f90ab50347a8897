/* A lock excludes, and keeps working with many more threads than cores. */
#include "locks/lock.h"
#include "locks/park.h"
#include "tests/support/check.h"

#include <sched.h>

enum { THREADS = 16, ROUNDS = 20000 };

static Lock outer, inner;
static long entries, nested;

static void contend(int thread)
{
    for (int round = 0; round < ROUNDS; round++) {
        if (thread % 2 || !lock_try(&outer, LOCK_POLL))
            lock_acquire(&outer, LOCK_POLL);
        const long before = entries;
        if (round % 5000 == 0)
            usleep(1000); /* a descheduled holder drives the others into the ticket queue */
        lock_acquire(&inner, LOCK_LEAF);
        nested++;
        lock_release(&inner);
        entries = before + 1;
        lock_release(&outer);
    }
}

/* Thread 0 is in and out of the locks all the time, from before thread 1 turns locking on. */
static void start_locking_late(int thread)
{
    static _Atomic bool begun;
    while (thread == 1 && !begun)
        sched_yield();
    if (thread == 1)
        lock_enable();
    for (int left = ROUNDS; left; left -= lock_needed()) {
        lock_acquire(&outer, LOCK_POLL);
        const long before = entries;
        begun = true;
        lock_acquire(&inner, LOCK_LEAF);
        nested++;
        lock_release(&inner);
        entries = before + 1;
        lock_release(&outer);
    }
}

static void find_taken(UNUSED int thread)
{
    CHECK(!lock_try(&outer, LOCK_POLL));
}

int main(void)
{
    park_start();
    lock_rely_on_heavy_fence();
    test_threads(2, start_locking_late);
    CHECK_EQUAL(entries, nested);

    entries = nested = 0;
    test_threads(THREADS, contend);
    CHECK_EQUAL(entries, THREADS * ROUNDS); /* more than 65,536, so the tickets have wrapped */
    CHECK_EQUAL(nested, THREADS * ROUNDS);
    CHECK(outer.contended > 0);

    CHECK(lock_try(&outer, LOCK_POLL));
    test_threads(1, find_taken);
    lock_release(&outer);
    return 0;
}
