/* How a published name reaches the same user's other jobs on this host. The mpiexec that holds the name
 * listens on an abstract socket, which needs no file and ends with it, and answers each connection with
 * "SERVICE PORT", both escaped. Anyone can bind or reach such a socket, so each side checks the other. */
#pragma once

#include "endpoints/base/hash.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static inline socklen_t name_socket_address(const char *escaped_service, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    const int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "strand-name-%u-%016llx",
                                geteuid(), (unsigned long long)hash_text(escaped_service));
    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

static inline bool name_socket_same_user(int fd)
{
    struct ucred other;
    socklen_t size = sizeof other;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &other, &size) == 0 && other.uid == geteuid();
}
