/* Starting and stopping the network. The layer above lets one thread at a time do either. */
#include "endpoints/base/clock.h"
#include "endpoints/net/port.h"
#include "endpoints/net/service.h"
#include "endpoints/settings.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

/* How long net_stop tries to get its goodbyes out to peers that may be gone. */
static const uint64_t GOODBYE_NANOSECONDS = 250000000;
static const uint64_t LINGER_NANOSECONDS = 5000000000;

Network network;

uint64_t net_random(void)
{
    uint64_t value;
    if (getentropy(&value, sizeof value) != 0)
        result_fatal("there are no random numbers for the network's secrets: %s", strerror(errno));
    return value;
}

/* Over TCP each pair of endpoints takes a descriptor, so the usual soft limit of 1024 is soon reached. */
static void allow_all_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

Result net_start_on(const Transport *chosen, bool loopback_only)
{
    if (network.transport)
        return RESULT_OK;
    allow_all_descriptors();
    Result result = chosen->start(loopback_only, &network.abilities);
    if (result != RESULT_OK)
        return result;
    network.transport = chosen;
    net_refuse_every((uint64_t)setting_fail_post);
    result = port_open(0);
    if (result != RESULT_OK) {
        chosen->stop();
        network.transport = NULL;
        return result;
    }
    Card *card = &network.card;
    card->secret = net_random();
    card->tag_secret = net_random();
    card->piece_bytes = size_min((size_t)setting_net_piece_bytes, network.abilities.transfer_max);
    snprintf(card->provider, sizeof card->provider, "%.23s", network.abilities.provider.name);
    card->address = ports[0].address;
    return RESULT_OK;
}

Result net_start(bool loopback_only)
{
    if (setting_transport != TRANSPORT_UCX)
        return net_start_on(&ofi_transport, loopback_only);
#if STRAND_UCX
    return net_start_on(&ucx_transport, loopback_only);
#else
    return result_fail("STRAND_TRANSPORT is ucx, but Strand was built without UCX (install libucx-dev)");
#endif
}

void net_join(void)
{
    if (!network.transport || atomic_load(&network.joined))
        return;
    network.name = peer_name(peer_self);
    atomic_store(&network.joined, true);
    port_get(0);
}

/* Closing a connection can take data with it that its other end has not read. The launcher's barrier rules
 * that out within a job, but a peer of another job may still be finishing MPI_Comm_disconnect. */
static void linger(void)
{
    const uint64_t deadline = clock_nanoseconds() + LINGER_NANOSECONDS;
    while (!contacts_have_released() && clock_nanoseconds() < deadline) {
        if (!progress_poll(atomic_load(&net_open_ports)))
            usleep(100);
    }
}

/* Peers that outlive this process would otherwise take its silence for a fault. Their own goodbyes are
 * read first, since a send to one that has gone would try to connect again. */
static void say_goodbye(void)
{
    linger();
    const uint64_t deadline = clock_nanoseconds() + GOODBYE_NANOSECONDS;
    while (progress_poll(1) && clock_nanoseconds() < deadline)
        continue;
    contacts_say_goodbye();
    while (!net_drained() && clock_nanoseconds() < deadline) {
        if (!progress_poll(atomic_load(&net_open_ports)))
            sched_yield();
    }
}

void net_stop(void)
{
    if (!network.transport)
        return;
    if (atomic_load(&network.joined))
        say_goodbye();
    atomic_store(&net_open_ports, 0);
    for (unsigned i = ENDPOINTS_MAX; i-- > 0;)
        port_close(&ports[i]);
    network.transport->stop();
    channels_free();
    contacts_free();
    memset(&network, 0, sizeof network);
}

void net_card(char card[NET_CARD_MAX])
{
    card[0] = '\0';
    if (network.transport)
        card_encode(&network.card, card);
}

void net_before_sleep(void)
{
    helper_kick();
}

NetProvider net_provider_in_use(void)
{
    return network.transport ? network.abilities.provider : (NetProvider){0};
}

Result net_providers(NetProviders *found)
{
    *found = (NetProviders){0};
#if STRAND_UCX
    ucx_version(found->ucx_version, sizeof found->ucx_version);
#endif
    return ofi_list_providers(found);
}
