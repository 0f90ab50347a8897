/* Contacts: learning their cards and the addresses of their workers, and noticing when one is lost.
 *
 * Any thread makes contacts. Control frames are handled by whoever polls their worker. The watch runs in the
 * helper thread, and counts rounds rather than time, so that a job survives being suspended as a whole.
 *
 * The list of contacts grows at its head, under the table's lock. Walking it takes the walk lock, and leaving
 * it takes both. */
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

Lock contacts_walk_lock;
static Lock table_lock;
static Map table;
static Contact *_Atomic all_contacts;
static _Atomic bool any_failure, at_rest;
static uint64_t next_round;

Contact *contact_find(int number)
{
    lock_acquire(&table_lock, LOCK_LEAF);
    Contact *contact = map_find(&table, (uint64_t)number);
    lock_release(&table_lock);
    return contact;
}

static Contact *contact_add(int number, const Card *card)
{
    lock_acquire(&table_lock, LOCK_LEAF);
    Contact *contact = map_find(&table, (uint64_t)number);
    const bool first = !contact && !atomic_load(&all_contacts);
    if (!contact) {
        contact = memory_lines_or_wait(sizeof *contact);
        contact->number = number;
        contact->card = *card;
        contact->addresses[0] = &contact->card.address;
        contact->heard = true;
        contact->excused = stranger_is_untied(number);
        if ((contact->next = atomic_load(&all_contacts)))
            contact->next->previous = contact;
        map_put_or_wait(&table, (uint64_t)number, contact);
        atomic_store(&all_contacts, contact);
    }
    lock_release(&table_lock);
    if (first)
        helper_kick(); /* the watch starts */
    return contact;
}

static COLD _Noreturn void give_up_on(int number, const char *why, const char *detail)
{
    const ProcessName name = peer_name(number);
    result_fatal("rank %d%s %s%s", name.rank, name.job == network.name.job ? "" : " of a connected job", why,
                 detail);
}

Contact *contact_of_peer(Peer *peer)
{
    Contact *contact = atomic_load_explicit(&peer->state, memory_order_acquire);
    if (LIKELY(contact))
        return contact;
    Card card;
    if (!card_decode(peer->address, &card))
        give_up_on(peer->number, "cannot be reached: it has no valid network address", "");
    if (strcmp(card.provider, network.card.provider) != 0)
        give_up_on(peer->number, "cannot be reached: it uses another network provider, ", card.provider);
    contact = contact_add(peer->number, &card);
    atomic_store_explicit(&peer->state, contact, memory_order_release);
    return contact;
}

Contact *contact_of_self(void)
{
    return contact_add(peer_self, &network.card);
}

Frame *control_frame_locked(Worker *worker, ControlKind kind, unsigned about)
{
    const size_t size = sizeof(FrameHeader) + sizeof(Control);
    Frame *frame = worker_frame_locked(worker, size);
    if (!frame)
        return NULL;
    Control *control = memset((FrameHeader *)frame->bytes + 1, 0, sizeof *control);
    control->kind = kind;
    control->worker = about;
    memcpy(&control->card, &network.card, sizeof control->card);
    if (kind == CONTROL_ADDRESS || kind == CONTROL_GREETING || kind == CONTROL_REDIRECT)
        control->address = workers[about].address;
    frame->work.size = size;
    return frame;
}

void control_send_locked(Worker *worker, Connection *connection, ControlKind kind, unsigned about)
{
    Frame *frame;
    for (unsigned attempts = 0; !(frame = control_frame_locked(worker, kind, about));)
        memory_wait(&attempts);
    worker_send_frame_locked(worker, connection, frame, (FrameHeader){.kind = FRAME_CONTROL});
}

static void send_control(Contact *contact, ControlKind kind, unsigned about)
{
    Worker *worker = &workers[0];
    lock_acquire(&worker->lock, LOCK_WORKER);
    control_send_locked(worker, worker_connection_locked(worker, contact, 0), kind, about);
    lock_release(&worker->lock);
}

/* Worker 0's address is on the card, but asking for it introduces this process to the peer's watch. */
void contact_ask_for_worker(Contact *contact, unsigned remote)
{
    const WorkerSet bit = (WorkerSet)1 << remote;
    if (!(atomic_load_explicit(&contact->asked, memory_order_relaxed) & bit) &&
        !(atomic_fetch_or(&contact->asked, bit) & bit))
        send_control(contact, CONTROL_OPEN, remote);
}

