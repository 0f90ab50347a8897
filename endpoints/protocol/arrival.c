/* The handlers of the packets that carry an envelope. A receive waits only at the owner of its key, so a
 * handler first tries the matcher of the endpoint that it runs on, and keeps that one's lock for the next
 * packet. */
#include "endpoints/protocol/arrival.h"

#include "endpoints/progress/counters.h"
#include "endpoints/protocol/order.h"
#include "endpoints/protocol/rendezvous.h"
#include "endpoints/protocol/unexpected.h"

static ALWAYS_INLINE void fill(Transfer *receive, Inlet *inlet, const Envelope *envelope, const void *payload,
                               size_t size)
{
    buffer_write(&receive->operation.buffer, 0, receive_match(receive, inlet, envelope, size), payload);
    receive_finish(receive);
}

void arrival_give(Transfer *receive, Inlet *inlet, const Rts *rts, const void *payload, unsigned answer)
{
    if (rts->id)
        rendezvous_begin(receive, inlet, rts, payload, answer);
    else
        fill(receive, inlet, &rts->envelope, payload, rts->size);
}

static void file(Matcher *matcher, Message *message)
{
    if (!message->counted)
        endpoint_count_event(matcher_endpoint(matcher), COUNTER_UNEXPECTED);
    message->counted = true;
    matcher_add_message(matcher, message);
}

void arrival_match_held_locked(Matcher *matcher, Message *message)
{
    Transfer *receive = matcher_take_receive(matcher, &message->rts.envelope);
    if (!receive) {
        file(matcher, message);
        return;
    }
    arrival_give(receive, message->inlet, &message->rts, message->payload, PACKET_NOW);
    message_recycle(matcher, message);
}

static ALWAYS_INLINE Matcher *keep_matcher(Inlet *inlet)
{
    Matcher *matcher = &matchers[inlet_endpoint(inlet)];
    if (UNLIKELY(inlet->kept != &matcher->lock)) {
        inlet_release_kept(inlet);
        lock_acquire(&matcher->lock, LOCK_MATCHER);
        inlet->kept = &matcher->lock;
    }
    return matcher;
}

/* For a message that is diverted, or has no receive in this matcher. */
static NOINLINE void arrive_slowly(Matcher *matcher, Inlet *inlet, const Rts *rts, const void *payload)
{
    const Envelope *envelope = &rts->envelope;
    const Bin *bin =
        order_diverts(matcher, envelope) ? NULL : matcher_bin(matcher, envelope_key(envelope), false);
    if (!bin || !(bin->flags & BIN_OWNED)) {
        Member *owner = mailbox_enter_to_deliver(matcher, envelope_key(envelope));
        matcher = owner->matcher;
        inlet->kept = &matcher->lock;
        if (order_diverts(matcher, envelope) && order_arrive_locked(owner, inlet, rts, payload))
            return;
        Transfer *receive = matcher_take_receive(matcher, envelope);
        if (receive) {
            arrival_give(receive, inlet, rts, payload, PACKET_NOW);
            return;
        }
    }
    file(matcher, message_create(matcher, inlet, rts, payload));
}

static ALWAYS_INLINE Transfer *take_receive(Matcher *matcher, const Envelope *envelope)
{
    counter_add(&matcher->arrivals, 1);
    return UNLIKELY(order_diverts(matcher, envelope)) ? NULL : matcher_take_receive(matcher, envelope);
}

static NOINLINE PacketOutcome handle_any_eager(Inlet *inlet, const void *body, size_t size)
{
    const Envelope *envelope = body;
    if (UNLIKELY(size < sizeof *envelope || (envelope->source | envelope->tag) < 0))
        return PACKET_MALFORMED;
    size -= sizeof *envelope;
    Matcher *matcher = keep_matcher(inlet);
    Transfer *receive = take_receive(matcher, envelope);
    if (LIKELY(receive))
        fill(receive, inlet, envelope, envelope + 1, size);
    else
        arrive_slowly(matcher, inlet, &(Rts){.envelope = *envelope, .size = size, .with_payload = true},
                      envelope + 1);
    return PACKET_HANDLED;
}

_Static_assert(offsetof(Matcher, lock) == 0, "the lock that an inlet keeps leads to its matcher");

