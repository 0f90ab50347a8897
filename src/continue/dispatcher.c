#include "src/continue/dispatcher.h"

#include "endpoints/base/memory.h"
#include "endpoints/progress/underway.h"
#include "src/continue/descriptor.h"
#include "src/continue/runner.h"

enum {
    SPARES_MAX = 4096,
    PATIENT_POLLS = 8 /* that may pass ready callbacks by before a runner is woken for them */
};

/* The queues that have ready callbacks for one policy. Other threads read the count now and then. */
typedef struct {
    OWN_LINE _Atomic size_t ready_count;
    List queues;
    ListLink *turn; /* queues take turns, so that a busy set starves no other */
} ReadyList;

typedef struct {
    OWN_LINE_PAIR Lock lock;
    Callback *spares;
    size_t spare_count;
    /* It is driven while runners may take a callback, so every poll of the endpoint comes past it. */
    Operation check;
    bool checking;
    _Atomic unsigned idle_polls; /* since a callback was taken */
    ReadyList ready[UNLISTED];
} Dispatcher;

static Dispatcher dispatchers[ENDPOINTS_MAX];

static ALWAYS_INLINE Dispatcher *lock_dispatcher(unsigned endpoint)
{
    lock_acquire(&dispatchers[endpoint].lock, LOCK_LEAF);
    return &dispatchers[endpoint];
}

static void count_up(_Atomic uint64_t *count)
{
    atomic_store_explicit(count, PEEK(*count) + 1, memory_order_release); /* for set_count_pending */
}

static void add_to(_Atomic size_t *count, size_t change)
{
    POKE(*count, PEEK(*count) + change);
}

/* The thread that polls is the best one to run a callback, unless it is the helper or has other business. */
static Advance check_for_runner(Operation *check)
{
    Dispatcher *dispatcher = CONTAINER_OF(check, Dispatcher, check);
    if (!PEEK(dispatcher->ready[RUN_ANYWHERE].ready_count)) {
        lock_dispatcher(check->topic);
        const bool checking = dispatcher->checking = PEEK(dispatcher->ready[RUN_ANYWHERE].ready_count);
        lock_release(&dispatcher->lock);
        if (!checking)
            return ADVANCE_FINISHED;
    }
    const unsigned polls = PEEK(dispatcher->idle_polls);
    if (thread_is_helper || polls >= PATIENT_POLLS)
        runners_wake();
    else
        POKE(dispatcher->idle_polls, polls + 1);
    return ADVANCE_IDLE;
}

static RunPolicy policy_of(const CallbackSet *set)
{
    return set->poll_only && !set->freed ? RUN_IN_OWN_WAIT : set->widest;
}

/* Either this sees that the set has been started, or set_start sees the ready callbacks. */
static bool is_active(const CallbackSet *set)
{
    if (set->active || set->freed)
        return true;
    atomic_thread_fence(memory_order_seq_cst);
    return set->active;
}

static void unlist_locked(Dispatcher *dispatcher, CallbackQueue *queue)
{
    if (queue->listed == UNLISTED)
        return;
    ReadyList *ready = &dispatcher->ready[queue->listed];
    if (ready->turn == &queue->link)
        ready->turn = queue->link.next;
    list_remove(&queue->link);
    add_to(&ready->ready_count, -PEEK(queue->ready_count));
    queue->listed = UNLISTED;
}

/* For a queue that is in no list. */
static void list_locked(Dispatcher *dispatcher, CallbackQueue *queue)
{
    const RunPolicy policy = queue->first_ready ? policy_of(queue->set) : RUN_IN_OWN_WAIT;
    if (policy == RUN_IN_OWN_WAIT || !is_active(queue->set))
        return;
    queue->listed = policy;
    list_push(&dispatcher->ready[policy].queues, &queue->link);
    add_to(&dispatcher->ready[policy].ready_count, PEEK(queue->ready_count));
    if (policy == RUN_ANYWHERE && !dispatcher->checking) {
        dispatcher->checking = true;
        operation_start_as(&dispatcher->check, queue->endpoint, NULL);
        operation_drive(&dispatcher->check, check_for_runner);
    }
}

static void count_ready_locked(Dispatcher *dispatcher, CallbackQueue *queue, size_t change)
{
    add_to(&queue->ready_count, change);
    if (queue->listed != UNLISTED)
        add_to(&dispatcher->ready[queue->listed].ready_count, change);
}

