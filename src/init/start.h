/* The life of the library in a process. It starts with the first MPI_Init or MPI_Session_init, and stays
 * connected until the process exits, since another session may always follow. Any thread may call these. */
#pragma once

#include <stdbool.h>

struct Session;

/* The world model and each session hold the runtime. Only the world model's acquisition and release are
 * collective over the job; a session's release is collective over its connections. NULL is the world model.
 * The last release waits until all that was sent has been read. That of the world model raises its own
 * errors. */
int runtime_acquire(int thread_level, bool world);
int runtime_release(struct Session *session);
