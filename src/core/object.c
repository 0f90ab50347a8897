/* The lives of objects. An object may be pinned after its last reference has gone, so it is retired, and
 * destroyed by a collection that finds no pin on it. One that was pinned is looked at again when the call
 * returns or the request ends.
 *
 * A collection reads the pins of all threads' calls. To spread that cost, objects that are known to be small
 * wait until together they hold an allowance of bytes. Any other is collected at once.
 *
 * Any thread may enter, and for info objects at any time and thread level. So the mutexes are plain ones, and
 * such a thread never destroys a communicator, which needs the library's locks. */
#include "src/core/object.h"

#include "endpoints/base/heap.h"
#include "endpoints/base/map.h"
#include "endpoints/progress/tidy.h"
#include "endpoints/progress/underway.h"
#include "src/core/integer.h"
#include "src/core/pin.h"
#include "src/core/tally.h"

#include <pthread.h>

enum {
    ALLOWANCE_PER_THREAD = 4 << 10,
    ALLOWANCE_MAX = 256 << 10,
    USUAL_BYTES = 256,    /* of an object that has not been weighed */
    WEIGHT_POWER = 63,    /* the bits of Object.weight that hold the power of two of its bytes */
    WEIGHT_MAY_WAIT = 64, /* and the bit that says that it holds no more than those */
    SLOTS_RECHECKED = 8,
    SLOTS_TIDIED = 4096
};

typedef struct {
    pthread_mutex_t mutex;
    Map waiting;          /* by address: for the next collection. Those that calls pin stay here. */
    Map in_requests;      /* by address: those that requests pin */
    size_t bytes;         /* of those that have come since the last collection */
    uint32_t cursor;      /* among the slots of `in_requests` */
    _Atomic bool held_up; /* the last collection left some object to its pins, or is owed */
    unsigned bit;         /* stands for this set in a mask */
} Retired;

Object *predefined_objects[PREDEFINED_HANDLES];

static Retired pinned_by_calls = {.mutex = PTHREAD_MUTEX_INITIALIZER, .bit = 1};
static Retired pinned_by_requests = {.mutex = PTHREAD_MUTEX_INITIALIZER, .bit = 2};

static Pinning pinning_of(ObjectKind kind)
{
    if (kind == OBJECT_COMM || kind == OBJECT_DATATYPE)
        return PINNED_BY_REQUESTS;
    return kind == OBJECT_FILE || kind == OBJECT_WIN ? PINNED_NEVER : PINNED_BY_CALLS;
}

static uint8_t weight_of(size_t bytes, bool may_wait)
{
    const int power = 64 - __builtin_clzll(size_max(bytes, 2) - 1);
    return (uint8_t)(size_min(power, WEIGHT_POWER) | (may_wait ? WEIGHT_MAY_WAIT : 0));
}

static size_t bytes_of(uint8_t weight)
{
    return (size_t)1 << (weight & WEIGHT_POWER);
}

void object_init(Object *object, ObjectKind kind, void (*destroy)(Object *))
{
    *object = (Object){.kind = kind,
                       .references = 1,
                       .pinning = pinning_of(kind),
                       .weight = weight_of(USUAL_BYTES, false),
                       .destroy = destroy};
    heap_note_taken(USUAL_BYTES);
}

void object_predefine(Object *object, ObjectKind kind, const void *handle)
{
    *object = (Object){.kind = kind, .integer = (int)(uintptr_t)handle, .references = 1};
    predefined_objects[(uintptr_t)handle] = object;
}

void object_weigh(Object *object, size_t bytes, bool holds_no_more)
{
    const uint8_t weight = weight_of(bytes, holds_no_more);
    if (!object->destroy || weight == object->weight)
        return;
    const size_t before = bytes_of(atomic_exchange(&object->weight, weight)), after = bytes_of(weight);
    if (after > before)
        heap_note_taken(after - before);
    else
        heap_note_freed(before - after);
}

void object_retain(Object *object)
{
    if (object->destroy)
        atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
}

static void destroy(Object *object)
{
    const size_t bytes = bytes_of(object->weight);
    const int integer = object->integer;
    object->destroy(object);
    if (integer)
        integer_release(integer);
    heap_note_freed(bytes);
}

/* Moves an object on to the next collection if its last request has ended. */
static bool leaves_requests_locked(Retired *retired, Object *object)
{
    if (!object || tallies_pin(object))
        return false;
    map_remove(&retired->in_requests, (uintptr_t)object);
    map_put_or_wait(&retired->waiting, (uintptr_t)object, object);
    return true;
}

/* A request that ends just as its object is retired may neither notice that nor be noticed. So collections
 * look again at some of those that requests pinned. */
static void recheck_locked(Retired *retired, uint32_t slots)
{
    const Map *map = &retired->in_requests;
    for (uint32_t i = 0; i < size_min(slots, map->capacity) && map->count;) {
        if (!leaves_requests_locked(retired, map->slots[retired->cursor % map->capacity].value)) {
            retired->cursor++;
            i++;
        }
    }
}

typedef struct {
    Retired *retired;
    Map doomed;
} Collection;

static unsigned remind_if_doomed(const void *pinned, void *argument)
{
    const Collection *collection = argument;
    return map_find(&collection->doomed, (uintptr_t)pinned) ? collection->retired->bit : 0;
}

static void spare_if_doomed(const void *pinned, void *argument)
{
    Collection *collection = argument;
    Object *object = map_remove(&collection->doomed, (uintptr_t)pinned);
    if (object)
        map_put_or_wait(&collection->retired->waiting, (uintptr_t)object, object);
}

