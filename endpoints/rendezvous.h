/* What follows the match of an offer. The receiver picks the way that the data moves:
 *
 *   with the offer      FINISH
 *   cross-memory copy   the receiver reads it; FINISH
 *   shared copy         ACCEPT; the receiver reads half; the sender writes the rest and says PUSHED, unless
 * the receiver claims that first; FINISH network bulk        ACCEPT; a tagged send into the posted buffer
 *   pipeline            ACCEPT; FRAGMENTs, each answered by a CREDIT
 *
 * A transfer that waits for a packet is in its endpoint's table, and is guarded by that endpoint's lock. */
#pragma once

#include "endpoints/endpoint.h"

void rendezvous_start(void);

/* Gives a send its id before its offer leaves; and takes that back if the offer could not. */
Result rendezvous_register_send(Endpoint *endpoint, Transfer *send);
void rendezvous_forget_send(Endpoint *endpoint, Transfer *send);

void rendezvous_withdraw(Transfer *send);

void rendezvous_accept_locked(Endpoint *endpoint, Transfer *receive, int from, const Offer *offer,
                              const void *payload);

/* Tells a sender that its transfer is over. */
void rendezvous_finish_send(int peer, unsigned endpoint, uint64_t id, Result result);
