/* The operations that requests stand for, from the call that makes a request to the one that frees it. For
 * hidden threads (endpoints/base/checker.h). */
#pragma once

#include "src/checkers/use.h"

typedef struct Pending Pending;

/* In place of use_end, after a call that returns a request. A persistent one has not started. */
void pending_add(Use *use, int result, const MPI_Request *request, bool persistent);

/* Before MPI_Start, MPI_Pready and their like. */
void pending_start(int count, const MPI_Request requests[]);
void pending_ready_range(MPI_Request request, int first, int last);
void pending_ready_list(MPI_Request request, int count, const int partitions[]);

/* Before a call that may let another thread's wait for the request return. */
void pending_hasten(const MPI_Request *request);

/* After MPI_Parrived has found the partition. */
void pending_arrived(MPI_Request request, int partition);

/* The requests of a call that may end or free them. They are looked up before it, since another thread may
 * get the same handle as soon as it is free. */
typedef struct {
    int count;
    const MPI_Request *requests;
    Pending **found;
} Watch;

Watch watch_open(int count, const MPI_Request requests[]);

/* The call has found these complete. `count` may be MPI_UNDEFINED. */
void watch_end_some(const Watch *watch, int count, const int indices[]);
void watch_end_all(const Watch *watch);

/* Forgets the requests that are now null, and ends them first if they are `complete`. */
void watch_close(const Watch *watch, bool complete);
