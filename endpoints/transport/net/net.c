/* Starting and stopping the network. The layer above lets one thread at a time do either. */
#include "endpoints/base/clock.h"
#include "endpoints/base/descriptors.h"
#include "endpoints/base/say.h"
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

/* A first choice that fails is reported, unless a later one opens. */
static Result start_first_that_opens(const Driver *driver, DriverOptions options)
{
    char first_cause[sizeof network.passed_over - 16] = "";
    for (network.driver = driver;; options.choice++) {
        Result result = driver->start(&options);
        if (result == RESULT_OK && (result = worker_open(0)) != RESULT_OK)
            driver->stop();
        if (result == RESULT_OK)
            break;
        if (!options.choice)
            snprintf(first_cause, sizeof first_cause, "%s", result_cause());
        if (result == RESULT_UNSUPPORTED) {
            network.driver = NULL;
            return result_fail("%s", first_cause);
        }
    }
    if (options.choice)
        snprintf(network.passed_over, sizeof network.passed_over, ", because %s", first_cause);
    if (options.choice && peer_self == 0)
        say("strand: the network is %s%s\n", network.abilities.provider.name, network.passed_over);
    return RESULT_OK;
}

Result net_start(const Driver *chosen, bool loopback_only)
{
    if (network.driver)
        return RESULT_OK;
    descriptors_allow_all(); /* over TCP each pair of workers takes one */
    net_refuse_every((uint64_t)setting_fail_post);
    size_t limit = setting_net_contexts
                       ? (size_t)setting_net_contexts
                       : size_min(size_max((size_t)endpoints_config.cores, WORKERS_LEAST), WORKERS_MAX);
    const Result result =
        start_first_that_opens(chosen, (DriverOptions){.loopback_only = loopback_only,
                                                       .workers = (unsigned)size_min(limit, endpoint_limit)});
    if (result != RESULT_OK)
        return result;
    if (!setting_net_contexts && network.abilities.workers_max)
        limit = size_min(limit, network.abilities.workers_max);
    net_worker_limit = (unsigned)limit;
    for (unsigned endpoint = 0; endpoint < ENDPOINTS_MAX; endpoint++)
        net_endpoint_workers[endpoint] = (uint8_t)(endpoint % limit);
    Card *card = &network.card;
    card->secret = net_random();
    card->tag_secret = net_random();
    card->piece_bytes = (uint32_t)size_min((size_t)setting_net_piece_bytes, network.abilities.transfer_max);
    card->address_size = (uint32_t)workers[0].address->size;
    snprintf(card->provider, sizeof card->provider, "%.23s", network.abilities.provider.name);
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
    static const PollSource fast_source = {.poll = net_poll, .before_sleep = helper_kick, .fast = true};
    poll_sources[1] = network.abilities.fast ? &fast_source : &net_transport.source;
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
    standby_stop();
    poll_sources[1] = NULL;
    atomic_store(&net_open_workers, 0);
    /* PSM would wait seconds for each context's peers to close theirs. The process is exiting anyway. */
    if (network.abilities.posts_block)
        return;
    regions_deregister_all();
    for (unsigned i = WORKERS_MAX; i-- > 0;)
        worker_close(&workers[i]);
    network.driver->stop();
    inlets_free();
    contacts_free();
    liveness_stop();
    memset(&network, 0, sizeof network);
}

NetProvider net_provider_in_use(void)
{
    return network.driver ? network.abilities.provider : (NetProvider){0};
}

const Abilities *net_abilities(void)
{
    return &network.abilities;
}

static void describe(char *text, size_t size)
{
    char card[NET_CARD_MAX] = "";
    if (network.driver)
        card_encode(&network.card, workers[0].address, card);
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
    .register_source = net_register_source,
    .deregister_source = net_deregister_source,
    .read = net_read,
};
