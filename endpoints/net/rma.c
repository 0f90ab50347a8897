/* Native one-sided operations: regions, targets, and the bookkeeping that proves a flush (see OneSided). */
#include "endpoints/net/rma.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/memory.h"
#include "endpoints/net/port.h"
#include "endpoints/net/service.h"
#include "endpoints/settings.h"

_Static_assert(sizeof(RemoteRegion) == sizeof(NetKey), "a key is a region's description");

enum { KNOCK_NANOSECONDS = 1000000 };

struct NetRegion {
    void *handle;
};

struct NetTarget {
    Contact *contact;
    RemoteRegion region;
    void *handles[]; /* one for each endpoint, guarded by its port's lock */
};

/* What follows the one piece of an atomic operation's task. */
typedef struct {
    AtomicCell cell;
    void *result;
    NetFinish finish;
} AtomicTask;

typedef enum { ATOMICS_UNTRIED, ATOMICS_TRYING, ATOMICS_WORK, ATOMICS_FAIL } AtomicsState;

static _Atomic EndpointSet used_ports;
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
    lock_acquire(&ports[0].lock, LOCK_PORT);
    const Result result = network.transport->expose(ports[0].wire, base, &remote, &self->handle);
    lock_release(&ports[0].lock);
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
    lock_acquire(&ports[0].lock, LOCK_PORT);
    if (ports[0].wire)
        network.transport->conceal(region->handle);
    lock_release(&ports[0].lock);
    free(region);
}

static Result target_create(Contact *contact, const NetKey *key, NetTarget **target)
{
    NetTarget *self = memory_zeroed(1, sizeof *self + endpoint_count * sizeof *self->handles);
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
    const bool self = peer->number == peer_self;
    if ((peer->local && !self) || !network.abilities.one_sided || !region.size ||
        region.key_size > REMOTE_KEY_MAX)
        return RESULT_UNSUPPORTED;
    return target_create(self ? contact_of_self() : contact_of_peer(peer), key, target);
}

void net_target_close(NetTarget *target)
{
    for (unsigned i = 0; target && i < endpoint_count; i++) {
        if (!target->handles[i])
            continue;
        lock_acquire(&ports[i].lock, LOCK_PORT);
        if (ports[i].wire)
            network.transport->forget_region(target->handles[i]);
        lock_release(&ports[i].lock);
    }
    free(target);
}

size_t net_rma_least_bytes(void)
{
    return (size_t)setting_net_rma_bytes;
}

static void release_locked(Port *port, Operation *piece)
{
    port->one_sided.released++;
    port->one_sided.counted_released += piece->witness != NULL;
    port_submit_locked(port, piece);
}

void one_sided_finished_locked(Port *port, uint64_t pieces)
{
    OneSided *state = &port->one_sided;
    state->finished += pieces;
    if (state->finished != state->released)
        return;
    const bool awaited = atomic_load_explicit(&state->settled, memory_order_relaxed) < state->awaited;
    atomic_store_explicit(&state->settled, state->finished, memory_order_release); /* pairs with the flush */
    for (Operation *piece; (piece = queue_pop(&state->deferred));)
        release_locked(port, piece);
    if (awaited)
        progress_wake((EndpointSet)1 << port->index);
}

bool one_sided_count_locked(Port *port)
{
    const uint64_t counted = network.transport->counted(port->wire),
                   before = port->one_sided.counted_finished;
    if (counted <= before)
        return false;
    port->one_sided.counted_finished = counted;
    one_sided_finished_locked(port, counted - before);
    return true;
}

/* The target's polls carry out one-sided operations but report none, so it takes itself for idle however many
 * come. A frame now and then keeps its polls frequent. */
static void knock_locked(Port *port, Route *route)
{
    const uint64_t now = clock_nanoseconds();
    Frame *frame = now < route->knock_due ? NULL : control_frame_locked(port, CONTROL_PONG, 0);
    if (!frame)
        return;
    route->knock_due = now + KNOCK_NANOSECONDS;
    port->one_sided.counts.knocks++;
    port_send_frame_locked(port, route, frame, FRAME_CONTROL);
}

