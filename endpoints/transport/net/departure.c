/* Receipts for what this process has sent, and forgetting a stranger that has ended. Any thread may enter.
 *
 * A receipt is a count of the packets that its sender has handled, so it covers all channels at once. Control
 * frames pass packets, so a query is repeated until the count has caught up. */
#include "endpoints/base/clock.h"
#include "endpoints/base/memory.h"
#include "endpoints/transport/net/service.h"
#include "endpoints/transport/net/worker.h"

/* In nanoseconds. An excused peer is not watched, so the wait for its answer needs a limit of its own. */
static const uint64_t ANSWER_LIMIT = 5000000000, QUERY_PAUSE = 100000;

static uint32_t packets_sent(int number)
{
    const Peer *peer = peers_reached[number];
    uint64_t total = 0;
    for (Channel *channel = peer ? peer->all_channels : NULL; channel; channel = channel->next) {
        lock_acquire(&channel->lock, LOCK_CHANNEL);
        total += channel->sent;
        lock_release(&channel->lock);
    }
    return (uint32_t)total;
}

static uint32_t packets_handled(int number)
{
    uint64_t total = 0;
    for (const Inlet *inlet = peer_inlets[number]; inlet; inlet = inlet->next)
        total += inlet->delivered;
    return (uint32_t)total;
}

static void send_count(Contact *contact, ControlKind kind, uint32_t packets)
{
    Worker *worker = &workers[0];
    lock_acquire(&worker->lock, LOCK_WORKER);
    Frame *frame;
    for (unsigned attempts = 0; !(frame = control_frame_locked(worker, kind, 0));)
        memory_wait(&attempts);
    ((Control *)((FrameHeader *)frame->bytes + 1))->packets = packets;
    worker_send_frame_locked(worker, worker_connection_locked(worker, contact, 0), frame,
                             (FrameHeader){.kind = FRAME_CONTROL});
    lock_release(&worker->lock);
}

void departure_receive(Contact *contact, const Control *control)
{
    if (control->kind == CONTROL_RECEIPT) {
        contact->read = control->packets;
        contact->receipts++;
        progress_wake_all();
        return;
    }
    const uint32_t handled = packets_handled(contact->number);
    if (control->kind == CONTROL_LEAVE && control->packets == handled) {
        contact->excused = contact->left = true;
        progress_wake_all();
    }
    send_count(contact, CONTROL_RECEIPT, handled);
}

static bool has_read(const Contact *contact, const Receipt *receipt)
{
    return (int32_t)(contact->read - (uint32_t)receipt->mark) >= 0;
}

static void ask(Contact *contact, Receipt *receipt, uint64_t now)
{
    receipt->asked_at = now;
    receipt->answers = contact->receipts;
    send_count(contact, receipt->leaving ? CONTROL_LEAVE : CONTROL_QUERY, (uint32_t)receipt->mark);
}

bool net_test_receipt(Receipt *receipt)
{
    Contact *contact = contact_find(receipt->peer);
    if (!contact || contact->number == peer_self || contact_is_gone(contact))
        return true;
    /* On PSM a process stays for the answer to its query, even if the peer has meanwhile taken its leave. */
    const bool answer_due =
        receipt->asked_at && contact->receipts == receipt->answers && network.abilities.posts_block;
    if (!answer_due && (contact->left || contact_is_off_limits(contact)))
        return true;
    const uint64_t now = clock_nanoseconds();
    if (!receipt->asked_at) {
        receipt->mark = packets_sent(receipt->peer);
        if (has_read(contact, receipt) && (contact->excused || !receipt->leaving))
            return true;
        ask(contact, receipt, now);
    }
    if (contact->receipts == receipt->answers)
        return contact->excused && (contact_has_ended(contact) || now - receipt->asked_at > ANSWER_LIMIT);
    if (has_read(contact, receipt)) {
        if (receipt->leaving)
            contact->excused = true;
        return true;
    }
    if (now - receipt->asked_at >= QUERY_PAUSE)
        ask(contact, receipt, now);
    return false;
}

void net_excuse_job(bool all_read)
{
    for (int rank = 0; network.driver && rank < endpoints_config.size; rank++) {
        Contact *contact = contact_find(rank);
        if (contact && all_read)
            contact->read = packets_sent(rank);
        if (contact)
            contact->excused = true;
    }
}

bool net_has_ended(Peer *peer)
{
    return !network.driver || contact_has_ended(contact_of_peer(peer));
}

static bool connections_are_idle(Worker *worker, int number)
{
    bool idle = true;
    lock_acquire(&worker->lock, LOCK_WORKER);
    for (unsigned remote = 0; remote < WORKERS_MAX; remote++) {
        const Connection *connection = map_find(&worker->connections, worker_pair_key(number, remote));
        idle &= !connection || (!connection->in_flight && !connection->backlog.first);
    }
    lock_release(&worker->lock);
    return idle;
}

static void close_connections(Worker *worker, int number)
{
    lock_acquire(&worker->lock, LOCK_WORKER);
    for (unsigned remote = 0; remote < WORKERS_MAX; remote++) {
        Connection *connection = map_remove(&worker->connections, worker_pair_key(number, remote));
        if (connection && connection->connected && network.driver->disconnect)
            network.driver->disconnect(worker->contexts, &connection->destination);
        free(connection);
    }
    lock_release(&worker->lock);
}

/* With all poll locks held no frame is being handled, and later ones no longer lead to this number. */
static bool forget_locked(const Peer *peer, WorkerSet open)
{
    for (WorkerSet set = open; set; set &= set - 1)
        if (!connections_are_idle(&workers[__builtin_ctzll(set)], peer->number))
            return false;
    if (!channels_are_idle(peer) || !inlets_forget_locked(peer->number, open))
        return false;
    for (WorkerSet set = open; set; set &= set - 1)
        close_connections(&workers[__builtin_ctzll(set)], peer->number);
    contact_forget_locked(peer->number);
    return true;
}

bool net_forget(Peer *peer)
{
    if (!network.driver)
        return true;
    lock_acquire(&contacts_walk_lock, LOCK_OUTER);
    const WorkerSet open = atomic_load(&net_open_workers);
    for (WorkerSet set = open; set; set &= set - 1)
        lock_acquire(&workers[__builtin_ctzll(set)].poll_lock, LOCK_POLL);
    const bool forgotten = forget_locked(peer, open);
    for (WorkerSet set = open; set; set &= set - 1)
        lock_release(&workers[__builtin_ctzll(set)].poll_lock);
    lock_release(&contacts_walk_lock);
    return forgotten;
}
