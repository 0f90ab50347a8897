/* Workers: posting work requests or queueing them, and collecting completions. worker.h says which threads
 * enter. */
#include "endpoints/transport/net/worker.h"

#include "endpoints/base/checker.h"
#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"
#include "endpoints/progress/counters.h"
#include "endpoints/transport/net/service.h"
#include "endpoints/transport/stranger.h"

static _Atomic uint64_t refusal_period;

void net_refuse_every(uint64_t period)
{
    atomic_store_explicit(&refusal_period, period, memory_order_relaxed);
}

static void frame_retire_locked(Worker *worker, WorkRequest *frame)
{
    frame->connection->held_bytes -= frame->capacity;
    worker->unsent--;
    frame_give_back_locked(worker, frame);
}

static bool is_receive(const WorkRequest *work)
{
    return work->kind == WORK_FRAME_RECEIVE || work->kind == WORK_BULK_RECEIVE;
}

static void set_aside_locked(Worker *worker, const CqEntry *entry)
{
    for (unsigned attempts = 0; !cq_ring_push_spsc(worker->ring, entry);)
        memory_wait(&attempts);
    worker->ring_filled = true;
    helper_nudge();
}

/* Ends a work request that the driver would not take, or that has nobody to go to. */
static COLD void abandon_locked(Worker *worker, WorkRequest *work, const char *cause)
{
    if (is_receive(work))
        result_fatal("a receive cannot be posted to the network: %s", cause);
    const bool frame = work->kind == WORK_FRAME_SEND;
    if (frame ? !work->expendable : !work->task->may_fail)
        contact_fail(work->connection->contact, cause, !frame);
    if (frame) {
        frame_retire_locked(worker, work);
    } else {
        worker->unsent--;
        set_aside_locked(worker, &(CqEntry){.context = work, .error = -1});
    }
}

static bool connection_connect_locked(Worker *worker, Connection *connection)
{
    /* Pairs with the release in contact.c. */
    const Address *address =
        atomic_load_explicit(&connection->contact->addresses[connection->remote], memory_order_acquire);
    if (!address)
        return false;
    if (network.driver->connect(worker->contexts, address, &connection->destination) != RESULT_OK) {
        contact_fail(connection->contact, result_cause(), true);
        return false;
    }
    connection->connected = true;
    return true;
}

/* Returns false if the work request has to wait. */
static bool try_post_locked(Worker *worker, WorkRequest *work)
{
    Connection *connection = work->connection;
    if (connection->contact) {
        if (UNLIKELY(contact_is_gone(connection->contact))) {
            abandon_locked(worker, work, "it has left the job");
            return true;
        }
        if (UNLIKELY(!connection->connected) && !connection_connect_locked(worker, connection))
            return false;
        if (UNLIKELY(!connection->proven) && !work->expendable) {
            greeting_send_locked(worker, connection,
                                 atomic_load_explicit(&refusal_period, memory_order_relaxed) > 1);
            return false;
        }
        if (connection->in_flight >= setting_net_queue_depth)
            return false;
    }
    const uint64_t period = atomic_load_explicit(&refusal_period, memory_order_relaxed);
    if (UNLIKELY(period > 1) && ++connection->posts % period == 0)
        return false;
    if (UNLIKELY(checker == CHECKER_MEMCHECK) && work->kind == WORK_FRAME_SEND) /* headers have padding */
        memcheck_define(work->data, work->size);
    const Result result = network.driver->post(worker->contexts, &connection->destination, work);
    if (UNLIKELY(result == RESULT_RETRY))
        return false;
    if (UNLIKELY(result != RESULT_OK)) {
        abandon_locked(worker, work, result_cause());
    } else if (work->injected) {
        frame_retire_locked(worker, work);
    } else if (work->witness) {
        worker->unsent--;
        task_drop_piece_locked(work);
    } else if (connection->contact) {
        connection->in_flight++;
    }
    return true;
}

/* Anyone can make a frame's receive fail, so that is no reason to end the job: the watch finds real losses. A
 * receiver that has all the bulk data may leave before the provider has acknowledged it. */
static COLD void report_failure_locked(Worker *worker, const CqEntry *entry)
{
    const WorkRequest *work = entry->context;
    const char *cause = network.driver->describe(worker->contexts, entry->error);
    if (!work)
        liveness_fail_unnamed(cause);
    else if (work->task && !work->task->may_fail)
        contact_fail(work->task->contact, cause, work->kind != WORK_BULK_SEND);
    else if (work->kind == WORK_WITNESS || (work->kind == WORK_FRAME_SEND && !work->expendable))
        contact_fail(work->connection->contact, cause, work->kind == WORK_WITNESS);
}

