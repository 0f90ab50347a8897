/* Which jobs are connected. Each rank says which other jobs it shares a communicator with. Two jobs are
 * connected while a rank of either says so of the other, and through any job that is connected to both. Only
 * the main thread enters. */
#pragma once

#include "src/tools/mpiexec/job.h"

void tie_set(Rank *rank, Job *other, bool tied);

/* For a job that has ended. */
void ties_cut_all(Job *job);

/* Sets `marked` in the job and those that are connected to it, and clears it in all others. */
void ties_mark_connected(Job *job);
