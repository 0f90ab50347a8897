#include "src/continue/desk.h"

#include "endpoints/base/memory.h"
#include "endpoints/progress/underway.h"
#include "src/continue/descriptor.h"
#include "src/continue/runner.h"

enum {
    SPARES_MAX = 4096,
    PATIENT_POLLS = 8 /* that may pass ready callbacks by before a runner is woken for them */
};

/* The lanes that have ready callbacks for one audience. Other threads read the count now and then. */
typedef struct {
    OWN_LINE _Atomic size_t ready_count;
    List lanes;
    ListLink *turn; /* lanes take turns, so that a busy set starves no other */
} Queue;

typedef struct {
    OWN_LINE_PAIR Lock lock;
    Callback *spares;
    size_t spare_count;
    /* It is driven while runners may take a callback, so every poll of the endpoint comes past it. */
    Operation bell;
    bool ringing;
    _Atomic unsigned idle_polls; /* since a callback was taken */
    Queue queues[AUDIENCE_NONE];
} Desk;

static Desk desks[ENDPOINTS_MAX];

static Desk *lock_desk(unsigned endpoint)
{
    lock_acquire(&desks[endpoint].lock, LOCK_LEAF);
    return &desks[endpoint];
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
static Advance ring(Operation *bell)
{
    Desk *desk = CONTAINER_OF(bell, Desk, bell);
    if (!PEEK(desk->queues[AUDIENCE_ANY].ready_count)) {
        lock_desk(bell->topic);
        const bool ringing = desk->ringing = PEEK(desk->queues[AUDIENCE_ANY].ready_count);
        lock_release(&desk->lock);
        if (!ringing)
            return ADVANCE_FINISHED;
    }
    const unsigned polls = PEEK(desk->idle_polls);
    if (thread_is_helper || polls >= PATIENT_POLLS)
        runners_wake();
    else
        POKE(desk->idle_polls, polls + 1);
    return ADVANCE_IDLE;
}

static Audience audience_of(const CallbackSet *set)
{
    return set->poll_only && !set->freed ? AUDIENCE_NONE : set->widest;
}

/* Either this sees that the set has been started, or set_start sees the ready callbacks. */
static bool is_active(const CallbackSet *set)
{
    if (set->active || set->freed)
        return true;
    atomic_thread_fence(memory_order_seq_cst);
    return set->active;
}

static void unlist_locked(Desk *desk, Lane *lane)
{
    if (lane->listed == AUDIENCE_NONE)
        return;
    Queue *queue = &desk->queues[lane->listed];
    if (queue->turn == &lane->link)
        queue->turn = lane->link.next;
    list_remove(&lane->link);
    add_to(&queue->ready_count, -PEEK(lane->ready_count));
    lane->listed = AUDIENCE_NONE;
}

/* For a lane that is in no list. */
static void list_locked(Desk *desk, Lane *lane)
{
    const Audience audience = lane->first_ready ? audience_of(lane->set) : AUDIENCE_NONE;
    if (audience == AUDIENCE_NONE || !is_active(lane->set))
        return;
    lane->listed = audience;
    list_push(&desk->queues[audience].lanes, &lane->link);
    add_to(&desk->queues[audience].ready_count, PEEK(lane->ready_count));
    if (audience == AUDIENCE_ANY && !desk->ringing) {
        desk->ringing = true;
        operation_start_as(&desk->bell, lane->endpoint, NULL);
        operation_drive(&desk->bell, ring);
    }
}

static void count_ready_locked(Desk *desk, Lane *lane, size_t change)
{
    add_to(&lane->ready_count, change);
    if (lane->listed != AUDIENCE_NONE)
        add_to(&desk->queues[lane->listed].ready_count, change);
}

/* The helper thread listens while the program may be waiting outside MPI. */
static void update_awaiting_locked(Lane *lane)
{
    const bool awaiting = PEEK(lane->attached) != PEEK(lane->finished) &&
                          (audience_of(lane->set) == AUDIENCE_ANY || lane->set->descriptor >= 0);
    if (awaiting && !lane->awaiting)
        underway_await(lane->endpoint);
    if (!awaiting && lane->awaiting)
        underway_stop_awaiting(lane->endpoint);
    lane->awaiting = awaiting;
}

void lane_refresh(Lane *lane)
{
    Desk *desk = lock_desk(lane->endpoint);
    unlist_locked(desk, lane);
    list_locked(desk, lane);
    update_awaiting_locked(lane);
    lock_release(&desk->lock);
    progress_wake((Topic)lane->endpoint);
}

static void give_back_locked(Desk *desk, Callback *callback)
{
    for (Trigger *trigger = &callback->trigger, *next; trigger; trigger = next) {
        next = trigger->next;
        Callback *block = CONTAINER_OF(trigger, Callback, trigger);
        if (desk->spare_count == SPARES_MAX) {
            free(block);
            continue;
        }
        block->next = desk->spares;
        desk->spares = block;
        desk->spare_count++;
    }
}

static Callback *allocate_locked(Desk *desk, int triggers)
{
    Callback *first = NULL;
    for (int i = 0; i < triggers || !first; i++) {
        Callback *block = desk->spares ? desk->spares : memory_lines(sizeof *block);
        if (!block) {
            if (first)
                give_back_locked(desk, first);
            return NULL;
        }
        if (desk->spares) {
            desk->spares = block->next;
            desk->spare_count--;
        }
        block->trigger.next = first ? &first->trigger : NULL;
        block->trigger.request = NULL;
        first = block;
    }
    return first;
}

Callback *lane_add_callback(Lane *lane, int triggers, bool *counted)
{
    Desk *desk = lock_desk(lane->endpoint);
    Callback *callback = allocate_locked(desk, triggers);
    if (callback) {
        callback->triggers = triggers ? &callback->trigger : NULL;
        callback->lane = lane;
        POKE(callback->holds, triggers + 1);
        list_push(&lane->waiting, &callback->link);
        count_up(&lane->attached);
        update_awaiting_locked(lane);
        *counted = lane->counted;
    }
    lock_release(&desk->lock);
    return callback;
}

static bool add_hold_locked(Callback *callback)
{
    int holds = callback->holds;
    while (holds && !atomic_compare_exchange_weak(&callback->holds, &holds, holds + 1))
        continue;
    return holds;
}

/* Which desk has the callback is known only from the request, which that desk's lock keeps alive. */
Callback *desks_hold_request(const MPI_Request *handle, MPI_Request *seen)
{
    const unsigned count = endpoint_count;
    for (unsigned endpoint = 0; endpoint < count; endpoint++)
        lock_desk(endpoint);
    *seen = *handle;
    const Request *request = request_from(*seen);
    Callback *callback = request && request->object.kind == OBJECT_HELD_REQUEST ? request->callback : NULL;
    if (callback ? !add_hold_locked(callback) : request && !request->active && request->callback) {
        callback = NULL;
        *seen = MPI_REQUEST_NULL;
    }
    for (unsigned endpoint = count; endpoint-- > 0;)
        lock_release(&desks[endpoint].lock);
    return callback;
}

size_t lane_hold_waiting(Lane *lane, Callback *held[], size_t most)
{
    size_t count = 0;
    Desk *desk = lock_desk(lane->endpoint);
    for (ListLink *link = lane->waiting.first; link && count < most; link = link->next) {
        held[count] = CONTAINER_OF(link, Callback, link);
        count += add_hold_locked(held[count]);
    }
    lock_release(&desk->lock);
    return count;
}

void callback_drop_hold(Callback *callback)
{
    if (--callback->holds)
        return;
    Lane *lane = callback->lane;
    const unsigned endpoint = lane->endpoint;
    Desk *desk = lock_desk(endpoint);
    list_remove(&callback->link);
    callback->next = NULL;
    *(lane->first_ready ? &lane->last_ready->next : &lane->first_ready) = callback;
    lane->last_ready = callback;
    count_ready_locked(desk, lane, 1);
    if (lane->listed == AUDIENCE_NONE)
        list_locked(desk, lane);
    descriptor_announce(lane->set);
    lock_release(&desk->lock);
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

static Callback *take_locked(Desk *desk, Lane *lane)
{
    Callback *callback = lane->first_ready;
    if (!callback)
        return NULL;
    lane->first_ready = callback->next;
    count_ready_locked(desk, lane, SIZE_MAX);
    if (lane->listed == AUDIENCE_ANY)
        POKE(desk->idle_polls, 0);
    if (!lane->first_ready)
        unlist_locked(desk, lane);
    let_requests_go_locked(callback);
    return callback;
}

Callback *lane_take(Lane *lane)
{
    Desk *desk = lock_desk(lane->endpoint);
    Callback *callback = take_locked(desk, lane);
    lock_release(&desk->lock);
    return callback;
}

Callback *desk_take(unsigned endpoint, Audience audience)
{
    Desk *desk = lock_desk(endpoint);
    Queue *queue = &desk->queues[audience];
    ListLink *link = queue->turn ? queue->turn : queue->lanes.first;
    queue->turn = link ? link->next : NULL;
    Callback *callback = link ? take_locked(desk, CONTAINER_OF(link, Lane, link)) : NULL;
    lock_release(&desk->lock);
    return callback;
}

bool callback_take_at_once(Callback *callback)
{
    if (--callback->holds)
        return false;
    Desk *desk = lock_desk(callback->lane->endpoint);
    list_remove(&callback->link);
    let_requests_go_locked(callback);
    lock_release(&desk->lock);
    return true;
}

bool callback_retire(Callback *callback)
{
    Lane *lane = callback->lane;
    const unsigned endpoint = lane->endpoint;
    Desk *desk = lock_desk(endpoint);
    give_back_locked(desk, callback);
    count_up(&lane->finished);
    update_awaiting_locked(lane);
    const bool counted = lane->counted, last = PEEK(lane->attached) == PEEK(lane->finished);
    lock_release(&desk->lock);
    if (last || counted) /* for a wait for the set, and for MPI_Finalize */
        progress_wake((Topic)endpoint);
    return counted;
}

size_t desk_count_ready(unsigned endpoint, Audience audience)
{
    return PEEK(desks[endpoint].queues[audience].ready_count);
}

void lane_start_counting(Lane *lane)
{
    Desk *desk = lock_desk(lane->endpoint);
    lock_acquire(&lane->set->lock, LOCK_LEAF);
    if (!lane->counted)
        lane->set->outstanding += PEEK(lane->attached) - PEEK(lane->finished);
    lane->counted = true;
    lock_release(&lane->set->lock);
    lock_release(&desk->lock);
}

bool lane_has_due(Lane *lane, RequestFilter *wanted, const void *argument)
{
    Desk *desk = lock_desk(lane->endpoint);
    uint64_t due = PEEK(lane->attached) - PEEK(lane->finished);
    for (const ListLink *link = lane->waiting.first; link; link = link->next) {
        const Trigger *trigger = CONTAINER_OF(link, Callback, link)->triggers;
        while (trigger && trigger->request &&
               (request_done(trigger->request) || wanted(trigger->request, argument)))
            trigger = trigger->next;
        due -= trigger != NULL;
    }
    lock_release(&desk->lock);
    return due;
}

void desks_free_spares(void)
{
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++) {
        Desk *desk = lock_desk(endpoint);
        for (Callback *spare; (spare = desk->spares); free(spare))
            desk->spares = spare->next;
        desk->spare_count = 0;
        lock_release(&desk->lock);
    }
}