/* The helper thread listens while the program may be waiting outside MPI. */
static ALWAYS_INLINE void update_awaiting_locked(CallbackQueue *queue)
{
    const bool awaiting = PEEK(queue->attached) != PEEK(queue->finished) &&
                          (policy_of(queue->set) == RUN_ANYWHERE || queue->set->descriptor >= 0);
    if (awaiting && !queue->awaiting)
        underway_await(queue->endpoint);
    if (!awaiting && queue->awaiting)
        underway_stop_awaiting(queue->endpoint);
    queue->awaiting = awaiting;
}

void queue_refresh(CallbackQueue *queue)
{
    Dispatcher *dispatcher = lock_dispatcher(queue->endpoint);
    unlist_locked(dispatcher, queue);
    list_locked(dispatcher, queue);
    update_awaiting_locked(queue);
    lock_release(&dispatcher->lock);
    progress_wake((Topic)queue->endpoint);
}

static void give_back_locked(Dispatcher *dispatcher, Callback *callback)
{
    for (Trigger *trigger = &callback->trigger, *next; trigger; trigger = next) {
        next = trigger->next;
        Callback *block = CONTAINER_OF(trigger, Callback, trigger);
        if (dispatcher->spare_count == SPARES_MAX) {
            free(block);
            continue;
        }
        block->next = dispatcher->spares;
        dispatcher->spares = block;
        dispatcher->spare_count++;
    }
}

static Callback *allocate_locked(Dispatcher *dispatcher, int triggers)
{
    Callback *first = NULL;
    for (int i = 0; i < triggers || !first; i++) {
        Callback *block = dispatcher->spares ? dispatcher->spares : memory_lines(sizeof *block);
        if (!block) {
            if (first)
                give_back_locked(dispatcher, first);
            return NULL;
        }
        if (dispatcher->spares) {
            dispatcher->spares = block->next;
            dispatcher->spare_count--;
        }
        block->trigger.next = first ? &first->trigger : NULL;
        block->trigger.request = NULL;
        first = block;
    }
    return first;
}

Callback *queue_add_callback(CallbackQueue *queue, int triggers, int holds, bool *counted)
{
    Dispatcher *dispatcher = lock_dispatcher(queue->endpoint);
    Callback *callback = allocate_locked(dispatcher, triggers);
    if (callback) {
        callback->triggers = triggers ? &callback->trigger : NULL;
        callback->queue = queue;
        callback->holds = holds;
        list_push(&queue->waiting, &callback->link);
        count_up(&queue->attached);
        update_awaiting_locked(queue);
        *counted = queue->counted;
    }
    lock_release(&dispatcher->lock);
    return callback;
}

static bool add_hold_locked(Callback *callback)
{
    callback->holds += callback->holds > 0;
    return callback->holds;
}

/* Which dispatcher has the callback is known only from the request, which that dispatcher's lock keeps alive.
 */
Callback *dispatchers_hold_request(const MPI_Request *handle, MPI_Request *seen)
{
    const unsigned count = endpoint_count;
    for (unsigned endpoint = 0; endpoint < count; endpoint++)
        lock_dispatcher(endpoint);
    *seen = *handle;
    const Request *request = request_from(*seen);
    Callback *callback = request && request->object.kind == OBJECT_HELD_REQUEST ? request->callback : NULL;
    if (callback ? !add_hold_locked(callback) : request && !request->active && request->callback) {
        callback = NULL;
        *seen = MPI_REQUEST_NULL;
    }
    for (unsigned endpoint = count; endpoint-- > 0;)
        lock_release(&dispatchers[endpoint].lock);
    return callback;
}

size_t queue_hold_waiting(CallbackQueue *queue, Callback *held[], size_t most)
{
    size_t count = 0;
    Dispatcher *dispatcher = lock_dispatcher(queue->endpoint);
    for (ListLink *link = queue->waiting.first; link && count < most; link = link->next) {
        held[count] = CONTAINER_OF(link, Callback, link);
        count += add_hold_locked(held[count]);
    }
    lock_release(&dispatcher->lock);
    return count;
}

static ALWAYS_INLINE void make_ready_locked(Dispatcher *dispatcher, Callback *callback)
{
    CallbackQueue *queue = callback->queue;
    list_remove(&callback->link);
    callback->next = NULL;
    *(queue->first_ready ? &queue->last_ready->next : &queue->first_ready) = callback;
    queue->last_ready = callback;
    count_ready_locked(dispatcher, queue, 1);
    if (queue->listed == UNLISTED)
        list_locked(dispatcher, queue);
    if (queue->set->descriptor >= 0)
        descriptor_announce(queue->set);
}

