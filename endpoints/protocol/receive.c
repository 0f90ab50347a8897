/* Posts, probes and cancels receives. Any thread may enter. */
#include "endpoints/protocol/receive.h"

#include "endpoints/base/memory.h"
#include "endpoints/protocol/arrival.h"
#include "endpoints/protocol/contention.h"
#include "endpoints/protocol/fetch.h"
#include "endpoints/protocol/mailbox.h"
#include "endpoints/protocol/rendezvous.h"
#include "endpoints/protocol/unexpected.h"

/* The bin of a key, in the matcher of its owner, whose lock is held. */
typedef struct {
    Matcher *matcher;
    Bin *bin;         /* NULL without memory */
    unsigned pattern; /* of the units, if the owner is another endpoint; else PATTERNS */
} Place;

static NOINLINE Place place_find(Matcher *own, const Context *context, BinKey key)
{
    const Member *owner = mailbox_enter_to_post(own, context, key);
    Bin *bin = matcher_bin_to_receive(owner->matcher, key);
    const bool at_home = owner->matcher == own;
    if (bin)
        bin->flags = BIN_USED | BIN_OWNED | (at_home ? BIN_POSTABLE : 0);
    /* A context that is one unit only because one thread has used it is about to be divided. */
    return (Place){owner->matcher, bin,
                   at_home ? PATTERNS : owner->mailbox->pattern & owner->mailbox->wildcards};
}

/* Entered with the lock of the thread's own matcher held. */
static ALWAYS_INLINE Place place_enter_locked(Matcher *own, const Context *context, BinKey key)
{
    Bin *bin = matcher_bin(own, key, true);
    return LIKELY(bin && bin->flags & BIN_POSTABLE) ? (Place){own, bin, PATTERNS}
                                                    : place_find(own, context, key);
}

static ALWAYS_INLINE void place_leave(Place place, const Context *context, int tag)
{
    lock_release(&place.matcher->lock);
    if (UNLIKELY(place.pattern != PATTERNS)) {
        if (place.pattern & PATTERN_ANY_TAG)
            contention_note(context, CONTENTION_ANY_TAG, MATCH_ANY_TAG);
        else
            contention_note(context, place.pattern ? CONTENTION_ANY_SOURCE : CONTENTION_RECEIVING, tag);
    }
    operations_resume();
}

/* A program that works through a backlog will soon answer more senders. */
static ALWAYS_INLINE void take_message(Matcher *matcher, Message *message, int source, int tag)
{
    enum { BACKLOG_MESSAGES = 64 };
    message->answer = matcher->message_count > BACKLOG_MESSAGES ? PACKET_LAZY : PACKET_NOW;
    if (UNLIKELY(message->rts.id))
        fetch_ahead_locked(matcher, message, pattern_of(source, tag));
    matcher_remove_message(matcher, message);
}

NOINLINE Result receive_post_slowly(Transfer *receive)
{
    lock_acquire(&matchers[receive->operation.topic].lock, LOCK_MATCHER);
    return receive_post_slowly_locked(receive);
}

NOINLINE Result receive_post_slowly_locked(Transfer *receive)
{
    Matcher *own = &matchers[receive->operation.topic];
    const Context *context = receive->context;
    const int tag = receive->tag;
    Place place = place_enter_locked(own, context, receive_key(receive));
    Message *message = place.bin ? matcher_find_message(place.matcher, &place.bin) : NULL;
    if (message) {
        take_message(place.matcher, message, receive->source, tag);
        arrival_give(receive, message->inlet, &message->rts, message->payload, message->answer);
        message_recycle(place.matcher, message);
    } else if (LIKELY(place.bin)) {
        receive->posted = place.matcher->postings++;
        matcher_queue_receive(place.matcher, place.bin, receive);
    }
    place_leave(place, context, tag);
    return place.bin ? RESULT_OK : RESULT_NO_MEMORY;
}

static ALWAYS_INLINE Result start_receive(Operation *parent, Transfer *transfer, Context *context, int source,
                                          int tag, Buffer buffer, bool read_at_once)
{
    operation_start_for(&transfer->operation, parent);
    receive_prepare(transfer, context, source, tag, buffer);
    transfer->unshared = read_at_once;
    const BinKey key = bin_key(context->id, source, tag);
    return receive_finish_posting(
        transfer, receive_post_quickly(transfer, transfer->operation.topic, key, lock_hold_needed()));
}

Result transfer_receive_for(Operation *parent, Transfer *transfer, Context *context, int source, int tag,
                            Buffer buffer)
{
    return start_receive(parent, transfer, context, source, tag, buffer, false);
}

