/* Chooses the clock of stamps. */
#include "endpoints/protocol/stamp.h"

#include "endpoints/base/text.h"
#include "endpoints/progress/endpoint.h"
#include "locks/lock.h"

#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

bool stamp_uses_tsc;
static bool clock_can_tie;

/* The kernel keeps time by the counter only while it finds that the same on all processors. */
static bool tsc_is_trusted(void)
{
#ifdef __x86_64__
    enum { RDTSCP = 1 << 27 };
    char name[8] = "";
    text_read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", name, sizeof name);
    const bool chosen = !strcmp(name, "tsc\n");
    unsigned unused, features;
    return chosen && __get_cpuid(0x80000001, &unused, &unused, &unused, &features) && features & RDTSCP &&
           __builtin_ia32_rdtscp(&unused) < STAMP_CLOCK / 2;
#else
    return false;
#endif
}

void stamp_start(void)
{
    stamp_uses_tsc = endpoint_limit > 1 && tsc_is_trusted();
    uint64_t before = clock_nanoseconds();
    for (int i = 0; i < 64; i++) {
        const uint64_t now = clock_nanoseconds();
        clock_can_tie |= now == before;
        before = now;
    }
}

NOINLINE uint64_t stamp_monotonic_time(void)
{
    const uint64_t now = clock_nanoseconds();
    while (UNLIKELY(clock_can_tie) && clock_nanoseconds() == now)
        cpu_relax();
    return now;
}
