/* The life of the library in a process. It starts with the first MPI_Init or MPI_Session_init, and stays
 * connected until the process exits, since another session may always follow. Any thread may call these. */
#pragma once

#include "src/core/api.h"

/* The world model and each session hold the runtime. The first acquisition is collective over the job, and so
 * is the world model's release. Every release waits until all that was sent has left. */
int runtime_acquire(int thread_level);
int runtime_release(bool world);

/* MPI_SUCCESS while something holds the runtime; else an error that says "before MPI_Init" or "after
 * MPI_Finalize". */
int runtime_check(void);

/* "before MPI_Init" or "after MPI_Finalize", for when the world model is not active. */
const char *runtime_world_absence(void);

/* This process's rank in its job (its peer number) and the job's size. 0 and 1 before start-up. */
int runtime_rank(void);
int runtime_size(void);

/* Two peers share memory if and only if they have the same node. Every process of a job gets the same number
 * for a rank of that job, at no cost. A peer of another job counts as alone: -1 - peer. */
int runtime_node_of(int peer);

/* The machine's hwloc topology, loaded by the first call. NULL if that fails. */
struct hwloc_topology *runtime_topology(void);

/* Ends the job with that exit status. `cause` is printed with the rank, unless it is NULL. */
_Noreturn void runtime_abort(int status, const char *cause);
