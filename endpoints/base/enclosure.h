/* Messages on a Unix socket that carry a descriptor. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum { NO_DESCRIPTOR = -1 };

/* What comes beside a message's bytes. */
typedef struct {
    int descriptor, pid;
    bool lost; /* this process had no room for the descriptor */
} Enclosure;

/* As send and recv, but no signal interrupts them. A descriptor that arrives closes on exec. */
bool enclosure_send(int socket, void *bytes, size_t size, int descriptor, int flags);
ssize_t enclosure_receive(int socket, void *bytes, size_t size, Enclosure *enclosure);
