/* Locks in shared memory. Any thread may enter.
 *
 * A rank's `holders` is its lock. Those who cannot have it at once queue with a ticket, and try in their
 * turn, or earlier by the rule of passing.h. `served` counts all who have left the queue, so for each that
 * leaves early, one more has its turn.
 *
 * Until the window has had an exclusive lock, a flag of the rank's own stands for all the locks of
 * MPI_Win_lock_all. */
#include "src/rma/node_lock.h"

#include "endpoints/base/clock.h"
#include "src/rma/channels.h"
#include "src/rma/passing.h"

enum { EXCLUSIVE = 1 << 30 };

#define NEVER UINT64_MAX

static bool has_queue(const Control *control)
{
    return control->served != control->tickets;
}

/* A waiter takes its ticket before it looks at the holders, so one of the two sees the other. */
void node_unlock(const Win *win, Control *control, bool exclusive)
{
    const bool freed = atomic_fetch_sub(&control->holders, exclusive ? EXCLUSIVE : 1) == 1 || exclusive;
    if (freed && UNLIKELY(has_queue(control)))
        window_wake_all_ranks(win);
}

static bool try_take(const Win *win, Control *control, bool exclusive)
{
    int holders = control->holders;
    if (exclusive)
        return !holders && atomic_compare_exchange_strong(&control->holders, &holders, EXCLUSIVE);
    if (holders >= EXCLUSIVE)
        return false;
    if (control->holders++ < EXCLUSIVE)
        return true;
    node_unlock(win, control, false);
    return false;
}

static bool try_from_queue(const Win *win, Control *control, bool exclusive, uint64_t ticket)
{
    const uint64_t blocked_since = control->blocked_since;
    if (control->served < ticket && (exclusive || !blocked_since || !passing_allowed(blocked_since, false)))
        return false;
    const bool taken = try_take(win, control, exclusive);
    if (exclusive && (taken || !blocked_since))
        control->blocked_since = taken ? 0 : clock_nanoseconds();
    return taken;
}

/* It fails once it has waited for `nanoseconds`. */
static bool take(const Win *win, Control *control, bool exclusive, uint64_t nanoseconds)
{
    if (LIKELY(!has_queue(control) && try_take(win, control, exclusive)))
        return true;
    const uint64_t ticket = control->tickets++;
    Waiter waiter = window_waiter(win);
    Patience patience = {0};
    bool taken;
    while (!(taken = try_from_queue(win, control, exclusive, ticket)) && patience.waited < nanoseconds)
        patience_step(&patience, &waiter);
    waiter_finish(&waiter);
    control->served++;
    if (!(taken && exclusive) && has_queue(control))
        window_wake_all_ranks(win);
    return taken;
}

static void let_go_of_all(Win *win)
{
    win->control->holds_all = false;
    if (win->controls->contested)
        window_wake_all_ranks(win);
}

/* This and end_holding_all each store and then load, so at least one of them sees the other. */
static bool try_hold_all(Win *win)
{
    if (win->controls->contested)
        return false;
    win->control->holds_all = true;
    if (!win->controls->contested)
        return true;
    let_go_of_all(win);
    return false;
}

static COLD void end_holding_all(Win *win)
{
    win->controls->contested = true;
    Waiter waiter = window_waiter(win);
    for (int rank = 0; rank < win->size; rank++)
        while (win->controls[rank].holds_all)
            waiter_step(&waiter);
    waiter_finish(&waiter);
    win->flags_ended = true;
}

void node_lock(Win *win, Control *control, bool exclusive)
{
    if (exclusive && UNLIKELY(!win->flags_ended))
        end_holding_all(win);
    take(win, control, exclusive, NEVER);
}

static void unlock_some(const Win *win, int first, int count)
{
    for (int i = 0; i < count; i++)
        node_unlock(win, &win->controls[(first + i) % win->size], false);
}

/* The holder of the next lock may be waiting for one of those taken so far. So after a while they are given
 * back, and the round starts again from the lock that was missing, with twice the patience. */
void node_lock_all(Win *win)
{
    if (try_hold_all(win))
        return;
    int first = 0;
    for (uint64_t patience = PASSING_FIRST_NANOSECONDS;; patience *= 2) {
        int held = 0;
        while (held < win->size &&
               take(win, &win->controls[(first + held) % win->size], false, held ? patience : NEVER))
            held++;
        if (held == win->size)
            return;
        unlock_some(win, first, held);
        first = (first + held) % win->size;
    }
}

void node_unlock_all(Win *win)
{
    if (win->control->holds_all)
        let_go_of_all(win);
    else
        unlock_some(win, 0, win->size);
}