void callback_drop_hold(Callback *callback)
{
    const unsigned endpoint = callback->queue->endpoint;
    Dispatcher *dispatcher = lock_dispatcher(endpoint);
    const bool last = --callback->holds == 0;
    if (last)
        make_ready_locked(dispatcher, callback);
    lock_release(&dispatcher->lock);
    if (last)
        progress_wake((Topic)endpoint);
}

/* A handle is left alone if the program has put another request there. */
static void let_requests_go_locked(const Callback *callback)
{
    for (const Trigger *trigger = callback->triggers; trigger; trigger = trigger->next) {
        if (!trigger->request)
            continue;
        request_set_held(trigger->request, false);
        trigger->request->active = false;
        if (trigger->handle && *trigger->handle == request_handle(trigger->request))
            *trigger->handle = MPI_REQUEST_NULL;
    }
}

static Callback *take_locked(Dispatcher *dispatcher, CallbackQueue *queue)
{
    Callback *callback = queue->first_ready;
    if (!callback)
        return NULL;
    queue->first_ready = callback->next;
    count_ready_locked(dispatcher, queue, SIZE_MAX);
    if (queue->listed == RUN_ANYWHERE)
        POKE(dispatcher->idle_polls, 0);
    if (!queue->first_ready)
        unlist_locked(dispatcher, queue);
    let_requests_go_locked(callback);
    return callback;
}

Callback *queue_take(CallbackQueue *queue)
{
    Dispatcher *dispatcher = lock_dispatcher(queue->endpoint);
    Callback *callback = take_locked(dispatcher, queue);
    lock_release(&dispatcher->lock);
    return callback;
}

Callback *dispatcher_take(unsigned endpoint, RunPolicy policy)
{
    Dispatcher *dispatcher = lock_dispatcher(endpoint);
    ReadyList *ready = &dispatcher->ready[policy];
    ListLink *link = ready->turn ? ready->turn : ready->queues.first;
    ready->turn = link ? link->next : NULL;
    Callback *callback = link ? take_locked(dispatcher, CONTAINER_OF(link, CallbackQueue, link)) : NULL;
    lock_release(&dispatcher->lock);
    return callback;
}

bool callback_take_at_once(Callback *callback)
{
    Dispatcher *dispatcher = lock_dispatcher(callback->queue->endpoint);
    const bool last = --callback->holds == 0;
    if (last) {
        list_remove(&callback->link);
        let_requests_go_locked(callback);
    }
    lock_release(&dispatcher->lock);
    return last;
}

bool callback_retire(Callback *callback)
{
    CallbackQueue *queue = callback->queue;
    const unsigned endpoint = queue->endpoint;
    Dispatcher *dispatcher = lock_dispatcher(endpoint);
    give_back_locked(dispatcher, callback);
    count_up(&queue->finished);
    update_awaiting_locked(queue);
    const bool counted = queue->counted, last = PEEK(queue->attached) == PEEK(queue->finished);
    lock_release(&dispatcher->lock);
    if (last || counted) /* for a wait for the set, and for MPI_Finalize */
        progress_wake((Topic)endpoint);
    return counted;
}

size_t dispatcher_count_ready(unsigned endpoint, RunPolicy policy)
{
    return PEEK(dispatchers[endpoint].ready[policy].ready_count);
}

void queue_start_counting(CallbackQueue *queue)
{
    Dispatcher *dispatcher = lock_dispatcher(queue->endpoint);
    lock_acquire(&queue->set->lock, LOCK_LEAF);
    if (!queue->counted)
        queue->set->outstanding += PEEK(queue->attached) - PEEK(queue->finished);
    queue->counted = true;
    lock_release(&queue->set->lock);
    lock_release(&dispatcher->lock);
}

bool queue_has_due(CallbackQueue *queue, RequestFilter *wanted, const void *argument)
{
    Dispatcher *dispatcher = lock_dispatcher(queue->endpoint);
    uint64_t due = PEEK(queue->attached) - PEEK(queue->finished);
    for (const ListLink *link = queue->waiting.first; link; link = link->next) {
        const Trigger *trigger = CONTAINER_OF(link, Callback, link)->triggers;
        while (trigger && trigger->request &&
               (request_done(trigger->request) || wanted(trigger->request, argument)))
            trigger = trigger->next;
        due -= trigger != NULL;
    }
    lock_release(&dispatcher->lock);
    return due;
}

void dispatchers_free_spares(void)
{
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++) {
        Dispatcher *dispatcher = lock_dispatcher(endpoint);
        for (Callback *spare; (spare = dispatcher->spares); free(spare))
            dispatcher->spares = spare->next;
        dispatcher->spare_count = 0;
        lock_release(&dispatcher->lock);
    }
}
