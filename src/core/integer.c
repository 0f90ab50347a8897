/* A table from integers to objects, filled as conversions are asked for. It is made of chunks, and one that
 * falls empty is freed, but for a spare one. Reading takes no lock: an integer that stands for an object
 * keeps its chunk. Any thread may enter at any time and thread level, hence a plain mutex. */
#include "src/core/integer.h"

#include "endpoints/base/list.h"
#include "endpoints/base/memory.h"
#include "endpoints/base/result.h"
#include "src/core/object.h"

#include <pthread.h>

enum { CHUNK = 512, CHUNKS = 1 << 17 };

typedef struct {
    Object *_Atomic objects[CHUNK];
    ListLink link; /* among those with room */
    int number, free_count;
    uint16_t free_places[CHUNK];
} Chunk;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Chunk *_Atomic chunks[CHUNKS];
static List with_room;
static const Chunk *spare;
static int next_unused = PREDEFINED_HANDLES / CHUNK;
static int vacant[CHUNKS], vacant_count; /* the numbers of chunks that have been freed */

static void add_chunk_locked(void)
{
    if (!vacant_count && next_unused == CHUNKS)
        result_fatal("more than %d handles have been converted to integers and not freed", CHUNK * CHUNKS);
    Chunk *chunk = memory_lines_or_wait(sizeof *chunk);
    heap_note_taken(sizeof *chunk);
    chunk->number = vacant_count ? vacant[--vacant_count] : next_unused++;
    for (int place = CHUNK; place-- > 0;)
        chunk->free_places[chunk->free_count++] = (uint16_t)place;
    list_push(&with_room, &chunk->link);
    chunks[chunk->number] = chunk;
}

static int add_locked(Object *object)
{
    if (!with_room.first)
        add_chunk_locked();
    Chunk *chunk = CONTAINER_OF(with_room.first, Chunk, link);
    const int place = chunk->free_places[--chunk->free_count];
    if (!chunk->free_count)
        list_remove(&chunk->link);
    if (chunk == spare)
        spare = NULL;
    chunk->objects[place] = object;
    return chunk->number * CHUNK + place;
}

static COLD int assign(Object *object)
{
    pthread_mutex_lock(&mutex);
    if (!object->integer)
        object->integer = add_locked(object);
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
    const unsigned number = (unsigned)integer;
    if (number < PREDEFINED_HANDLES)
        return (void *)(uintptr_t)number;
    const Chunk *chunk =
        number < CHUNK * CHUNKS ? atomic_load_explicit(&chunks[number / CHUNK], memory_order_acquire) : NULL;
    return chunk ? atomic_load_explicit(&chunk->objects[number % CHUNK], memory_order_acquire) : NULL;
}

void integer_release(int integer)
{
    pthread_mutex_lock(&mutex);
    Chunk *chunk = chunks[integer / CHUNK];
    chunk->objects[integer % CHUNK] = NULL;
    chunk->free_places[chunk->free_count++] = (uint16_t)(integer % CHUNK);
    if (chunk->free_count == 1)
        list_push(&with_room, &chunk->link);
    const bool surplus = chunk->free_count == CHUNK && spare;
    if (surplus) {
        list_remove(&chunk->link);
        chunks[chunk->number] = NULL;
        vacant[vacant_count++] = chunk->number;
    } else if (chunk->free_count == CHUNK) {
        spare = chunk;
    }
    pthread_mutex_unlock(&mutex);
    if (surplus) {
        free(chunk);
        heap_note_freed(sizeof *chunk);
    }
}
