/* Routes: which channel a message takes, so that MPI's order holds although each thread has channels of its
 * own.
 *
 * While one endpoint alone has sent on a context, `Context.sender` names it and there is no other state.
 * After that, each (context, destination) has a route, which goes through generations of two kinds:
 *
 *   sole     one channel carries everything, and stamps are a count;
 *   shared   a directory binds each tag to a channel, and stamps are those of stamp.h.
 *
 * A thread whose tag is bound elsewhere sends on that channel, and after a streak takes the binding over.
 * Before its first message after that, or in a new generation, a channel carries fences: the receiver reads
 * no further until the other channels have delivered what they had been given. tests/models/routes.pml checks
 * this. */
#pragma once

#include "endpoints/protocol/directory.h"
#include "endpoints/protocol/envelope.h"
#include "endpoints/protocol/stamp.h"

typedef enum { ROUTE_CLOSED, ROUTE_SOLE, ROUTE_SHARED } RouteMode;

/* A channel's part in a route. It is guarded by the channel's lock, and stays until the context closes. */
typedef struct Sender {
    uint64_t context;
    RouteMode open;         /* `mode`, or ROUTE_CLOSED while the channel lacks its fences */
    RouteMode mode;         /* ROUTE_CLOSED while another channel is the sole one */
    uint64_t mark;          /* of the stamps of a shared generation; 0 if the context needs none */
    _Atomic uint64_t sends; /* others read it now and then */
    uint64_t offset;        /* from that to a sole sender's stamp */
    uint64_t review_at;     /* the sends at which it looks whether it is alone again */
    Directory *directory;
    _Atomic uint64_t *count; /* of dense stamps */

    /* route.c's. */
    struct Route *route;
    Channel *channel;
    struct Sender *_Atomic next; /* in the order of endpoints */
    uint64_t sends_at_start, others_seen;
    uint64_t fenced_generation; /* all before it are behind its fences */
    uint64_t left_generation,
        left_packets; /* the last that it sent in, and its channel's packets at the end */
} Sender;

/* A context's routes. */
typedef struct Routes {
    Lock lock;
    Map by_peer;
} Routes;

/* A channel that is locked for one message. */
typedef struct {
    Channel *channel;
    Sender *sender; /* NULL while the context has no routes */
} Departure;

/* Whether a message may take the locked channel of the calling thread, as far as that is quickly seen. */
static ALWAYS_INLINE bool route_is_open_locked(const Context *context, Channel *channel, int tag,
                                               Sender **found)
{
    lock_assert_held(&channel->lock);
    *found = NULL;
    if (LIKELY(atomic_load(&context->sender) == channel->endpoint))
        return true;
    Sender *sender = *found = channel->recent_route;
    if (!sender || sender->context != context->id)
        return false;
    return sender->open == ROUTE_SOLE ||
           (sender->open == ROUTE_SHARED &&
            atomic_load_explicit(&sender->sends, memory_order_relaxed) < sender->review_at &&
            directory_surely_owns(sender->directory, address_of(0, tag), channel->endpoint));
}

/* The rest of route_enter, for the departure that it has begun. */
Result route_enter_slowly(Context *context, int tag, Departure *departure);

/* Locks the channel that a message has to take. `own` is the calling thread's. Nothing is locked if it fails.
 */
static ALWAYS_INLINE Result route_enter(Context *context, Channel *own, int tag, Departure *departure)
{
    departure->channel = own;
    lock_acquire(&own->lock, LOCK_CHANNEL);
    return LIKELY(route_is_open_locked(context, own, tag, &departure->sender))
               ? RESULT_OK
               : route_enter_slowly(context, tag, departure);
}

/* A dense stamp that was not sent would leave a gap, so take it once nothing can fail. */
static ALWAYS_INLINE uint64_t route_stamp_locked(Departure departure)
{
    Sender *sender = departure.sender;
    if (LIKELY(!sender))
        return departure.channel->sent + 1;
    const uint64_t sends = atomic_load_explicit(&sender->sends, memory_order_relaxed) + 1;
    atomic_store_explicit(&sender->sends, sends, memory_order_relaxed);
    if (sender->open == ROUTE_SOLE)
        return sender->offset + sends;
    if (sender->mark == STAMP_CLOCK)
        return STAMP_CLOCK | stamp_time();
    return sender->mark ? STAMP_DENSE | (atomic_fetch_add(sender->count, 1) + 1) : 0;
}

void routes_start(void);
void routes_close(Context *context);

/* Ends the routes of lasting contexts to a peer that nothing holds any more, before its channels go. */
void routes_forget_peer(const Peer *peer);

/* Has the receiver of `channel` read no further until `other` has delivered so many packets. */
Result fence_send_locked(Channel *channel, const Channel *other, uint64_t packets);
void fences_start(void);
