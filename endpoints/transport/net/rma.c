/* Native one-sided operations: regions, targets, and the bookkeeping that proves a flush.
 *
 * A ledger counts the pieces of one target on one worker. Those that start while a flush waits are deferred
 * until all earlier ones have finished, which is what lets a bare count of completions prove the flush.
 *
 * A worker's counter cannot tell targets apart, and is exact only when nothing is in flight. So it is used
 * only while the worker has one ledger, and the first pieces of a second wait until it has caught up. So do
 * the reads of large messages, and nothing is counted beside those. */
#include "endpoints/transport/net/rma.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/list.h"
#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"
#include "endpoints/transport/net/service.h"
#include "endpoints/transport/net/worker.h"

_Static_assert(sizeof(RemoteRegion) == sizeof(NetKey), "a key is a region's description");

enum { KEEP_ALIVE_NANOSECONDS = 1000000, UNSETTLED_PIECES_MAX = 1024, BATCHED_BYTES_MAX = 16384 };

struct NetRegion {
    ListLink link;
    void *handle;
};

static List regions; /* guarded by worker 0's lock */

typedef struct Ledger {
    /* Fixed. */
    Worker *worker;
    Contact *contact;
    struct Ledger *next;

    /* Written under the worker's lock. */
    OWN_LINE void *handle; /* the driver's, for the region */
    _Atomic uint64_t accepted;
    uint64_t released, finished;
    uint64_t awaited;         /* the most that a flush has asked to see settled */
    _Atomic uint64_t settled; /* every piece accepted before this many is finished */
    Queue deferred;
} Ledger;

struct NetTarget {
    Contact *contact;
    RemoteRegion region;
    Ledger *_Atomic all_ledgers;
    Ledger *_Atomic ledgers[]; /* by worker; each is made on first use */
};

typedef enum { ATOMICS_UNTRIED, ATOMICS_TRYING, ATOMICS_WORK, ATOMICS_FAIL } AtomicsState;

static _Atomic AtomicsState atomics;

Result net_region_open(void *base, size_t size, NetRegion **region, NetKey *key)
{
    *region = NULL;
    *key = (NetKey){0};
    if (!atomic_load(&network.joined) || !network.abilities.one_sided || !size)
        return RESULT_UNSUPPORTED;
    NetRegion *self = memory_alloc(sizeof *self);
    if (!self)
        return RESULT_NO_MEMORY;
    RemoteRegion remote = {.size = size};
    lock_acquire(&workers[0].lock, LOCK_WORKER);
    const Result result =
        network.driver->register_region(workers[0].contexts, base, true, &remote, &self->handle);
    if (result == RESULT_OK)
        list_push(&regions, &self->link);
    lock_release(&workers[0].lock);
    if (result != RESULT_OK) {
        free(self);
        return result;
    }
    memcpy(key, &remote, sizeof remote);
    *region = self;
    return RESULT_OK;
}

void net_region_close(NetRegion *region)
{
    if (!region)
        return;
    lock_acquire(&workers[0].lock, LOCK_WORKER);
    if (workers[0].contexts)
        network.driver->deregister_region(region->handle);
    list_remove(&region->link);
    lock_release(&workers[0].lock);
    free(region);
}

void regions_deregister_all(void)
{
    for (ListLink *link = regions.first; link; link = link->next)
        network.driver->deregister_region(CONTAINER_OF(link, NetRegion, link)->handle);
}

static Result target_create(Contact *contact, const NetKey *key, NetTarget **target)
{
    NetTarget *self = memory_zeroed(1, sizeof *self + net_worker_limit * sizeof *self->ledgers);
    if (!self)
        return RESULT_NO_MEMORY;
    self->contact = contact;
    memcpy(&self->region, key, sizeof *key);
    *target = self;
    return RESULT_OK;
}

Result net_target_open(Peer *peer, const NetKey *key, NetTarget **target)
{
    RemoteRegion region;
    memcpy(&region, key, sizeof region);
    *target = NULL;
    if (!network.abilities.one_sided || !region.size || region.key_size > REMOTE_KEY_MAX)
        return RESULT_UNSUPPORTED;
    return target_create(peer->number == peer_self ? contact_of_self()
                         : peer->local             ? contact_from_card(peer)
                                                   : contact_of_peer(peer),
                         key, target);
}

