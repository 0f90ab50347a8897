/* The completion buffer keeps order and loses nothing, error entries included, however far it overflows. */
#include "locks/cq_ring.h"
#include "tests/support/check.h"

#include <sched.h>

enum { ENTRIES = 200000 };

static CqRing *ring;

static void push(size_t serial)
{
    CHECK(cq_ring_push_spsc(ring, &(CqEntry){.length = serial, .error = serial % 7 == 0}));
}

static void pop(size_t serial)
{
    CqEntry entry;
    while (!cq_ring_pop_spsc(ring, &entry))
        sched_yield();
    CHECK_EQUAL(entry.length, serial);
    CHECK_EQUAL(entry.error, serial % 7 == 0);
}

static void run_side(int thread)
{
    for (size_t serial = 0; serial < ENTRIES; serial++)
        (thread ? push : pop)(serial);
}

int main(void)
{
    uint64_t random = test_seed();
    CHECK((ring = cq_ring_create(2)));
    size_t pushed = 0, popped = 0;
    while (popped < 10000) {
        for (uint32_t burst = test_random(&random, 50); burst; burst--)
            push(pushed++);
        for (uint32_t burst = test_random(&random, 45); burst && popped < pushed; burst--)
            pop(popped++);
    }
    cq_ring_destroy(ring);

    CHECK((ring = cq_ring_create(2)));
    test_threads(2, run_side);
    CHECK(!cq_ring_pop_spsc(ring, &(CqEntry){0}));
    cq_ring_destroy(ring);
    return 0;
}
