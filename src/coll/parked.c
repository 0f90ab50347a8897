#include "src/coll/parked.h"

#include "endpoints/base/clock.h"
#include "src/coll/mismatch.h"
#include "src/coll/state.h"

enum { LOOKS_AT_A_TIME = 64 };

ParkingLot parking_lots[ENDPOINTS_MAX];

/* Returns whether it has looked. */
static bool watch_one(Parked *parked, unsigned endpoint, uint64_t now, bool may_look)
{
    const HistoryEntry *entry = &parked->entry;
    const Step *awaited = schedule_awaited(parked->schedule);
    if (!awaited || parked->schedule->abandoned)
        return false;
    if (!parked->watch.since)
        parked->watch = (Watch){.since = now, .due = now};
    const bool looks = may_look && watch_take_turn(&parked->watch, now);
    if (looks)
        watch_look(&parked->watch, entry, endpoint,
                   (Whom){comm_peer_in(entry->comm, awaited->remote, awaited->rank), awaited->remote});
    History *history = &coll_state_peek(entry->comm)->history;
    if (mismatch_ends(history, entry->form, entry->number))
        schedule_abandon(parked->schedule, mismatch_report(history, entry->comm, entry->form));
    return looks;
}

/* The oldest come first, since the others may only be waiting for them. */
static Advance watch_lot(Operation *watcher)
{
    ParkingLot *lot = CONTAINER_OF(watcher, ParkingLot, watcher);
    const uint64_t now = clock_nanoseconds();
    lot->watching = false;
    lot->any = lot->list.first;
    ListLink **place = &lot->list.first;
    while (*place)
        place = &(*place)->next;
    for (int looks = 0; place != &lot->list.first;) {
        Parked *parked = CONTAINER_OF(place, Parked, link.next);
        looks += watch_one(parked, (unsigned)(lot - parking_lots), now, looks < LOOKS_AT_A_TIME);
        place = parked->link.from;
    }
    return ADVANCE_FINISHED;
}

static bool start_watchers(void)
{
    bool any = false;
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++) {
        ParkingLot *lot = &parking_lots[endpoint];
        if (!lot->any)
            continue;
        any = true;
        if (!atomic_exchange(&lot->watching, true)) {
            operation_start_on(&lot->watcher, endpoint);
            operation_drive(&lot->watcher, watch_lot);
        }
    }
    return any;
}

__attribute__((constructor)) static void add_tidier(void)
{
    progress_add_tidier(start_watchers);
}
