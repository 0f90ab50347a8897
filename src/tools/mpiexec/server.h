/* The PMI-1 server, with commands of our own for sessions and spawning. Only the main thread enters. */
#pragma once

#include "src/tools/mpiexec/job.h"

/* A job's key-value store. `parent_port` may be NULL. */
void server_open(Job *job, const char *parent_port);
void server_close(Job *job);

void server_attach(Rank *rank, int socket);
void server_detach(Rank *rank);

/* Handles all that a rank which has ended had sent. */
void server_drain(Rank *rank);

/* Ends the job's barrier if every rank is in it or has finalised and gone. Any other that has gone fails, if
 * a rank needs it. */
void server_check_barrier(Job *job);
