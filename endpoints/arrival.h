/* What happens to a message when it is read from a transport. The endpoint's lock is held. */
#pragma once

#include "endpoints/endpoint.h"
#include "endpoints/packet.h"

/* Records a match, and returns how many bytes the receive has room for. */
static ALWAYS_INLINE size_t receive_match(Transfer *receive, const Envelope *envelope, size_t size)
{
    const size_t stored = size_min(size, receive->buffer.size);
    receive->matched = (Matched){envelope->source, envelope->tag, stored};
    receive->offered = size;
    return stored;
}

static ALWAYS_INLINE void receive_finish(Transfer *receive)
{
    completion_finish(&receive->completion,
                      receive->offered > receive->matched.size ? RESULT_TRUNCATED : RESULT_OK);
}

static ALWAYS_INLINE void receive_fill(Transfer *receive, const Envelope *envelope, const void *payload,
                                       size_t size)
{
    buffer_write(&receive->buffer, 0, receive_match(receive, envelope, size), payload);
    receive_finish(receive);
}

void arrival_eager_slow_locked(Endpoint *endpoint, int from, const Envelope *envelope, size_t size);

/* The payload follows the envelope. A dense stamp has been counted. */
static ALWAYS_INLINE void arrival_eager_locked(Endpoint *endpoint, int from, const Envelope *envelope,
                                               size_t size)
{
    counter_add(&endpoint->received, 1);
    /* The receives of a context in ordered matching are not here, so its messages take the slow path. */
    Transfer *receive = matcher_take_receive(&endpoint->matcher, envelope);
    if (LIKELY(receive))
        receive_fill(receive, envelope, envelope + 1, size);
    else
        arrival_eager_slow_locked(endpoint, from, envelope, size);
}

void arrival_start(void);
