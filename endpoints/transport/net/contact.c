/* Contacts: learning their cards and the addresses of their workers. Any thread makes contacts. Control
 * frames are handled by whoever polls their worker.
 *
 * The list of contacts grows at its head, under the table's lock. Walking it takes the walk lock, and leaving
 * it takes both. */
#include "endpoints/base/clock.h"
#include "endpoints/base/memory.h"
#include "endpoints/transport/net/service.h"
#include "endpoints/transport/net/worker.h"
#include "endpoints/transport/stranger.h"

#include <stdio.h>

Lock contacts_walk_lock;
static Lock table_lock;
static Map table;
Contact *_Atomic all_contacts;

Contact *contact_find(int number)
{
    lock_acquire(&table_lock, LOCK_LEAF);
    Contact *contact = map_find(&table, (uint64_t)number);
    lock_release(&table_lock);
    return contact;
}

static Contact *contact_add(int number, const Card *card, const void *address)
{
    lock_acquire(&table_lock, LOCK_LEAF);
    Contact *contact = map_find(&table, (uint64_t)number);
    const bool first = !contact && !atomic_load(&all_contacts);
    if (!contact) {
        contact = memory_lines_or_wait(sizeof *contact);
        contact->number = number;
        contact->card = *card;
        contact->addresses[0] = address_create(address, card->address_size);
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

void contact_give_up(int number, const char *why, const char *detail)
{
    const ProcessName name = peer_name(number);
    result_fatal("rank %d%s %s%s", name.rank, name.job == network.name.job ? "" : " of a connected job", why,
                 detail);
}

Contact *contact_from_card(const Peer *peer)
{
    Card card;
    Address *address = card_decode(strchr(peer->card, '/') + 1, &card);
    if (!address)
        contact_give_up(peer->number, "cannot be reached: it has no valid network address", "");
    if (strcmp(card.provider, network.card.provider) != 0) {
        char detail[sizeof network.passed_over + 64];
        snprintf(detail, sizeof detail, "%s, and this rank %s%s", card.provider, network.card.provider,
                 network.passed_over);
        contact_give_up(peer->number, "cannot be reached: it uses another network provider, ", detail);
    }
    Contact *contact = contact_add(peer->number, &card, address->bytes);
    free(address);
    return contact;
}

Contact *contact_of_peer(Peer *peer)
{
    Contact *contact = atomic_load_explicit(&peer->state, memory_order_acquire);
    if (UNLIKELY(!contact))
        atomic_store_explicit(&peer->state, contact = contact_from_card(peer), memory_order_release);
    return contact;
}

Contact *contact_of_self(void)
{
    return contact_add(peer_self, &network.card, workers[0].address->bytes);
}

static size_t control_size(const Control *control)
{
    return size_round_up(sizeof *control + control->card.address_size + control->address_size,
                         FRAME_ALIGNMENT);
}

Frame *control_frame_locked(Worker *worker, ControlKind kind, unsigned about)
{
    const bool addressed = kind == CONTROL_ADDRESS || kind == CONTROL_GREETING || kind == CONTROL_REDIRECT;
    const Address *first = workers[0].address, *second = addressed ? workers[about].address : first;
    const Control control = {
        .kind = kind, .worker = about, .card = network.card, .address_size = addressed ? second->size : 0};
    const size_t size = sizeof(FrameHeader) + control_size(&control);
    Frame *frame = worker_frame_locked(worker, size);
    if (!frame)
        return NULL;
    char *next = (char *)memset(frame->bytes, 0, size) + sizeof(FrameHeader);
    next = mempcpy(next, &control, sizeof control);
    next = mempcpy(next, first->bytes, first->size);
    memcpy(next, second->bytes, control.address_size);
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

void contact_send_control(Contact *contact, ControlKind kind, unsigned about)
{
    /* Addresses are asked for by those that have packets to exchange. */
    if (kind != CONTROL_OPEN && kind != CONTROL_ADDRESS && contact_is_off_limits(contact))
        return;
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
        contact_send_control(contact, CONTROL_OPEN, remote);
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
        liveness_review();
    }
}

static bool learn_address(Contact *contact, const Control *control)
{
    const Address *_Atomic *known = &contact->addresses[control->worker];
    if (!control->address_size || atomic_load(known))
        return control->address_size;
    Address *copy =
        address_create((const char *)(control + 1) + control->card.address_size, control->address_size);
    const Address *none = NULL;
    if (!atomic_compare_exchange_strong(known, &none, copy))
        free(copy);
    return true;
}

static bool is_well_formed(const Control *control, size_t size)
{
    return size >= sizeof *control && control->kind < CONTROL_KINDS && control->worker < WORKERS_MAX &&
           card_is_valid(&control->card) && control->address_size <= ADDRESS_MAX &&
           size == control_size(control);
}

bool contact_receive_control(Worker *worker, int number, const Control *control, size_t size)
{
    if (!is_well_formed(control, size))
        return false;
    if (worker->index != 0 && control->kind != CONTROL_GREETING && control->kind != CONTROL_WELCOME)
        return false;
    Contact *contact = contact_add(number, &control->card, control + 1);
    contact_hear(contact);
    switch (control->kind) {
    case CONTROL_OPEN:
        if (control->worker >= net_worker_limit)
            return false;
        if (control->worker != 0)
            contact_send_control(contact, CONTROL_ADDRESS, worker_get(control->worker)->index);
        return true;
    case CONTROL_ADDRESS:
        return learn_address(contact, control);
    case CONTROL_REDIRECT:
        return learn_address(contact, control) && channel_redirect(number, control->channel, control->worker);
    case CONTROL_GREETING:
        if (!learn_address(contact, control))
            return false;
        greeting_receive(worker, contact, control->worker, true);
        return true;
    case CONTROL_WELCOME:
        greeting_receive(worker, contact, control->worker, false);
        return true;
    case CONTROL_PING:
        contact_send_control(contact, CONTROL_PONG, 0);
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

void contacts_say_goodbye(void)
{
    lock_acquire(&contacts_walk_lock, LOCK_OUTER);
    for (Contact *contact = atomic_load(&all_contacts); contact; contact = contact->next) {
        if (!contact_is_gone(contact))
            contact_send_control(contact, CONTROL_GOODBYE, 0);
    }
    lock_release(&contacts_walk_lock);
}

static void contact_free(Contact *contact)
{
    for (unsigned i = 0; i < WORKERS_MAX; i++)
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
}