void net_target_close(NetTarget *target)
{
    for (Ledger *ledger = target ? target->all_ledgers : NULL, *next; ledger; ledger = next) {
        next = ledger->next;
        Worker *worker = ledger->worker;
        lock_acquire(&worker->lock, LOCK_WORKER);
        if (worker->contexts && ledger->handle)
            network.driver->forget_region(ledger->handle);
        worker->one_sided.ledgers--;
        lock_release(&worker->lock);
        free(ledger);
    }
    free(target);
}

/* NULL without memory. */
static Ledger *ledger_get(NetTarget *target, Worker *worker)
{
    Ledger *ledger = target->ledgers[worker->index];
    if (LIKELY(ledger))
        return ledger;
    lock_acquire(&worker->lock, LOCK_WORKER);
    if (!(ledger = target->ledgers[worker->index]) && (ledger = memory_lines(sizeof *ledger))) {
        ledger->worker = worker;
        ledger->contact = target->contact;
        worker->one_sided.ledgers++;
        while (!atomic_compare_exchange_weak(&target->all_ledgers, &ledger->next, ledger))
            continue;
        target->ledgers[worker->index] = ledger;
    }
    lock_release(&worker->lock);
    return ledger;
}

/* A small transfer is worth the card's time unless it would cost a registration of its own. */
bool net_rma_pays(size_t size, bool putting)
{
    if (setting_net_rma_bytes >= 0)
        return size >= (size_t)setting_net_rma_bytes;
    const Abilities *can = &network.abilities;
    return size >= BATCHED_BYTES_MAX ||
           (can->offloads && (can->caches_pages || (putting && size <= can->inject_max)));
}

static bool is_counting(const OneSided *state)
{
    return state->counted_released != state->counted_finished;
}

static void release_locked(Ledger *ledger, WorkRequest *piece)
{
    OneSided *state = &ledger->worker->one_sided;
    ledger->released++;
    state->in_flight++;
    if (piece->witness) {
        state->counted_released++;
        state->counting = ledger;
    }
    if (!piece->witness && state->ledgers > 1 && is_counting(state))
        queue_push(&state->behind_counted, piece);
    else
        worker_submit_locked(ledger->worker, piece);
}

void one_sided_read_locked(Worker *worker, WorkRequest *piece)
{
    OneSided *state = &worker->one_sided;
    state->reads++;
    if (is_counting(state))
        queue_push(&state->behind_counted, piece);
    else
        worker_submit_locked(worker, piece);
}

static bool is_flushing_locked(const Ledger *ledger)
{
    return atomic_load_explicit(&ledger->settled, memory_order_relaxed) < ledger->awaited;
}

void one_sided_finished_locked(Worker *worker, Ledger *ledger, uint64_t pieces)
{
    worker->one_sided.in_flight -= pieces;
    ledger->finished += pieces;
    if (ledger->finished != ledger->released)
        return;
    const bool awaited = is_flushing_locked(ledger);
    atomic_store_explicit(&ledger->settled, ledger->finished,
                          memory_order_release); /* pairs with the flush */
    for (WorkRequest *piece; (piece = queue_pop(&ledger->deferred));)
        release_locked(ledger, piece);
    if (awaited)
        progress_wake((Topic)worker->index);
}

bool one_sided_count_locked(Worker *worker)
{
    OneSided *state = &worker->one_sided;
    const uint64_t before = state->counted_finished;
    uint64_t counted;
    if (UNLIKELY(network.driver->counted(worker->contexts, &counted) != RESULT_OK))
        contact_fail(state->counting->contact, result_cause(), true);
    if (counted <= before)
        return false;
    state->counted_finished = counted;
    for (WorkRequest *piece; !is_counting(state) && (piece = queue_pop(&state->behind_counted));)
        worker_submit_locked(worker, piece);
    one_sided_finished_locked(worker, state->counting, counted - before);
    return true;
}

/* The target's polls carry out one-sided operations but report none, so it takes itself for idle however many
 * come. A frame now and then keeps its polls frequent. */
static void keep_alive_locked(Worker *worker, Connection *connection)
{
    const uint64_t now = clock_nanoseconds();
    Frame *frame = now < connection->keep_alive_due ? NULL : control_frame_locked(worker, CONTROL_PONG, 0);
    if (!frame)
        return;
    connection->keep_alive_due = now + KEEP_ALIVE_NANOSECONDS;
    worker->one_sided.counts.keep_alives++;
    worker_send_frame_locked(worker, connection, frame, (FrameHeader){.kind = FRAME_CONTROL});
}

