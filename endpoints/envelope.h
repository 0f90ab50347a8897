/* What a message says about itself, on the wire and while it waits for its receive. */
#pragma once

#include "endpoints/transfer.h"

/* Marks a stamp that counts the messages of one (context, sender, receiver) from 1, with no gaps. */
#define STAMP_DENSE ((uint64_t)1 << 63)
/* Marks a stamp that is a time. One with neither mark counts a sole sender's messages to all receivers. */
#define STAMP_CLOCK ((uint64_t)1 << 62)

/* The body of PACKET_EAGER, followed by the payload. */
typedef struct {
    uint64_t context;
    int32_t source, tag;
    uint64_t stamp; /* orders a sender's messages across endpoints; 0 where nothing needs that */
} Envelope;

/* The body of PACKET_OFFER: a message whose sender waits to hear of the match. A small synchronous one is
 * followed by its payload. */
typedef struct {
    Envelope envelope;
    uint64_t size;
    uint64_t id;      /* of the transfer, at the sender's endpoint */
    uint64_t address; /* of contiguous data, or 0; a network gets 1 in place of an address */
    uint32_t endpoint;
    uint32_t with_payload;
} Offer;

/* A receive names its source or not, and its tag or not. */
enum { PATTERN_EXACT = 0, PATTERN_ANY_SOURCE = 1, PATTERN_ANY_TAG = 2, PATTERNS = 4 };

typedef struct {
    struct Message *next, *previous;
} MessageLink;

struct Message {
    Offer offer; /* id is 0 for an eager message */
    int peer;
    uint8_t endpoint; /* where it arrived */
    bool withdrawn;
    union {
        MessageLink links[PATTERNS + 1]; /* rings: one for each pattern's bin, and one of all arrivals */
        struct {
            struct Message *next;
            uint64_t pass; /* the passes that had begun when it was read */
            Transfer *receive;
        } queued; /* outside a matcher's bins */
    };
    _Alignas(16) char payload[];
};

static inline size_t message_payload_size(const Offer *offer)
{
    return offer->with_payload ? offer->size : 0;
}

/* The remainder of a 32-bit key by a count, in two multiplications. */
static inline uint64_t remainder_magic(unsigned count)
{
    return UINT64_MAX / count + 1;
}

static ALWAYS_INLINE unsigned remainder_of(uint32_t key, uint64_t magic, unsigned count)
{
    return (unsigned)(((unsigned __int128)(magic * key) * count) >> 64);
}

/* Both sides turn this into the receiver's endpoint. */
static ALWAYS_INLINE uint32_t context_key(const Context *context, int tag)
{
    return context->base + ((uint32_t)tag & context->tag_mask);
}
