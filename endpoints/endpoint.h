/* An endpoint: what one thread needs in order to receive without touching another's cache lines. Its
 * sending side is its channels, each with a lock of its own. */
#pragma once

#include "endpoints/matcher.h"
#include "endpoints/shm/arena.h"
#include "endpoints/shm/reader.h"
#include "locks/park.h"

struct Endpoint {
    /* Guarded by the lock. Two lines apart from its neighbours, since processors fetch lines in pairs. */
    _Alignas(2 * CACHE_LINE) Lock lock;
    unsigned index; /* fixed */
    ShmInbox inbox;
    struct Merge *unsettled; /* merges that hold unreleased messages that were read here */
    Map merges;              /* by context */
    _Atomic uint64_t received, unexpected, ordered;
    Matcher matcher;
    Map transfers; /* by id: those past matching that wait for a packet */
    uint64_t last_id;
    Map arrivals; /* by context, then source: what order.c has to know of dense stamps */

    /* Written by the threads that wait here, and read by those that look for unattended endpoints. */
    OWN_LINE _Atomic uint32_t polls;
    const void *_Atomic poller;
    _Atomic uint64_t handovers, sleeps;

    OWN_LINE _Atomic unsigned hook_count;
    _Atomic bool hooks_running;
    Hook *_Atomic new_hooks;
    Hook *hooks; /* whoever set hooks_running owns these */

    struct Channel *_Atomic channels; /* that leave from here */
};

extern Endpoint endpoints[ENDPOINTS_MAX];
extern uint64_t endpoint_magic;
extern EndpointsConfig endpoints_config;

static ALWAYS_INLINE Endpoint *endpoint_for(uint32_t key)
{
    return &endpoints[remainder_of(key, endpoint_magic, endpoint_count)];
}

static ALWAYS_INLINE EndpointSet endpoint_set(const Endpoint *endpoint)
{
    return (EndpointSet)1 << endpoint->index;
}

static ALWAYS_INLINE Endpoint *endpoint_first(EndpointSet set)
{
    return &endpoints[__builtin_ctzll(set)];
}

/* The endpoints on which anything can happen. */
EndpointSet endpoints_open(void);

/* Tells threads apart. */
extern THREAD_LOCAL char thread_token;

/* completion_signal, inline. */
static ALWAYS_INLINE void completion_finish(Completion *completion, Result result)
{
    const EndpointSet awaited = completion->endpoints;
    completion->result = (uint8_t)result;
    atomic_store_explicit(&completion->done, true, memory_order_release);
    park_light_fence(park_asymmetric);
    arena_wake_if_asleep(arena_self.header, awaited);
}

typedef enum { POLL_IDLE = 0, POLL_BUSY = 1 /* another thread was there */, POLL_WORKED = 2 } PollOutcome;

PollOutcome hooks_run(Endpoint *endpoint);

/* Handles what has arrived at one endpoint, unless another thread is there. Runs no hooks. */
void progress_drain(unsigned endpoint);
