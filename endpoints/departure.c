/* One thread at a time looks at strangers, and it alone frees them. */
#include "endpoints/departure.h"

#include "endpoints/base/memory.h"
#include "endpoints/protocol/route.h"
#include "endpoints/protocol/unexpected.h"
#include "endpoints/transport/net/net.h"
#include "endpoints/transport/stranger.h"

bool receipt_test(Receipt *receipt)
{
    Peer *peer = peers_reached[receipt->peer];
    return peer && peer->local ? peer->transport->test_receipt(receipt) : net_transport.test_receipt(receipt);
}

void departure_tie(int number)
{
    if (stranger_add_ties(number, 1) == 1)
        net_recall_peer(number);
}

void departure_untie(int number)
{
    if (stranger_add_ties(number, -1) == 0)
        net_excuse_peer(number);
}

bool departure_has_happened(int number)
{
    Peer *peer = peers_reached[number];
    return peer && peer->transport->has_ended(peer);
}

void departure_expect(int number)
{
    if (stranger_is_untied(number))
        stranger_queue_push(number);
}

static void free_inlets(int number)
{
    for (Inlet *inlet = atomic_exchange(&peer_inlets[number], NULL), *next; inlet; inlet = next) {
        next = inlet->next;
        free(inlet);
    }
}

/* Returns false if it has to be looked at again. */
static bool look_at(int number)
{
    Peer *peer = peers_reached[number];
    if (!peer || !stranger_is_untied(number))
        return true;
    const Transport *transport = peer->transport;
    if (!transport->has_ended(peer) || (transport->close && !transport->close(peer)) ||
        !stranger_unname(number))
        return false;
    unexpected_forget_peer(number);
    if (!transport->forget(peer))
        return false;
    unexpected_forget_peer(number); /* a poll may have been delivering its last frame */
    free_inlets(number);
    routes_forget_peer(peer);
    channels_forget_peer(peer);
    peers_reached[number] = NULL;
    free(peer);
    stranger_forget(number);
    return true;
}

void departures_collect(int count)
{
    static atomic_flag busy = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&busy))
        return;
    const int length = stranger_queue_length();
    for (int i = 0; i < count && i < length; i++) {
        const int number = stranger_queue_pop();
        if (!look_at(number))
            stranger_queue_push(number);
    }
    atomic_flag_clear(&busy);
}

static bool collect_all(void)
{
    if (!strangers_met())
        return false;
    departures_collect(PEERS_FOREIGN_MAX);
    return stranger_queue_length() > 0;
}

void departures_start(void)
{
    progress_add_tidier(collect_all);
}
