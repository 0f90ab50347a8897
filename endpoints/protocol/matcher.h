/* An endpoint's posted receives and unexpected messages, in hash bins by (context, source, tag). The caller
 * holds the matcher's lock. mailbox.h says which endpoint's matcher holds what.
 *
 * A wildcard is a key like any other: a receive waits in the bin of its pattern. Messages wait in the order
 * of their arrival, and are filed in a pattern's bins once a search by that pattern has to look past the
 * oldest. So nothing is compared with more than one thing that it cannot match. */
#pragma once

#include "endpoints/protocol/envelope.h"

typedef struct {
    uint64_t context, address;
} BinKey;

/* The last two spare a look at the mailbox. */
enum {
    BIN_USED = 1,
    BIN_OWNED = 2,   /* this endpoint owns the key */
    BIN_POSTABLE = 4 /* and no other has posted for it since this one did */
};

/* It has receives and probes, or messages. An empty bin stays until the table is rebuilt. */
typedef struct {
    OWN_LINE BinKey key;
    Operation *first, *last; /* receives */
    Message *oldest;
    Operation *probes; /* the watches of those that wait */
    uint8_t flags;
} Bin;

typedef struct {
    OWN_LINE_PAIR Lock lock;
    Bin *bins;
    uint64_t mask; /* of the offset of a bin, in bytes */
    uint64_t postings;
    _Atomic uint64_t arrivals; /* any thread may read it */
    uint64_t diverted;         /* messages whose stamp has one of these bits go to order.c */
    uint32_t wildcard_receives;
    uint32_t capacity, used;
    unsigned patterns; /* bit p: receives have used wildcard pattern p */
    unsigned filed;    /* bit p: messages are filed under pattern p, until none and no watch is left */
    uint32_t watches;
    bool indexed;    /* likewise in `requests` */
    Message *oldest; /* of all */
    size_t message_count;
    Map requests; /* to send, by sender and id */

    /* unexpected.c's. */
    Message *spares;
    uint32_t spare_count;
    size_t held;   /* bytes of the messages made and not yet recycled */
    size_t peak;   /* of that, since the heap was last told */
    Map throttled; /* the inlets whose channels were told to withhold payloads */

    /* fetch.c's. */
    size_t fetched; /* bytes of `held` */
    unsigned trust;

    /* mailbox.c's. */
    Map members; /* by context */
    struct Member *recent_member;

    /* order.c's. */
    uint32_t ordered_mailboxes, holding_sources;
} Matcher;

extern Matcher matchers[ENDPOINTS_MAX];

/* A table of this size shrinks as soon as it is idle, and a smaller one at the next tidying. */
enum { MATCHER_KEPT_BYTES = 16 << 20 };

static ALWAYS_INLINE unsigned matcher_endpoint(const Matcher *matcher)
{
    return (unsigned)(matcher - matchers);
}

static ALWAYS_INLINE Transfer *transfer_of(Operation *operation)
{
    return (Transfer *)operation;
}

static ALWAYS_INLINE BinKey bin_key(uint64_t context, int source, int tag)
{
    return (BinKey){context, address_of(source, tag)};
}

static ALWAYS_INLINE BinKey envelope_key(const Envelope *envelope)
{
    return bin_key(envelope->context, envelope->source, envelope->tag);
}

static ALWAYS_INLINE BinKey receive_key(const Transfer *receive)
{
    return bin_key(receive->context->id, receive->source, receive->tag);
}

/* Consecutive tags get neighbouring bins, which the processor prefetches. */
static ALWAYS_INLINE uint64_t bin_home_offset(BinKey key)
{
    const uint64_t rest = (key.context << 19 | key.context >> 45) + (key.address & ~((uint64_t)7 << 32));
    return (__builtin_bswap64(rest * 0x9e3779b97f4a7c15U) + (key.address >> 32)) * sizeof(Bin);
}

/* The key's bin if it is the first that a search would look at, as most are. */
static ALWAYS_INLINE Bin *matcher_bin_at_home(const Matcher *matcher, BinKey key)
{
    lock_assert_held(&matcher->lock);
    if (UNLIKELY(!matcher->bins))
        return NULL;
    Bin *bin = (Bin *)((char *)matcher->bins + (bin_home_offset(key) & matcher->mask));
    return LIKELY(bin->key.context == key.context && bin->key.address == key.address) ? bin : NULL;
}

/* Finds a bin; with `create` makes it if need be, and then returns NULL only without memory. Making a bin
 * moves the others. */
Bin *matcher_search(Matcher *matcher, BinKey key, bool create);

