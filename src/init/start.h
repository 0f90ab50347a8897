/* The life of the library in a process. It starts with the first MPI_Init or MPI_Session_init, and stays
 * connected until the process exits, since another session may always follow. Any thread may call these. */
#pragma once

#include <stdbool.h>

/* The world model and each session hold the runtime. The first acquisition is collective over the job, and so
 * is the world model's release. Every release waits until all that was sent has left. */
int runtime_acquire(int thread_level);
int runtime_release(bool world);
