/* The fast path of a receive: an exact tag, and no message yet. It costs the endpoint's lock. */
#pragma once

#include "endpoints/endpoint.h"

/* Finishes the posting, and releases the lock. */
Result receive_post_slow_locked(Endpoint *endpoint, Transfer *receive);

/* Gives a receive its message, which is charged to no matcher, and frees that. No lock is held. */
void receive_taken(Transfer *receive, Message *message);

/* transfer_receive, inline. */
static ALWAYS_INLINE Result transfer_receive_inline(Transfer *receive, Context *context, int source, int tag,
                                                    Buffer buffer)
{
    Endpoint *endpoint = endpoint_for(context_key(context, tag < 0 ? 0 : tag));
    completion_init(&receive->completion, endpoint_set(endpoint));
    receive->buffer = buffer;
    receive->context = context;
    receive->source = source;
    receive->tag = tag;
    receive->sending = false;
    lock_acquire(&endpoint->lock, LOCK_ENDPOINT);
    /* A bin that is at hand has had its pattern added. */
    Matcher *matcher = &endpoint->matcher;
    Bin *bin = matcher->recent;
    const BinKey key = bin_key(context->id, source, tag);
    if (UNLIKELY(!bin || bin->key.context != key.context || bin->key.address != key.address || bin->oldest ||
                 (tag < 0 && endpoint_count > 1) ||
                 atomic_load_explicit(&context->merge, memory_order_relaxed)))
        return receive_post_slow_locked(endpoint, receive);
    receive->posted = matcher->postings++;
    matcher_queue_receive(matcher, bin, receive);
    lock_release(&endpoint->lock);
    return RESULT_OK;
}
