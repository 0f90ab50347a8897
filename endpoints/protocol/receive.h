/* The fast path of a receive: the same key as the last, which this endpoint owns, and no message yet. It
 * costs the matcher's lock. */
#pragma once

#include "endpoints/protocol/matcher.h"

/* Finishes the posting, and releases the lock. */
Result receive_post_slowly_locked(Matcher *own, Transfer *receive);

static ALWAYS_INLINE void receive_prepare(Transfer *receive, Context *context, int source, int tag,
                                          Buffer buffer)
{
    receive->operation.buffer = buffer;
    receive->context = context;
    receive->source = source;
    receive->tag = tag;
    receive->sending = false;
}

/* For a receive whose operation has started on that endpoint. */
static ALWAYS_INLINE Result receive_post(Transfer *receive, unsigned endpoint, Context *context, int source,
                                         int tag, Buffer buffer)
{
    receive_prepare(receive, context, source, tag, buffer);
    Matcher *matcher = &matchers[endpoint];
    lock_acquire(&matcher->lock, LOCK_MATCHER);
    Bin *bin = matcher->recent;
    const BinKey key = bin_key(context->id, source, tag);
    if (UNLIKELY(!bin || bin->key.context != key.context || bin->key.address != key.address || bin->oldest ||
                 !(bin->flags & BIN_POSTABLE)))
        return receive_post_slowly_locked(matcher, receive);
    receive->posted = matcher->postings++;
    matcher_queue_receive(matcher, bin, receive);
    lock_release(&matcher->lock);
    return RESULT_OK;
}

/* transfer_receive, inline. */
static ALWAYS_INLINE Result transfer_receive_inline(Transfer *receive, Context *context, int source, int tag,
                                                    Buffer buffer)
{
    const unsigned endpoint = endpoint_of_thread();
    operation_start_on(&receive->operation, endpoint);
    return receive_post(receive, endpoint, context, source, tag, buffer);
}
