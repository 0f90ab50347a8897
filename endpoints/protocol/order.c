/* Reorder queues, and the tallies of dense stamps from which they start. */
#include "endpoints/protocol/order.h"

#include "endpoints/base/memory.h"
#include "endpoints/progress/counters.h"
#include "endpoints/protocol/arrival.h"
#include "endpoints/protocol/unexpected.h"

/* Of one era's dense stamps, so many of those up to `highest` have arrived. */
typedef struct {
    uint64_t highest, arrived;
} Tally;

/* A reorder queue. It moves with its source's unit. */
typedef struct {
    Message *held;      /* a skew heap by stamp */
    uint64_t largest;   /* of their values */
    Tally proven;       /* once all up to its highest have arrived, those may go, and so may the next */
    const Inlet *timed; /* of a held message whose stamp is a time, or NULL */
    bool passing;
} Queue;

typedef struct {
    Tally seen; /* by this member, whether or not matching is ordered */
    Queue queue;
} Source;

static void set_diverted(Matcher *matcher)
{
    matcher->diverted = matcher->holding_sources ? UINT64_MAX : matcher->ordered_mailboxes ? STAMP_CLOCK : 0;
}

void order_count_mailbox_locked(Matcher *matcher, int change)
{
    lock_assert_held(&matcher->lock);
    matcher->ordered_mailboxes += (uint32_t)change;
    set_diverted(matcher);
}

static void count_holding(Matcher *matcher, int change)
{
    matcher->holding_sources += (uint32_t)change;
    set_diverted(matcher);
}

static Source *source_of(Member *member, int rank)
{
    lock_assert_held(&member->matcher->lock);
    Source *source = map_find(&member->sources, (uint32_t)rank);
    if (!source) {
        source = memory_lines_or_wait(sizeof *source);
        map_put_or_wait(&member->sources, (uint32_t)rank, source);
    }
    return source;
}

/* A later era replaces an earlier one, all of whose messages have arrived. */
static void tally_add(Tally *tally, Tally more)
{
    if (stamp_era_start(more.highest) > stamp_era_start(tally->highest))
        *tally = more;
    else if (stamp_era_start(more.highest) == stamp_era_start(tally->highest))
        *tally = (Tally){size_max(tally->highest, more.highest), tally->arrived + more.arrived};
}

static bool tally_is_whole(Tally tally)
{
    return tally.arrived >= tally.highest % STAMP_ERA;
}

static uint64_t value_of(const Message *message)
{
    return stamp_value(message->rts.envelope.stamp);
}

static Message *heap_merge(Message *a, Message *b)
{
    Message *root, **link = &root;
    while (a && b) {
        Message *least = value_of(b) < value_of(a) ? b : a;
        b = least == a ? b : a;
        a = least->loose.right;
        *link = least;
        least->loose.right = least->loose.left;
        link = &least->loose.left;
    }
    *link = a ? a : b;
    return root;
}

static void push(Matcher *matcher, Queue *queue, Message *message)
{
    if (!queue->held)
        count_holding(matcher, 1);
    message->loose.left = message->loose.right = NULL;
    queue->held = heap_merge(queue->held, message);
    queue->largest = size_max(queue->largest, value_of(message));
    if (message->rts.envelope.stamp & STAMP_CLOCK && message->inlet->transport->packets_sent)
        queue->timed = message->inlet;
}

static Message *pop(Matcher *matcher, Queue *queue)
{
    Message *least = queue->held;
    queue->held = heap_merge(least->loose.left, least->loose.right);
    if (!queue->held) {
        count_holding(matcher, -1);
        queue->timed = NULL;
    }
    return least;
}

/* A message that was withdrawn has stayed so that its count leaves no gap. */
static bool is_withdrawn(const Message *message)
{
    return !message->rts.id && !message->rts.with_payload;
}

static void release_least(Matcher *matcher, Queue *queue)
{
    Message *message = pop(matcher, queue);
    if (is_withdrawn(message))
        message_recycle(matcher, message);
    else
        arrival_match_held_locked(matcher, message);
}

static size_t release_through(Matcher *matcher, Queue *queue, uint64_t value)
{
    size_t count = 0;
    for (; queue->held && value_of(queue->held) <= value; count++)
        release_least(matcher, queue);
    return count;
}

static void release_counted(Matcher *matcher, Queue *queue)
{
    while (queue->held && tally_is_whole(queue->proven)) {
        const uint64_t value = value_of(queue->held);
        if (queue->held->rts.envelope.stamp & STAMP_DENSE && value > queue->proven.highest) {
            if (value != queue->proven.highest + 1)
                return;
            tally_add(&queue->proven, (Tally){value, 1});
        }
        release_least(matcher, queue);
    }
}

static void settle(Member *owner, int rank, Queue *queue)
{
    if (!queue->timed)
        release_counted(owner->matcher, queue);
    else if (!queue->passing)
        pass_start_locked(owner, rank, queue->timed, queue->largest);
    queue->passing |= queue->timed != NULL;
}