/* Reads the completion queue. Sent frames end here; what needs the poll lock is left in `entries`. */
static unsigned collect_locked(Worker *worker, CqEntry entries[DRIVER_POLL_MAX], bool *happened)
{
    const unsigned count = network.driver->poll(worker->contexts, entries);
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++) {
        WorkRequest *work = entries[i].context;
        if (UNLIKELY(entries[i].error))
            report_failure_locked(worker, &entries[i]);
        if (UNLIKELY(!work || work->kind == WORK_WITNESS))
            continue;
        if (!is_receive(work))
            work->connection->in_flight--;
        if (work->kind == WORK_FRAME_SEND) {
            frame_retire_locked(worker, work);
            continue;
        }
        worker->unsent -= !is_receive(work);
        entries[kept++] = entries[i];
    }
    *happened |= count > 0;
    return kept;
}

static bool retry_backlogs_locked(Worker *worker)
{
    bool moved = false;
    for (Connection **link = &worker->waiting; *link;) {
        Connection *connection = *link;
        while (connection->backlog.first) {
            WorkRequest *next = connection->backlog.first->next; /* posting may free the work request */
            if (!try_post_locked(worker, connection->backlog.first))
                break;
            connection->backlog.first = next;
            connection->stuck_rounds = 0;
            moved = true;
        }
        if (connection->backlog.first)
            link = &connection->next_waiting;
        else
            *link = connection->next_waiting;
    }
    return moved;
}

bool worker_buffer_completions_locked(Worker *worker)
{
    lock_assert_held(&worker->lock);
    CqEntry entries[DRIVER_POLL_MAX];
    bool happened = false;
    const unsigned count = collect_locked(worker, entries, &happened);
    for (unsigned i = 0; i < count; i++)
        set_aside_locked(worker, &entries[i]);
    counter_add(&endpoint_counters[worker->index].values[COUNTER_BUFFERED], count);
    return happened;
}

/* For a thread that cannot run handlers. Unless it read the completion queue too, two processes that only
 * send would fill each other's queues and stop. */
bool worker_make_room_locked(Worker *worker)
{
    const bool happened = worker_buffer_completions_locked(worker);
    return retry_backlogs_locked(worker) || happened;
}

void worker_submit_locked(Worker *worker, WorkRequest *work)
{
    lock_assert_held(&worker->lock);
    Connection *connection = work->connection;
    const bool sending = !is_receive(work);
    worker->unsent += sending;
    if (LIKELY(!connection->backlog.first)) {
        if (LIKELY(try_post_locked(worker, work)))
            return;
        connection->next_waiting = worker->waiting;
        worker->waiting = connection;
    }
    queue_push(&connection->backlog, work);
    if (sending)
        worker_make_room_locked(worker);
    helper_nudge();
}

static void address_frame_locked(Connection *connection, Frame *frame, FrameHeader header)
{
    header.secret = connection->contact->card.secret;
    header.job = network.name.job;
    header.rank = network.name.rank;
    *(FrameHeader *)frame->work.data = header;
    connection->frames += header.kind == FRAME_PACKETS;
    frame->work.connection = connection;
    /* The loss of an injected frame names no peer, and a process of another job may end at any time. */
    frame->work.injected = frame->work.size <= network.abilities.inject_max && header.kind == FRAME_PACKETS &&
                           !peer_is_stranger(connection->contact->number);
    connection->held_bytes += frame->work.capacity;
}

void worker_send_frame_locked(Worker *worker, Connection *connection, Frame *frame, FrameHeader header)
{
    address_frame_locked(connection, frame, header);
    frame->work.expendable = false;
    worker_submit_locked(worker, &frame->work);
}

bool worker_try_greeting_locked(Worker *worker, Connection *connection, Frame *frame)
{
    address_frame_locked(connection, frame, (FrameHeader){.kind = FRAME_CONTROL});
    frame->work.expendable = true;
    worker->unsent++;
    if (try_post_locked(worker, &frame->work))
        return true;
    frame_retire_locked(worker, &frame->work);
    return false;
}

Connection *worker_connection_locked(Worker *worker, Contact *contact, unsigned remote)
{
    lock_assert_held(&worker->lock);
    const uint64_t key = worker_pair_key(contact->number, remote);
    Connection *connection = map_find(&worker->connections, key);
    if (!connection) {
        connection = memory_lines_or_wait(sizeof *connection);
        connection->contact = contact;
        connection->remote = remote;
        connection->proven = !network.abilities.crossings;
        connection->witness = (WorkRequest){.kind = WORK_WITNESS, .connection = connection};
        map_put_or_wait(&worker->connections, key, connection);
    }
    return connection;
}

