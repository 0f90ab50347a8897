/* What a message says about itself, in a packet and while it waits for its receive. */
#pragma once

#include "endpoints/protocol/transfer.h"
#include "endpoints/transport/packet.h"

#include <stdlib.h>

/* The body of PACKET_EAGER, followed by the payload. */
typedef struct {
    uint64_t context;
    int32_t source, tag;
    uint64_t stamp; /* see stamp.h */
} Envelope;

/* The body of PACKET_RTS, a request to send: a message whose sender waits to hear of the match. A small
 * synchronous one is followed by its payload. */
typedef struct {
    Envelope envelope;
    uint64_t size;
    uint64_t id; /* of the transfer, at the sender */
    uint64_t
        address;  /* of contiguous data, or 0; a network gets 1 in its place, unless it may read the data */
    uint64_t key; /* for such a read */
    uint32_t reader_place; /* likewise: see Transfer */
    uint32_t with_payload;
} Rts;

/* A receive names its source or not, and its tag or not. */
enum { PATTERN_EXACT = 0, PATTERN_ANY_SOURCE = 1, PATTERN_ANY_TAG = 2, PATTERN_ANY = 3, PATTERNS = 4 };

typedef struct {
    struct Message *next, *previous;
} MessageLink;

/* Of a payload that was withheld: see fetch.h. */
typedef enum { FETCH_NONE, FETCH_ASKED, FETCH_ARRIVED } FetchStage;

struct Message {
    Rts rts; /* id is 0 for an eager message */
    Inlet *inlet;
    bool counted;   /* as unexpected; ordered matching may file it again */
    uint8_t answer; /* for arrival_give, once it is matched */
    uint8_t fetch;  /* a FetchStage */
    uint8_t offset; /* from the start of its block */
    union {
        MessageLink links[PATTERNS + 1]; /* rings: one for each pattern's bin, and one of all arrivals */
        struct {
            struct Message *next;         /* in a list */
            struct Message *left, *right; /* in a reorder queue */
        } loose;                          /* outside a matcher's bins */
    };
    void *payload; /* in `room`, unless it was fetched */
    _Alignas(16) char room[];
};

static inline void message_free(Message *message)
{
    if (UNLIKELY(message->fetch == FETCH_ARRIVED))
        free(message->payload);
    free((char *)message - message->offset);
}

static inline size_t rts_payload_size(const Rts *rts)
{
    return rts->with_payload ? rts->size : 0;
}

static ALWAYS_INLINE unsigned pattern_of(int source, int tag)
{
    return (source < 0 ? PATTERN_ANY_SOURCE : 0) | (tag < 0 ? PATTERN_ANY_TAG : 0);
}

/* A source and a tag as one word. */
static ALWAYS_INLINE uint64_t address_of(int source, int tag)
{
    return (uint32_t)source | (uint64_t)(uint32_t)tag << 32;
}

/* The same with the wildcards of a pattern put in. */
static ALWAYS_INLINE uint64_t address_under(uint64_t address, unsigned pattern)
{
    return address_of(pattern & PATTERN_ANY_SOURCE ? MATCH_ANY_SOURCE : (int)address,
                      pattern & PATTERN_ANY_TAG ? MATCH_ANY_TAG : (int)(address >> 32));
}

/* Messages in the order that they were added. */
typedef struct {
    Message *first, *last;
    size_t count;
} MessageList;

static inline void message_list_add(MessageList *list, Message *message)
{
    message->loose.next = NULL;
    *(list->first ? &list->last->loose.next : &list->first) = message;
    list->last = message;
    list->count++;
}
