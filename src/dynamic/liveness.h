/* Noticing the death of a connected job that our mpiexec does not watch over. It ends this job too. Any
 * thread may call these, with no lock held. */
#pragma once

typedef struct Monitor Monitor;

/* Takes the socket between the roots of two groups, whose other end may close only after a farewell. This
 * also works while the process is outside MPI. Returns NULL if it cannot be watched. */
Monitor *liveness_watch_socket(int fd, int remote_size);

/* Says farewell. NULL is allowed. */
void liveness_unwatch_socket(Monitor *monitor);

/* For the processes that have no such socket: a stranger on this node is looked at by threads that poll, and
 * one on the network has to answer. Calls are counted. */
void liveness_watch_peer(int peer);
void liveness_unwatch_peer(int peer);
