/* The ends of objects. A communicator or a datatype may be pinned by a request after its last reference has
 * gone, so those are retired, and destroyed in batches once a look at all requests finds no pin on them.
 * Any thread may enter. */
#include "src/core/object.h"

#include "endpoints/base/map.h"
#include "locks/lock.h"
#include "src/core/integer.h"
#include "src/p2p/request_pool.h"

enum { BATCH_MIN = 16, REQUESTS_SCANNED_PER_OBJECT = 64 };

Object *predefined_objects[PREDEFINED_HANDLES];

static Lock retired_lock;
static Map retired;      /* by address */
static size_t survivors; /* of the last collection */

void object_init(Object *object, ObjectKind kind, void (*destroy)(Object *))
{
    *object = (Object){.kind = kind, .references = 1, .destroy = destroy};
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

/* The last reference goes under the lock, so that no collection finds the count at 0 before it is listed. */
static void retire(Object *object)
{
    for (int references = object->references; references > 1;)
        if (atomic_compare_exchange_weak(&object->references, &references, references - 1))
            return;
    lock_acquire(&retired_lock, LOCK_HANDLER);
    if (atomic_fetch_sub(&object->references, 1) == 1) {
        /* Fast paths check only the kind. Unlike a datatype, a communicator is never retained again. */
        if (object->kind == OBJECT_COMM)
            object->kind = OBJECT_NONE;
        map_put_or_wait(&retired, (uintptr_t)object, object);
    }
    const bool due =
        retired.count >= BATCH_MIN + 2 * survivors + request_pool_size() / REQUESTS_SCANNED_PER_OBJECT;
    lock_release(&retired_lock);
    if (due)
        objects_collect();
}

void object_release(Object *object)
{
    if (!object->destroy)
        return;
    if (object->kind == OBJECT_COMM || object->kind == OBJECT_DATATYPE)
        retire(object);
    else if (atomic_fetch_sub(&object->references, 1) == 1)
        destroy(object);
}

static void spare_if_retired(const void *pinned, void *doomed)
{
    Object *object = map_remove(doomed, (uintptr_t)pinned);
    if (object)
        map_put_or_wait(&retired, (uintptr_t)object, object);
}

/* Returns whether it destroyed anything, which may have retired more. */
static bool collect_once(void)
{
    lock_acquire(&retired_lock, LOCK_HANDLER);
    Map doomed = retired;
    retired = (Map){0};
    if (doomed.count)
        request_pool_visit_pins(spare_if_retired, &doomed);
    survivors = retired.count;
    /* What was pinned may have been retained again. Its next last release retires it anew. */
    for (uint32_t i = 0; i < doomed.capacity; i++)
        if (doomed.slots[i].value && ((Object *)doomed.slots[i].value)->references > 0)
            doomed.slots[i].value = NULL;
    lock_release(&retired_lock);
    for (uint32_t i = 0; i < doomed.capacity; i++)
        if (doomed.slots[i].value)
            destroy(doomed.slots[i].value);
    const bool any = doomed.count > 0;
    map_clear(&doomed);
    return any;
}

void objects_collect(void)
{
    /* Destroying one object releases others, and that must not nest a collection for each. */
    static THREAD_LOCAL bool collecting;
    if (collecting)
        return;
    collecting = true;
    while (collect_once())
        ;
    collecting = false;
}
