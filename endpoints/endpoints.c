/* Start-up, shut-down and statistics of the endpoints. */
#include "endpoints/endpoint.h"

#include "endpoints/arrival.h"
#include "endpoints/base/memory.h"
#include "endpoints/channel.h"
#include "endpoints/helper.h"
#include "endpoints/net/net.h"
#include "endpoints/rendezvous.h"
#include "endpoints/settings.h"
#include "endpoints/shm/alert.h"
#include "endpoints/stamp.h"
#include "endpoints/unexpected.h"

#include <sched.h>

Endpoint endpoints[ENDPOINTS_MAX];
unsigned endpoint_count = 1;
uint64_t endpoint_magic;
EndpointsConfig endpoints_config;
THREAD_LOCAL char thread_token;

/* Primes, so that tags with any common stride still spread. */
static unsigned choose_count(const EndpointsConfig *config)
{
    if (setting_endpoints)
        return (unsigned)setting_endpoints;
    if (!config->threaded)
        return 1;
    return config->cores <= 16 ? 17 : config->cores <= 36 ? 37 : 61;
}

static bool uses_network(void)
{
    return endpoints_config.needs_network || setting_transport != TRANSPORT_AUTO;
}

Result endpoints_start(const EndpointsConfig *config)
{
    endpoints_config = *config;
    endpoint_count = choose_count(config);
    endpoint_magic = remainder_magic(endpoint_count);
    for (unsigned i = 0; i < endpoint_count; i++)
        endpoints[i].index = i;
    if (setting_membarrier == SETTING_ON)
        park_start();
    lock_rely_on_heavy_fence();
    stamp_start();
    arrival_start();
    rendezvous_start();
    unexpected_start();
    Result result = arena_create();
    if (result == RESULT_OK)
        result = shm_alert_start();
    if (result == RESULT_OK)
        result = peers_start();
    if (result == RESULT_OK && uses_network())
        result = net_start(config->one_host);
    return result;
}

void endpoints_join(uint64_t job)
{
    peers_join(job);
    contexts_join(job);
    if (uses_network()) {
        net_join();
        if (helper_start() != RESULT_OK)
            result_fatal("cannot start the helper thread: %s", result_cause());
    }
    memory_fail_every((uint64_t)setting_fail_allocation);
}

void endpoints_drain(void)
{
    while (progress_poll(endpoints_all()) || !net_drained())
        sched_yield();
}

void endpoints_stop(void)
{
    helper_stop();
    net_stop();
}

EndpointSet endpoints_open(void)
{
    return atomic_load_explicit(&arena_self.header->open, memory_order_relaxed) |
           atomic_load_explicit(&net_open_ports, memory_order_relaxed);
}

unsigned endpoint_index(const Endpoint *endpoint)
{
    return endpoint->index;
}

unsigned endpoint_of_thread(void)
{
    static _Atomic unsigned threads;
    static THREAD_LOCAL unsigned chosen; /* plus one */
    if (UNLIKELY(!chosen))
        chosen = atomic_fetch_add(&threads, 1) % endpoint_count + 1;
    return chosen - 1;
}

uint64_t endpoint_counter(unsigned index, Counter counter)
{
    const Endpoint *endpoint = &endpoints[index];
    uint64_t values[COUNTER_COUNT] = {
        [COUNTER_MESSAGES_RECEIVED] = endpoint->received,
        [COUNTER_UNEXPECTED] = endpoint->unexpected,
        [COUNTER_ORDERED] = endpoint->ordered,
        [COUNTER_CONTENDED] = endpoint->lock.contended,
        [COUNTER_HANDOVERS] = endpoint->handovers,
        [COUNTER_BUFFERED] = net_buffered_completions(index),
        [COUNTER_SLEEPS] = endpoint->sleeps,
    };
    for (const Channel *channel = endpoint->channels; channel; channel = channel->next) {
        values[COUNTER_MESSAGES_SENT] += channel->messages;
        values[COUNTER_BYTES_SENT] += channel->bytes;
        values[COUNTER_CONTENDED] += channel->lock.contended;
    }
    return values[counter];
}
