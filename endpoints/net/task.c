/* Transfers from and to the user's memory: cuts them into operations that the network takes, and reports the
 * end of the last. Starts bulk data too. A task's `remaining` is guarded by its port's lock. */
#include "endpoints/base/memory.h"
#include "endpoints/net/port.h"
#include "endpoints/net/service.h"
#include "endpoints/settings.h"

/* Pieces grow beyond the setting rather than become more than this, as far as the provider allows. */
enum { PIECES_PREFERRED = 1024 };

/* Adjusts `*piece_bytes` to what will be used. */
static size_t count_pieces(size_t size, size_t *piece_bytes)
{
    *piece_bytes = size_max(*piece_bytes, size / PIECES_PREFERRED + 1);
    *piece_bytes = size_min(*piece_bytes, network.abilities.transfer_max);
    return size ? (size - 1) / *piece_bytes + 1 : 1;
}

/* `extra` bytes follow the pieces. */
Task *task_create(Contact *contact, Operation whole, size_t piece_bytes, size_t extra)
{
    const size_t count = count_pieces(whole.size, &piece_bytes);
    Task *task = memory_alloc(sizeof *task + count * sizeof *task->pieces + extra);
    if (!task)
        return NULL;
    *task = (Task){.contact = contact, .remaining = count};
    for (size_t i = 0; i < count; i++) {
        Operation *piece = &task->pieces[i];
        *piece = whole;
        piece->task = task;
        piece->data = (void *)((uintptr_t)whole.data + i * piece_bytes);
        piece->size = piece->capacity = size_min(piece_bytes, whole.size - i * piece_bytes);
        piece->offset += i * piece_bytes;
        piece->tag = (whole.tag ^ (uint64_t)i << 32) & ((1ULL << TAG_BITS) - 1);
    }
    return task;
}

void task_drop_piece_locked(Operation *piece)
{
    if (piece->registration)
        network.transport->release(piece);
    if (--piece->task->remaining == 0)
        free(piece->task);
}

/* The endpoint's lock is held, and the port's is not. */
void task_finish_piece_locked(Port *port, Endpoint *endpoint, Operation *piece, int error)
{
    Task *task = piece->task;
    if (LIKELY(!error)) {
        contact_hear(task->contact);
    } else if (!task_is_probe(task)) {
        /* A receiver that has all the data may leave before the provider has acknowledged it. */
        const bool lost_data = piece->kind != OPERATION_BULK_SEND;
        contact_fail(task->contact, network.transport->describe(error), lost_data);
        if (lost_data)
            return; /* it must not look complete while the job is being ended */
    }
    port->bulk_receives -= piece->kind == OPERATION_BULK_RECEIVE;
    struct Ledger *ledger = task->ledger;
    lock_acquire(&port->lock, LOCK_PORT);
    if (piece->registration)
        network.transport->release(piece);
    const bool last = --task->remaining == 0;
    lock_release(&port->lock);
    if (last) {
        if (task->done)
            task->done(endpoint, task->argument);
        free(task);
    }
    if (ledger) {
        lock_acquire(&port->lock, LOCK_PORT);
        one_sided_finished_locked(port, ledger, 1);
        lock_release(&port->lock);
    }
}

static size_t bulk_piece_bytes(const Contact *contact)
{
    return size_min(network.card.piece_bytes, contact->card.piece_bytes);
}

bool net_bulk_has_room_locked(Endpoint *endpoint, Peer *from, size_t size)
{
    const size_t most = network.abilities.receives_max;
    const size_t posted = (size_t)setting_net_receive_buffers + ports[endpoint_index(endpoint)].bulk_receives;
    size_t piece_bytes = bulk_piece_bytes(contact_of_peer(from));
    return !most || posted + count_pieces(size, &piece_bytes) <= most;
}

static void bulk_start(Port *port, Contact *contact, Operation whole, NetDone *done, void *argument)
{
    Task *task;
    for (unsigned attempts = 0; !(task = task_create(contact, whole, bulk_piece_bytes(contact), 0));)
        memory_wait(&attempts);
    task->done = done;
    task->argument = argument;
    if (whole.kind == OPERATION_BULK_RECEIVE)
        port->bulk_receives += task->remaining;
    lock_acquire(&port->lock, LOCK_PORT);
    for (size_t i = 0, count = task->remaining; i < count; i++)
        port_submit_locked(port, &task->pieces[i]);
    /* The data is asked for next, and libfabric 1.17 may crash if it comes before its receive is posted. */
    while (whole.route == &port->arrivals && port->arrivals.backlog.first && port_make_room_locked(port))
        continue;
    lock_release(&port->lock);
    helper_remind();
}

void net_bulk_receive_locked(Endpoint *endpoint, Peer *from, uint32_t tag, void *data, size_t size,
                             NetDone *done, void *argument)
{
    Port *port = port_get(endpoint_index(endpoint));
    const Operation whole = {.kind = OPERATION_BULK_RECEIVE,
                             .route = &port->arrivals,
                             .data = data,
                             .size = size,
                             .tag = tag ^ network.card.tag_secret};
    bulk_start(port, contact_of_peer(from), whole, done, argument);
}

void net_bulk_send_locked(Endpoint *endpoint, Peer *to, unsigned remote_endpoint, uint32_t tag,
                          const void *data, size_t size, NetDone *done, void *argument)
{
    Port *port = port_get(endpoint_index(endpoint));
    Contact *contact = contact_of_peer(to);
    batches_flush(port); /* or they would queue behind the data */
    const Operation whole = {.kind = OPERATION_BULK_SEND,
                             .route = port_route(port, contact, remote_endpoint),
                             .data = (void *)data,
                             .size = size,
                             .tag = tag ^ contact->card.tag_secret};
    bulk_start(port, contact, whole, done, argument);
}