/* Whether an object that no call pins has to stay. A call hands its pin on to a request or a reference before
 * it drops it, and a request to a reference, so they are looked at in that order. */
static bool stays_locked(Retired *retired, Object *object)
{
    if (tallies_pin(object)) {
        map_put_or_wait(&retired->in_requests, (uintptr_t)object, object);
        return true;
    }
    if (object->references > 0) /* retained again; its next last release retires it anew */
        return true;
    tallies_forget(object);
    return false;
}

static void collect_once(Retired *retired)
{
    pthread_mutex_lock(&retired->mutex);
    recheck_locked(retired, SLOTS_RECHECKED);
    Collection collection = {retired, retired->waiting};
    Map *doomed = &collection.doomed;
    retired->waiting = (Map){0};
    retired->bytes = 0;
    if (doomed->count)
        pins_visit(remind_if_doomed, spare_if_doomed, &collection);
    for (uint32_t i = 0; i < doomed->capacity; i++)
        if (doomed->slots[i].value && stays_locked(retired, doomed->slots[i].value))
            doomed->slots[i].value = NULL;
    retired->held_up = retired->waiting.count || retired->in_requests.count;
    pthread_mutex_unlock(&retired->mutex);
    for (uint32_t i = 0; i < doomed->capacity; i++)
        if (doomed->slots[i].value)
            destroy(doomed->slots[i].value);
    map_clear(doomed);
}

/* Destroying one object releases others. They are left to the outermost call, so a chain takes no stack. It
 * may also run the destructor of a callback's state, so a thread that may not leaves it to the tidier. */
static void collect(Retired *retired)
{
    static THREAD_LOCAL uint8_t under_way, due;
    if (!thread_may_call_user()) {
        retired->held_up = true;
        return;
    }
    due |= retired->bit;
    if (under_way & retired->bit)
        return;
    under_way |= retired->bit;
    while (due & retired->bit) {
        due &= ~retired->bit;
        collect_once(retired);
    }
    under_way &= ~retired->bit;
}

void objects_collect_reminded(unsigned reminders)
{
    if (reminders & pinned_by_requests.bit)
        collect(&pinned_by_requests);
    if (reminders & pinned_by_calls.bit)
        collect(&pinned_by_calls);
}

static void recheck_and_collect(uint32_t slots)
{
    pthread_mutex_lock(&pinned_by_requests.mutex);
    recheck_locked(&pinned_by_requests, slots);
    pthread_mutex_unlock(&pinned_by_requests.mutex);
    collect(&pinned_by_requests);
    collect(&pinned_by_calls);
}

void objects_collect(void)
{
    recheck_and_collect(UINT32_MAX);
    recheck_and_collect(0); /* what those held may have been small enough to wait */
}

/* Finds what the end of a pin has missed, in a program that frees nothing more. */
static bool tidy(void)
{
    if (pinned_by_requests.held_up || pinned_by_calls.held_up)
        recheck_and_collect(SLOTS_TIDIED);
    return pinned_by_requests.held_up || pinned_by_calls.held_up;
}

__attribute__((constructor)) static void add_tidier(void)
{
    progress_add_tidier(tidy);
}

/* Returns whether a collection is due, now that the object waits for one. */
static bool count_waiting_locked(Retired *retired, const Object *object)
{
    const uint8_t weight = object->weight;
    retired->bytes += weight & WEIGHT_MAY_WAIT ? bytes_of(weight) : ALLOWANCE_MAX;
    return retired->bytes >= size_min((pins_thread_count() + 1) * ALLOWANCE_PER_THREAD, ALLOWANCE_MAX);
}

void object_reconsider(const Object *address)
{
    Retired *retired = &pinned_by_requests;
    pthread_mutex_lock(&retired->mutex);
    Object *object = map_find(&retired->in_requests, (uintptr_t)address);
    const bool due = leaves_requests_locked(retired, object) && count_waiting_locked(retired, object);
    pthread_mutex_unlock(&retired->mutex);
    if (due)
        collect(retired);
}

/* The last reference goes under the mutex, so that no collection finds the count at 0 before it is listed. */
static void retire(Retired *retired, Object *object)
{
    for (int references = object->references; references > 1;)
        if (atomic_compare_exchange_weak(&object->references, &references, references - 1))
            return;
    bool due = false;
    pthread_mutex_lock(&retired->mutex);
    if (atomic_fetch_sub(&object->references, 1) == 1) {
        /* Fast paths check only the kind. The other kinds keep it, for the calls that pin them. */
        if (object->kind == OBJECT_COMM)
            object->kind = OBJECT_NONE;
        if (retired == &pinned_by_requests)
            object->pinning = PINNED_RETIRED;
        map_remove(&retired->in_requests, (uintptr_t)object);
        map_put_or_wait(&retired->waiting, (uintptr_t)object, object);
        due = count_waiting_locked(retired, object);
    }
    pthread_mutex_unlock(&retired->mutex);
    if (due)
        collect(retired);
}

void object_release(Object *object)
{
    if (!object->destroy)
        return;
    const Pinning pinning = object->pinning;
    if (pinning != PINNED_NEVER)
        retire(pinning == PINNED_BY_CALLS ? &pinned_by_calls : &pinned_by_requests, object);
    else if (atomic_fetch_sub(&object->references, 1) == 1)
        destroy(object);
}
