/* The hosts and slots that a batch scheduler has given to the job that mpiexec runs in. */
#pragma once

#include "src/tools/mpiexec/hosts.h"

/* Adds nothing outside an allocation, or if mpiexec is one of several processes that share it. */
void allocation_add(Hosts *hosts);

/* The nodes of Slurm's allocation under Slurm's names, with one slot each. Adds nothing outside one. */
void allocation_add_slurm_nodes(Hosts *hosts);
