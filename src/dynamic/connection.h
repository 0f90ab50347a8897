/* The intercommunicators that join this process to other jobs, from their making until MPI_Comm_disconnect or
 * finalisation. MPI_Comm_free does not end a connection. Any thread may call these, with no lock held. */
#pragma once

#include "src/comm/comm.h"

/* Does nothing if all processes of `comm` are of one job. With `to_parents`, this process is to tell mpiexec
 * when its job has disconnected. */
void connection_add(Comm *comm, bool to_parents);

/* Collective: all of MPI_Comm_disconnect but the checks, for any communicator. */
int connection_disconnect(Comm *comm);

/* Collective over the connections of the world model, or with `sessions` over all. It returns once all their
 * processes have finished with them, so that this process's exit can take no message with it. */
void connections_finalize(bool sessions);
