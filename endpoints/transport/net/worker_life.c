/* Opening and closing workers, and which endpoint uses which. Any thread may open one, under its lock. */
#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"
#include "endpoints/transport/net/service.h"
#include "endpoints/transport/net/worker.h"

Worker workers[WORKERS_MAX];
_Atomic WorkerSet net_open_workers;
unsigned net_worker_limit = 1;
_Atomic uint8_t net_endpoint_workers[ENDPOINTS_MAX];

/* A buffer for several frames is given back once the largest might not fit. */
static size_t receive_bytes(void)
{
    return network.abilities.multi_receive ? 2 * FRAME_MAX : FRAME_MAX;
}

static Result make_buffers(ContextSet *contexts, WorkRequest *buffers)
{
    *buffers = (WorkRequest){.kind = WORK_FRAME_RECEIVE,
                             .capacity = (size_t)setting_net_receive_buffers * receive_bytes()};
    for (unsigned attempts = 0; !(buffers->data = frame_memory(buffers->capacity));)
        memory_wait(&attempts);
    const Result result =
        network.abilities.registers ? network.driver->register_work(contexts, buffers) : RESULT_OK;
    if (result != RESULT_OK)
        free(buffers->data);
    return result;
}

static void post_receives_locked(Worker *worker)
{
    worker->receives = memory_lines_or_wait((size_t)setting_net_receive_buffers * sizeof *worker->receives);
    for (int i = 0; i < setting_net_receive_buffers; i++) {
        WorkRequest *receive = &worker->receives[i];
        *receive = worker->buffers;
        receive->size = receive->capacity = receive_bytes();
        receive->data = (char *)worker->buffers.data + (size_t)i * receive->size;
        receive->connection = &worker->arrivals;
        worker_submit_locked(worker, receive);
    }
}

static Result open_locked(Worker *worker, unsigned index)
{
    Result result = index && network.abilities.posts_block ? standby_start() : RESULT_OK;
    ContextSet *contexts;
    if (result != RESULT_OK ||
        (result = network.driver->open(index, &contexts, &worker->address)) != RESULT_OK)
        return result;
    if (index == 0)
        network.abilities = network.driver->assess(contexts);
    if ((result = make_buffers(contexts, &worker->buffers)) != RESULT_OK) {
        network.driver->close(contexts);
        free(worker->address);
        return result;
    }
    worker->index = index;
    worker->contexts = contexts;

    unsigned entries = 2, attempts = 0;
    while (entries < setting_net_ring_entries)
        entries *= 2;
    while (!(worker->ring = cq_ring_create(entries)))
        memory_wait(&attempts);
    post_receives_locked(worker);
    return RESULT_OK;
}

Result worker_open(unsigned index)
{
    Worker *worker = &workers[index];
    lock_acquire(&worker->lock, LOCK_WORKER);
    const Result result = open_locked(worker, index);
    lock_release(&worker->lock);
    return result;
}

/* The endpoints of workers that were refused go to the open ones in turn. */
static void share_instead_of(unsigned refused)
{
    static _Atomic unsigned turns;
    WorkerSet open = atomic_load(&net_open_workers) | 1;
    for (unsigned skip = turns++ % (unsigned)__builtin_popcountll(open); skip; skip--)
        open &= open - 1;
    for (unsigned endpoint = refused; endpoint < ENDPOINTS_MAX; endpoint += net_worker_limit)
        net_endpoint_workers[endpoint] = (uint8_t)__builtin_ctzll(open);
}

static COLD Worker *open_or_share(unsigned endpoint)
{
    const unsigned index = endpoint % net_worker_limit;
    Worker *worker = &workers[index];
    lock_acquire(&worker->lock, LOCK_WORKER);
    if (!worker->contexts && net_worker_of(index) == index && open_locked(worker, index) != RESULT_OK)
        share_instead_of(index);
    if (worker->contexts)
        atomic_fetch_or(&net_open_workers, (WorkerSet)1 << index);
    lock_release(&worker->lock);
    helper_kick();
    return &workers[net_worker_of(endpoint)];
}

Worker *worker_get(unsigned endpoint)
{
    const unsigned index = net_worker_of(endpoint);
    const bool open = atomic_load_explicit(&net_open_workers, memory_order_acquire) >> index & 1;
    return LIKELY(open) ? &workers[index] : open_or_share(endpoint);
}

static void backlog_free(Queue *backlog)
{
    for (WorkRequest *work; (work = queue_pop(backlog));) {
        if (work->kind == WORK_FRAME_SEND)
            frame_destroy(work);
        else if (work->task)
            task_drop_piece_locked(work);
    }
}

/* No other thread is left. Memory is freed only after the context set has let go of it, but registrations
 * have to go before the context set does. */
void worker_close(Worker *worker)
{
    if (!worker->contexts)
        return;
    backlog_free(&worker->arrivals.backlog);
    for (uint32_t i = 0; i < worker->connections.capacity; i++) {
        Connection *connection = worker->connections.slots[i].value;
        if (connection)
            backlog_free(&connection->backlog);
    }
    frame_pools_empty(worker);
    if (worker->buffers.registration)
        network.driver->release(&worker->buffers);
    network.driver->close(worker->contexts);

    free(worker->buffers.data);
    free(worker->receives);
    free(worker->address);
    for (uint32_t i = 0; i < worker->connections.capacity; i++)
        free(worker->connections.slots[i].value);
    map_clear(&worker->connections);
    map_clear(&worker->inlets);
    cq_ring_destroy(worker->ring);
    memset(worker, 0, sizeof *worker);
}