static void task_start(Port *port, Task *task)
{
    const EndpointSet bit = (EndpointSet)1 << port->index;
    if (!(atomic_load_explicit(&used_ports, memory_order_relaxed) & bit))
        atomic_fetch_or(&used_ports, bit);
    OneSided *state = &port->one_sided;
    const size_t count = task->remaining;
    lock_acquire(&port->lock, LOCK_PORT);
    if (network.abilities.dozes)
        knock_locked(port, task->pieces->route);
    state->accepted += count;
    state->counts.counted += task->pieces->witness != NULL;
    state->counts.reported += task->pieces->witness == NULL;
    state->counts.atomics += task->pieces->kind == OPERATION_ATOMIC;
    const bool flushing = atomic_load_explicit(&state->settled, memory_order_relaxed) < state->awaited;
    for (size_t i = 0; i < count; i++) {
        if (flushing)
            queue_push(&state->deferred, &task->pieces[i]);
        else
            release_locked(port, &task->pieces[i]);
    }
    lock_release(&port->lock);
    helper_nudge();
}

/* Completes the description of an operation on the target, if it is inside the region. */
static Result aim(Operation *whole, NetTarget *target, size_t offset, unsigned endpoint)
{
    if (offset > target->region.size || whole->size > target->region.size - offset)
        return result_fail("%zu bytes at offset %zu are outside a region of %zu bytes", whole->size, offset,
                           (size_t)target->region.size);
    whole->route = port_route(port_get(endpoint), target->contact, 0);
    whole->region = &target->region;
    whole->region_handle = &target->handles[endpoint];
    whole->offset = offset;
    return RESULT_OK;
}

static Result copy_start(NetTarget *target, size_t offset, Operation whole, NetFinish finish)
{
    const Result result = aim(&whole, target, offset, finish.endpoint);
    if (result != RESULT_OK)
        return result;
    if (!finish.done && network.abilities.counters)
        whole.witness = &whole.route->witness;
    Task *task = task_create(target->contact, whole, network.card.piece_bytes, 0);
    if (!task)
        return RESULT_NO_MEMORY;
    task->done = finish.done;
    task->argument = finish.argument;
    task_start(&ports[finish.endpoint], task);
    return RESULT_OK;
}

Result net_put(NetTarget *target, size_t offset, const void *data, size_t size, NetFinish finish)
{
    return copy_start(target, offset, (Operation){.kind = OPERATION_PUT, .data = (void *)data, .size = size},
                      finish);
}

Result net_get(NetTarget *target, size_t offset, void *data, size_t size, NetFinish finish)
{
    return copy_start(target, offset, (Operation){.kind = OPERATION_GET, .data = data, .size = size}, finish);
}

static size_t type_size(NetType type)
{
    return type == NET_INT32 || type == NET_UINT32 || type == NET_FLOAT ? 4 : 8;
}

static void atomic_finished(Endpoint *endpoint, void *argument)
{
    const AtomicTask *self = argument;
    if (self->result)
        memcpy(self->result, &self->cell.old, type_size(self->cell.type));
    if (self->finish.done)
        self->finish.done(endpoint, self->finish.argument);
}

static Result atomic_start(NetTarget *target, size_t offset, const NetAtomic *atomic, NetFinish finish)
{
    Operation whole = {.kind = OPERATION_ATOMIC, .size = type_size(atomic->type)};
    const Result result = aim(&whole, target, offset, finish.endpoint);
    if (result != RESULT_OK)
        return result;
    Task *task = task_create(target->contact, whole, whole.size, sizeof(AtomicTask));
    if (!task)
        return RESULT_NO_MEMORY;
    AtomicTask *self = (AtomicTask *)&task->pieces[1];
    *self = (AtomicTask){{.type = atomic->type, .action = atomic->action}, atomic->result, finish};
    if (atomic->action != NET_READ)
        memcpy(&self->cell.operand, atomic->operand, whole.size);
    if (atomic->action == NET_COMPARE_SWAP)
        memcpy(&self->cell.compare, atomic->compare, whole.size);
    task->pieces->data = &self->cell;
    task->pieces->capacity = sizeof self->cell;
    task->done = atomic_finished;
    task->argument = self;
    task_start(&ports[finish.endpoint], task);
    return RESULT_OK;
}

