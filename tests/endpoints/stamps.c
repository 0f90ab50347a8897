/* The clock of stamps never shows the same time twice, and counts faster than a thread can send. */
#include "endpoints/protocol/stamp.h"
#include "tests/support/test.h"

enum { READINGS = 100000, SEND_NANOSECONDS = 4 };

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
#ifdef __aarch64__
    CHECK(stamp_needs_no_call());
#endif
    /* The stamps enclose the other clock's readings, so load only helps. */
    const uint64_t first = stamp_time(), start = clock_nanoseconds();
    uint64_t last = first;
    for (int i = 0; i < READINGS; i++) {
        const uint64_t now = stamp_time();
        CHECK(now > last && now < STAMP_CLOCK);
        last = now;
    }
    const uint64_t nanoseconds = clock_nanoseconds() - start;
    CHECK(stamp_time() - first > nanoseconds / SEND_NANOSECONDS);
    return test_finish();
}
