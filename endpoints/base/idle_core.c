#include "endpoints/base/idle_core.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/text.h"

#include <stdio.h>
#include <unistd.h>

enum {
    LOOK_NANOSECONDS = 500000,
    SAMPLE_NANOSECONDS = 4000000 /* the kernel adds up a running thread's time only at its ticks */
};

/* The fourth field of this file starts with the number of threads that are runnable now. */
static bool host_has_one(void)
{
    static long processors;
    if (!processors)
        processors = sysconf(_SC_NPROCESSORS_ONLN);
    char text[128] = "";
    int start = 0;
    text_read_file("/proc/loadavg", text, sizeof text);
    sscanf(text, "%*s %*s %*s %n", &start);
    return start && strtol(text + start, NULL, 10) <= processors;
}

static void sample_process(IdleCore *state, int cores, uint64_t now)
{
    const uint64_t own = clock_read(CLOCK_THREAD_CPUTIME_ID),
                   others = clock_read(CLOCK_PROCESS_CPUTIME_ID) - own;
    const double busy = (double)(int64_t)(others - state->others_time) / (double)(now - state->sampled_at);
    state->process_has_one = (state->sampled_at || cores > 1) && busy < cores - 0.75;
    state->sampled_at = now;
    state->others_time = others;
}

bool idle_core_exists(IdleCore *state, int cores, uint64_t now)
{
    if (now - state->sampled_at >= SAMPLE_NANOSECONDS)
        sample_process(state, cores, now);
    if (state->process_has_one && now - state->looked_at >= LOOK_NANOSECONDS) {
        state->host_has_one = host_has_one();
        state->looked_at = now;
    }
    return state->process_has_one && state->host_has_one;
}
