/* Ports: listening sockets whose names hold a secret. Any thread may call these, with no lock held. */
#pragma once

#include "src/dynamic/socket.h"

enum { PORT_NAME_MAX = 160 }; /* below the MPICH ABI's limit too */

/* With no `address` the port is an abstract socket, for this host alone. `number` 0 takes any TCP port. */
Result port_listen(const char *address, int number, char name[PORT_NAME_MAX]);
Result port_withdraw(const char *name);
void ports_close(void);

/* These give a connected socket whose other end knows the port's name. While accept waits it calls
 * `check`, unless that is NULL, and gives up if that fails. `seconds` 0 is no limit. */
Result port_accept(const char *name, int64_t seconds, Result (*check)(void *), void *argument, int *fd);
Result port_connect(const char *name, int64_t seconds, int *fd);
