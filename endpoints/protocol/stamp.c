/* Chooses the clock of stamps. */
#include "endpoints/protocol/stamp.h"

#include "endpoints/base/text.h"
#include "endpoints/progress/endpoint.h"
#include "locks/lock.h"

#include <string.h>

bool stamp_uses_counter;
unsigned stamp_counter_shift;
static bool clock_can_tie;

#if defined(__x86_64__)
#include <cpuid.h>

/* The kernel keeps time by the counter only while it finds that the same on all processors. */
static bool counter_start(void)
{
    enum { RDTSCP = 1 << 27 };
    char name[8] = "";
    text_read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", name, sizeof name);
    const bool chosen = !strcmp(name, "tsc\n");
    unsigned unused, features;
    return chosen && __get_cpuid(0x80000001, &unused, &unused, &unused, &features) && features & RDTSCP &&
           stamp_read_counter() < STAMP_CLOCK / 2;
}

#elif defined(__aarch64__)

/* The architecture has one counter for all processors. It may tick at only 25 MHz, which a sole sender's
 * count would outrun, and a route waits for the clock to pass that count. So it is scaled to 1 GHz or more.
 */
static bool counter_start(void)
{
    uint64_t hertz, now;
    __asm__ volatile("mrs %0, cntfrq_el0; mrs %1, cntvct_el0" : "=r"(hertz), "=r"(now));
    while (hertz && hertz << stamp_counter_shift < 1000000000)
        stamp_counter_shift++;
    return hertz && now < STAMP_CLOCK / 2 >> stamp_counter_shift;
}

#else

static bool counter_start(void)
{
    return false;
}

#endif

void stamp_start(void)
{
    stamp_uses_counter = endpoint_limit > 1 && counter_start();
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
