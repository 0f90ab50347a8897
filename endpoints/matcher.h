/* Posted receives and unexpected messages, in hash bins by (context, source, tag). The caller holds the
 * lock of the endpoint or the merge that owns the matcher. A zeroed Matcher is empty.
 *
 * A wildcard is a key like any other: a receive waits in the bin of its pattern, and a message waits in the
 * bin of each pattern that has been used. So nothing is ever compared with what it cannot match. */
#pragma once

#include "endpoints/envelope.h"

typedef struct {
    uint64_t context;
    uint64_t address; /* source and tag */
} BinKey;

/* At most one of its queues holds anything. An empty bin stays until the table is rebuilt. */
typedef struct {
    BinKey key;
    Transfer *first, *last;
    Message *oldest;
    bool used;
} Bin;

typedef struct {
    Bin *bins;
    Bin *recent; /* the last one looked up, or NULL */
    uint64_t postings;
    uint32_t wildcard_receives;
    uint32_t any_tag_receives;
    uint32_t capacity, used;
    unsigned patterns; /* bit p: messages are also filed under wildcard pattern p */
    uint32_t spare_count;
    Message *oldest; /* of all */
    Message *spares;
    size_t held;   /* bytes of the messages made and not yet recycled */
    Map throttled; /* channels told to withhold payloads, by peer and endpoint */
} Matcher;

static ALWAYS_INLINE BinKey bin_key(uint64_t context, int source, int tag)
{
    return (BinKey){context, (uint32_t)source | (uint64_t)(uint32_t)tag << 32};
}

static ALWAYS_INLINE unsigned pattern_of(int source, int tag)
{
    return (source < 0 ? PATTERN_ANY_SOURCE : 0) | (tag < 0 ? PATTERN_ANY_TAG : 0);
}

/* Finds a bin; with `create` makes it if need be, and then returns NULL only without memory. Making a bin
 * moves the others. */
Bin *matcher_search(Matcher *matcher, BinKey key, bool create);

static ALWAYS_INLINE Bin *matcher_bin(Matcher *matcher, BinKey key, bool create)
{
    Bin *bin = matcher->recent;
    if (LIKELY(bin && bin->key.context == key.context && bin->key.address == key.address))
        return bin;
    return matcher_search(matcher, key, create);
}

/* Files the waiting messages under a wildcard pattern too, and all later ones. */
COLD void matcher_add_pattern(Matcher *matcher, unsigned pattern);

/* The bin for a receive or a probe. */
static ALWAYS_INLINE Bin *matcher_bin_to_receive(Matcher *matcher, uint64_t context, int source, int tag,
                                                 bool create)
{
    if (UNLIKELY((source | tag) < 0) && !(matcher->patterns >> pattern_of(source, tag) & 1))
        matcher_add_pattern(matcher, pattern_of(source, tag));
    return matcher_bin(matcher, bin_key(context, source, tag), create);
}

/* Queues a receive that has its posting number. */
static ALWAYS_INLINE void matcher_queue_receive(Matcher *matcher, Bin *bin, Transfer *receive)
{
    receive->next = NULL;
    *(bin->first ? &bin->last->next : &bin->first) = receive;
    bin->last = receive;
    if (UNLIKELY((receive->source | receive->tag) < 0)) {
        matcher->wildcard_receives++;
        matcher->any_tag_receives += receive->tag < 0;
    }
}

Transfer *matcher_take_among_wildcards(Matcher *matcher, const Envelope *envelope);

/* Removes the earliest receive that matches, if there is one. */
static ALWAYS_INLINE Transfer *matcher_take_receive(Matcher *matcher, const Envelope *envelope)
{
    if (UNLIKELY(matcher->wildcard_receives))
        return matcher_take_among_wildcards(matcher, envelope);
    Bin *bin = matcher_bin(matcher, bin_key(envelope->context, envelope->source, envelope->tag), false);
    Transfer *receive = bin ? bin->first : NULL;
    if (LIKELY(receive))
        bin->first = receive->next;
    return receive;
}

/* Returns whether the receive was waiting here. */
bool matcher_remove_receive(Matcher *matcher, Transfer *receive);

/* Removes a context's receives, and returns them linked by `next`, each bin's in order. */
Transfer *matcher_take_receives(Matcher *matcher, uint64_t context);

/* Takes in a receive from another matcher, keeping its place in the order of posting. */
void matcher_adopt_receive(Matcher *matcher, Transfer *receive);

void matcher_add_message(Matcher *matcher, Message *message);
void matcher_remove_message(Matcher *matcher, Message *message);

/* The waiting message that a withdrawal names, or NULL. */
Message *matcher_find_offer(Matcher *matcher, int peer, const Offer *offer);

/* The next in the order of arrival, or NULL. The first is matcher->oldest. */
static inline Message *matcher_next_message(const Matcher *matcher, const Message *message)
{
    return message->links[PATTERNS].next == matcher->oldest ? NULL : message->links[PATTERNS].next;
}

/* Frees the bins and the messages. */
void matcher_clear(Matcher *matcher);
