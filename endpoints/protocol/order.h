/* Ordered matching: how MPI_ANY_TAG keeps MPI's order when several threads of a process send on one route,
 * and so on several channels. While a mailbox is `ordered`, such a message waits in a reorder queue of its
 * source until nothing that was sent before it can still be unread:
 *
 *   with a time           once that source's rings have delivered all that they held after it was read;
 *   with a dense stamp    once all smaller counts of its era have arrived;
 *   with a later message  that is a sole sender's, or of a later era.
 *
 * A sole sender's messages never wait. The caller holds the locks of the members' matchers.
 * tests/models/order.pml checks these rules. */
#pragma once

#include "endpoints/protocol/mailbox.h"
#include "endpoints/protocol/stamp.h"

/* Whether a message has to go through order_arrive_locked, at its owner. */
static ALWAYS_INLINE bool order_diverts(const Matcher *matcher, const Envelope *envelope)
{
    return envelope->stamp & (matcher->diverted | STAMP_DENSE);
}

/* Returns whether it has taken the message. If not, the caller matches it now. */
bool order_arrive_locked(Member *owner, Inlet *inlet, const Rts *rts, const void *payload);

/* Returns whether the message was in a reorder queue. */
bool order_withdraw_locked(Member *owner, int peer, const Rts *rts);

/* The rest is for mailboxes. `change` is -1, 0 or 1 more that are ordered and have this matcher as a member.
 */
void order_count_mailbox_locked(Matcher *matcher, int change);

/* Ordered matching begins with order_hold_locked for each waiting message, and then this. */
void order_hold_locked(Member *owner, Message *message);
void order_begin_locked(Mailbox *mailbox, Member *(*owner_of)(void *argument, int source), void *argument);

/* Adds what it holds to `messages`, charged to nobody. Returns whether there was anything. */
bool order_end_locked(Member *member, MessageList *messages);

/* `source` may be MATCH_ANY_SOURCE. */
void order_move_locked(Member *from, Member *to, int source);
void order_close_locked(Member *member);

/* For pass.c: releases what is held up to `*horizon`. Returns whether more is held, and then raises that. */
bool order_release_locked(Member *owner, int source, uint64_t *horizon, size_t *released);

/* Starts a pass over the rings of a local peer, on the owner's endpoint. */
void pass_start_locked(const Member *owner, int source, const Inlet *inlet, uint64_t horizon);
