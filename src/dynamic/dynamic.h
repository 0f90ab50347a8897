/* What start-up and shut-down need of dynamic processes. */
#pragma once

/* The last step of MPI_Init, once MPI_COMM_WORLD works: a spawned job connects to its parents. Returns an
 * MPI error code. */
int dynamic_start(void);

/* Closes this process's ports, and tells connected jobs that its exit is no longer a fault. It does not
 * communicate through MPI. Call it once nothing holds the runtime, after the job's last barrier. */
void dynamic_stop(void);
