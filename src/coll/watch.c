#include "src/coll/watch.h"

#include "endpoints/base/clock.h"
#include "src/coll/leftovers.h"
#include "src/coll/question.h"
#include "src/core/settings.h"

enum { MILLISECOND = 1000000, FIRST_LOOK_NANOSECONDS = 4 * MILLISECOND };

static THREAD_LOCAL Comm *waiting_on; /* in a blocking collective */

uint64_t watch_patience(void)
{
    return (uint64_t)setting_coll_ask_milliseconds * MILLISECOND;
}

static HistoryEntry latest_blocking(Comm *comm)
{
    const History *history = &coll_state_peek(comm)->history;
    return (HistoryEntry){comm, FORM_BLOCKING, history_latest(history, FORM_BLOCKING),
                          history_count(history, FORM_BLOCKING)};
}

bool history_entry_of_thread(HistoryEntry *entry)
{
    if (waiting_on)
        *entry = latest_blocking(waiting_on);
    return waiting_on;
}

void watch_look(const Watch *watch, const HistoryEntry *entry, unsigned endpoint, Whom whom)
{
    const Comm *comm = entry->comm;
    History *history = &coll_state_peek(comm)->history;
    Past own;
    if (entry->form == FORM_BLOCKING)
        history_read(history, FORM_BLOCKING, &own);
    else
        past_of_one(&own, comm->rank, entry->number, entry->signature);
    Leftover leftover;
    if (leftovers_find(history, endpoint, entry->form, &own, &leftover)) {
        if (entry->form != FORM_BLOCKING)
            mismatch_record(history, entry->form, &leftover.finding);
        else if (leftover.rank < (leftover.remote ? comm->remote_size : comm->size))
            question_ask(comm, entry->form, &own, comm_peer_in(comm, leftover.remote, leftover.rank),
                         leftover.remote ? BETWEEN_GROUPS : 0);
    }
    if (watch->suspicious || watch->waited >= watch_patience())
        question_ask(comm, entry->form, &own, whom.peer, IN_CONTACT | (whom.remote ? BETWEEN_GROUPS : 0));
}

bool watch_take_turn(Watch *watch, uint64_t now)
{
    if (now < watch->due)
        return false;
    watch->waited = now - watch->since;
    watch->due = now + watch->waited;
    return true;
}

bool watch_is_due(Watch *watch, Waiter *waiter, uint64_t first_nanoseconds)
{
    const uint64_t now = clock_nanoseconds();
    if (!watch->since) {
        watch->since = waiter->waiting_since;
        watch->due = watch->since + first_nanoseconds;
    }
    const bool due = watch_take_turn(watch, now);
    waiter_limit_sleep(waiter, watch->due - now);
    return due;
}

bool watch_step_slowly(Watch *watch, Waiter *waiter, Comm *comm, Whom whom)
{
    const History *history = &coll_state_peek(comm)->history;
    if (mismatch_ends(history, FORM_BLOCKING, history_count(history, FORM_BLOCKING)))
        return false;
    if (watch_is_due(watch, waiter, size_min(FIRST_LOOK_NANOSECONDS, watch_patience()))) {
        const HistoryEntry entry = latest_blocking(comm);
        watch_look(watch, &entry, endpoint_of_thread(), whom);
    }
    /* A window or a file that is amid a collective of its own may not be used. */
    waiter->reentrant =
        progress_callback_hook && signature_variant(latest_blocking(comm).signature) != VARIANT_INTERNAL;
    waiting_on = comm;
    waiter_step(waiter);
    waiting_on = NULL;
    return true;
}
