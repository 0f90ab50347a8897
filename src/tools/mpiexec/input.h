/* Copies mpiexec's standard input to several ranks, in a thread of its own. The main thread calls these. */
#pragma once

/* Returns the descriptor for one more rank to read, or -1 with errno set. Only before input_start. */
int input_open(void);

/* Does nothing unless input_open was called. */
void input_start(void);
