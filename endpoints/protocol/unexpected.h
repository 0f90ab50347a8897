/* The memory of messages that wait for a receive, and the flow control that bounds it. A matcher that holds
 * more than STRAND_UNEXPECTED_BYTES tells each channel that adds to it to withhold payloads, which makes its
 * senders wait for their matches, until half is gone. The caller holds the matcher's lock. */
#pragma once

#include "endpoints/protocol/matcher.h"

/* A copy of what arrived, charged to the matcher. Waits for memory. */
Message *message_create(Matcher *matcher, Inlet *inlet, const Rts *rts, const void *payload);

/* Moves the charge for a message. One that is charged to nobody is released with message_free. */
void message_charge(Matcher *matcher, const Message *message);
void message_discharge(Matcher *matcher, const Message *message);

/* Gives a charged message a copy of the payload that was withheld, unless memory is short. */
void message_add_payload(Matcher *matcher, Message *message, const void *payload);

void message_recycle(Matcher *matcher, Message *message);

/* The end of a message that a probe has taken. No lock is held for the first. The endpoint's next probe makes
 * it a spare of the matcher that it looks in. */
void message_return(unsigned endpoint, Message *message);
void message_adopt_returned(Matcher *matcher, unsigned endpoint);

static inline bool message_is_rts(const Message *message, int peer, const Rts *rts)
{
    return message->inlet->peer == peer && message->rts.id == rts->id;
}

/* Drops what a peer that has ended sent and nobody received, and that it was throttled. No lock is held. */
void unexpected_forget_peer(int peer);

void unexpected_start(void);
