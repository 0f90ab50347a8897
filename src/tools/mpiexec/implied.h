/* The options that job scripts for Hydra and Intel MPI give as variables. */
#pragma once

#include "src/tools/mpiexec/common.h"

/* Returns those that the command line has left open, each followed by its value. A variable that mpiexec
 * cannot follow is added to `ignored`: it may be there for another MPI, so it must not stop the job. */
Words implied_options(Words *ignored);
