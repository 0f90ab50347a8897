/* Starts the process of a rank. Only the main thread enters. */
#pragma once

#include "src/tools/mpiexec/job.h"

/* Notes what ranks are to inherit, before mpiexec changes it for itself. `mask` is their signal mask. */
void process_prepare(const sigset_t *mask);

/* Connects the rank and sets its pid. Returns NULL, or the cause of a failure, which the caller frees. */
char *process_start(Rank *rank);
