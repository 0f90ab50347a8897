/* The verdict on a run that fails, and the steps from it to the last process's death. Main thread only. */
#pragma once

#include "src/tools/mpiexec/job.h"

typedef enum {
    CAUSE_RANK,      /* it exited, aborted or broke the protocol */
    CAUSE_LATE_EXIT, /* it exited with a failure after MPI_Finalize, so the others are about to end too */
    CAUSE_CRASH,     /* a signal killed it */
    CAUSE_OUTSIDE    /* a signal to mpiexec, or the time limit */
} Cause;

/* The first verdict stands, except that a crash replaces the failures that it may have caused. `signal` goes
 * to the ranks, and SIGKILL follows. */
void ending_begin(Cause cause, int signal, int status, const char *why);

/* Says why at once, and takes the same steps for `job` and the jobs that are connected to it. Others go on.
 */
void ending_begin_for(Job *job, Cause cause, int status, const char *why);

/* Begins the ending after that many seconds, once the ranks have printed a hang report. Puts the time into
 * mpiexec's environment for them. */
void ending_set_limit(int seconds);

/* Before this process becomes another launcher. Ranks that are in MPI end the job at the limit themselves.
 * For any others, this leaves a child that ends the launcher a little later, or dies with it. */
void ending_leave_watchdog(void);

/* Takes the steps that are due. Returns the milliseconds to the next, or -1. */
int ending_advance(void);

/* NULL unless ending_begin was called. *status is then that of the first ending_begin_for, or 0. */
const char *ending_verdict(int *status);
