/* What each of this rank's threads is doing, for a hang report. */
#pragma once

#include "src/core/awaited.h"
#include "src/diagnostics/stack.h"

enum { SNAPSHOT_THREADS_MAX = 512 };

/* A wait that is shorter than this is no part of a hang. */
enum { STEADY_NANOSECONDS = 100000000 };

typedef enum { THREAD_WAITS, THREAD_TESTS, THREAD_ELSEWHERE } Activity;

/* A thread that tests several things in turn has one of these for each. */
typedef struct {
    int rank;
    int threads; /* that are alike */
    Activity activity;
    uint64_t waited; /* nanoseconds */
    Place place;
    Awaited awaited;
} ThreadState;

/* From now on, a thread that has waited for STRAND_HANG_TIMEOUT calls `overdue`, once for each wait.  */
void snapshots_start(void (*overdue)(void));

/* Takes about a quarter of a second. The caller frees the states. One thread at a time may call it. */
ThreadState *snapshot_take(int *count);
