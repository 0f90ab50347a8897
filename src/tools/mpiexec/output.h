/* Forwards the ranks' output by whole lines. It has a thread of its own, so that a reader who does not read
 * holds up only the ranks that write, and never the ending of a job. The main thread calls these. */
#pragma once

#include "src/tools/mpiexec/common.h"

void output_start(void);

/* Returns the descriptor for a rank to write to, or -1 with errno set. `target` is STDOUT_FILENO or
 * STDERR_FILENO, and `label` goes before each line. */
int output_open(int target, const char *label);

/* Forwards what has been written so far, and ends the thread. Returns the errno of output that was lost. */
int output_finish(void);

/* Before output_finish: a line of mpiexec's own on standard error, among those of the ranks. */
void output_interject(const char *text);

/* After output_finish: a line of mpiexec's own on standard error. */
void output_say(const char *text);
