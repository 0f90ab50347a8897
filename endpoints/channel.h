/* The sending side of a channel, as the transports see it. */
#pragma once

#include "endpoints/packet.h"
#include "endpoints/shm/writer.h"

struct Channel {
    /* Guarded by the lock. */
    Lock lock;
    bool congested; /* the transport holds more for the receiver than STRAND_UNEXPECTED_BYTES */
    _Atomic bool throttled; /* the receiver holds too many unexpected messages; written without the lock */

    /* Fixed. */
    uint8_t local_endpoint, remote_endpoint;
    struct NetChannel *net; /* NULL on shared memory */
    Peer *peer;

    /* Guarded by the lock. */
    _Atomic uint64_t messages, bytes;
    ShmWriter shm;

    Channel *next; /* of those that leave from the same endpoint */
};
