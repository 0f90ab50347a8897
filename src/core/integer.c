/* The table from integers to objects. It is made of chunks. One of high integers that falls empty is freed,
 * but for a spare one. An integer that stands for an object keeps its chunk, so reading takes no lock.
 *
 * Each thread has a stock of unused integers, and goes to the chunks for a batch at a time. It may do so at
 * any thread level, hence a plain mutex. */
#include "src/core/integer.h"

#include "endpoints/base/list.h"
#include "endpoints/base/memory.h"
#include "endpoints/base/result.h"

#include <pthread.h>
#include <string.h>

enum {
    CHUNK = 512,
    CHUNKS = 1 << 17,
    BATCH = 32,             /* a fresh batch has whole cache lines of a chunk */
    PREDEFINED_USED = 0x400 /* the standard's handles lie below this */
};

_Static_assert(INTEGER_FIRST_ASSIGNED % CHUNK == 0 && LOW_INTEGERS % CHUNK == 0, "whole chunks");

typedef struct {
    void *_Atomic *handles; /* a part of strand_low_integers, or else `own` */
    OWN_LINE ListLink link; /* among those with room */
    int number, free_count;
    uint16_t free_places[CHUNK];
    OWN_LINE void *_Atomic own[];
} Chunk;

OWN_LINE void *_Atomic strand_low_integers[LOW_INTEGERS];
static Chunk *_Atomic chunks[CHUNKS];

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static List with_room[2]; /* of high and of low chunks */
static const Chunk *spare;
static int next_unused = INTEGER_FIRST_ASSIGNED / CHUNK;
static int vacant[CHUNKS], vacant_count; /* the numbers of chunks that have been freed */

typedef struct {
    int count;
    int integers[2 * BATCH];
} Stock;

static THREAD_LOCAL Stock *stock;
static pthread_key_t exit_key;

static Chunk *chunk_of(unsigned integer)
{
    return atomic_load_explicit(&chunks[integer / CHUNK], memory_order_acquire);
}

void *strand_high_integer_handle(unsigned integer)
{
    const Chunk *chunk = integer < CHUNK * CHUNKS ? chunk_of(integer) : NULL;
    return chunk ? atomic_load_explicit(&chunk->handles[integer % CHUNK], memory_order_acquire) : NULL;
}

static bool is_low(int chunk_number)
{
    return chunk_number < LOW_INTEGERS / CHUNK;
}

static size_t chunk_size(int number)
{
    return sizeof(Chunk) + (is_low(number) ? 0 : CHUNK * sizeof(void *));
}

static void add_chunk_locked(void)
{
    if (!vacant_count && next_unused == CHUNKS)
        result_fatal("more than %d handles have been converted to integers and not freed", CHUNK * CHUNKS);
    const int number = vacant_count ? vacant[--vacant_count] : next_unused++;
    Chunk *chunk = memory_lines_or_wait(chunk_size(number));
    heap_note_taken(chunk_size(number));
    chunk->number = number;
    chunk->handles = is_low(number) ? &strand_low_integers[number * CHUNK] : chunk->own;
    for (int place = CHUNK; place-- > 0;)
        chunk->free_places[chunk->free_count++] = (uint16_t)place;
    list_push(&with_room[is_low(chunk->number)], &chunk->link);
    chunks[number] = chunk;
}

static int take_locked(void)
{
    if (!with_room[true].first && !with_room[false].first)
        add_chunk_locked();
    Chunk *chunk = CONTAINER_OF(with_room[with_room[true].first != NULL].first, Chunk, link);
    const int place = chunk->free_places[--chunk->free_count];
    if (!chunk->free_count)
        list_remove(&chunk->link);
    if (chunk == spare)
        spare = NULL;
    return chunk->number * CHUNK + place;
}

static void give_back_locked(int integer, List *surplus)
{
    Chunk *chunk = chunk_of(integer);
    chunk->free_places[chunk->free_count++] = (uint16_t)(integer % CHUNK);
    if (chunk->free_count == 1)
        list_push(&with_room[is_low(chunk->number)], &chunk->link);
    if (chunk->free_count < CHUNK || is_low(chunk->number))
        return;
    if (!spare) {
        spare = chunk;
        return;
    }
    list_remove(&chunk->link);
    list_push(surplus, &chunk->link);
    chunks[chunk->number] = NULL;
    vacant[vacant_count++] = chunk->number;
}

/* Gives back the integers that have lain longest in the stock. */
static COLD void shed(int count)
{
    List surplus = {0};
    pthread_mutex_lock(&mutex);
    for (int i = 0; i < count; i++)
        give_back_locked(stock->integers[i], &surplus);
    pthread_mutex_unlock(&mutex);
    stock->count -= count;
    memmove(stock->integers, stock->integers + count, (size_t)stock->count * sizeof *stock->integers);
    for (ListLink *link = surplus.first, *next; link; link = next) {
        next = link->next;
        Chunk *chunk = CONTAINER_OF(link, Chunk, link);
        heap_note_freed(chunk_size(chunk->number));
        free(chunk);
    }
}

static void thread_exits(UNUSED void *value)
{
    shed(stock->count);
    free(stock);
    stock = NULL;
}

__attribute__((constructor)) static void integers_start(void)
{
    for (uintptr_t handle = 0; handle < PREDEFINED_USED; handle++)
        atomic_init(&strand_low_integers[handle], (void *)handle);
    pthread_key_create(&exit_key, thread_exits);
}

static void need_stock(void)
{
    if (LIKELY(stock))
        return;
    stock = memory_lines_or_wait(sizeof *stock);
    pthread_setspecific(exit_key, stock);
}

static void set_object(int integer, Object *object)
{
    atomic_store_explicit(&chunk_of(integer)->handles[integer % CHUNK], object, memory_order_release);
}

int strand_integer_assign(Object *object)
{
    need_stock();
    if (!stock->count) {
        pthread_mutex_lock(&mutex);
        while (stock->count < BATCH)
            stock->integers[stock->count++] = take_locked();
        pthread_mutex_unlock(&mutex);
    }
    const int integer = stock->integers[--stock->count];
    set_object(integer, object);
    int other = 0;
    if (atomic_compare_exchange_strong(&object->integer, &other, integer))
        return integer;
    integer_release(integer); /* another thread has converted it just now */
    return other;
}

void integer_release(int integer)
{
    set_object(integer, NULL);
    need_stock();
    if (stock->count == COUNT_OF(stock->integers))
        shed(BATCH);
    stock->integers[stock->count++] = integer;
}
