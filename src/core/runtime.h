/* The library's state in a process, and its place in its job. Any thread may call these at any time. */
#pragma once

#include "src/core/api.h"

typedef enum { WORLD_NEW, WORLD_STARTING, WORLD_ACTIVE, WORLD_FINALIZING, WORLD_FINALIZED } WorldStage;

/* Only src/init writes this. */
typedef struct {
    _Atomic int holders;     /* the world model and each session hold the runtime */
    _Atomic bool identified; /* the launcher has told this process its rank */
    _Atomic bool threaded;   /* some holder has had MPI_THREAD_MULTIPLE */
    _Atomic WorldStage world;
} Runtime;

extern Runtime runtime;

/* MPI_SUCCESS while something holds the runtime; else an error that says "before MPI_Init" or "after
 * MPI_Finalize". */
int runtime_check(void);

/* "before MPI_Init" or "after MPI_Finalize", for when the world model is not active. */
const char *runtime_world_absence(void);

/* This process's rank in its job (its peer number) and the job's size. 0 and 1 before start-up. */
int runtime_rank(void);
int runtime_size(void);

/* Two ranks share memory if and only if they have the same node: the transport goes by this too. Every
 * process of a job gets the same number for a rank of that job, at no cost. A peer of another job counts as
 * alone: -1 - peer. */
int runtime_node_of(int peer);

/* How many nodes STRAND_SIMULATED_NODES makes of a host, and which of a host's nodes a rank is on. */
int runtime_simulated_nodes(void);
int runtime_node_within_host(int rank);

/* Waits until a peer can be reached: a rank may start its first session long after the others. It ends the
 * job if that rank never will. No lock may be held. */
void runtime_await_peer(int peer);

/* Ends the job with that exit status. `cause` is printed with the rank, unless it is NULL. */
_Noreturn void runtime_abort(int status, const char *cause);
