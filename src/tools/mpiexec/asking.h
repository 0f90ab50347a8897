/* SIGUSR1 to mpiexec: it is the program's if the program takes it, and otherwise asks for a hang report. */
#pragma once

#include "src/tools/mpiexec/job.h"

/* For one of the rank's processes. Sends it SIGUSR1 if it catches or awaits that. A process that cannot be
 * asked for a report gets SIGURG, which does nothing by default. */
void pass_on_sigusr1(const Rank *rank, pid_t pid);
