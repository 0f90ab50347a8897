/* Finds the rank's socket to a PMI-1 launcher, although a wrapper may have closed the descriptor that PMI_FD
 * names, or used its number for something else. One thread at a time calls these. */
#pragma once

#include "endpoints/base/result.h"

/* The socket then closes on exec. Under our mpiexec, the process also dies with mpiexec from now on. */
Result pmi_socket_take(int *fd);

/* Whether the PMI_* variables are those that our mpiexec set. */
bool pmi_socket_is_from_mpiexec(void);

/* The process that made the socket, or 0 if that cannot be told. It changes nothing. */
int pmi_socket_maker(void);