/* Returns whether the message is the next one, and so need not wait. */
static bool count_dense(Matcher *matcher, Queue *queue, uint64_t value)
{
    if (stamp_era_start(value) > stamp_era_start(queue->proven.highest)) {
        release_through(matcher, queue, UINT64_MAX);
        queue->proven = (Tally){stamp_era_start(value), 0};
    }
    const bool next = !queue->held && tally_is_whole(queue->proven) && value == queue->proven.highest + 1;
    if (next || value <= queue->proven.highest)
        tally_add(&queue->proven, (Tally){value, 1});
    return next;
}

bool order_arrive_locked(Member *owner, Inlet *inlet, const Rts *rts, const void *payload)
{
    Matcher *matcher = owner->matcher;
    const int rank = rts->envelope.source;
    const uint64_t stamp = rts->envelope.stamp, value = stamp_value(stamp);
    if (stamp & STAMP_DENSE)
        tally_add(&source_of(owner, rank)->seen, (Tally){value, 1});
    if (!owner->mailbox->ordered)
        return false;
    if (stamp == value) {
        Source *source = map_find(&owner->sources, (uint32_t)rank);
        if (source)
            release_through(matcher, &source->queue, UINT64_MAX);
        return false;
    }
    endpoint_count_event(matcher_endpoint(matcher), COUNTER_ORDERED);
    Queue *queue = &source_of(owner, rank)->queue;
    if (stamp & STAMP_DENSE && count_dense(matcher, queue, value))
        return false;
    push(matcher, queue, message_create(matcher, inlet, rts, payload));
    settle(owner, rank, queue);
    return true;
}

bool order_release_locked(Member *owner, int rank, uint64_t *horizon, size_t *released)
{
    Source *source = map_find(&owner->sources, (uint32_t)rank);
    *released = source ? release_through(owner->matcher, &source->queue, *horizon) : 0;
    if (!source)
        return false;
    *horizon = source->queue.largest;
    return source->queue.passing = source->queue.timed;
}

bool order_withdraw_locked(Member *owner, int peer, const Rts *rts)
{
    Source *source = map_find(&owner->sources, (uint32_t)rts->envelope.source);
    MessageList all = {0};
    while (source && source->queue.held)
        message_list_add(&all, pop(owner->matcher, &source->queue));
    bool found = false;
    for (Message *message = all.first; message; message = message->loose.next) {
        if (!found && message_is_rts(message, peer, rts)) {
            found = true;
            message_discharge(owner->matcher, message);
            message->rts.id = message->rts.with_payload = 0;
            message_charge(owner->matcher, message);
        }
        push(owner->matcher, &source->queue, message);
    }
    return found;
}

void order_hold_locked(Member *owner, Message *message)
{
    push(owner->matcher, &source_of(owner, message->rts.envelope.source)->queue, message);
}

/* The tallies say how many of the messages before the latest are still on their way. */
void order_begin_locked(Mailbox *mailbox, Member *(*owner_of)(void *argument, int source), void *argument)
{
    for (Member *member = mailbox->members; member; member = member->next) {
        for (uint32_t i = 0; i < member->sources.capacity; i++) {
            const MapSlot slot = member->sources.slots[i];
            const Source *source = slot.value;
            if (!source || !source->seen.highest)
                continue;
            Member *owner = owner_of(argument, (int)slot.key);

            tally_add(&source_of(owner, (int)slot.key)->queue.proven, source->seen);
        }
    }
    for (Member *member = mailbox->members; member; member = member->next) {
        for (uint32_t i = 0; i < member->sources.capacity; i++) {
            Source *source = member->sources.slots[i].value;
            if (source)
                settle(member, (int)member->sources.slots[i].key, &source->queue);
        }
    }
}

bool order_end_locked(Member *member, MessageList *messages)
{
    const size_t before = messages->count;
    for (uint32_t i = 0; i < member->sources.capacity; i++) {
        Source *source = member->sources.slots[i].value;
        if (!source)
            continue;
        while (source->queue.held) {
            Message *message = pop(member->matcher, &source->queue);
            message_discharge(member->matcher, message);
            message_list_add(messages, message);
        }
        source->queue = (Queue){0};
    }
    return messages->count != before;
}

/* A pass that is under way finds the queue at its new owner. */
static void move_queue(Member *from, Member *to, int rank, Source *source)
{
    Queue *queue = &source_of(to, rank)->queue;
    *queue = (Queue){.proven = source->queue.proven, .passing = source->queue.passing};
    while (source->queue.held) {
        Message *message = pop(from->matcher, &source->queue);
        message_discharge(from->matcher, message);
        message_charge(to->matcher, message);
        push(to->matcher, queue, message);
    }
    source->queue = (Queue){0};
}

void order_move_locked(Member *from, Member *to, int rank)
{
    Source *one = rank < 0 ? NULL : map_find(&from->sources, (uint32_t)rank);
    if (one)
        move_queue(from, to, rank, one);
    for (uint32_t i = 0; rank < 0 && i < from->sources.capacity; i++)
        if (from->sources.slots[i].value)
            move_queue(from, to, (int)from->sources.slots[i].key, from->sources.slots[i].value);
}

void order_close_locked(Member *member)
{
    for (uint32_t i = 0; i < member->sources.capacity; i++) {
        Source *source = member->sources.slots[i].value;
        if (source)
            release_through(member->matcher, &source->queue, UINT64_MAX);
        free(source);
    }
    map_clear(&member->sources);
}