/* The later packets of a run, where nothing is unusual: it makes no call, and so saves no registers. No
 * receive waits in a wildcard's bin then, so an envelope with a wildcard finds none. */
static PacketOutcome handle_eager(Inlet *inlet, const void *body, size_t size)
{
    enum { COPIED_INLINE_BYTES = 256 };
    const Envelope *envelope = body;
    Matcher *matcher = (Matcher *)inlet->kept;
    const size_t length = size - sizeof *envelope;
    if (UNLIKELY(!matcher || length > COPIED_INLINE_BYTES || order_diverts(matcher, envelope) ||
                 matcher->wildcard_receives))
        return handle_any_eager(inlet, body, size);
    Bin *bin = matcher_bin_at_home(matcher, envelope_key(envelope));
    Operation *receive = bin ? bin->first : NULL;
    if (UNLIKELY(!receive || receive->buffer.layout || receive->buffer.size < length ||
                 operation_parent(receive) || receive->topic != inlet_endpoint(inlet)))
        return handle_any_eager(inlet, body, size);
    bin->first = receive->next;
    counter_add(&matcher->arrivals, 1);
    inlet->wake_due = true;
    receive->status = (Matched){envelope->source, envelope->tag, length};
    bytes_copy_inline(receive->buffer.base, (const char *)(envelope + 1), length);
    operation_set_done(receive);
    return PACKET_HANDLED;
}

static bool is_well_formed(const Rts *rts, size_t size)
{
    return size >= sizeof *rts && size - sizeof *rts == rts_payload_size(rts) && rts->id &&
           rts->size <= INT64_MAX && (rts->envelope.source | rts->envelope.tag) >= 0;
}

static PacketOutcome handle_rts(Inlet *inlet, const void *body, size_t size)
{
    const Rts *rts = body;
    if (!is_well_formed(rts, size))
        return PACKET_MALFORMED;
    Matcher *matcher = keep_matcher(inlet);
    Transfer *receive = take_receive(matcher, &rts->envelope);
    if (receive)
        rendezvous_begin(receive, inlet, rts, rts + 1, PACKET_NOW);
    else
        arrive_slowly(matcher, inlet, rts, rts + 1);
    return PACKET_HANDLED;
}

static bool withdraw_locked(Matcher *matcher, int peer, const Rts *rts)
{
    Message *message = matcher_find_rts(matcher, peer, rts);
    if (message) {
        matcher_remove_message(matcher, message);
        message_recycle(matcher, message);
    }
    return message;
}

/* It follows its request to send down the same channel. If that has been matched, the send ends as usual.
 * What waits in a context that has closed no longer moves, but may be in any matcher. */
static PacketOutcome handle_withdraw(Inlet *inlet, const void *body, size_t size)
{
    const Rts *rts = body;
    if (!is_well_formed(rts, size) || !peer_has_card(inlet->peer))
        return PACKET_MALFORMED;
    Matcher *own = &matchers[inlet_endpoint(inlet)];
    lock_acquire(&own->lock, LOCK_MATCHER);
    Member *owner = mailbox_enter_to_look(own, envelope_key(&rts->envelope));
    bool withdrawn = owner && (withdraw_locked(owner->matcher, inlet->peer, rts) ||
                               order_withdraw_locked(owner, inlet->peer, rts));
    if (owner)
        lock_release(&owner->matcher->lock);
    for (unsigned endpoint = 0; !withdrawn && endpoint < endpoint_count; endpoint++) {
        lock_acquire(&matchers[endpoint].lock, LOCK_MATCHER);
        withdrawn = withdraw_locked(&matchers[endpoint], inlet->peer, rts);
        lock_release(&matchers[endpoint].lock);
    }
    if (withdrawn)
        rendezvous_send_note(channel_of_or_wait(inlet->peer, inlet_endpoint(inlet)), PACKET_FIN, rts->id,
                             RESULT_CANCELLED);
    return PACKET_HANDLED;
}

void arrival_start(void)
{
    packet_register(PACKET_EAGER, handle_eager);
    packet_register(PACKET_RTS, handle_rts);
    packet_register(PACKET_WITHDRAW, handle_withdraw);
}
