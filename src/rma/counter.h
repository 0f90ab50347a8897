/* A 64-bit counter at rank 0 of a communicator, for other chapters. Any thread of any rank changes it
 * atomically, whatever rank 0 is doing. Errors are returned unraised. */
#pragma once

#include "src/comm/comm.h"

struct Win;

/* Collective. It starts at 0. *window is NULL after a failure, and closing that is allowed. */
int window_counter_open(Comm *comm, struct Win **window);
int window_counter_close(struct Win *window);

/* `op` is MPI_SUM or MPI_REPLACE. The change is complete on return. */
int window_counter_update(struct Win *window, MPI_Op op, int64_t value, int64_t *before);
