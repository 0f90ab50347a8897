/* Finds the window that a packet names, checks its sender, and keeps the window alive while the packet is
 * handled. Any thread may enter.
 *
 * Each endpoint caches the windows that its packets have named, so only the first packet takes the registry's
 * lock. A handler holds its cache's lock throughout, and removing a window takes each cache's in turn. */
#include "src/rma/registry.h"

#include "endpoints/base/memory.h"
#include "src/rma/gate.h"
#include "src/rma/serve.h"
#include "src/rma/stream.h"

typedef struct Cache {
    Lock lock;
    Map windows;   /* by id */
    char *fetched; /* room for the data of one answer */
    struct Cache *next;
} Cache;

static Lock registry_lock;
static Map windows; /* by id */
static _Atomic uint64_t lookups;
static Cache *_Atomic all_caches;
static Cache *_Atomic caches[ENDPOINTS_MAX];

static Cache *cache_of(unsigned endpoint)
{
    Cache *cache = atomic_load_explicit(&caches[endpoint], memory_order_acquire);
    if (LIKELY(cache))
        return cache;
    lock_acquire(&registry_lock, LOCK_LEAF);
    if (!(cache = caches[endpoint])) {
        cache = memory_line_pairs_or_wait(sizeof *cache);
        cache->next = all_caches;
        all_caches = caches[endpoint] = cache;
    }
    lock_release(&registry_lock);
    return cache;
}

static Win *find_locked(Cache *cache, uint64_t id)
{
    Win *win = map_find(&cache->windows, id);
    if (LIKELY(win))
        return win;
    lock_acquire(&registry_lock, LOCK_LEAF);
    lookups++;
    win = map_find(&windows, id);
    lock_release(&registry_lock);
    if (win)
        map_put_or_wait(&cache->windows, id, win);
    return win;
}

static char *scratch_locked(Cache *cache)
{
    if (!cache->fetched)
        cache->fetched = memory_alloc_or_wait(FETCHED_MAX);
    return cache->fetched;
}

static bool dispatch_locked(Cache *cache, Win *win, unsigned type, const Address *address, size_t size)
{
    switch (type) {
    case PACKET_RMA_BATCH:
        return size >= sizeof(Batch) &&
               service_receive(win, (const Batch *)address, size, scratch_locked(cache));
    case PACKET_RMA_ANSWER:
        return size >= sizeof(Answer) && stream_receive(win, (const Answer *)address, size);
    case PACKET_RMA_GATE:
        if (address->flags == GATE_RESUME)
            return service_resume(win, address, scratch_locked(cache));
        if (address->flags != GATE_SUSPEND)
            return gate_receive(win, address);
        service_suspend(win, address);
        return true;
    case PACKET_RMA_POST:
        target_get(win, address->rank)->posts++;
        break;
    default:
        win->completions++;
    }
    window_wake(win);
    return true;
}

static PacketOutcome handle(Inlet *inlet, unsigned type, const Address *address, size_t size)
{
    if (size < sizeof *address || address->stream >= STREAMS_MAX)
        return PACKET_MALFORMED;
    Cache *cache = cache_of(inlet_endpoint(inlet));
    lock_acquire(&cache->lock, LOCK_HANDLER);
    Win *win = find_locked(cache, address->window);
    const bool accepted = win && (unsigned)address->rank < (unsigned)win->size &&
                          comm_peer(win->comm, address->rank) == inlet->peer &&
                          dispatch_locked(cache, win, type, address, size);
    lock_release(&cache->lock);
    if (accepted && type == PACKET_RMA_ANSWER)
        inlet_vote(inlet, address->stream);
    return accepted ? PACKET_HANDLED : PACKET_MALFORMED;
}

static PacketOutcome on_batch(Inlet *inlet, const void *body, size_t size)
{
    return handle(inlet, PACKET_RMA_BATCH, body, size);
}

static PacketOutcome on_answer(Inlet *inlet, const void *body, size_t size)
{
    return handle(inlet, PACKET_RMA_ANSWER, body, size);
}

static PacketOutcome on_post(Inlet *inlet, const void *body, size_t size)
{
    return handle(inlet, PACKET_RMA_POST, body, size);
}

static PacketOutcome on_complete(Inlet *inlet, const void *body, size_t size)
{
    return handle(inlet, PACKET_RMA_COMPLETE, body, size);
}

static PacketOutcome on_gate(Inlet *inlet, const void *body, size_t size)
{
    return handle(inlet, PACKET_RMA_GATE, body, size);
}

int registry_add(Win *win)
{
    packet_register(PACKET_RMA_BATCH, on_batch);
    packet_register(PACKET_RMA_ANSWER, on_answer);
    packet_register(PACKET_RMA_POST, on_post);
    packet_register(PACKET_RMA_COMPLETE, on_complete);
    packet_register(PACKET_RMA_GATE, on_gate);
    lock_acquire(&registry_lock, LOCK_LEAF);
    const bool added = map_put(&windows, window_id(win), win);
    lock_release(&registry_lock);
    return added ? MPI_SUCCESS : error_no_memory();
}

void registry_remove(Win *win)
{
    lock_acquire(&registry_lock, LOCK_LEAF);
    map_remove(&windows, window_id(win));
    lock_release(&registry_lock);
    for (Cache *cache = all_caches; cache; cache = cache->next) {
        lock_acquire(&cache->lock, LOCK_HANDLER);
        map_remove(&cache->windows, window_id(win));
        lock_release(&cache->lock);
    }
}

Lock *registry_enter(void)
{
    Lock *lock = &cache_of(endpoint_of_thread())->lock;
    lock_acquire(lock, LOCK_HANDLER);
    return lock;
}

void registry_leave(Lock *entered)
{
    lock_release(entered);
}

void registry_await_handlers(void)
{
    for (Cache *cache = all_caches; cache; cache = cache->next) {
        lock_acquire(&cache->lock, LOCK_HANDLER);
        lock_release(&cache->lock);
    }
}

uint64_t registry_lookups(void)
{
    return lookups;
}
