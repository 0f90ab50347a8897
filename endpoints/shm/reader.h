/* The receiving ends of an endpoint's rings. The caller holds the endpoint's lock throughout. */
#pragma once

#include "endpoints/endpoints.h"

typedef struct {
    struct ShmReader *polled; /* the rings that are not parked */
    uint32_t polled_count;
    uint32_t polls;
    uint64_t parked_at;
} ShmInbox;

/* Handles a batch from each ring. Returns whether there was anything. */
bool shm_poll_locked(Endpoint *endpoint);

/* Handles every packet whose send had returned before the call. */
void shm_drain_locked(Endpoint *endpoint);