static bool needs_registration(const WorkRequest *first)
{
    return network.abilities.registers && first->size &&
           (first->kind == WORK_GET ||
            (first->kind == WORK_PUT && first->size > network.abilities.inject_max));
}

static Result task_start(Task *task)
{
    Ledger *ledger = task->ledger;
    Worker *worker = ledger->worker;
    OneSided *state = &worker->one_sided;
    Connection *connection = task->pieces->connection;
    const size_t count = task->remaining;
    lock_acquire(&worker->lock, LOCK_WORKER);
    const bool registered = needs_registration(task->pieces);
    if (registered && !task_register_locked(worker, task)) {
        lock_release(&worker->lock);
        return RESULT_UNSUPPORTED;
    }
    if (network.abilities.lacks_descriptor && !network.abilities.offloads_atomics)
        keep_alive_locked(worker, connection);
    /* A registration has to outlive its piece, and a counter does not say which one ended. */
    const bool counted = !task->operation && task->pieces->kind != WORK_ATOMIC && !registered &&
                         network.abilities.counters && state->ledgers == 1 && !state->reads;
    atomic_store_explicit(&ledger->accepted, ledger->accepted + count, memory_order_release);
    state->counts.counted += counted;
    state->counts.reported += !counted;
    state->counts.atomics += task->pieces->kind == WORK_ATOMIC;
    const bool flushing = is_flushing_locked(ledger);
    for (size_t i = 0; i < count; i++) {
        task->pieces[i].witness = counted ? &connection->witness : NULL;
        if (flushing)
            queue_push(&ledger->deferred, &task->pieces[i]);
        else
            release_locked(ledger, &task->pieces[i]);
    }
    lock_release(&worker->lock);
    helper_nudge();
    return RESULT_OK;
}

/* A task for an operation at `whole.offset` in the target, if that is inside the region. */
static Result task_aim(NetTarget *target, WorkRequest whole, Operation *operation, size_t extra, Task **task)
{
    if (whole.offset > target->region.size || whole.size > target->region.size - whole.offset)
        return result_fail("%zu bytes at offset %zu are outside a region of %zu bytes", whole.size,
                           whole.offset, (size_t)target->region.size);
    Worker *worker = worker_get(endpoint_of_thread());
    Ledger *ledger = ledger_get(target, worker);
    if (!ledger)
        return RESULT_NO_MEMORY;
    whole.connection = worker_connection(worker, target->contact, 0);
    whole.region = &target->region;
    whole.region_handle = &ledger->handle;
    const size_t piece_bytes = whole.kind == WORK_ATOMIC ? whole.size : network.card.piece_bytes;
    if (!(*task = task_create(target->contact, whole, piece_bytes, extra)))
        return RESULT_NO_MEMORY;
    (*task)->ledger = ledger;
    (*task)->operation = operation;
    return RESULT_OK;
}

static Result copy_start(NetTarget *target, size_t offset, WorkRequest whole, Operation *operation)
{
    Task *task;
    whole.offset = offset;
    const Result result = task_aim(target, whole, operation, 0, &task);
    return result == RESULT_OK ? task_start(task) : result;
}

Result net_put(NetTarget *target, size_t offset, const void *data, size_t size, Operation *operation)
{
    return copy_start(target, offset, (WorkRequest){.kind = WORK_PUT, .data = (void *)data, .size = size},
                      operation);
}

Result net_get(NetTarget *target, size_t offset, void *data, size_t size, Operation *operation)
{
    return copy_start(target, offset, (WorkRequest){.kind = WORK_GET, .data = data, .size = size}, operation);
}

static size_t type_size(NetType type)
{
    return type == NET_INT32 || type == NET_UINT32 || type == NET_FLOAT ? 4 : 8;
}

/* The cell follows the task's one piece. */
static Result atomic_start(NetTarget *target, size_t offset, const NetAtomic *atomic, Operation *operation)
{
    const WorkRequest whole = {.kind = WORK_ATOMIC, .size = type_size(atomic->type), .offset = offset};
    Task *task;
    const Result result = task_aim(target, whole, operation, sizeof(AtomicCell), &task);
    if (result != RESULT_OK)
        return result;
    AtomicCell *cell = (AtomicCell *)&task->pieces[1];
    *cell = (AtomicCell){.type = atomic->type, .action = atomic->action};
    if (atomic->action != NET_READ)
        memcpy(&cell->operand, atomic->operand, whole.size);
    if (atomic->action == NET_COMPARE_SWAP)
        memcpy(&cell->compare, atomic->compare, whole.size);
    task->pieces->data = cell;
    task->pieces->capacity = sizeof *cell;
    task->old_value = atomic->result;
    task->may_fail =
        atomic_load(&atomics) == ATOMICS_TRYING; /* nothing else starts before the probe has ended */
    return task_start(task);
}

