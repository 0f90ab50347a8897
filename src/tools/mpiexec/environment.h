/* The variables that a rank starts with. */
#pragma once

#include "src/tools/mpiexec/placement.h"
#include "src/tools/mpiexec/plan.h"
#include "src/tools/mpiexec/policy.h"

/* What the options let through of the caller's environment, what they set, and the rank's place. None of the
 * caller's PMI_* and PMIX_* variables is among them. */
Words environment_of_rank(const Program *program, const Place *place, const Seat *seat);

/* Puts back the variables by which the launcher that started the caller is reached. */
void environment_keep_launcher(Words *environment);

/* Adds to `binding` what the program's variables say of its OpenMP threads. */
void environment_note_threads(const Program *program, Binding *binding);

/* What the program's ranks will have in a variable, or "". */
const char *environment_value(const Program *program, const char *name);
