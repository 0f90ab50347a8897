/* Transfers from and to the user's memory: cuts them into work requests that the network takes, and reports
 * the end of the last. A task's `remaining` is guarded by its worker's lock. */
#include "endpoints/base/checker.h"
#include "endpoints/base/memory.h"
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

bool task_register_locked(Worker *worker, Task *task)
{
    size_t done = 0;
    while (done < task->remaining &&
           network.driver->register_work(worker->contexts, &task->pieces[done]) == RESULT_OK)
        done++;
    if (done == task->remaining)
        return true;
    while (done--)
        network.driver->release(&task->pieces[done]);
    free(task);
    return false;
}

static void task_end(Task *task)
{
    const WorkRequest *first = task->pieces;
    if (task->old_value && task->result == RESULT_OK)
        memcpy(task->old_value, &((const AtomicCell *)first->data)->old, first->size);
    Operation *operation = task->operation;
    if (operation && !task->ledger) {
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
    const bool lost_data = error && !task->may_fail && piece->kind != WORK_BULK_SEND;
    if (LIKELY(!error))
        contact_hear(task->contact);
    else if (piece->kind != WORK_BULK_SEND)
        task->result = lost_data ? RESULT_UNREACHABLE : RESULT_FAILED;
    if (!error && (piece->kind == WORK_GET || piece->kind == WORK_BULK_RECEIVE))
        memcheck_define(piece->data, piece->size);
    if (UNLIKELY(error == EFAULT)) /* libfabric's codes are errno's, and UCX's are not positive */
        task->result = RESULT_COPY_FAILED;
    /* A flush has no operation to fail, and must not look complete while the job is being ended. */
    struct Ledger *ledger = lost_data ? NULL : task->ledger;
    lock_acquire(&worker->lock, LOCK_WORKER);
    worker->one_sided.reads -= piece->kind == WORK_GET && !task->ledger;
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
