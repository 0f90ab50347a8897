/* A label is what a collective's messages have in their tag and their source, so that they match only
 * receives of the same collective. One that nobody receives still says what it was sent for.
 *
 *     tag      form | turn | whether it goes between the groups of an intercommunicator
 *     source   as much of the signature as fits | the sender's rank
 *
 * The turn is the collective's number. Blocking collectives follow one another, and so need only its low
 * bits. They have part of the digest in the rest, which stops the next one after a mismatch that nobody
 * noticed. */
#pragma once

#include "src/coll/history.h"

#include <limits.h>

enum { LABEL_TURN_BITS = 28, LABEL_BLOCKING_NUMBER_BITS = 14 };

typedef struct {
    int tag, source; /* for a message from rank 0 within its group */
} Label;

static ALWAYS_INLINE uint64_t label_numbers(FormKind form)
{
    return (uint64_t)1 << (form == FORM_BLOCKING ? LABEL_BLOCKING_NUMBER_BITS : LABEL_TURN_BITS);
}

static ALWAYS_INLINE Label label_of_latest(const History *history, FormKind form)
{
    uint32_t turn = (uint32_t)(history_count(history, form) % label_numbers(form));
    if (form == FORM_BLOCKING)
        turn |= history->digest >> (32 - LABEL_TURN_BITS + LABEL_BLOCKING_NUMBER_BITS)
                                       << LABEL_BLOCKING_NUMBER_BITS;
    return (Label){(int)((form << LABEL_TURN_BITS | turn) << 1),
                   (int)(history_latest(history, form) << history->rank_bits & INT_MAX)};
}

/* For the messages of a shared buffer's steps. Their receivers have already matched the sender's post. */
static inline Label label_of_steps(void)
{
    return (Label){FORM_KINDS << (LABEL_TURN_BITS + 1), 0};
}

static ALWAYS_INLINE int label_tag(Label label, bool remote)
{
    return label.tag | remote;
}

static ALWAYS_INLINE int label_source(Label label, int rank)
{
    return label.source | rank;
}

/* What a message says of itself. */
typedef struct {
    FormKind form; /* FORM_KINDS for label_of_steps */
    bool remote;
    int rank;
    uint64_t turn;              /* its number, modulo label_numbers */
    Signature signature, known; /* the bits of it that count */
} LabelReading;

static inline LabelReading label_read(const History *history, const Matched *message)
{
    const FormKind form = (unsigned)message->tag >> (LABEL_TURN_BITS + 1);
    const bool root_fits = SIGNATURE_ROOT_SHIFT + 2 * history->rank_bits < 32;
    return (LabelReading){form,
                          message->tag & 1,
                          message->source & ((1 << history->rank_bits) - 1),
                          (uint64_t)(message->tag >> 1) % label_numbers(form),
                          (Signature)message->source >> history->rank_bits,
                          root_fits ? ~(Signature)0 : (1 << SIGNATURE_GROUP_SHIFT) - 1};
}
