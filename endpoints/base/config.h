/* What the endpoints layer is told of its process at start-up. Fixed afterwards. */
#pragma once

#include "endpoints/base/result.h"

/* A card is the text that another process needs in order to reach this one. */
enum { CARD_MAX = 768 };

typedef struct {
    int rank, size;             /* in the job */
    int local_rank, local_size; /* on the host */
    bool threaded;              /* threads may be in the library at once */
    bool needs_network;         /* some rank of the job is out of shared memory's reach */
    bool one_host;              /* the job is on this host alone, so the network stays on loopback */
    int node;     /* only processes with the same number share memory; 0 unless nodes are simulated */
    int cores;    /* that this process may run on */
    bool crowded; /* the host has more ranks than cores */
    /* Copies the card that a rank of the job published. Any thread may call it, with locks held. */
    Result (*fetch_card)(int rank, char card[CARD_MAX]);
} EndpointsConfig;

extern EndpointsConfig endpoints_config;
