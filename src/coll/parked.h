/* Watches the collectives that do not block while they wait for a transfer, every STRAND_TIDY_MILLISECONDS.
 * Each endpoint has a list of them, which only its continuations touch, so it needs no lock. */
#pragma once

#include "src/coll/schedule.h"
#include "src/coll/watch.h"

typedef struct {
    ListLink link; /* its `from` is NULL while it is in no list */
    HistoryEntry entry;
    Schedule *schedule;
    Watch watch;
} Parked;

typedef struct {
    OWN_LINE List list;
    _Atomic bool any;      /* in the list */
    _Atomic bool watching; /* `watcher` is being driven */
    Operation watcher;
} ParkingLot;

extern ParkingLot parking_lots[ENDPOINTS_MAX];

static ALWAYS_INLINE void parked_init(Parked *parked, HistoryEntry entry, Schedule *schedule)
{
    parked->link.from = NULL;
    parked->entry = entry;
    parked->schedule = schedule;
}

/* These are for a continuation of that endpoint, and do nothing if it is so already. */
static ALWAYS_INLINE void parked_add(Parked *parked, Topic endpoint)
{
    if (parked->link.from)
        return;
    parked->watch.since = 0;
    list_push(&parking_lots[endpoint].list, &parked->link);
    atomic_store_explicit(&parking_lots[endpoint].any, true, memory_order_relaxed);
}

static ALWAYS_INLINE void parked_remove(Parked *parked)
{
    if (parked->link.from)
        list_remove(&parked->link);
    parked->link.from = NULL;
}
