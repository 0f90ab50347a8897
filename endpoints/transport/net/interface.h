/* How far an address of this host can be reached from. */
#pragma once

#include <sys/socket.h>

/* Better ones first, for a job of several hosts. */
typedef enum {
    REACH_IPV4,
    REACH_IPV6,
    REACH_VIRTUAL, /* of an interface that may end in this host */
    REACH_BRIDGE,  /* of one that probably does, as those of container engines */
    REACH_LINK,
    REACH_LOOPBACK,
    REACH_LOOPBACK_IPV6,
    REACHES
} Reach;

/* By the address alone. */
Reach reach_of_address(const struct sockaddr *address);

/* May look up the host's name. One thread at a time calls it. */
Reach reach_of_interface(const char *name, const struct sockaddr *address);