Result net_atomic(NetTarget *target, size_t offset, const NetAtomic *atomic, NetFinish finish)
{
    if (atomic_load(&atomics) != ATOMICS_WORK)
        return RESULT_UNSUPPORTED;
    return atomic_start(target, offset, atomic, finish);
}

/* No other atomic operation starts before the probe has ended. */
bool task_is_probe(const Task *task)
{
    return task->pieces->kind == OPERATION_ATOMIC && atomic_load(&atomics) == ATOMICS_TRYING;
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
        atomic_start(target, 0, &add, (NetFinish){0}) == RESULT_OK)
        net_rma_flush();
    net_target_close(target);
    net_region_close(region);
    return old == 41 && cell == 42;
}

static bool is_offered(NetType type, NetOperator action)
{
    if (!atomic_load(&network.joined) || !network.transport->offers_atomic)
        return false;
    lock_acquire(&ports[0].lock, LOCK_PORT);
    const bool offered = network.transport->offers_atomic(ports[0].wire, type, action);
    lock_release(&ports[0].lock);
    return offered;
}

bool net_atomic_works(NetType type, NetOperator action)
{
    if (!is_offered(type, action))
        return false;
    AtomicsState untried = ATOMICS_UNTRIED;
    if (atomic_compare_exchange_strong(&atomics, &untried, ATOMICS_TRYING)) {
        atomic_store(&atomics, probe_atomics() ? ATOMICS_WORK : ATOMICS_FAIL);
        progress_wake(1);
    }
    Waiter waiter = waiter_start(1);
    while (atomic_load(&atomics) == ATOMICS_TRYING)
        waiter_step(&waiter);
    waiter_finish(&waiter);
    return atomic_load(&atomics) == ATOMICS_WORK;
}

void net_rma_flush(void)
{
    const EndpointSet used = atomic_load(&used_ports) & atomic_load(&net_open_ports);
    uint64_t awaited[ENDPOINTS_MAX];
    EndpointSet pending = 0;
    for (EndpointSet rest = used; rest; rest &= rest - 1) {
        const unsigned i = (unsigned)__builtin_ctzll(rest);
        OneSided *state = &ports[i].one_sided;
        lock_acquire(&ports[i].lock, LOCK_PORT);
        awaited[i] = state->awaited = state->accepted;
        if (atomic_load_explicit(&state->settled, memory_order_relaxed) < awaited[i])
            pending |= (EndpointSet)1 << i;
        lock_release(&ports[i].lock);
    }
    if (!pending)
        return;
    Waiter waiter = waiter_start(pending);
    for (; pending; pending &= pending - 1) {
        const unsigned i = (unsigned)__builtin_ctzll(pending);
        waiter.endpoints = pending;
        while (atomic_load_explicit(&ports[i].one_sided.settled, memory_order_acquire) < awaited[i])
            waiter_step(&waiter);
    }
    waiter_finish(&waiter);
}

NetRmaCounts net_rma_counts(void)
{
    NetRmaCounts sum = {0};
    for (EndpointSet rest = atomic_load(&used_ports); rest; rest &= rest - 1) {
        Port *port = &ports[__builtin_ctzll(rest)];
        lock_acquire(&port->lock, LOCK_PORT);
        sum.counted += port->one_sided.counts.counted;
        sum.reported += port->one_sided.counts.reported;
        sum.atomics += port->one_sided.counts.atomics;
        sum.knocks += port->one_sided.counts.knocks;
        lock_release(&port->lock);
    }
    return sum;
}
