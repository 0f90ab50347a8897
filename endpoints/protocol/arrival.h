/* What happens when a message meets its receive. */
#pragma once

#include "endpoints/protocol/matcher.h"

/* Records a match, and returns how many bytes the receive has room for. */
static ALWAYS_INLINE size_t receive_match(Transfer *receive, Inlet *inlet, const Envelope *envelope,
                                          size_t size)
{
    const size_t stored = size_min(size, receive->operation.buffer.size);
    receive->operation.status = (Matched){envelope->source, envelope->tag, stored};
    receive->offered = size;
    inlet_vote(inlet, receive->operation.topic);
    return stored;
}

static ALWAYS_INLINE void receive_finish(Transfer *receive)
{
    operation_finish(&receive->operation,
                     receive->offered > receive->operation.status.size ? RESULT_TRUNCATED : RESULT_OK);
}

/* Gives a receive its message, eager or not. If locks are held, the caller resumes deferred operations later.
 * `answer` are the PacketFlags of what the sender is told. */
void arrival_give(Transfer *receive, Inlet *inlet, const Rts *rts, const void *payload, unsigned answer);

/* Matches or files a message that is charged to the matcher, which owns its key. */
void arrival_match_held_locked(Matcher *matcher, Message *message);

void arrival_start(void);
