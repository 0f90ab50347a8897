/* Slabs of requests, and the shared stack that takes what a thread has too many of or leaves behind. */
#include "src/core/request_pool.h"

#include "endpoints/base/memory.h"

typedef struct Slab {
    struct Slab *next;
    struct {
        OWN_LINE Request request;
    } slots[REQUEST_SLAB];
} Slab;

THREAD_LOCAL RequestStack free_requests;

static Slab *_Atomic slabs;
static _Atomic size_t slab_count;

/* Not a Lock: a thread gives its requests back as it exits, whatever the thread level. */
static pthread_mutex_t shared_mutex = PTHREAD_MUTEX_INITIALIZER;
static Request *shared;

static pthread_key_t exit_key;
static THREAD_LOCAL bool known;

static int move_requests(Request **from, Request **to, int most)
{
    int moved = 0;
    pthread_mutex_lock(&shared_mutex);
    for (; moved < most && *from; moved++) {
        Request *request = *from;
        *from = request->next;
        request->next = *to;
        *to = request;
    }
    pthread_mutex_unlock(&shared_mutex);
    return moved;
}

static void thread_exits(UNUSED void *value)
{
    move_requests(&free_requests.top, &shared, INT32_MAX);
    free_requests.room = 0;
    known = false;
}

__attribute__((constructor)) static void create_exit_key(void)
{
    pthread_key_create(&exit_key, thread_exits);
}

static void register_thread(void)
{
    if (known)
        return;
    known = true;
    free_requests.room += REQUESTS_KEPT_MAX;
    pthread_setspecific(exit_key, &known);
}

void request_pool_make_room(void)
{
    register_thread();
    if (free_requests.room < 0)
        free_requests.room += move_requests(&free_requests.top, &shared, REQUESTS_KEPT_MAX / 2);
}

Request *request_pool_refill(void)
{
    register_thread();
    free_requests.room -= move_requests(&shared, &free_requests.top, REQUEST_SLAB);
    if (free_requests.top)
        return free_requests.top;
    Slab *slab = memory_lines(sizeof *slab);
    if (!slab)
        return NULL;
    for (int i = 0; i + 1 < REQUEST_SLAB; i++)
        slab->slots[i].request.next = &slab->slots[i + 1].request;
    Slab *first = atomic_load(&slabs);
    do
        slab->next = first;
    while (!atomic_compare_exchange_weak(&slabs, &first, slab));
    slab_count++;
    free_requests.room -= REQUEST_SLAB;
    return free_requests.top = &slab->slots[0].request;
}

size_t request_pool_size(void)
{
    return slab_count * REQUEST_SLAB;
}

void request_pool_visit_pins(PinVisitor *visit, void *argument)
{
    for (const Slab *slab = slabs; slab; slab = slab->next) {
        for (int i = 0; i < REQUEST_SLAB; i++) {
            const Request *request = &slab->slots[i].request;
            const void *pins[] = {request->comm, request->datatype};
            for (size_t pin = 0; pin < COUNT_OF(pins); pin++)
                if (pins[pin])
                    visit(pins[pin], argument);
        }
    }
}
