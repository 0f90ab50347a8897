/* A collective that waits for long looks for a mismatch, each time that its wait has doubled. It looks at the
 * unexpected messages. If those or a slot give cause, or after STRAND_COLL_ASK_MILLISECONDS, it asks the
 * other rank. A shorter wait costs nothing. Call with no lock held. */
#pragma once

#include "src/coll/history.h"

/* Zeroed when a wait begins. */
typedef struct {
    uint64_t since, waited, due; /* `waited` is as of the latest look */
    bool suspicious;             /* the waiter has cause to ask at once */
} Watch;

/* The rank that is awaited. */
typedef struct {
    int peer;
    bool remote;
} Whom;

bool watch_step_slowly(Watch *watch, Waiter *waiter, Comm *comm, Whom whom);

/* waiter_step for a blocking collective. Returns false instead if a mismatch ends that collective. */
static ALWAYS_INLINE bool watch_step(Watch *watch, Waiter *waiter, Comm *comm, Whom whom)
{
    if (UNLIKELY(waiter->waiting_since)) /* it has stopped spinning */
        return watch_step_slowly(watch, waiter, comm, whom);
    waiter_step(waiter);
    return true;
}

/* STRAND_COLL_ASK_MILLISECONDS, in nanoseconds. */
uint64_t watch_patience(void);

/* Whether to look now. If so, the next look is due when the wait has doubled. */
bool watch_take_turn(Watch *watch, uint64_t now);

/* The same before each step of a waiter that has stopped spinning, whose sleep it limits. */
bool watch_is_due(Watch *watch, Waiter *waiter, uint64_t first_nanoseconds);

/* For any form. */
void watch_look(const Watch *watch, const HistoryEntry *entry, unsigned endpoint, Whom whom);
