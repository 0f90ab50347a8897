/* Notices when a contact is lost. Any thread reports failures. The watch runs in the helper thread, and
 * counts rounds rather than time, so that a job survives being suspended as a whole. */
#include "endpoints/base/clock.h"
#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"
#include "endpoints/transport/net/service.h"
#include "endpoints/transport/net/worker.h"
#include "endpoints/transport/stranger.h"

#include <stdio.h>

/* A peer that falls silent just after a round is given up WATCH_ROUNDS rounds later. */
enum { WATCH_ROUNDS = 5, SILENT_ROUNDS_MAX = WATCH_ROUNDS - 1 };

/* After a failure, this long is left for a goodbye to arrive, or for the launcher to name the real cause. */
static const uint64_t GRACE_NANOSECONDS = 1000000000;

/* An excused contact is looked at no more often than this, and pinged ever more seldom. */
static const uint64_t LOOK_NANOSECONDS = 400000000;
enum { LOOKS_PER_PING_MAX = 128 };

/* A round is spread over its period in steps of about so many contacts, or its pings would be one burst. */
enum { CONTACTS_A_STEP = 32, STEPS_MAX = 512 };

static _Atomic bool any_failure, at_rest;
static char *_Atomic unnamed_failure;

/* The helper thread's. */
static uint64_t next_step, unnamed_failed_at;
static unsigned step, steps = 1;

/* A provider may answer a closed connection by trying to make it again for ever. One that was proven, and now
 * takes nothing, has lost its other end; that of a suspended process would take pings. */
bool contact_has_ended(Contact *contact)
{
    const uint64_t now = clock_nanoseconds();
    uint64_t last = contact->looked_at;
    if (contact_is_gone(contact) || !contact->excused || contact_is_off_limits(contact) ||
        now < last + LOOK_NANOSECONDS || !atomic_compare_exchange_strong(&contact->looked_at, &last, now))
        return contact_is_gone(contact);
    const unsigned looks = ++contact->looks;
    Worker *worker = &workers[0];
    lock_acquire(&worker->lock, LOCK_WORKER);
    Connection *connection = worker_connection_locked(worker, contact, 0);
    const bool refused = connection->backlog.first && !connection->in_flight;
    const bool lost = refused && connection->proven && ++connection->stuck_rounds >= WATCH_ROUNDS;
    if (!refused && ((looks & (looks - 1)) == 0 || looks % LOOKS_PER_PING_MAX == 0))
        control_send_locked(worker, connection, CONTROL_PING, 0);
    lock_release(&worker->lock);
    if (lost)
        contact_fail(contact, "its connection has closed", false);
    return contact_is_gone(contact);
}

void liveness_review(void)
{
    any_failure = true;
    helper_kick();
}

/* Returns whether it is the first. */
static bool keep_cause(char *_Atomic *place, const char *cause)
{
    if (atomic_load(place))
        return false;
    const size_t size = strlen(cause) + 1;
    char *copy = memcpy(memory_alloc_or_wait(size), cause, size), *none = NULL;
    if (!atomic_compare_exchange_strong(place, &none, copy))
        free(copy);
    return true;
}

void contact_fail(Contact *contact, const char *cause, bool lost_data)
{
    if (lost_data) {
        atomic_store(&contact->lost_data, true);
        result_peer_may_have_ended = true;
    }
    if (keep_cause(&contact->failure, cause) || lost_data)
        liveness_review();
}

void liveness_fail_unnamed(const char *cause)
{
    if (keep_cause(&unnamed_failure, cause))
        liveness_review();
}

/* A rank that may have left explains it. Pings bring out a lost one, which is then named. */
static uint64_t judge_unnamed_failure(uint64_t now)
{
    if (!unnamed_failure)
        return UINT64_MAX;
    for (Contact *contact = atomic_load(&all_contacts); contact; contact = contact->next) {
        if (!peer_is_stranger(contact->number) &&
            (contact->departed || contact->excused || contact->failure)) {
            free(atomic_exchange(&unnamed_failure, NULL));
            unnamed_failed_at = 0;
            return UINT64_MAX;
        }
        if (!unnamed_failed_at && !peer_is_stranger(contact->number))
            contact_send_control(contact, CONTROL_PING, 0);
    }
    if (!unnamed_failed_at)
        unnamed_failed_at = now;
    if (now - unnamed_failed_at >= GRACE_NANOSECONDS)
        result_fatal("a message is lost on the network: %s", unnamed_failure);
    return unnamed_failed_at + GRACE_NANOSECONDS;
}

