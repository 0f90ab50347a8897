/* The handlers of the packets that carry an envelope. */
#include "endpoints/arrival.h"

#include "endpoints/order.h"
#include "endpoints/rendezvous.h"
#include "endpoints/unexpected.h"

static void keep_locked(Endpoint *endpoint, int from, const Offer *offer, const void *payload)
{
    Merge *merge = map_find(&endpoint->merges, offer->envelope.context);
    if (merge) {
        counter_add(&endpoint->ordered, 1);
        order_arrive_locked(merge, endpoint, from, offer, payload);
        return;
    }
    counter_add(&endpoint->unexpected, 1);
    Matcher *matcher = &endpoint->matcher;
    matcher_add_message(matcher, message_create(matcher, from, endpoint->index, offer, payload));
    progress_wake(endpoint_set(endpoint)); /* a probe may wait for it */
}

NOINLINE void arrival_eager_slow_locked(Endpoint *endpoint, int from, const Envelope *envelope, size_t size)
{
    keep_locked(endpoint, from, &(Offer){.envelope = *envelope, .size = size, .with_payload = true},
                envelope + 1);
}

static bool admit_locked(Endpoint *endpoint, const Envelope *envelope)
{
    if (envelope->source < 0 || envelope->tag < 0)
        return false;
    if (envelope->stamp & STAMP_DENSE)
        order_count_locked(endpoint, envelope);
    return true;
}

static bool handle_eager(Endpoint *endpoint, int from, const void *body, size_t size)
{
    if (size < sizeof(Envelope) || !admit_locked(endpoint, body))
        return false;
    arrival_eager_locked(endpoint, from, body, size - sizeof(Envelope));
    return true;
}

static bool handle_offer(Endpoint *endpoint, int from, const void *body, size_t size)
{
    const Offer *offer = body;
    if (size < sizeof *offer || size - sizeof *offer != message_payload_size(offer) || !offer->id ||
        offer->size > INT64_MAX || offer->endpoint >= ENDPOINTS_MAX ||
        !admit_locked(endpoint, &offer->envelope))
        return false;
    counter_add(&endpoint->received, 1);
    Transfer *receive = matcher_take_receive(&endpoint->matcher, &offer->envelope);
    if (receive)
        rendezvous_accept_locked(endpoint, receive, from, offer, offer + 1);
    else
        keep_locked(endpoint, from, offer, offer + 1);
    return true;
}

/* It follows its offer down the same channel. If that has been matched, the send ends as usual. */
static bool handle_withdraw(Endpoint *endpoint, int from, const void *body, size_t size)
{
    const Offer *offer = body;
    if (size != sizeof *offer || !offer->id || !peer_has_card(from))
        return false;
    Merge *merge = map_find(&endpoint->merges, offer->envelope.context);
    Message *message = merge ? NULL : matcher_find_offer(&endpoint->matcher, from, offer);
    if (message) {
        matcher_remove_message(&endpoint->matcher, message);
        message_recycle(&endpoint->matcher, message);
    }
    if (message || (merge && order_withdraw_locked(merge, from, offer)))
        rendezvous_finish_send(from, offer->endpoint, offer->id, RESULT_CANCELLED);
    return true;
}

void arrival_start(void)
{
    packet_register(PACKET_EAGER, handle_eager);
    packet_register(PACKET_OFFER, handle_offer);
    packet_register(PACKET_WITHDRAW, handle_withdraw);
}
