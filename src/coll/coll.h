/* Collectives for the library's own use, on intracommunicators and intercommunicators alike, with MPI's
 * meaning: MPI_IN_PLACE, MPI_ROOT and MPI_PROC_NULL included. They trust their arguments, return an error
 * unraised, and take their turn among the user's collectives on the communicator. They wait for memory. Call
 * with no lock held. */
#pragma once

#include "src/comm/participants.h"
#include "src/datatype/datatype.h"

int coll_barrier(Comm *comm);

/* On bytes. `size` is that of one rank's block, and offsets count bytes. */
int coll_bcast_bytes(Comm *comm, void *data, size_t size, int root);
int coll_gather_bytes(Comm *comm, const void *send, void *receive, size_t size, int root);
int coll_allgather_bytes(Comm *comm, const void *send, void *receive, size_t size);
int coll_alltoall_bytes(Comm *comm, const void *send, void *receive, size_t size);
int coll_alltoallv_bytes(Comm *comm, const void *send, const int64_t *send_sizes, const int64_t *send_offsets,
                         void *receive, const int64_t *receive_sizes, const int64_t *receive_offsets);

/* In place, with a predefined operation such as MPI_MAX. An exclusive sum gives rank 0 zeros. */
int coll_allreduce_int64(Comm *comm, int64_t *values, int count, MPI_Op op);
int coll_exscan_sum_int64(Comm *comm, int64_t *values, int count);

/* A nonblocking form, which takes its turn on the communicator before it returns. Unless it returns an error,
 * it sets `*error` to the outcome and then calls the continuation of `then`, perhaps before it returns. That
 * operation has been started by this thread, and the caller keeps the communicator and the values alive. */
int coll_start_allreduce_int64(Comm *comm, int64_t *values, int count, MPI_Op op, Operation *then,
                               int *error);

extern const ConstructorHooks coll_constructor_hooks;

/* For MPI_Finalize, once all ranks have come: raises the error for a mismatch that no call has reported. */
int coll_finalize(const char *function);