Connection *worker_connection(Worker *worker, Contact *contact, unsigned remote)
{
    contact_ask_for_worker(contact, remote);
    lock_acquire(&worker->lock, LOCK_WORKER);
    Connection *connection = worker_connection_locked(worker, contact, remote);
    lock_release(&worker->lock);
    return connection;
}

static void handle_locked(Worker *worker, const CqEntry *entry)
{
    lock_assert_held(&worker->poll_lock);
    WorkRequest *work = entry->context;
    if (work->kind != WORK_FRAME_RECEIVE) {
        task_finish_piece_locked(worker, work, entry->error);
        return;
    }
    if (!(entry->kind & COMPLETION_WITHOUT_FRAME)) {
        const size_t size = entry->error ? 0 : entry->length;
        memcheck_define(entry->buffer, size);
        frame_receive_locked(worker, entry->buffer, size);
    }
    if (entry->kind & COMPLETION_STILL_POSTED)
        return;
    lock_acquire(&worker->lock, LOCK_WORKER);
    worker_submit_locked(worker, work);
    lock_release(&worker->lock);
}

static unsigned poll_locked(Worker *worker)
{
    bool happened = batches_flush(worker);
    if (!lock_try(&worker->lock, LOCK_WORKER))
        return POLL_BUSY;

    /* Reading a counter makes progress too, and what that leaves in the queue has no descriptor. */
    if (UNLIKELY(worker->one_sided.counted_released != worker->one_sided.counted_finished))
        happened |= one_sided_count_locked(worker);

    /* What was set aside is older than anything in the queue, so it goes first. */
    const bool buffered = worker->ring_filled;
    worker->ring_filled = false;
    CqEntry entries[DRIVER_POLL_MAX];
    const unsigned count = buffered ? 0 : collect_locked(worker, entries, &happened);
    if (UNLIKELY(worker->waiting))
        happened |= retry_backlogs_locked(worker);
    lock_release(&worker->lock);

    for (unsigned i = 0; i < count; i++)
        handle_locked(worker, &entries[i]);
    for (CqEntry entry; buffered && cq_ring_pop_spsc(worker->ring, &entry);)
        handle_locked(worker, &entry);
    if (happened || buffered)
        helper_remind(); /* this thread may leave with completions still in the queue */
    return (happened || buffered ? POLL_WORKED : POLL_IDLE) |
           (UNLIKELY(worker->put_off) ? inlets_resume_locked(worker) : POLL_IDLE);
}

unsigned net_poll(unsigned endpoint)
{
    const unsigned index = net_worker_of(endpoint);
    Worker *worker = &workers[index];
    if (!(atomic_load_explicit(&net_open_workers, memory_order_acquire) >> index & 1))
        return POLL_IDLE;
    if (!lock_try(&worker->poll_lock, LOCK_POLL))
        return POLL_BUSY;
    const unsigned outcome = poll_locked(worker);
    lock_release(&worker->poll_lock);
    return outcome;
}

/* A poll may move data and report nothing, as when it serves a peer's writes. So a worker that waits for the
 * network, to take its backlog or to move its counter, has its descriptor watched like an idle one. */
int net_prepare_sleep(unsigned index, bool *soon)
{
    Worker *worker = &workers[index];
    lock_acquire(&worker->lock, LOCK_WORKER);
    const bool busy = worker->ring_filled || worker->batching || worker->put_off;
    const int descriptor = busy ? DRIVER_BUSY : network.driver->prepare_sleep(worker->contexts);
    /* Reading the queue may have moved the counter on since it was read, and no descriptor would say so. */
    const bool counting = worker->one_sided.counted_released != worker->one_sided.counted_finished;
    const bool sending = worker->unsent || worker->one_sided.in_flight;
    *soon = descriptor == DRIVER_BUSY || worker->waiting || counting ||
            (descriptor == DRIVER_NO_DESCRIPTOR && sending);
    lock_release(&worker->lock);
    return descriptor;
}

bool net_drained(void)
{
    bool drained = true;
    for (WorkerSet open = atomic_load(&net_open_workers); open && drained; open &= open - 1) {
        Worker *worker = &workers[__builtin_ctzll(open)];
        batches_flush(worker);
        lock_acquire(&worker->lock, LOCK_WORKER);
        drained = !worker->unsent && !atomic_load(&worker->batching);
        lock_release(&worker->lock);
    }
    return drained;
}
