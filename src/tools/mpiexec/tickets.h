/* Gives a rank its connections, and new ones if a wrapper has closed those. Only the main thread enters. */
#pragma once

#include "src/tools/mpiexec/job.h"

/* The rank's ends, which close on exec. */
typedef struct {
    int socket, lifeline;
} Connections;

/* False with errno set. The caller closes the ends that are not -1 either way. */
bool tickets_connect(Rank *rank, Connections *ends);

/* Sets the variables by which the rank finds those ends, or asks for others. */
void tickets_describe(const Rank *rank, const Connections *ends, Words *environment);
