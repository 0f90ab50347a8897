/* Ranks that leave no core idle. */
#pragma once

#include "endpoints/base/clock.h"
#include "endpoints/base/processors.h"
#include "locks/compiler.h"
#include "tests/progress/outside.h"

#include <poll.h>

/* Before MPI starts. The ranks take the allowed processors in turn. */
static inline void keep_to_one_core(void)
{
    Processors allowed, one = {0};
    CHECK(sched_getaffinity(0, sizeof allowed, allowed.parts) == 0);
    const char *rank = getenv("PMI_RANK");
    long skipped = (rank ? strtol(rank, NULL, 10) : 0) % CPU_COUNT_S(sizeof allowed, allowed.parts);
    size_t processor = 0;
    while (!CPU_ISSET_S(processor, sizeof allowed, allowed.parts) || skipped--)
        processor++;
    CPU_SET_S(processor, sizeof one, one.parts);
    CHECK(sched_setaffinity(0, sizeof one, one.parts) == 0);
}

static inline void compute_for(uint64_t nanoseconds)
{
    for (const uint64_t end = clock_nanoseconds() + nanoseconds; clock_nanoseconds() < end;)
        continue;
}

/* outside_wait, without sleeping. */
static inline void compute_until_posted(void)
{
    while (poll(&(struct pollfd){.fd = fifos[world_rank], .events = POLLIN}, 1, 0) <= 0)
        continue;
    outside_wait();
}