Result transfer_receive_operand(Operation *parent, Transfer *transfer, Context *context, int source, int tag,
                                Buffer buffer)
{
    return start_receive(parent, transfer, context, source, tag, buffer, true);
}

Result transfer_receive(Transfer *transfer, Context *context, int source, int tag, Buffer buffer)
{
    return transfer_receive_for(NULL, transfer, context, source, tag, buffer);
}

void transfer_receive_message(Transfer *transfer, Message *message, Buffer buffer)
{
    operation_start(&transfer->operation);
    receive_prepare(transfer, NULL, message->rts.envelope.source, message->rts.envelope.tag, buffer);
    arrival_give(transfer, message->inlet, &message->rts, message->payload, message->answer);
    message_return(transfer->operation.topic, message);
    operations_resume();
}

static Matched matched_of(const Message *message)
{
    return (Matched){message->rts.envelope.source, message->rts.envelope.tag, message->rts.size};
}

Result transfer_probe(Context *context, int source, int tag, Matched *found, Message **taken, Transfer *watch)
{
    Matcher *own = &matchers[endpoint_of_thread()];
    lock_acquire(&own->lock, LOCK_MATCHER);
    Place place = place_enter_locked(own, context, bin_key(context->id, source, tag));
    Message *message = place.bin ? matcher_find_message(place.matcher, &place.bin) : NULL;
    if (message)
        *found = matched_of(message);
    if (message && taken) {
        take_message(place.matcher, message, source, tag);
        message_discharge(place.matcher, message);
        message_adopt_returned(place.matcher, matcher_endpoint(own));
        *taken = message;
    } else if (!message && watch && place.bin) {
        operation_start(&watch->operation);
        receive_prepare(watch, context, source, tag, (Buffer){0});
        matcher_adopt_probe(place.matcher, watch);
    }
    place_leave(place, context, tag);
    return message ? RESULT_OK : place.bin ? RESULT_RETRY : RESULT_NO_MEMORY;
}

/* Locks the matcher in which the receive waits, if it still does. It then keeps its wildcards in use, so its
 * key has a unit. */
static const Member *enter_to_find(const Transfer *receive)
{
    Matcher *own = &matchers[receive->operation.topic];
    lock_acquire(&own->lock, LOCK_MATCHER);
    return mailbox_enter_to_look(own, receive_key(receive));
}

bool transfer_set_notifier(Transfer *transfer, Operation *notifier)
{
    if (operation_set_notifier(&transfer->operation, notifier))
        return true;
    if (transfer->sending || !transfer->context)
        return false;
    const Member *owner = enter_to_find(transfer);
    const bool waits = owner && matcher_holds_receive(transfer);
    if (waits)
        atomic_store_explicit(&transfer->operation.parent, notifier, memory_order_relaxed);
    if (owner)
        lock_release(&owner->matcher->lock);
    operations_resume();
    return waits;
}

bool transfer_cancel(Transfer *transfer)
{
    if (operation_done(&transfer->operation) || !transfer->context)
        return false;
    if (transfer->sending) {
        rendezvous_withdraw(transfer);
        return false;
    }
    const Member *owner = enter_to_find(transfer);
    const bool removed = owner && matcher_remove_receive(owner->matcher, transfer);
    if (owner)
        lock_release(&owner->matcher->lock);
    operations_resume();
    if (removed) {
        transfer->operation.status = (Matched){transfer->source, transfer->tag, 0};
        operation_finish(&transfer->operation, RESULT_CANCELLED);
    }
    return removed;
}

bool transfer_visit_unexpected_at(unsigned endpoint, MessageVisitor *visit, void *argument)
{
    Matcher *matcher = &matchers[endpoint];
    bool more = true;
    lock_acquire(&matcher->lock, LOCK_MATCHER);
    for (const Message *message = matcher->oldest; more && message;
         message = matcher_next_message(matcher, message)) {
        const Matched matched = matched_of(message);
        more = visit(message->rts.envelope.context, &matched, argument);
    }
    lock_release(&matcher->lock);
    return more;
}

void transfer_visit_unexpected(MessageVisitor *visit, void *argument)
{
    for (unsigned endpoint = 0;
         endpoint < endpoint_count && transfer_visit_unexpected_at(endpoint, visit, argument);)
        endpoint++;
}

void transfer_visit_latest_unexpected(MessageVisitor *visit, void *argument)
{
    Matcher *own = &matchers[endpoint_of_thread()];
    lock_acquire(&own->lock, LOCK_MATCHER);
    for (const Message *message = own->oldest; message;) {
        message = message->links[PATTERNS].previous;
        const Matched matched = matched_of(message);
        if (!visit(message->rts.envelope.context, &matched, argument) || message == own->oldest)
            break;
    }
    lock_release(&own->lock);
}
