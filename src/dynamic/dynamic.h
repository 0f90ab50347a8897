/* What start-up and shut-down need of dynamic processes. */
#pragma once

/* The last step of MPI_Init, once MPI_COMM_WORLD works: a spawned job connects to its parents. Returns an
 * MPI error code. */
int dynamic_start(void);

/* In MPI_Finalize, after MPI_COMM_SELF's attributes are deleted and while communication still works: waits
 * for the processes of other jobs that are still connected, and closes this process's ports. */
void dynamic_stop(void);
