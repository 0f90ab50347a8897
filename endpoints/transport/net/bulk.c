/* Large messages, straight between the users' buffers. Any thread may enter.
 *
 * Where Strand registers the user's memory, the receiver reads the sender's buffer, and a refusal on either
 * side leaves the message to frames. Elsewhere the data is a tagged send into a posted receive, and the
 * provider registers what it needs. */
#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"
#include "endpoints/transport/net/service.h"
#include "endpoints/transport/net/worker.h"

static size_t bulk_piece_bytes(const Contact *contact)
{
    return size_min(network.card.piece_bytes, contact->card.piece_bytes);
}

static Task *bulk_task(Operation *operation, Contact *contact, WorkRequest whole, size_t extra)
{
    whole.data = operation->buffer.base;
    whole.size = operation->status.size;
    Task *task;
    for (unsigned attempts = 0; !(task = task_create(contact, whole, bulk_piece_bytes(contact), extra));)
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
    if (network.abilities.registers)
        return false;
    Worker *worker = worker_get(operation->topic);
    *place = worker->index;
    Task *task = bulk_task(operation, contact_of_peer(peer_get(operation->peer)),
                           (WorkRequest){.kind = WORK_BULK_RECEIVE,
                                         .connection = &worker->arrivals,
                                         .tag = tag ^ network.card.tag_secret},
                           0);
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
    if (place >= WORKERS_MAX || network.abilities.registers)
        return false;
    Worker *worker = worker_get(operation->topic);
    Contact *contact = contact_of_peer(peer_get(operation->peer));
    batches_flush(worker); /* or they would queue behind the data */
    Task *task = bulk_task(operation, contact,
                           (WorkRequest){.kind = WORK_BULK_SEND,
                                         .connection = worker_connection(worker, contact, place),
                                         .tag = tag ^ contact->card.tag_secret},
                           0);
    lock_acquire(&worker->lock, LOCK_WORKER);
    submit_pieces_locked(worker, task);
    lock_release(&worker->lock);
    return true;
}

Result net_register_source(const Operation *operation, RemoteBuffer *source, void **registration)
{
    if (!network.abilities.registers)
        return RESULT_UNSUPPORTED;
    if (!network.abilities.reads)
        return RESULT_FAILED;
    Worker *worker = worker_get(operation->topic);
    RemoteRegion region = {.size = operation->buffer.size};
    lock_acquire(&worker->lock, LOCK_WORKER);
    const Result result = network.driver->register_region(worker->contexts, operation->buffer.base, false,
                                                          &region, registration);
    lock_release(&worker->lock);
    if (result != RESULT_OK)
        return RESULT_FAILED;
    *source = (RemoteBuffer){.address = region.base, .place = worker->index};
    memcpy(&source->key, region.key, sizeof source->key);
    return RESULT_OK;
}

void net_deregister_source(void *registration, uint32_t place)
{
    lock_acquire(&workers[place].lock, LOCK_WORKER);
    network.driver->deregister_region(registration);
    lock_release(&workers[place].lock);
}

/* The region follows the task's pieces. */
bool net_read(Operation *operation, const RemoteBuffer *source)
{
    if (source->place >= WORKERS_MAX || !network.abilities.registers || !network.abilities.reads)
        return false;
    Worker *worker = worker_get(operation->topic);
    Contact *contact = contact_of_peer(peer_get(operation->peer));
    const WorkRequest whole = {.kind = WORK_GET,
                               .connection = worker_connection(worker, contact, source->place)};
    Task *task = bulk_task(operation, contact, whole, sizeof(RemoteRegion));
    task->may_fail = true;
    RemoteRegion *region = (RemoteRegion *)&task->pieces[task->remaining];
    region->base = source->address;
    memcpy(region->key, &source->key, sizeof source->key);
    for (size_t i = 0; i < task->remaining; i++)
        task->pieces[i].region = region;
    lock_acquire(&worker->lock, LOCK_WORKER);
    const bool registered = task_register_locked(worker, task);
    for (size_t i = 0; registered && i < task->remaining; i++)
        one_sided_read_locked(worker, &task->pieces[i]);
    lock_release(&worker->lock);
    helper_remind();
    return registered;
}
