/* The ends of objects. An object may be pinned after its last reference has gone, so it is retired, and
 * destroyed once a look at all pins finds none on it.
 *
 * Any thread may enter, and for info objects at any time and thread level. So the mutexes are plain ones, and
 * such a thread never destroys a communicator, which needs the library's locks. */
#include "src/core/object.h"

#include "endpoints/base/map.h"
#include "src/core/integer.h"
#include "src/core/request_pool.h"

#include <pthread.h>

enum { BATCH_MIN = 16, REQUESTS_SCANNED_PER_OBJECT = 64 };

typedef struct {
    pthread_mutex_t mutex;
    Map objects;      /* by address */
    size_t survivors; /* of the last collection */
} Retired;

Object *predefined_objects[PREDEFINED_HANDLES];

/* A look at the calls' pins is cheap. One at all requests is not, so what they may pin waits for a batch. */
static Retired pinned_by_calls = {.mutex = PTHREAD_MUTEX_INITIALIZER};
static Retired pinned_by_requests = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static Pinning pinning_of(ObjectKind kind)
{
    if (kind == OBJECT_COMM || kind == OBJECT_DATATYPE)
        return PINNED_BY_REQUESTS;
    return kind == OBJECT_OP || kind == OBJECT_GROUP || kind == OBJECT_INFO ? PINNED_BY_CALLS : PINNED_NEVER;
}

void object_init(Object *object, ObjectKind kind, void (*destroy)(Object *))
{
    *object = (Object){.kind = kind, .references = 1, .pinning = pinning_of(kind), .destroy = destroy};
}

void object_predefine(Object *object, ObjectKind kind, const void *handle)
{
    *object = (Object){.kind = kind, .integer = (int)(uintptr_t)handle, .references = 1};
    predefined_objects[(uintptr_t)handle] = object;
}

void object_retain(Object *object)
{
    if (object->destroy)
        atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
}

static void destroy(Object *object)
{
    const int integer = object->integer;
    object->destroy(object);
    if (integer)
        integer_release(integer);
}

typedef struct {
    Retired *retired;
    Map doomed;
} Collection;

static void spare_if_doomed(const void *pinned, void *argument)
{
    Collection *collection = argument;
    Object *object = map_remove(&collection->doomed, (uintptr_t)pinned);
    if (object)
        map_put_or_wait(&collection->retired->objects, (uintptr_t)object, object);
}

/* Returns whether it destroyed anything, which may have retired more. */
static bool collect_once(Retired *retired)
{
    pthread_mutex_lock(&retired->mutex);
    Collection collection = {retired, retired->objects};
    Map *doomed = &collection.doomed;
    retired->objects = (Map){0};
    /* A call hands its pin on to a request or a reference before it drops it, so look in that order. */
    if (doomed->count)
        pins_visit(spare_if_doomed, &collection);
    if (doomed->count && retired == &pinned_by_requests)
        request_pool_visit_pins(spare_if_doomed, &collection);
    retired->survivors = retired->objects.count;
    /* What was pinned may have been retained again. Its next last release retires it anew. */
    for (uint32_t i = 0; i < doomed->capacity; i++)
        if (doomed->slots[i].value && ((Object *)doomed->slots[i].value)->references > 0)
            doomed->slots[i].value = NULL;
    pthread_mutex_unlock(&retired->mutex);
    for (uint32_t i = 0; i < doomed->capacity; i++)
        if (doomed->slots[i].value)
            destroy(doomed->slots[i].value);
    const bool any = doomed->count > 0;
    map_clear(doomed);
    return any;
}

static void collect_batch(void)
{
    /* Destroying one object releases others, and that must not nest a collection for each. */
    static THREAD_LOCAL bool collecting;
    if (collecting)
        return;
    collecting = true;
    while (collect_once(&pinned_by_requests))
        ;
    collecting = false;
}

void objects_collect(void)
{
    collect_batch();
    collect_once(&pinned_by_calls);
}

/* The last reference goes under the mutex, so that no collection finds the count at 0 before it is listed. */
static void retire(Retired *retired, Object *object)
{
    for (int references = object->references; references > 1;)
        if (atomic_compare_exchange_weak(&object->references, &references, references - 1))
            return;
    pthread_mutex_lock(&retired->mutex);
    if (atomic_fetch_sub(&object->references, 1) == 1) {
        /* Fast paths check only the kind. The other kinds keep it, for the calls that pin them. */
        if (object->kind == OBJECT_COMM)
            object->kind = OBJECT_NONE;
        map_put_or_wait(&retired->objects, (uintptr_t)object, object);
    }
    const size_t waiting = retired->objects.count, survivors = retired->survivors;
    pthread_mutex_unlock(&retired->mutex);
    if (retired == &pinned_by_calls)
        collect_once(retired);
    else if (waiting >= BATCH_MIN + 2 * survivors + request_pool_size() / REQUESTS_SCANNED_PER_OBJECT)
        collect_batch();
}

void object_release(Object *object)
{
    if (!object->destroy)
        return;
    if (object->pinning != PINNED_NEVER)
        retire(object->pinning == PINNED_BY_CALLS ? &pinned_by_calls : &pinned_by_requests, object);
    else if (atomic_fetch_sub(&object->references, 1) == 1)
        destroy(object);
}
