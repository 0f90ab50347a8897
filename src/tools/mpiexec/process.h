/* Starts the process of a rank. Only the main thread enters. */
#pragma once

#include "src/tools/mpiexec/job.h"

/* Notes what ranks are to inherit, before mpiexec changes it for itself. `mask` is their signal mask. */
void process_prepare(const sigset_t *mask);

/* Connects the rank and sets its pid. Returns NULL, or the cause of a failure, which the caller frees. */
char *process_start(Rank *rank);

/* For a child that is to become a rank; they allocate nothing. The first has it die with its parent, and
 * gives it its standard input, output and error. */
void process_follow(pid_t parent, const int standard[3]);
_Noreturn void process_exec(const Program *program, char **environment);
