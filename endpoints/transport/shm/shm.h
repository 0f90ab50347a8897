/* The transport between the processes of a node, and from a process to itself. */
#pragma once

#include "endpoints/transport/transport.h"

extern const Transport shm_transport;

Result shm_start(void);

/* Tells the peers that this process sends and reads nothing more. */
void shm_stop(void);
