/* Posts, probes and cancels receives. Any thread may enter. */
#include "endpoints/receive.h"

#include "endpoints/arrival.h"
#include "endpoints/base/memory.h"
#include "endpoints/order.h"
#include "endpoints/rendezvous.h"
#include "endpoints/unexpected.h"

/* The matcher that holds a context's receives and messages for one tag, with its locks held. */
typedef struct {
    Endpoint *endpoint;
    Merge *merge;
    Matcher *matcher;
} Place;

static bool needs_merge(const Context *context, int tag)
{
    return tag == MATCH_ANY_TAG && context->tag_mask && endpoint_count > 1;
}

static Endpoint *endpoint_of_tag(const Context *context, int tag)
{
    return endpoint_for(context_key(context, tag < 0 ? 0 : tag));
}

/* Holding any endpoint's lock keeps a context from entering or leaving ordered matching. */
static Place place_enter_locked(Endpoint *endpoint, const Context *context)
{
    Merge *merge = atomic_load_explicit(&context->merge, memory_order_relaxed);
    return (Place){endpoint, merge, merge ? order_lock(merge) : &endpoint->matcher};
}

static void place_leave(const Place *place)
{
    if (place->merge)
        order_unlock(place->merge);
    lock_release(&place->endpoint->lock);
}

/* Switches to ordered matching if the tag calls for it. Without memory it releases the lock. */
static bool prepare_locked(Endpoint *endpoint, Context *context, int tag)
{
    while (needs_merge(context, tag) && !atomic_load_explicit(&context->merge, memory_order_relaxed)) {
        lock_release(&endpoint->lock);
        if (!order_begin(context))
            return false;
        lock_acquire(&endpoint->lock, LOCK_ENDPOINT);
    }
    return true;
}

Result receive_post_slow_locked(Endpoint *endpoint, Transfer *receive)
{
    Context *context = receive->context;
    if (!prepare_locked(endpoint, context, receive->tag))
        return RESULT_NO_MEMORY;
    const Place place = place_enter_locked(endpoint, context);
    Matcher *matcher = place.matcher;
    const bool merge_idle = place.merge && order_note_receive(place.merge, receive->tag);
    if (place.merge && receive->tag == MATCH_ANY_TAG)
        receive->completion.endpoints |= order_endpoints(place.merge);
    Bin *bin = matcher_bin_to_receive(matcher, context->id, receive->source, receive->tag, true);
    Message *message = bin ? bin->oldest : NULL, *offered = NULL;
    if (message) {
        matcher_remove_message(matcher, message);
        if (message->offer.id) {
            message_discharge(matcher, message);
            offered = message;
        } else {
            receive_fill(receive, &message->offer.envelope, message->payload, message->offer.size);
            message_recycle(matcher, message);
        }
    } else if (bin) {
        receive->posted = matcher->postings++;
        matcher_queue_receive(matcher, bin, receive);
    }
    place_leave(&place);
    if (offered)
        receive_taken(receive, offered);
    if (merge_idle)
        order_try_end(context);
    return bin ? RESULT_OK : RESULT_NO_MEMORY;
}

Result transfer_receive(Transfer *transfer, Context *context, int source, int tag, Buffer buffer)
{
    return transfer_receive_inline(transfer, context, source, tag, buffer);
}

void receive_taken(Transfer *receive, Message *message)
{
    if (message->offer.id) {
        Endpoint *endpoint = &endpoints[message->endpoint];
        lock_acquire(&endpoint->lock, LOCK_ENDPOINT);
        rendezvous_accept_locked(endpoint, receive, message->peer, &message->offer, message->payload);
        lock_release(&endpoint->lock);
    } else {
        receive_fill(receive, &message->offer.envelope, message->payload, message->offer.size);
    }
    free(message);
}

void transfer_receive_message(Transfer *transfer, Message *message, Buffer buffer)
{
    completion_init(&transfer->completion, endpoint_set(&endpoints[message->endpoint]));
    transfer->buffer = buffer;
    transfer->context = NULL;
    transfer->source = message->offer.envelope.source;
    transfer->tag = message->offer.envelope.tag;
    transfer->sending = false;
    receive_taken(transfer, message);
}

static Matched matched_of(const Message *message)
{
    return (Matched){message->offer.envelope.source, message->offer.envelope.tag, message->offer.size};
}

Result transfer_probe(Context *context, int source, int tag, Matched *found, Message **taken)
{
    Endpoint *endpoint = endpoint_of_tag(context, tag);
    lock_acquire(&endpoint->lock, LOCK_ENDPOINT);
    if (!prepare_locked(endpoint, context, tag))
        return RESULT_NO_MEMORY;
    const Place place = place_enter_locked(endpoint, context);
    if (place.merge && tag == MATCH_ANY_TAG)
        order_note_receive(place.merge, tag);
    const Bin *bin = matcher_bin_to_receive(place.matcher, context->id, source, tag, false);
    Message *message = bin ? bin->oldest : NULL;
    if (message)
        *found = matched_of(message);
    if (message && taken) {
        matcher_remove_message(place.matcher, message);
        message_discharge(place.matcher, message);
        *taken = message;
    }
    place_leave(&place);
    return message ? RESULT_OK : RESULT_RETRY;
}

EndpointSet context_endpoints_to_receive(const Context *context, int tag)
{
    Endpoint *endpoint = endpoint_of_tag(context, tag);
    EndpointSet set = endpoint_set(endpoint);
    if (needs_merge(context, tag)) {
        lock_acquire(&endpoint->lock, LOCK_ENDPOINT);
        const Merge *merge = atomic_load_explicit(&context->merge, memory_order_relaxed);
        set |= merge ? order_endpoints(merge) : 0;
        lock_release(&endpoint->lock);
    }
    return set;
}

void transfer_cancel(Transfer *transfer)
{
    if (completion_done(&transfer->completion) || !transfer->context)
        return;
    if (transfer->sending) {
        rendezvous_withdraw(transfer);
        return;
    }
    Endpoint *endpoint = endpoint_of_tag(transfer->context, transfer->tag);
    lock_acquire(&endpoint->lock, LOCK_ENDPOINT);
    const Place place = place_enter_locked(endpoint, transfer->context);
    const bool removed = matcher_remove_receive(place.matcher, transfer);
    place_leave(&place);
    if (removed) {
        transfer->matched = (Matched){transfer->source, transfer->tag, 0};
        completion_finish(&transfer->completion, RESULT_CANCELLED);
    }
}

static bool visit_matcher(const Matcher *matcher, MessageVisitor *visit, void *argument)
{
    for (const Message *message = matcher->oldest; message;
         message = matcher_next_message(matcher, message)) {
        const Matched matched = matched_of(message);
        if (!visit(message->offer.envelope.context, &matched, argument))
            return false;
    }
    return true;
}

void transfer_visit_unexpected(MessageVisitor *visit, void *argument)
{
    bool more = true;
    for (unsigned i = 0; more && i < endpoint_count; i++) {
        Endpoint *endpoint = &endpoints[i];
        lock_acquire(&endpoint->lock, LOCK_ENDPOINT);
        more = visit_matcher(&endpoint->matcher, visit, argument);
        /* Every endpoint lists every merge. */
        for (uint32_t slot = 0; more && i == 0 && slot < endpoint->merges.capacity; slot++) {
            Merge *merge = endpoint->merges.slots[slot].value;
            if (merge) {
                more = visit_matcher(order_lock(merge), visit, argument);
                order_unlock(merge);
            }
        }
        lock_release(&endpoint->lock);
    }
}