Result net_atomic(NetTarget *target, size_t offset, const NetAtomic *atomic, Operation *operation)
{
    if (atomic_load(&atomics) != ATOMICS_WORK)
        return RESULT_UNSUPPORTED;
    return atomic_start(target, offset, atomic, operation);
}

static bool probe_atomics(void)
{
    static uint64_t cell;
    uint64_t one = 1, old = 0;
    NetRegion *region;
    NetTarget *target = NULL;
    NetKey key;
    cell = 41;
    if (net_region_open(&cell, sizeof cell, &region, &key) != RESULT_OK)
        return false;
    const NetAtomic add = {NET_UINT64, NET_SUM, .operand = &one, .result = &old};
    if (target_create(contact_of_self(), &key, &target) == RESULT_OK &&
        atomic_start(target, 0, &add, NULL) == RESULT_OK)
        net_rma_flush(target);
    net_target_close(target);
    net_region_close(region);
    return old == 41 && cell == 42;
}

static bool is_offered(NetType type, NetOperator action)
{
    if (!atomic_load(&network.joined) || !network.driver->offers_atomic)
        return false;
    lock_acquire(&workers[0].lock, LOCK_WORKER);
    const bool offered = network.driver->offers_atomic(workers[0].contexts, type, action);
    lock_release(&workers[0].lock);
    return offered;
}

bool net_atomic_works(NetType type, NetOperator action)
{
    if (!is_offered(type, action))
        return false;
    AtomicsState untried = ATOMICS_UNTRIED;
    if (atomic_compare_exchange_strong(&atomics, &untried, ATOMICS_TRYING)) {
        atomic_store(&atomics, probe_atomics() ? ATOMICS_WORK : ATOMICS_FAIL);
        progress_wake(topic_of_key(0));
    }
    Waiter waiter = waiter_start(topic_of_key(0));
    while (atomic_load(&atomics) == ATOMICS_TRYING)
        waiter_step(&waiter);
    waiter_finish(&waiter);
    return atomic_load(&atomics) == ATOMICS_WORK;
}

bool net_offloads_atomics(void)
{
    return network.abilities.offloads_atomics;
}

static uint64_t unsettled(const Ledger *ledger)
{
    const uint64_t settled = ledger->settled;
    return ledger->accepted - settled;
}

/* Each worker is waited for in turn. What starts on the later ones meanwhile is waited for too, but only
 * once. */
static void ledger_flush(Ledger *ledger)
{
    const uint64_t accepted = ledger->accepted;
    if (ledger->settled >= accepted)
        return;
    Worker *worker = ledger->worker;
    lock_acquire(&worker->lock, LOCK_WORKER);
    ledger->awaited = size_max(ledger->awaited, accepted);
    lock_release(&worker->lock);
    Waiter waiter = waiter_start((Topic)worker->index);
    while (ledger->settled < accepted)
        waiter_step(&waiter);
    waiter_finish(&waiter);
}

void net_rma_flush(NetTarget *target)
{
    for (Ledger *ledger = target->all_ledgers; ledger; ledger = ledger->next)
        ledger_flush(ledger);
}

bool net_rma_is_idle(const NetTarget *target)
{
    for (const Ledger *ledger = target->all_ledgers; ledger; ledger = ledger->next)
        if (unsettled(ledger))
            return false;
    return true;
}

void net_rma_make_room(NetTarget *target)
{
    Ledger *ledger = target->ledgers[net_worker_of(endpoint_of_thread())];
    if (ledger && UNLIKELY(unsettled(ledger) >= UNSETTLED_PIECES_MAX))
        ledger_flush(ledger);
}

NetRmaCounts net_rma_counts(void)
{
    NetRmaCounts sum = {0};
    for (WorkerSet rest = atomic_load(&net_open_workers); rest; rest &= rest - 1) {
        Worker *worker = &workers[__builtin_ctzll(rest)];
        lock_acquire(&worker->lock, LOCK_WORKER);
        sum.counted += worker->one_sided.counts.counted;
        sum.reported += worker->one_sided.counts.reported;
        sum.atomics += worker->one_sided.counts.atomics;
        sum.keep_alives += worker->one_sided.counts.keep_alives;
        lock_release(&worker->lock);
    }
    return sum;
}
