/* Start-up, shut-down and statistics of the endpoints. */
#include "endpoints/endpoints.h"

#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"
#include "endpoints/departure.h"
#include "endpoints/helper.h"
#include "endpoints/protocol/matcher.h"
#include "endpoints/transport/net/driver.h"
#include "endpoints/transport/shm/shm.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

static bool helper_ended; /* only while the process rests */

static bool uses_network(void)
{
    return endpoints_config.needs_network || setting_transport != TRANSPORT_AUTO;
}

static Result start_ucx(UNUSED bool loopback_only)
{
#if STRAND_UCX
    return net_start(&ucx_driver, loopback_only);
#else
    return result_fail("%s is ucx, but Strand was built without UCX (install libucx-dev)",
                       setting_transport == TRANSPORT_UCX ? "STRAND_TRANSPORT" : "STRAND_NETWORK");
#endif
}

/* Both settings count their choices alike. */
static Result start_driver(bool loopback_only)
{
    const int64_t library = setting_transport != TRANSPORT_AUTO ? setting_transport : setting_network;
    if (setting_network != TRANSPORT_AUTO && setting_network != library)
        return result_fail("STRAND_TRANSPORT and STRAND_NETWORK name different libraries; set one of them");
    if (library == TRANSPORT_UCX)
        return start_ucx(loopback_only);
    const Result result = net_start(&ofi_driver, loopback_only);
    if (result == RESULT_OK || library == TRANSPORT_OFI || getenv("FI_PROVIDER"))
        return result;
    char cause[256];
    snprintf(cause, sizeof cause, "%s", result_cause());
    return start_ucx(loopback_only) == RESULT_OK ? RESULT_OK : result_fail("%s", cause);
}

Result endpoints_start(const EndpointsConfig *config)
{
    endpoints_config = *config;
    endpoint_limit = setting_endpoints ? (unsigned)setting_endpoints : config->threaded ? ENDPOINTS_MAX : 1;
    if (setting_membarrier == SETTING_ON)
        park_start();
    lock_rely_on_heavy_fence();
    protocols_start();
    departures_start();
    Result result = shm_start();
    if (result == RESULT_OK)
        result = peers_start((const Transport *[]){&shm_transport, &net_transport});
    poll_sources[0] = &shm_transport.source;
    return result == RESULT_OK && uses_network() ? start_driver(config->one_host) : result;
}

Result endpoints_start_network(bool loopback_only)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* threads may connect at the same time */
    lock_enable(); /* the helper thread serves a worker as soon as it opens */
    pthread_mutex_lock(&mutex);
    const Result result = start_driver(loopback_only);
    if (result == RESULT_OK)
        net_join();
    pthread_mutex_unlock(&mutex);
    return result == RESULT_OK ? helper_start() : result;
}

void endpoints_join(uint64_t job)
{
    peers_join(job);
    contexts_join(job);
    if (uses_network() && endpoints_start_network(endpoints_config.one_host) != RESULT_OK)
        result_fatal("%s", result_cause());
    shm_join();
    helper_start(); /* where `ulimit -u` leaves no thread, things move only inside MPI */
    memory_fail_every((uint64_t)setting_fail_allocation);
}

/* Other threads may keep finding work, so only the network is waited for. */
void endpoints_drain(void)
{
    do
        progress_poll(TOPIC_ANY_ENDPOINT);
    while (!net_drained() && sched_yield() == 0);
}

void endpoints_let_peers_leave(bool may_leave)
{
    shm_let_peers_leave(may_leave);
}

void endpoints_rest(bool resting)
{
    shm_rest(resting);
    net_rest(resting);
    if (!resting && helper_ended && helper_start() != RESULT_OK)
        result_fatal("%s", result_cause());
    helper_ended = false;
}

/* After any other thread than the first, the process may well go on, and its peers on a network want their
 * answers. */
void endpoints_end_threads(void)
{
    shm_end_thread();
    if (gettid() == getpid() || !poll_network())
        helper_ended |= helper_stop();
}

void endpoints_stop(void)
{
    helper_stop();
    net_stop();
    shm_stop();
}

uint64_t endpoint_counter(unsigned endpoint, Counter counter)
{
    uint64_t value = endpoint_counters[endpoint].values[counter];
    value += counter == COUNTER_CONTENDED ? matchers[endpoint].lock.contended : 0;
    value += counter == COUNTER_MESSAGES_RECEIVED ? matchers[endpoint].arrivals : 0;
    if (counter != COUNTER_MESSAGES_SENT && counter != COUNTER_BYTES_SENT && counter != COUNTER_CONTENDED)
        return value;
    const ChannelTotals totals = channels_total(endpoint);
    return value + (counter == COUNTER_MESSAGES_SENT ? totals.messages
                    : counter == COUNTER_BYTES_SENT  ? totals.bytes
                                                     : totals.contended);
}

Result endpoints_list_providers(NetProviders *found)
{
    *found = (NetProviders){0};
#if STRAND_UCX
    ucx_version(found->ucx_version, sizeof found->ucx_version);
#endif
    return ofi_list_providers(found);
}
