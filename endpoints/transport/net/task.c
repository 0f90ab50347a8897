/* Transfers from and to the user's memory: cuts them into work requests that the network takes, and reports
 * the end of the last. Starts bulk data too. A task's `remaining` is guarded by its worker's lock. */
#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"
#include "endpoints/transport/net/service.h"
#include "endpoints/transport/net/worker.h"

#include <errno.h>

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
Task *task_create(Contact *contact, WorkRequest whole, size_t piece_bytes, size_t extra)
{
    const size_t count = count_pieces(whole.size, &piece_bytes);
    Task *task = memory_lines(sizeof *task + count * sizeof *task->pieces + extra);
    if (!task)
        return NULL;
    *task = (Task){.contact = contact, .remaining = count};
    for (size_t i = 0; i < count; i++) {
        WorkRequest *piece = &task->pieces[i];
        *piece = whole;
        piece->task = task;
        piece->data = (void *)((uintptr_t)whole.data + i * piece_bytes);
        piece->size = piece->capacity = size_min(piece_bytes, whole.size - i * piece_bytes);
        piece->offset += i * piece_bytes;
        piece->tag = (whole.tag ^ (uint64_t)i << 32) & ((1ULL << TAG_BITS) - 1);
    }
    return task;
}

void task_drop_piece_locked(WorkRequest *piece)
{
    if (piece->registration)
        network.driver->release(piece);
    if (--piece->task->remaining == 0)
        free(piece->task);
}

static void task_end(Task *task)
{
    const WorkRequest *first = task->pieces;
    if (task->old_value && task->result == RESULT_OK)
        memcpy(task->old_value, &((const AtomicCell *)first->data)->old, first->size);
    Operation *operation = task->operation;
    if (operation && (first->kind == WORK_BULK_SEND || first->kind == WORK_BULK_RECEIVE)) {
        operation->result = (uint8_t)task->result;
        operation_defer(operation);
    } else if (operation) {
        operation_finish(operation, task->result);
    }
    free(task);
}

/* The worker's own lock is not held. */
void task_finish_piece_locked(Worker *worker, WorkRequest *piece, int error)
{
    lock_assert_held(&worker->poll_lock);
    Task *task = piece->task;
    /* A receiver that has all the data may leave before the provider has acknowledged it. */
    const bool lost_data = error && !task_is_probe(task) && piece->kind != WORK_BULK_SEND;
    if (LIKELY(!error))
        contact_hear(task->contact);
    else if (!task_is_probe(task))
        contact_fail(task->contact, network.driver->describe(error), lost_data);
    if (lost_data)
        task->result = RESULT_UNREACHABLE;
    if (UNLIKELY(error == EFAULT)) /* libfabric's codes are errno's, and UCX's are not positive */
        task->result = RESULT_COPY_FAILED;
    /* A flush has no operation to fail, and must not look complete while the job is being ended. */
    struct Ledger *ledger = lost_data ? NULL : task->ledger;
    lock_acquire(&worker->lock, LOCK_WORKER);
    worker->bulk_receives -= piece->kind == WORK_BULK_RECEIVE;
    if (piece->registration)
        network.driver->release(piece);
    const bool last = --task->remaining == 0;
    lock_release(&worker->lock);
    if (last)
        task_end(task);
    if (ledger) {
        lock_acquire(&worker->lock, LOCK_WORKER);
        one_sided_finished_locked(worker, ledger, 1);
        lock_release(&worker->lock);
    }
}

static size_t bulk_piece_bytes(const Contact *contact)
{
    return size_min(network.card.piece_bytes, contact->card.piece_bytes);
}

static Task *bulk_task(Operation *operation, Contact *contact, WorkRequest whole)
{
    whole.data = operation->buffer.base;
    whole.size = operation->status.size;
    Task *task;
    for (unsigned attempts = 0; !(task = task_create(contact, whole, bulk_piece_bytes(contact), 0));)
        memory_wait(&attempts);
    task->operation = operation;
    return task;
}

static void submit_pieces_locked(Worker *worker, Task *task)
{
    for (size_t i = 0, count = task->remaining; i < count; i++)
        worker_submit_locked(worker, &task->pieces[i]);
    helper_remind();
}

/* A receive that took the place of a frame's buffer could keep out the very packet that its data waits for.
 */
bool net_bulk_receive(Operation *operation, uint32_t tag, uint32_t *place)
{
    Worker *worker = worker_get(*place = net_worker_of(operation->topic));
    Task *task = bulk_task(operation, contact_of_peer(peer_get(operation->peer)),
                           (WorkRequest){.kind = WORK_BULK_RECEIVE,
                                         .connection = &worker->arrivals,
                                         .tag = tag ^ network.card.tag_secret});
    const size_t most = network.abilities.receives_max;
    lock_acquire(&worker->lock, LOCK_WORKER);
    const bool room =
        !most || (size_t)setting_net_receive_buffers + worker->bulk_receives + task->remaining <= most;
    if (room) {
        worker->bulk_receives += task->remaining;
        submit_pieces_locked(worker, task);
        /* The data is asked for next, and libfabric 1.17 may crash if it comes before its receive is posted.
         */
        while (worker->arrivals.backlog.first && worker_make_room_locked(worker))
            continue;
    }
    lock_release(&worker->lock);
    if (!room)
        free(task);
    return room;
}

bool net_bulk_send(Operation *operation, uint32_t tag, uint32_t place)
{
    if (place >= WORKERS_MAX)
        return false;
    Worker *worker = worker_get(net_worker_of(operation->topic));
    Contact *contact = contact_of_peer(peer_get(operation->peer));
    batches_flush(worker); /* or they would queue behind the data */
    Task *task = bulk_task(operation, contact,
                           (WorkRequest){.kind = WORK_BULK_SEND,
                                         .connection = worker_connection(worker, contact, place),
                                         .tag = tag ^ contact->card.tag_secret});
    lock_acquire(&worker->lock, LOCK_WORKER);
    submit_pieces_locked(worker, task);
    lock_release(&worker->lock);
    return true;
}
