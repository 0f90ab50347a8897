/* Two groups of processes become an intercommunicator, given a socket between their roots. Accept, connect,
 * spawn and join differ only in how the root comes by that socket. */
#pragma once

#include "src/comm/comm.h"

typedef struct {
    Comm *comm;
    int root;
    int error_class; /* for failures that have none of their own */

    /* The root's. */
    int fd;
    bool same_launcher; /* one mpiexec watches over both groups */
    bool to_parents;    /* this group was spawned by the other */

    /* Set at the root, and known to the whole group after meeting_hold. */
    struct {
        int error_class;
        int spawned;
        char text[400];
    } news;
} Meeting;

/* Checks the arguments that every process gives, and sets *newcomm to MPI_COMM_NULL. */
int meeting_begin(Meeting *meeting, MPI_Comm handle, int root, int error_class, MPI_Comm *newcomm);
Meeting meeting_of(Comm *comm, int root, int error_class);

static inline bool meeting_is_root(const Meeting *meeting)
{
    return meeting->comm->rank == meeting->root;
}

/* The root notes a failure, which meeting_hold returns in the whole group. Both return whether all is well.
 */
bool meeting_fail(Meeting *meeting, int error_class, const char *format, ...) PRINTF_LIKE(3, 4);
bool meeting_check(Meeting *meeting, Result result);

/* Collective. It succeeds in both groups or in neither, and disposes of the socket. */
int meeting_hold(Meeting *meeting, MPI_Comm *newcomm);

/* Equal in processes that can reach each other's abstract sockets and loopback addresses. */
int64_t meeting_host_key(void);
