/* Clocks, in nanoseconds. Times are the monotonic one's. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_nanoseconds(void)
{
    return clock_read(CLOCK_MONOTONIC);
}
