/* Any thread may enter. */
#include "endpoints/protocol/fetch.h"

#include "endpoints/base/settings.h"
#include "endpoints/protocol/mailbox.h"
#include "endpoints/protocol/rendezvous.h"
#include "endpoints/protocol/unexpected.h"

enum {
    AHEAD_MOST = 256, /* messages */
    AHEAD_BYTES = 512 << 10,
    TRUST_PER_MESSAGE = 4,
    BUDGET_SHARE = 4 /* fetched payloads may add one part in so many to STRAND_UNEXPECTED_BYTES */
};

static size_t room_of(const Matcher *matcher)
{
    const size_t most = (size_t)setting_unexpected_bytes / BUDGET_SHARE;
    return most - size_min(most, matcher->fetched);
}

static bool is_withheld(const Message *message)
{
    return message->rts.id && !message->rts.with_payload &&
           message->rts.size <= (size_t)setting_eager_bytes && !message->inlet->transport->can_copy;
}

static void ask(Message *message)
{
    Peer *peer = peer_find(message->inlet->peer);
    Channel *channel = peer ? channel_of(peer, endpoint_of_thread()) : NULL;
    message->fetch = FETCH_ASKED;
    if (channel)
        packet_send(channel, PACKET_FETCH, &message->rts, sizeof message->rts, NULL, 0, 0, PACKET_BATCH);
}

/* Those that the same receive would match next, or else those that came next. After the last, programs go
 * backwards. */
static void ask_for_neighbours(Matcher *matcher, const Message *matched, unsigned pattern)
{
    const unsigned ring = matched->links[pattern].next != matched ? pattern : PATTERNS;
    const bool backwards = ring == PATTERNS && !matcher_next_message(matcher, matched);
    size_t room = size_min(room_of(matcher), AHEAD_BYTES);
    const Message *at = matched;
    for (unsigned left = matcher->trust / TRUST_PER_MESSAGE; left; left--) {
        Message *next = backwards ? at->links[ring].previous : at->links[ring].next;
        const bool wanted = is_withheld(next) && next->fetch == FETCH_NONE;
        if (next == matched || (wanted && next->rts.size > room))
            return;
        if (wanted) {
            room -= next->rts.size;
            ask(next);
        }
        at = next;
    }
}

/* A program that posts many receives before it waits gains nothing, and its payloads would travel twice. So
 * how far to fetch grows with each payload that was used, and starts again at one that came too late. */
void fetch_ahead_locked(Matcher *matcher, const Message *matched, unsigned pattern)
{
    lock_assert_held(&matcher->lock);
    const bool missed = matched->fetch == FETCH_NONE && is_withheld(matched);
    const unsigned trust = matcher->trust + (matched->fetch == FETCH_ARRIVED ? TRUST_PER_MESSAGE : missed);
    matcher->trust =
        matched->fetch == FETCH_ASKED ? 0 : (unsigned)size_min(trust, (size_t)AHEAD_MOST * TRUST_PER_MESSAGE);
    if (missed)
        ask_for_neighbours(matcher, matched, pattern);
}

/* The table's lock keeps the send from ending while its buffer is read. */
static PacketOutcome handle_fetch(Inlet *inlet, const void *body, size_t size)
{
    const Rts *rts = body;
    if (size != sizeof *rts)
        return PACKET_MALFORMED;
    lock_acquire(rendezvous_lock_of(rts->id), LOCK_HANDLER);
    const Transfer *send = rendezvous_find_locked(inlet, rts->id, STAGE_ANNOUNCED, true);
    if (send && send->operation.buffer.size == rts->size && rts->size <= (size_t)setting_eager_bytes &&
        !inlet->transport->can_copy)
        packet_send(send->channel, PACKET_PAYLOAD, rts, sizeof *rts, &send->operation.buffer, 0, rts->size,
                    PACKET_OPTIONAL);
    lock_release(rendezvous_lock_of(rts->id));
    return PACKET_HANDLED;
}

static PacketOutcome handle_payload(Inlet *inlet, const void *body, size_t size)
{
    const Rts *rts = body;
    if (size < sizeof *rts || size - sizeof *rts != rts->size ||
        (rts->envelope.source | rts->envelope.tag) < 0)
        return PACKET_MALFORMED;
    Matcher *own = &matchers[inlet_endpoint(inlet)];
    lock_acquire(&own->lock, LOCK_MATCHER);
    const Member *owner = mailbox_enter_to_look(own, envelope_key(&rts->envelope));
    if (!owner)
        return PACKET_HANDLED;
    Message *message = matcher_find_rts(owner->matcher, inlet->peer, rts);
    if (message && message->fetch == FETCH_ASKED && message->rts.size == rts->size &&
        rts->size <= room_of(owner->matcher))
        message_add_payload(owner->matcher, message, rts + 1);
    lock_release(&owner->matcher->lock);
    return PACKET_HANDLED;
}

void fetch_start(void)
{
    packet_register(PACKET_FETCH, handle_fetch);
    packet_register(PACKET_PAYLOAD, handle_payload);
}
