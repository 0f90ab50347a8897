/* A table from integers to objects, filled as conversions are asked for. Reading takes no lock. Any
 * thread may enter at any time and thread level, hence a plain mutex. */
#include "src/core/integer.h"

#include "endpoints/base/memory.h"
#include "endpoints/base/result.h"
#include "src/core/object.h"

#include <pthread.h>

enum { CHUNK = 4096, CHUNKS = 1 << 14 };

typedef struct {
    Object *_Atomic object;
    int next_free;
} Entry;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Entry *_Atomic chunks[CHUNKS];
static int next_unused = PREDEFINED_HANDLES, first_free;

static Entry *entry_of(int integer)
{
    Entry *chunk = atomic_load_explicit(&chunks[integer / CHUNK], memory_order_acquire);
    return chunk ? &chunk[integer % CHUNK] : NULL;
}

static int take_integer_locked(void)
{
    const int reused = first_free;
    if (reused) {
        first_free = entry_of(reused)->next_free;
        return reused;
    }
    if (next_unused == CHUNK * CHUNKS)
        result_fatal("more than %d handles have been converted to integers and not freed", CHUNK * CHUNKS);
    if (!entry_of(next_unused))
        chunks[next_unused / CHUNK] = memory_lines_or_wait(CHUNK * sizeof(Entry));
    return next_unused++;
}

static COLD int assign(Object *object)
{
    pthread_mutex_lock(&mutex);
    if (!object->integer) {
        const int integer = take_integer_locked();
        entry_of(integer)->object = object;
        object->integer = integer;
    }
    pthread_mutex_unlock(&mutex);
    return object->integer;
}

int object_to_integer(const void *handle)
{
    if ((uintptr_t)handle < PREDEFINED_HANDLES)
        return (int)(uintptr_t)handle;
    Object *object = (Object *)handle;
    const int integer = atomic_load_explicit(&object->integer, memory_order_acquire);
    return LIKELY(integer) ? integer : assign(object);
}

void *object_from_integer(int integer)
{
    if ((unsigned)integer < PREDEFINED_HANDLES)
        return (void *)(uintptr_t)integer;
    const Entry *entry = (unsigned)integer < CHUNK * CHUNKS ? entry_of(integer) : NULL;
    return entry ? atomic_load_explicit(&entry->object, memory_order_acquire) : NULL;
}

void integer_release(int integer)
{
    pthread_mutex_lock(&mutex);
    entry_of(integer)->object = NULL;
    entry_of(integer)->next_free = first_free;
    first_free = integer;
    pthread_mutex_unlock(&mutex);
}
