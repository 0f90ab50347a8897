/* Where threads have met: the contexts and tags for which one used another's channel or bins. It is kept only
 * if a report is wanted, and only threads that have met anyway pay for it. */
#pragma once

#include "endpoints/protocol/transfer.h"

typedef enum {
    CONTENTION_SENDING,    /* to one destination with one tag */
    CONTENTION_RECEIVING,  /* from one source with one tag */
    CONTENTION_ANY_SOURCE, /* receiving one tag, whose sources a wildcard has joined */
    CONTENTION_ANY_TAG,    /* receiving tags that a wildcard has joined */
} ContentionKind;

enum { CONTENTION_NAME_MAX = 160, CONTENTIONS_MAX = 256 };

typedef struct {
    uint64_t context, count;
    ContentionKind kind;
    int tag; /* MATCH_ANY_TAG with CONTENTION_ANY_TAG */
    char name[CONTENTION_NAME_MAX];
} Contention;

/* Set it to have them kept. It names a context that is `of_program`. */
extern void (*contention_name_context)(const Context *context, char *text, size_t size);

/* Call with no lock held above LOCK_OUTER. */
void contention_note(const Context *context, ContentionKind kind, int tag);

/* Copies up to `most` of them, the most frequent first, and returns how many. */
unsigned contentions_read(Contention *found, unsigned most);