static uint64_t judge_failures(uint64_t now)
{
    uint64_t next = judge_unnamed_failure(now);
    for (Contact *contact = atomic_load(&all_contacts); contact; contact = contact->next) {
        const char *failure = atomic_load(&contact->failure);
        if (!failure || atomic_load(&contact->excused) ||
            (atomic_load(&contact->departed) && !atomic_load(&contact->lost_data)))
            continue;
        if (!contact->failed_at)
            contact->failed_at = now;
        if (now - contact->failed_at >= GRACE_NANOSECONDS)
            contact_give_up(contact->number, "is lost on the network: ", failure);
        next = size_min(next, contact->failed_at + GRACE_NANOSECONDS);
    }
    return next;
}

static COLD _Noreturn void time_out(const Contact *contact, const char *what)
{
    char detail[128];
    snprintf(detail, sizeof detail, "%s within %lld seconds (STRAND_NET_TIMEOUT)", what,
             (long long)setting_net_timeout);
    contact_give_up(contact->number, "is lost on the network: ", detail);
}

/* Finds a connection that is never made although worker 0 answers, as behind a firewall. */
static void watch_backlogs(Worker *worker)
{
    Contact *stuck = NULL;
    lock_acquire(&worker->lock, LOCK_WORKER);
    for (Connection *connection = worker->waiting; connection; connection = connection->next_waiting) {
        if (connection->contact && !connection->in_flight && ++connection->stuck_rounds >= WATCH_ROUNDS)
            stuck = connection->contact;
    }
    lock_release(&worker->lock);
    if (stuck && atomic_load(&stuck->excused))
        contact_fail(stuck, "no connection to it could be made", false);
    else if (stuck)
        time_out(stuck, "no connection to it could be made");
}

static void watch_contact(Contact *contact)
{
    if (atomic_exchange(&contact->heard, false) || atomic_load(&contact->departed) ||
        atomic_load(&contact->excused))
        contact->silent_rounds = 0;
    else if (++contact->silent_rounds >= SILENT_ROUNDS_MAX)
        time_out(contact, "it has not answered");
    else
        contact_send_control(contact, CONTROL_PING, 0);
}

/* Adding this rank's number keeps the job from pinging one rank all at once. */
static void watch_step(void)
{
    unsigned contacts = 0;
    for (Contact *contact = atomic_load(&all_contacts); contact; contact = contact->next, contacts++) {
        if ((unsigned)(contact->number + peer_self) % steps == step)
            watch_contact(contact);
    }
    if (++step < steps)
        return;
    for (WorkerSet open = atomic_load(&net_open_workers); open; open &= open - 1)
        watch_backlogs(&workers[__builtin_ctzll(open)]);
    step = 0;
    steps = (unsigned)size_min(contacts / CONTACTS_A_STEP + 1, STEPS_MAX);
}

void net_rest(bool resting)
{
    atomic_store(&at_rest, resting);
    helper_kick();
}

uint64_t net_watch(uint64_t now)
{
    if (atomic_load(&at_rest))
        return UINT64_MAX;
    const bool watching = setting_net_timeout && atomic_load(&all_contacts);
    uint64_t verdict = UINT64_MAX;
    if (atomic_load(&any_failure) || (watching && now >= next_step)) {
        lock_acquire(&contacts_walk_lock, LOCK_OUTER);
        if (atomic_exchange(&any_failure, false) && (verdict = judge_failures(now)) != UINT64_MAX)
            any_failure = true;
        if (watching && now >= next_step) {
            watch_step();
            next_step = now + (uint64_t)setting_net_timeout * 1000000000 / WATCH_ROUNDS / steps;
        }
        lock_release(&contacts_walk_lock);
    }
    return watching ? size_min(verdict, next_step) : verdict;
}

void liveness_stop(void)
{
    free(atomic_exchange(&unnamed_failure, NULL));
    any_failure = false;
    unnamed_failed_at = 0;
}
