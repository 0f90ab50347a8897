/* Ordered matching: how MPI_ANY_TAG keeps MPI's order although a context's tags arrive on different
 * endpoints. From its first such receive or probe, the context's receives and messages live in one merge.
 * A message that arrives is held there until nothing that its sender sent before it can still be unread:
 *
 *   on a node     once a pass over all endpoints has ended that began after the message was read;
 *   on a network  once all smaller dense stamps have arrived.
 *
 * A count that is one more than the last one released needs neither.
 *
 * tests/models/order.pml checks these rules. */
#pragma once

#include "endpoints/endpoint.h"

typedef struct Merge Merge;

/* Enter and leave ordered matching, with no lock held. The first fails only without memory. */
bool order_begin(Context *context);
void order_try_end(Context *context);
void order_forget(Context *context);

/* The caller of these holds an endpoint's lock. */
Matcher *order_lock(Merge *merge);
void order_unlock(Merge *merge);
void order_arrive_locked(Merge *merge, Endpoint *endpoint, int from, const Offer *offer, const void *payload);
bool order_withdraw_locked(Merge *merge, int from, const Offer *offer);

/* The endpoint of tag 0, and those that have brought the merge a message. */
EndpointSet order_endpoints(const Merge *merge);

/* With the merge locked. Returns whether MPI_ANY_TAG has gone unused for so long that the merge may end. */
bool order_note_receive(Merge *merge, int tag);

/* Counts a dense stamp, whether or not its context is in ordered matching or even exists. */
void order_count_locked(Endpoint *endpoint, const Envelope *envelope);

/* Takes one of the endpoint's unsettled merges, for order_settle once the lock is released. */
Merge *order_take_unsettled_locked(Endpoint *endpoint);

/* Makes a pass, and releases what it proves. */
void order_settle(Merge *merge);
