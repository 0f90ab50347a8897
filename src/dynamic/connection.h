/* A connection is any communicator with processes of several jobs, those of windows and files included. It
 * lasts until all of them have disconnected it, freed it or finalised. MPI_Comm_free does not end the one
 * that a spawn, an accept or a join has made. Any thread may call these, with no lock held. */
#pragma once

#include "src/comm/comm.h"

/* For comm_on_open. */
void connection_open(Comm *comm);

/* The outcome of the handshake that has opened `comm`, which need not be a connection. `fd` is the socket to
 * a root that has to be watched, or -1. */
void connection_confirm(Comm *comm, int fd);
void connection_discard(Comm *comm);

/* Collective: all of MPI_Comm_disconnect but the checks, for any communicator. */
int connection_disconnect(Comm *comm);

/* Collective: frees the communicator of a window or a file, and waits until the connection that it may be has
 * ended. NULL is allowed. */
void connection_close(Comm *comm);

/* Collective over the connections of a session, or with NULL of the world model. */
void connections_finalize(struct Session *session);
