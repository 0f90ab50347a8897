/* Runners: the threads that run callbacks while the program is outside MPI, under MPI_THREAD_MULTIPLE. The
 * helper thread only wakes them, so a callback that computes or blocks holds up no message. One runner works
 * at a time, and another joins it only if it is stuck in a callback while more are ready. */
#pragma once

#include <stdbool.h>

/* Runs the callbacks that runners may take, and returns whether there were any. */
typedef bool RunnerJob(void);

/* Starts the first, unless it is there. Returns an MPI error code. */
int runners_start(RunnerJob *job);

/* Says that callbacks are ready. Call with no Lock held. */
void runners_wake(void);

/* A runner calls this before each callback. */
void runners_note_step(void);

/* Waits for the callbacks that they are in. */
void runners_stop(void);
