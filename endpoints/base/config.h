/* What the endpoints layer is told of its process at start-up. Fixed afterwards. */
#pragma once

#include "endpoints/base/result.h"

/* A card is the text that another process needs in order to reach this one. Most have a hundred
 * characters or two, so what is kept or sent for each process takes the true length. */
enum { CARD_MAX = 4352 };

typedef struct {
    int rank, size; /* in the job */
    int local_rank; /* these two on the host */
    int local_size;
    bool threaded;       /* threads may be in the library at once */
    bool needs_network;  /* some rank of the job is out of shared memory's reach */
    bool one_host;       /* the job is on this host alone, so the network stays on loopback */
    int node;            /* which of a host's nodes this is, for other jobs; 0 unless nodes are simulated */
    int cores;           /* that this process may run on */
    bool crowded;        /* the job has more ranks than cores on this host */
    int launcher_pid;    /* the ancestor that started this host's ranks, or 0 */
    int launcher_socket; /* that it has left to this process, or -1 */
    /* Ranks share memory if and only if this is the same for them. It may be called with locks held. */
    int (*node_of)(int rank);
    /* Copies the card that a rank of the job published. Any thread may call it, with locks held. */
    Result (*fetch_card)(int rank, char card[CARD_MAX]);
} EndpointsConfig;

extern EndpointsConfig endpoints_config;
