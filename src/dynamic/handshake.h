/* The connect handshake: two groups of processes become an intercommunicator, given a socket between their
 * roots. Accept, connect, spawn and join differ only in how the root comes by that socket. */
#pragma once

#include "src/comm/comm.h"

typedef struct {
    Comm *comm;
    int root;
    int error_class; /* for failures that have none of their own */

    /* The root's. */
    int fd;
    bool same_launcher; /* one mpiexec watches over both groups */

    /* Set at the root, and known to the whole group after handshake_run. */
    struct {
        int error_class;
        int spawned;
        char text[400];
    } news;
} ConnectHandshake;

/* Checks the arguments that every process gives, and sets *newcomm to MPI_COMM_NULL. */
int handshake_begin(ConnectHandshake *handshake, MPI_Comm handle, int root, int error_class,
                    MPI_Comm *newcomm);
ConnectHandshake handshake_of(Comm *comm, int root, int error_class);

static inline bool handshake_is_root(const ConnectHandshake *handshake)
{
    return handshake->comm->rank == handshake->root;
}

/* The root notes a failure, which handshake_run returns in the whole group. Both return whether all is well.
 */
bool handshake_fail(ConnectHandshake *handshake, int error_class, const char *format, ...) PRINTF_LIKE(3, 4);
bool handshake_check(ConnectHandshake *handshake, Result result);

/* Collective. It succeeds in both groups or in neither, and disposes of the socket. */
int handshake_run(ConnectHandshake *handshake, MPI_Comm *newcomm);

/* Equal in processes that can reach each other's abstract sockets and loopback addresses. */
int64_t handshake_host_key(void);
