/* The fast path of a receive: a key that this endpoint owns and has used before, and no message yet. It costs
 * the matcher's lock. */
#pragma once

#include "endpoints/protocol/matcher.h"

/* These finish the posting. The second releases the lock of the receive's endpoint. */
Result receive_post_slowly(Transfer *receive);
Result receive_post_slowly_locked(Transfer *receive);

static ALWAYS_INLINE void receive_prepare(Transfer *receive, Context *context, int source, int tag,
                                          Buffer buffer)
{
    receive->operation.buffer = buffer;
    receive->context = context;
    receive->source = source;
    receive->tag = tag;
    receive->sending = receive->unshared = false;
}

typedef enum {
    POST_DONE,
    POST_UNLOCKED, /* receive_post_slowly has to follow */
    POST_LOCKED    /* receive_post_slowly_locked has to */
} QuickPost;

/* For a receive that has started on that endpoint and is prepared with that key. It makes no call. */
static ALWAYS_INLINE QuickPost receive_post_quickly(Transfer *receive, unsigned endpoint, BinKey key,
                                                    LockHold hold)
{
    Matcher *matcher = &matchers[endpoint];
    KEEP_IN_REGISTER(matcher);
    if (UNLIKELY(!lock_try_own(&matcher->lock, LOCK_MATCHER, hold)))
        return POST_UNLOCKED;
    Bin *bin = matcher_bin_at_home(matcher, key);
    if (UNLIKELY(!bin || !(bin->flags & BIN_POSTABLE) || !matcher_surely_lacks_message(matcher, bin)))
        return POST_LOCKED;
    receive->posted = matcher->postings++;
    matcher_queue_receive(matcher, bin, receive);
    lock_release_own(&matcher->lock, hold);
    return POST_DONE;
}

static inline Result receive_finish_posting(Transfer *receive, QuickPost posted)
{
    if (posted == POST_DONE)
        return RESULT_OK;
    return posted == POST_LOCKED ? receive_post_slowly_locked(receive) : receive_post_slowly(receive);
}