/* One that finds no memory is dropped: the frames that go on coming to the old worker ask for another. */
void contact_redirect(Contact *contact, unsigned channel, const Worker *to)
{
    Worker *worker = &workers[0];
    lock_acquire(&worker->lock, LOCK_WORKER);
    Frame *frame = control_frame_locked(worker, CONTROL_REDIRECT, to->index);
    if (frame) {
        ((Control *)((FrameHeader *)frame->bytes + 1))->channel = channel;
        worker_send_frame_locked(worker, worker_connection_locked(worker, contact, 0), frame,
                                 (FrameHeader){.kind = FRAME_CONTROL});
    }
    lock_release(&worker->lock);
}

void net_watch_peer(Peer *peer)
{
    contact_ask_for_worker(contact_of_peer(peer), 0);
}

void net_excuse_peer(int number)
{
    Contact *contact = contact_find(number);
    if (!contact)
        return;
    contact->looks = 0;
    contact->looked_at = clock_nanoseconds();
    contact->excused = true;
    contact_recall(contact); /* another thread may have tied it again */
}

void net_recall_peer(int number)
{
    Contact *contact = contact_find(number);
    if (contact)
        contact_recall(contact);
}

void contact_recall(Contact *contact)
{
    contact->left = false;
    if (stranger_is_untied(contact->number))
        return;
    contact->excused = false;
    if (stranger_is_untied(contact->number)) {
        contact->excused = true;
    } else if (atomic_load(&contact->failure)) {
        any_failure = true;
        helper_kick();
    }
}

/* A provider may answer a closed connection by trying to make it again for ever. One that was proven, and now
 * takes nothing, has lost its other end; that of a suspended process would take pings. */
