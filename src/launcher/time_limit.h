/* The job's time limit, at which the ranks print a hang report. mpiexec tells them the time, so that this
 * also works after it has handed the job to another launcher. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

/* Milliseconds since 1970. */
#define TIME_LIMIT_VARIABLE "MPIEXEC_DEADLINE"

#define TIME_LIMIT_VERDICT "the job has timed out (MPIEXEC_TIMEOUT or --timeout)"

/* A job is ended so long after its limit if no report has come. */
enum { TIME_LIMIT_GRACE_SECONDS = 8, TIME_LIMIT_STATUS = 124 };

static inline int64_t time_limit_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* 0 if there is none. */
static inline int64_t time_limit_deadline(void)
{
    const char *text = getenv(TIME_LIMIT_VARIABLE);
    return text ? strtoll(text, NULL, 10) : 0;
}

/* In milliseconds as poll takes them, so -1 if there is no deadline. */
static inline int time_limit_left(int64_t deadline)
{
    const int64_t left = deadline - time_limit_now();
    return deadline <= 0 ? -1 : left < 0 ? 0 : left < INT_MAX ? (int)left : INT_MAX;
}
