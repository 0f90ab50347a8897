/* What start-up and shut-down need of dynamic processes. */
#pragma once

/* The last step of MPI_Init, once MPI_COMM_WORLD works: a spawned job connects to its parents. Returns an
 * MPI error code. */
int dynamic_start(void);

/* Closes this process's ports. Call it once nothing holds the runtime. */
void dynamic_stop(void);
