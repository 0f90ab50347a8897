/* Ranks that call different collectives, or give different roots or operations.
 *
 * Their messages (label.h) and posts (shared_buffer.h) never match, so they only wait. A rank that waits for
 * long looks for the cause (watch.h), and so does one that has finished with a communicator (leftovers.h).
 * Comparing two ranks' pasts gives a *finding*: the first collective in which they differ. That one and all
 * later ones of its form then fail, in each rank that hears of it. Any thread may enter. */
#pragma once

#include "src/coll/history.h"

typedef enum {
    FINDING_NEW,
    FINDING_HEARD, /* another rank reports it */
    FINDING_REPORTED
} FindingStage;

typedef struct Finding {
    uint64_t number;    /* 0 if there is none */
    uint64_t creations; /* if a rank called a constructor in its place, the count with that one; else 0 */
    int32_t error_class;
    uint32_t stage;
    char text[SIGNATURE_TEXT_BYTES];
} Finding;

typedef enum {
    BETWEEN_GROUPS = 1, /* the two ranks are in different groups of an intercommunicator */
    IN_CONTACT = 2      /* one of them sends to the other in the first's latest collective, or waits for it */
} CompareFlags;

/* Returns whether they differ. */
bool mismatch_compare(const Past *a, const Past *b, FormKind form, unsigned flags, Finding *finding);

/* For a rank that is in the constructor with that number, and one that has entered more blocking collectives
 * without it. Returns false if it is not known which. */
bool mismatch_with_constructor(const Past *collecting, const Past *constructing, uint32_t number,
                               unsigned flags, Finding *finding);

/* For two that are in different constructors with that number. */
void mismatch_of_constructors(const Past *a, const Past *b, uint32_t number, unsigned flags,
                              Finding *finding);

/* Keeps a finding, unless there is one of an earlier collective, and wakes those who wait. */
void mismatch_record_locked(History *history, FormKind form, const Finding *finding);
void mismatch_record(History *history, FormKind form, const Finding *finding);

bool mismatch_ends_slowly(const History *history, FormKind form, uint64_t number);

/* Whether that collective has to fail. */
static ALWAYS_INLINE bool mismatch_ends(const History *history, FormKind form, uint64_t number)
{
    return UNLIKELY(history_is_mismatched(history)) && mismatch_ends_slowly(history, form, number);
}

/* The same for a blocking constructor. */
bool mismatch_ends_constructor(const History *history, uint32_t number);

/* Returns the error for the form's finding. The first time, it passes the finding on to other ranks. */
int mismatch_report(History *history, const Comm *comm, FormKind form);

/* Call before raising the error. If the handler ends the job, ranks take turns, so that only a few print. */
void mismatch_await_turn(const Comm *comm);

/* Only the error. `comm` is NULL if it has been freed. */
int mismatch_error(const Finding *finding, const Comm *comm, FormKind form);
