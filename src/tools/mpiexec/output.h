/* Forwards the ranks' output. It has a thread of its own, so that a reader who does not read holds up only
 * the ranks that write, and never the ending of a job. The main thread calls these. */
#pragma once

#include "src/tools/mpiexec/feed.h"

void output_start(void);

/* What is written to the other end of `fd` goes to the feeds, of which either may be NULL. Takes all
 * three. */
void output_forward(int fd, Feed *shown, Feed *filed);

/* Waits a moment for the streams to close. A filter that a rank started, such as tee, ends after the rank. */
void output_linger(void);

/* Forwards what has been written so far, and ends the thread. Returns the errno of output that was lost. */
int output_finish(void);

/* Before output_finish: a line of mpiexec's own on standard error, among those of the ranks. */
void output_interject(const char *text);

/* After output_finish: a line of mpiexec's own on standard error. */
void output_say(const char *text);
