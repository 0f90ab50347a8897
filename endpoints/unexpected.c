#include "endpoints/unexpected.h"

#include "endpoints/base/memory.h"
#include "endpoints/channel.h"
#include "endpoints/settings.h"

enum { SMALL_PAYLOAD = 96, SPARES_MAX = 1024 };

typedef struct {
    uint32_t endpoint; /* the receiver's */
    uint32_t throttled;
} Throttle;

static size_t footprint(const Offer *offer)
{
    return sizeof(Message) + size_max(message_payload_size(offer), SMALL_PAYLOAD);
}

/* Addressed so that it lands on the endpoint that the channel leaves from. */
static void tell_sender(uint64_t channel, bool throttled)
{
    const Throttle throttle = {(uint8_t)channel, throttled};
    packet_reply((int)(channel >> 8), throttle.endpoint, PACKET_THROTTLE, &throttle, sizeof throttle, NULL, 0,
                 0);
}

static COLD void throttle_sender(Matcher *matcher, const Message *message)
{
    const uint64_t channel = (uint64_t)message->peer << 8 | message->endpoint;
    if (!map_find(&matcher->throttled, channel) && peer_has_card(message->peer) &&
        map_put(&matcher->throttled, channel, matcher))
        tell_sender(channel, true);
}

static COLD void release_senders(Matcher *matcher)
{
    for (uint32_t i = 0; i < matcher->throttled.capacity; i++)
        if (matcher->throttled.slots[i].value)
            tell_sender(matcher->throttled.slots[i].key, false);
    map_clear(&matcher->throttled);
}

void message_charge(Matcher *matcher, const Message *message)
{
    matcher->held += footprint(&message->offer);
    if (UNLIKELY(matcher->held > (size_t)setting_unexpected_bytes))
        throttle_sender(matcher, message);
}

void message_discharge(Matcher *matcher, const Message *message)
{
    matcher->held -= footprint(&message->offer);
    if (UNLIKELY(matcher->throttled.count) && matcher->held <= (size_t)setting_unexpected_bytes / 2)
        release_senders(matcher);
}

Message *message_create(Matcher *matcher, int peer, unsigned endpoint, const Offer *offer,
                        const void *payload)
{
    Message *message = matcher->spares;
    if (message && message_payload_size(offer) <= SMALL_PAYLOAD) {
        matcher->spares = message->queued.next;
        matcher->spare_count--;
    } else {
        message = memory_alloc_or_wait(footprint(offer));
    }
    message->offer = *offer;
    message->peer = peer;
    message->endpoint = (uint8_t)endpoint;
    message->withdrawn = false;
    bytes_copy(message->payload, payload, message_payload_size(offer));
    message_charge(matcher, message);
    return message;
}

void message_recycle(Matcher *matcher, Message *message)
{
    message_discharge(matcher, message);
    if (message_payload_size(&message->offer) > SMALL_PAYLOAD || matcher->spare_count == SPARES_MAX) {
        free(message);
        return;
    }
    message->queued.next = matcher->spares;
    matcher->spares = message;
    matcher->spare_count++;
}

static bool handle_throttle(UNUSED Endpoint *endpoint, int from, const void *body, size_t size)
{
    const Throttle *throttle = body;
    if (size != sizeof *throttle || throttle->endpoint >= ENDPOINTS_MAX || !peer_has_card(from))
        return false;
    Channel *channel = atomic_load(&peer_get(from)->channels[throttle->endpoint]);
    if (channel)
        atomic_fetch_add_explicit(&channel->throttled, throttle->throttled ? 1 : -1, memory_order_relaxed);
    return channel != NULL;
}

void unexpected_start(void)
{
    packet_register(PACKET_THROTTLE, handle_throttle);
}
