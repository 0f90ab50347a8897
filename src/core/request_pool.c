/* Slabs of requests. They take back what a thread has too many of or leaves behind, and a slab that has all
 * its requests back is freed, but for some spare ones. */
#include "src/core/request_pool.h"

#include "endpoints/base/list.h"
#include "endpoints/base/memory.h"
#include "src/core/integer.h"

#include <pthread.h>

enum {
    SLAB_REQUESTS = 64,
    SPARE_BYTES_MAX = 2 << 20,
    SCATTERED_BYTES = 1 << 20, /* of returned requests in slabs that are still in use, which mark a burst */
    KEPT_MAX = 1024,           /* by a thread */
    KEPT_AFTER_BURST = 16      /* since each of those may be all that is left in its slab */
};

typedef struct {
    OWN_LINE Request request;
    struct Slab *slab;
} Slot;

typedef struct Slab {
    ListLink link; /* in the list for its `count` */
    Request *top;  /* of the requests that it has back */
    int count;
    Slot slots[SLAB_REQUESTS];
} Slab;

THREAD_LOCAL RequestStack free_requests;
static THREAD_LOCAL int kept_max; /* the stack's requests and its room; 0 until the thread is known */

/* Not a Lock: a thread gives its requests back as it exits, whatever the thread level. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static List partial_slabs, spare_slabs;
static List empty_slabs; /* for leak checkers, which want a pointer to the start of each block */
static size_t spare_bytes, scattered_bytes;

static pthread_key_t exit_key;

static Slab *first_slab(const List *list)
{
    return list->first ? CONTAINER_OF(list->first, Slab, link) : NULL;
}

static void slab_free(Slab *slab)
{
    for (int i = 0; i < SLAB_REQUESTS; i++)
        if (slab->slots[i].request.object.integer)
            integer_release(slab->slots[i].request.object.integer);
    free(slab);
    heap_note_freed(sizeof *slab);
}

static void return_locked(Request *request, List *surplus)
{
    Slab *slab = CONTAINER_OF(request, Slot, request)->slab;
    request->next = slab->top;
    slab->top = request;
    scattered_bytes += sizeof(Slot);
    if (++slab->count == 1) {
        list_remove(&slab->link);
        list_push(&partial_slabs, &slab->link);
    }
    if (slab->count < SLAB_REQUESTS)
        return;
    list_remove(&slab->link);
    scattered_bytes -= sizeof slab->slots;
    if (spare_bytes < SPARE_BYTES_MAX) {
        spare_bytes += sizeof *slab;
        list_push(&spare_slabs, &slab->link);
    } else {
        list_push(surplus, &slab->link);
    }
}

/* Returns all but `kept` of the thread's requests to their slabs, or all of them at the end of a burst. */
static void shed(int kept)
{
    List surplus = {0};
    int held = kept_max - free_requests.room;
    pthread_mutex_lock(&mutex);
    const bool after_burst = scattered_bytes > SCATTERED_BYTES;
    for (; held > (after_burst ? 0 : kept); held--) {
        Request *request = free_requests.top;
        free_requests.top = request->next;
        return_locked(request, &surplus);
    }
    pthread_mutex_unlock(&mutex);
    kept_max = after_burst ? KEPT_AFTER_BURST : KEPT_MAX;
    free_requests.room = kept_max - held;
    for (ListLink *link = surplus.first, *next; link; link = next) {
        next = link->next;
        slab_free(CONTAINER_OF(link, Slab, link));
    }
}

static void thread_exits(UNUSED void *value)
{
    shed(0);
    free_requests.room = kept_max = 0;
}

__attribute__((constructor)) static void create_exit_key(void)
{
    pthread_key_create(&exit_key, thread_exits);
}

static void allow_most(void)
{
    if (!kept_max)
        pthread_setspecific(exit_key, &kept_max);
    free_requests.room += KEPT_MAX - kept_max;
    kept_max = KEPT_MAX;
}

void request_pool_make_room(void)
{
    if (kept_max)
        shed(KEPT_MAX / 2);
    else
        allow_most();
}

/* Fills the thread's empty stack, from the slabs that are in use anyway if there are any. */
static void take_returned(void)
{
    pthread_mutex_lock(&mutex);
    for (Slab *slab; KEPT_MAX - free_requests.room < SLAB_REQUESTS &&
                     (slab = first_slab(partial_slabs.first ? &partial_slabs : &spare_slabs));) {
        list_remove(&slab->link);
        if (slab->count == SLAB_REQUESTS)
            spare_bytes -= sizeof *slab;
        else
            scattered_bytes -= slab->count * sizeof(Slot);
        free_requests.room -= slab->count;
        for (Request *request; (request = slab->top);) {
            slab->top = request->next;
            request->next = free_requests.top;
            free_requests.top = request;
        }
        slab->count = 0;
        list_push(&empty_slabs, &slab->link);
    }
    pthread_mutex_unlock(&mutex);
}

Request *request_pool_refill(void)
{
    allow_most();
    take_returned();
    if (free_requests.top)
        return free_requests.top;
    Slab *slab = memory_lines(sizeof *slab);
    if (!slab)
        return NULL;
    heap_note_taken(sizeof *slab);
    pthread_mutex_lock(&mutex);
    list_push(&empty_slabs, &slab->link);
    pthread_mutex_unlock(&mutex);
    for (int i = 0; i < SLAB_REQUESTS; i++) {
        slab->slots[i].slab = slab;
        slab->slots[i].request.next = i + 1 < SLAB_REQUESTS ? &slab->slots[i + 1].request : NULL;
    }
    free_requests.room -= SLAB_REQUESTS;
    return free_requests.top = &slab->slots[0].request;
}
