/* Starting and stopping the network. The layer above lets one thread at a time do either. */
#include "endpoints/base/clock.h"
#include "endpoints/base/descriptors.h"
#include "endpoints/base/settings.h"
#include "endpoints/transport/net/service.h"
#include "endpoints/transport/net/worker.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

/* How long net_stop tries to get its goodbyes out to peers that may be gone. */
static const uint64_t GOODBYE_NANOSECONDS = 250000000;

enum { WORKERS_LEAST = 16 };

Network network;

uint64_t net_random(void)
{
    uint64_t value;
    if (getentropy(&value, sizeof value) != 0)
        result_fatal("there are no random numbers for the network's secrets: %s", strerror(errno));
    return value;
}

Result net_start(const Driver *chosen, bool loopback_only)
{
    if (network.driver)
        return RESULT_OK;
    descriptors_allow_all(); /* over TCP each pair of workers takes one */
    Result result = chosen->start(loopback_only, &network.abilities);
    if (result != RESULT_OK)
        return result;
    network.driver = chosen;
    net_worker_limit =
        setting_net_contexts
            ? (unsigned)setting_net_contexts
            : (unsigned)size_min(size_max((size_t)endpoints_config.cores, WORKERS_LEAST), WORKERS_MAX);
    net_refuse_every((uint64_t)setting_fail_post);
    result = worker_open(0);
    if (result != RESULT_OK) {
        chosen->stop();
        network.driver = NULL;
        return result;
    }
    Card *card = &network.card;
    card->secret = net_random();
    card->tag_secret = net_random();
    card->piece_bytes = size_min((size_t)setting_net_piece_bytes, network.abilities.transfer_max);
    snprintf(card->provider, sizeof card->provider, "%.23s", network.abilities.provider.name);
    card->address = workers[0].address;
    return RESULT_OK;
}

void net_join(void)
{
    if (!network.driver || atomic_load(&network.joined))
        return;
    network.name = peer_name(peer_self);
    atomic_store(&network.joined, true);
    worker_get(0);
    progress_add_tidier(frame_pools_tidy);
    poll_sources[1] = &net_transport.source;
}

/* Peers that outlive this process would otherwise take its silence for a fault. Their own goodbyes are
 * read first, since a send to one that has gone would try to connect again. */
static void say_goodbye(void)
{
    const uint64_t deadline = clock_nanoseconds() + GOODBYE_NANOSECONDS;
    while (progress_drain(0) & POLL_WORKED && clock_nanoseconds() < deadline)
        continue;
    contacts_say_goodbye();
    while (!net_drained() && clock_nanoseconds() < deadline) {
        if (!progress_poll(TOPIC_ANY_ENDPOINT))
            sched_yield();
    }
}

void net_stop(void)
{
    if (!network.driver)
        return;
    if (atomic_load(&network.joined))
        say_goodbye();
    poll_sources[1] = NULL;
    atomic_store(&net_open_workers, 0);
    for (unsigned i = WORKERS_MAX; i-- > 0;)
        worker_close(&workers[i]);
    network.driver->stop();
    inlets_free();
    contacts_free();
    memset(&network, 0, sizeof network);
}

NetProvider net_provider_in_use(void)
{
    return network.driver ? network.abilities.provider : (NetProvider){0};
}

static void describe(char *text, size_t size)
{
    char card[NET_CARD_MAX] = "";
    if (network.driver)
        card_encode(&network.card, card);
    snprintf(text, size, "%s", card);
}

/* The card is read at first use, since this process's own network may not have started. */
static Result reach(UNUSED Peer *peer, const char *text)
{
    return *text ? RESULT_OK : RESULT_UNSUPPORTED;
}

const Transport net_transport = {
    .source = {.poll = net_poll, .before_sleep = helper_kick},
    .describe = describe,
    .reach = reach,
    .open = net_open_channel,
    .reserve = net_reserve_locked,
    .commit = net_commit_locked,
    .test_receipt = net_test_receipt,
    .has_ended = net_has_ended,
    .forget = net_forget,
    .bulk_receive = net_bulk_receive,
    .bulk_send = net_bulk_send,
};
