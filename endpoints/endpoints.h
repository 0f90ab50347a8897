/* The life of this process's endpoints, and what the layers above may ask about them. */
#pragma once

#include "endpoints/base/result.h"

enum { ENDPOINTS_MAX = 64, CARD_MAX = 768 };

typedef struct Endpoint Endpoint;
typedef uint64_t EndpointSet; /* bit i stands for endpoint i */

typedef struct {
    int rank, size;     /* in the job */
    bool threaded;      /* threads may be in the library at once */
    bool needs_network; /* some rank of the job is out of shared memory's reach */
    bool one_host;      /* the job is on this host alone, so the network stays on loopback */
    int node;           /* only processes with the same number share memory; 0 unless nodes are simulated */
    int cores;          /* that this process may run on */
    bool crowded;       /* the host has more ranks than cores */
    /* Copies the card that a rank of the job published. Any thread may call it, with locks held. */
    Result (*fetch_card)(int rank, char card[CARD_MAX]);
} EndpointsConfig;

extern unsigned endpoint_count;

/* Start-up is: endpoints_start, publish endpoints_card, the launcher's barrier, endpoints_join. */
Result endpoints_start(const EndpointsConfig *config);

/* What another process needs to reach this one: printable, with no space, '=' or ';'. It holds secrets. */
void endpoints_card(char card[CARD_MAX]);

/* `job` is a random number that all ranks of the job share. */
void endpoints_join(uint64_t job);

/* Waits until all that was sent has left this process. */
void endpoints_drain(void);

/* Closes the network and ends the helper thread. Nothing may be sent afterwards. */
void endpoints_stop(void);

static inline EndpointSet endpoints_all(void)
{
    return ~(EndpointSet)0 >> (ENDPOINTS_MAX - endpoint_count) % ENDPOINTS_MAX;
}

/* The endpoint of the calling thread, for traffic that no envelope ties to one. Threads get them in turn. */
unsigned endpoint_of_thread(void);

typedef enum {
#define COUNTER(id, ...) id,
#include "endpoints/counters.def"
#undef COUNTER
    COUNTER_COUNT
} Counter;

/* Any thread may read a counter at any time. */
uint64_t endpoint_counter(unsigned endpoint, Counter counter);