bool contact_has_ended(Contact *contact)
{
    const uint64_t now = clock_nanoseconds();
    uint64_t last = contact->looked_at;
    if (contact_is_gone(contact) || !contact->excused || now < last + LOOK_NANOSECONDS ||
        !atomic_compare_exchange_strong(&contact->looked_at, &last, now))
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

static bool learn_address(Contact *contact, unsigned remote, const Address *address)
{
    if (!address->size || address->size > ADDRESS_MAX)
        return false;
    if (atomic_load(&contact->addresses[remote]))
        return true;
    Address *copy = memory_alloc_or_wait(sizeof *copy);
    *copy = *address;
    const Address *none = NULL;
    if (!atomic_compare_exchange_strong(&contact->addresses[remote], &none, copy))
        free(copy);
    return true;
}

bool contact_receive_control(Worker *worker, int number, const Control *control)
{
    if (control->kind >= CONTROL_KINDS || control->worker >= WORKERS_MAX || !card_is_valid(&control->card))
        return false;
    if (worker->index != 0 && control->kind != CONTROL_GREETING && control->kind != CONTROL_WELCOME)
        return false;
    Contact *contact = contact_add(number, &control->card);
    contact_hear(contact);
    switch (control->kind) {
    case CONTROL_OPEN:
        if (control->worker >= net_worker_limit)
            return false;
        if (control->worker != 0)
            send_control(contact, CONTROL_ADDRESS, worker_get(control->worker)->index);
        return true;
    case CONTROL_ADDRESS:
        return learn_address(contact, control->worker, &control->address);
    case CONTROL_REDIRECT:
        return learn_address(contact, control->worker, &control->address) &&
               channel_redirect(number, control->channel, control->worker);
    case CONTROL_GREETING:
        if (!learn_address(contact, control->worker, &control->address))
            return false;
        greeting_receive(worker, contact, control->worker, true);
        return true;
    case CONTROL_WELCOME:
        greeting_receive(worker, contact, control->worker, false);
        return true;
    case CONTROL_PING:
        send_control(contact, CONTROL_PONG, 0);
        return true;
    case CONTROL_QUERY:
    case CONTROL_LEAVE:
    case CONTROL_RECEIPT:
        departure_receive(contact, control);
        return true;
    case CONTROL_GOODBYE:
        atomic_store(&contact->departed, true);
        progress_wake_all(); /* a thread may be waiting for its receipt */
        return true;
    default:
        return true;
    }
}

void contact_fail(Contact *contact, const char *cause, bool lost_data)
{
    if (lost_data) {
        atomic_store(&contact->lost_data, true);
        result_peer_may_have_ended = true;
    }
    if (!atomic_load(&contact->failure)) {
        const size_t size = strlen(cause) + 1;
        char *copy = memcpy(memory_alloc_or_wait(size), cause, size), *none = NULL;
        if (!atomic_compare_exchange_strong(&contact->failure, &none, copy))
            free(copy);
    } else if (!lost_data) {
        return;
    }
    atomic_store(&any_failure, true);
    helper_kick();
}

static uint64_t judge_failures(uint64_t now)
{
    uint64_t next = UINT64_MAX;
    for (Contact *contact = atomic_load(&all_contacts); contact; contact = contact->next) {
        const char *failure = atomic_load(&contact->failure);
        if (!failure || atomic_load(&contact->excused) ||
            (atomic_load(&contact->departed) && !atomic_load(&contact->lost_data)))
            continue;
        if (!contact->failed_at)
            contact->failed_at = now;
        if (now - contact->failed_at >= GRACE_NANOSECONDS)
            give_up_on(contact->number, "is lost on the network: ", failure);
        next = size_min(next, contact->failed_at + GRACE_NANOSECONDS);
    }
    return next;
}

static COLD _Noreturn void time_out(const Contact *contact, const char *what)
{
    char detail[128];
    snprintf(detail, sizeof detail, "%s within %lld seconds (STRAND_NET_TIMEOUT)", what,
             (long long)setting_net_timeout);
    give_up_on(contact->number, "is lost on the network: ", detail);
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

static void watch_round(void)
{
    for (Contact *contact = atomic_load(&all_contacts); contact; contact = contact->next) {
        if (atomic_exchange(&contact->heard, false) || atomic_load(&contact->departed) ||
            atomic_load(&contact->excused))
            contact->silent_rounds = 0;
        else if (++contact->silent_rounds >= SILENT_ROUNDS_MAX)
            time_out(contact, "it has not answered");
        else
            send_control(contact, CONTROL_PING, 0);
    }
    for (WorkerSet open = atomic_load(&net_open_workers); open; open &= open - 1)
        watch_backlogs(&workers[__builtin_ctzll(open)]);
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
    if (atomic_load(&any_failure) || (watching && now >= next_round)) {
        lock_acquire(&contacts_walk_lock, LOCK_OUTER);
        if (atomic_exchange(&any_failure, false) && (verdict = judge_failures(now)) != UINT64_MAX)
            any_failure = true;
        if (watching && now >= next_round) {
            watch_round();
            next_round = now + (uint64_t)setting_net_timeout * 1000000000 / WATCH_ROUNDS;
        }
        lock_release(&contacts_walk_lock);
    }
    return watching ? size_min(verdict, next_round) : verdict;
}

void contacts_say_goodbye(void)
{
    lock_acquire(&contacts_walk_lock, LOCK_OUTER);
    for (Contact *contact = atomic_load(&all_contacts); contact; contact = contact->next) {
        if (!contact_is_gone(contact))
            send_control(contact, CONTROL_GOODBYE, 0);
    }
    lock_release(&contacts_walk_lock);
}

static void contact_free(Contact *contact)
{
    for (unsigned i = 1; i < WORKERS_MAX; i++)
        free((void *)atomic_load(&contact->addresses[i]));
    free(atomic_load(&contact->failure));
    free(contact);
}

void contact_forget_locked(int number)
{
    lock_assert_held(&contacts_walk_lock);
    lock_acquire(&table_lock, LOCK_LEAF);
    Contact *contact = map_remove(&table, (uint64_t)number);
    if (contact->next)
        contact->next->previous = contact->previous;
    if (contact->previous)
        contact->previous->next = contact->next;
    else
        all_contacts = contact->next;
    lock_release(&table_lock);
    contact_free(contact);
}

void contacts_free(void)
{
    for (Contact *contact = atomic_exchange(&all_contacts, NULL), *next; contact; contact = next) {
        next = contact->next;
        Peer *peer = peers_reached[contact->number];
        if (peer && !peer->local)
            channels_forget_peer(peer);
        contact_free(contact);
    }
    map_clear(&table);
    atomic_store(&any_failure, false);
}
