#include "src/continue/set.h"

#include "endpoints/base/memory.h"
#include "src/continue/descriptor.h"
#include "src/continue/dispatcher.h"

#include <pthread.h>

/* Those that still have pending callbacks. The mutex comes before any Lock. */
static pthread_mutex_t freed_mutex = PTHREAD_MUTEX_INITIALIZER;
static List freed_sets;

static void refresh_queues(const CallbackSet *set)
{
    unsigned at = 0;
    for (CallbackQueue *queue; (queue = set_next_queue(set, &at));)
        queue_refresh(queue);
}

void set_start(CallbackSet *set)
{
    set->active = true;
    unsigned at = 0;
    for (CallbackQueue *queue; (queue = set_next_queue(set, &at));)
        if (queue->ready_count)
            queue_refresh(queue);
}

int set_complete(CallbackSet *set)
{
    set->active = false;
    return set->error ? atomic_exchange(&set->error, MPI_SUCCESS) : MPI_SUCCESS;
}

CallbackQueue *set_queue(CallbackSet *set, unsigned endpoint)
{
    CallbackQueue *queue = endpoint_table_get(&set->queues, endpoint);
    if (LIKELY(queue))
        return queue;
    lock_acquire(&set->lock, LOCK_LEAF);
    void *_Atomic *place = endpoint_table_place(&set->queues, endpoint);
    if (place && !(queue = *place) && (queue = memory_line_pairs(sizeof *queue))) {
        *queue =
            (CallbackQueue){.set = set, .endpoint = endpoint, .listed = UNLISTED, .counted = set->counted};
        *place = queue;
        set->queue_count++;
    }
    lock_release(&set->lock);
    if (set->queue_count > 1) /* a thread that waits for the set has to listen here too */
        progress_wake_all();
    return queue;
}

/* The counts only grow, and whatever has finished was attached before. */
uint64_t set_count_pending(const CallbackSet *set)
{
    uint64_t pending = 0;
    const CallbackQueue *queue;
    for (unsigned at = 0; (queue = set_next_queue(set, &at));)
        pending -= queue->finished;
    for (unsigned at = 0; (queue = set_next_queue(set, &at));)
        pending += queue->attached;
    return pending;
}

static void destroy(CallbackSet *set)
{
    pthread_mutex_lock(&freed_mutex);
    list_remove(&set->link);
    pthread_mutex_unlock(&freed_mutex);
    unsigned at = 0;
    for (CallbackQueue *queue; (queue = set_next_queue(set, &at));)
        free(queue);
    endpoint_table_clear(&set->queues);
    free((void *)set->failed);
    free(set);
}

void set_count_up(CallbackSet *set)
{
    lock_acquire(&set->lock, LOCK_LEAF);
    set->outstanding++;
    lock_release(&set->lock);
}

bool set_count_down(CallbackSet *set)
{
    lock_acquire(&set->lock, LOCK_LEAF);
    const bool last = --set->outstanding == 0, freed = set->freed;
    Trigger *observer = last ? set->observer : NULL;
    if (observer) {
        observer->error = set_complete(set);
        set->observer = NULL;
    }
    lock_release(&set->lock);
    if (last && freed)
        destroy(set);
    if (observer)
        callback_drop_hold(observer->callback);
    return !freed;
}

/* The count has one for the caller too, who ends with set_count_down. */
static void start_counting(CallbackSet *set)
{
    lock_acquire(&set->lock, LOCK_LEAF);
    set->counted = true;
    set->outstanding++;
    lock_release(&set->lock);
    unsigned at = 0;
    for (CallbackQueue *queue; (queue = set_next_queue(set, &at));)
        queue_start_counting(queue);
}

bool set_is_observed(CallbackSet *set)
{
    lock_acquire(&set->lock, LOCK_LEAF);
    const bool observed = set->observer;
    lock_release(&set->lock);
    return observed;
}

void set_observe(CallbackSet *set, Trigger *trigger)
{
    start_counting(set);
    lock_acquire(&set->lock, LOCK_LEAF);
    set->observer = trigger;
    lock_release(&set->lock);
    set_start(set);
    set_count_down(set);
}

void set_note_failure(CallbackSet *set, void *data, int error)
{
    lock_acquire(&set->lock, LOCK_LEAF);
    if (set->failed_count == set->failed_room) {
        set->failed_room = 2 * set->failed_room + 1;
        set->failed = (void **)memory_resize_or_wait((void *)set->failed, set->failed_room * sizeof data);
    }
    set->failed[set->failed_count++] = data;
    atomic_compare_exchange_strong(&set->error, &(int){MPI_SUCCESS}, error);
    lock_release(&set->lock);
}

size_t set_take_failed(CallbackSet *set, void *data[], size_t most)
{
    lock_acquire(&set->lock, LOCK_LEAF);
    const size_t taken = size_min(most, set->failed_count);
    set->failed_count -= taken;
    if (taken) {
        memcpy((void *)data, (void *)set->failed, taken * sizeof *data);
        memmove((void *)set->failed, (void *)(set->failed + taken), set->failed_count * sizeof *data);
    }
    lock_release(&set->lock);
    return taken;
}

int set_open_descriptor(CallbackSet *set)
{
    if (set->descriptor >= 0)
        return MPI_SUCCESS;
    const int error = descriptor_open(set);
    if (error)
        return error;
    set->poll_only = true;
    refresh_queues(set);
    descriptor_leave(set);
    return MPI_SUCCESS;
}

bool sets_have_due(RequestFilter *wanted, const void *argument)
{
    bool due = false;
    pthread_mutex_lock(&freed_mutex);
    for (const ListLink *link = freed_sets.first; link && !due; link = link->next) {
        unsigned at = 0;
        for (CallbackQueue *queue;
             !due && (queue = set_next_queue(CONTAINER_OF(link, CallbackSet, link), &at));)
            due = queue_has_due(queue, wanted, argument);
    }
    pthread_mutex_unlock(&freed_mutex);
    return due;
}

/* The set knows whether it is active. The request never is, so the calls of src/p2p pass over it. */
static int start(Request *request)
{
    request->active = false;
    set_start(request->state);
    return MPI_SUCCESS;
}

/* Nothing can test the set any more, so its callbacks may now run in any call. */
static int release(Request *request)
{
    CallbackSet *set = request->state;
    start_counting(set);
    descriptor_close(set);
    pthread_mutex_lock(&freed_mutex);
    list_push(&freed_sets, &set->link);
    pthread_mutex_unlock(&freed_mutex);
    set->freed = true;
    refresh_queues(set);
    set_count_down(set);
    return MPI_SUCCESS;
}

const RequestType set_type = {.name = "a continuation request", .start = start, .release = release};

int set_create(bool poll_only, size_t max_poll, RunPolicy widest, MPI_Request *handle)
{
    CallbackSet *set = memory_line_pairs(sizeof *set);
    Request *request = set ? request_new(&set_type, NULL, NULL) : NULL;
    if (!request) {
        free(set);
        return error_no_memory();
    }
    set->max_poll = max_poll;
    set->widest = widest;
    set->poll_only = poll_only;
    set->descriptor = -1;
    request_set_held(request, true);
    request->state = set;
    *handle = request_handle(request);
    return MPI_SUCCESS;
}