static ALWAYS_INLINE Bin *matcher_bin(Matcher *matcher, BinKey key, bool create)
{
    Bin *bin = matcher_bin_at_home(matcher, key);
    return LIKELY(bin && bin->flags) ? bin : matcher_search(matcher, key, create);
}

/* The bin for a receive or a probe. NULL without memory. */
Bin *matcher_bin_to_receive(Matcher *matcher, BinKey key);

static ALWAYS_INLINE unsigned pattern_of_key(BinKey key)
{
    return pattern_of((int)key.address, (int)(key.address >> 32));
}

/* Whether it is seen at once that no message waits for a bin's receives. */
static ALWAYS_INLINE bool matcher_surely_lacks_message(const Matcher *matcher, const Bin *bin)
{
    return LIKELY(!matcher->oldest) || (matcher->filed >> pattern_of_key(bin->key) & 1 && !bin->oldest);
}

/* The oldest message that a bin's key matches, or NULL. It may move the bins, and so sets `*bin` anew. */
Message *matcher_find_message(Matcher *matcher, Bin **bin);

/* Queues a receive that has its posting number. */
static ALWAYS_INLINE void matcher_queue_receive(Matcher *matcher, Bin *bin, Transfer *receive)
{
    receive->operation.next = NULL;
    if (bin->first) {
        receive->previous = bin->last;
        bin->last->next = &receive->operation;
    } else {
        bin->first = receive->previous = &receive->operation;
    }
    bin->last = &receive->operation;
    matcher->wildcard_receives += (uint32_t)(receive->source | receive->tag) >> 31;
}

Transfer *matcher_take_among_wildcards(Matcher *matcher, const Envelope *envelope);

/* Removes the earliest receive that matches, if there is one. */
static ALWAYS_INLINE Transfer *matcher_take_receive(Matcher *matcher, const Envelope *envelope)
{
    if (UNLIKELY(matcher->wildcard_receives))
        return matcher_take_among_wildcards(matcher, envelope);
    Bin *bin = matcher_bin(matcher, envelope_key(envelope), false);
    Operation *receive = bin ? bin->first : NULL;
    if (LIKELY(receive))
        bin->first = receive->next;
    return transfer_of(receive);
}

/* For a receive whose key this endpoint owns. Both return whether it was still waiting. */
static inline bool matcher_holds_receive(const Transfer *receive)
{
    return atomic_load_explicit(&receive->operation.state, memory_order_relaxed) == OPERATION_PENDING &&
           receive->previous;
}

bool matcher_remove_receive(Matcher *matcher, Transfer *receive);

/* Files a message whose key this endpoint owns, and ends the watches of the probes that it satisfies. */
void matcher_add_message(Matcher *matcher, Message *message);
void matcher_remove_message(Matcher *matcher, Message *message);

/* The waiting message that a withdrawal or a fetched payload names, or NULL. */
Message *matcher_find_rts(Matcher *matcher, int peer, const Rts *rts);

/* The next in the order of arrival, or NULL. The first is matcher->oldest. */
static inline Message *matcher_next_message(const Matcher *matcher, const Message *message)
{
    return message->links[PATTERNS].next == matcher->oldest ? NULL : message->links[PATTERNS].next;
}

/* What moves from one matcher to another. */
typedef struct {
    Operation *receives; /* each bin's in order */
    Operation *probes;
    MessageList messages; /* in the order of arrival, and charged to nobody */
    size_t bins;          /* that had receives or probes */
    unsigned patterns;    /* of those, ORed */
} Contents;

/* These add to `contents` what has that key once the wildcards of `pattern` are put in its own. */
void matcher_take_bins(Matcher *matcher, BinKey key, unsigned pattern, Contents *contents);
void matcher_take_messages(Matcher *matcher, BinKey key, unsigned pattern, Contents *contents);

/* What it costs to take with any other pattern than PATTERN_EXACT. */
static inline size_t matcher_search_cost(const Matcher *matcher)
{
    return matcher->capacity + matcher->message_count;
}

/* A receive keeps its place in the order of posting. */
void matcher_adopt_receive(Matcher *matcher, Transfer *receive);
void matcher_adopt_probe(Matcher *matcher, Transfer *watch);

/* Shrinks a table of at least so many bytes that a burst has left nearly empty. Returns whether it still has
 * so many. */
bool matcher_shrink(Matcher *matcher, size_t least);

/* Frees the bins and the messages. For tests, which start again. */
void matcher_clear(Matcher *matcher);

void matcher_validate(const Matcher *matcher);
