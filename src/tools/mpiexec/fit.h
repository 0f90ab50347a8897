/* Whether programs fit the ABI that the job was started for, and the one line that says so if not. A file
 * shows only what it names itself, so the ranks are judged again as they start MPI. Main thread only. */
#pragma once

#include "src/tools/mpiexec/job.h"

/* Before a plan that has been resolved starts. Returns 0, or an exit status with *why set to text that the
 * caller frees. */
int fit_check_plan(const Plan *plan, bool spawned, char **why);

/* Before another launcher takes the job, and with it the sight of the ranks. */
void fit_check_handed_over(const Plan *plan);

/* A rank's library has greeted the server for the first time. `strand` if it said that it is Strand's. */
void fit_greeted(Rank *rank, bool strand);

/* A rank has found that it was started for another ABI than its own. */
void fit_refuse(Rank *rank, Abi built);

/* For a rank that exited as one does whose library the loader cannot find: text to add to the verdict, which
 * the caller frees, or NULL. */
char *fit_advice_on_loading(const Rank *rank);
