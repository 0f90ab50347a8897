/* The sender's half of MPI_ANY_TAG's order: a stamp on each message, taken under the channel's lock, that
 * is larger than that of every message sent before it to the same process. order.h is the other half. */
#pragma once

#include "endpoints/base/clock.h"
#include "endpoints/channel.h"
#include "endpoints/endpoint.h"

/* Context.sole_sender once a second thread has sent. */
#define SENDERS_MANY ((const void *)1)

void stamp_start(void);
uint64_t stamp_shared(Context *context);

static ALWAYS_INLINE bool stamp_needed(const Context *context, const Peer *peer)
{
    return context->stamped && peer->endpoint_count > 1;
}

/* On a node: a plain count while one thread alone has sent, and then the clock, which is always larger. */
static ALWAYS_INLINE uint64_t stamp_local(Context *context, const Peer *peer)
{
    if (LIKELY(atomic_load_explicit(&context->sole_sender, memory_order_relaxed) == &thread_token))
        return ++context->sent;
    return stamp_needed(context, peer) ? stamp_shared(context) : 0;
}

/* A dense stamp that was not sent would leave a gap, so what can fail comes first. */
bool stamp_prepare_locked(Context *context, Channel *channel);
uint64_t stamp_take_locked(Context *context, Channel *channel);

void stamp_forget(Context *context);
