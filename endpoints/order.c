/* Merges. One is made and unlisted with all endpoints locked, so any one endpoint's lock keeps it alive; a
 * thread that settles it holds a reference instead. */
#include "endpoints/order.h"

#include "endpoints/arrival.h"
#include "endpoints/base/memory.h"
#include "endpoints/net/net.h"
#include "endpoints/receive.h"
#include "endpoints/unexpected.h"

enum { EXACT_RECEIVES_TO_END = 1024 };

/* What an endpoint has seen of one sender's dense stamps. */
typedef struct {
    uint64_t count, highest;
} Tally;

/* The held messages of one sender. */
typedef struct Source {
    Message *first, *last;
    struct Source *next_holding;
    bool sorted;
    /* Dense stamps up to `through` may go once `missing` more of them have come. For others, `through` is
     * the last count that was released. */
    uint64_t through, missing;
} Source;

struct Merge {
    Lock lock;
    Matcher matcher;
    Map sources;
    Source *holding; /* the sources that hold messages */
    uint64_t passes; /* begun */
    unsigned exact_receives;

    _Atomic EndpointSet endpoints;
    _Atomic unsigned references; /* the context's, and one for each place on an unsettled list or in a pass */

    /* Each guarded by its endpoint's lock. */
    struct {
        Merge *next;
        bool listed;
    } unsettled[];
};

static void lock_all(void)
{
    for (unsigned i = 0; i < endpoint_count; i++)
        lock_acquire(&endpoints[i].lock, LOCK_ENDPOINT);
}

static void unlock_all(void)
{
    for (unsigned i = 0; i < endpoint_count; i++)
        lock_release(&endpoints[i].lock);
}

Matcher *order_lock(Merge *merge)
{
    lock_acquire(&merge->lock, LOCK_MERGE);
    return &merge->matcher;
}

void order_unlock(Merge *merge)
{
    lock_release(&merge->lock);
}

EndpointSet order_endpoints(const Merge *merge)
{
    return atomic_load_explicit(&merge->endpoints, memory_order_relaxed);
}

static void free_values(Map *map)
{
    for (uint32_t i = 0; i < map->capacity; i++)
        free(map->slots[i].value);
    map_clear(map);
}

static void merge_release(Merge *merge)
{
    if (atomic_fetch_sub(&merge->references, 1) != 1)
        return;
    for (Source *source = merge->holding; source; source = source->next_holding) {
        for (Message *message = source->first, *next; message; message = next) {
            next = message->queued.next;
            message_recycle(&merge->matcher, message);
        }
    }
    free_values(&merge->sources);
    matcher_clear(&merge->matcher);
    free(merge);
}

/* The entry for a key, made zeroed if there is none. */
static void *entry_of(Map *map, uint64_t key, size_t size)
{
    void *entry = map_find(map, key);
    if (!entry) {
        entry = memory_lines_or_wait(size);
        map_put_or_wait(map, key, entry);
    }
    return entry;
}

static Source *source_of(Merge *merge, int rank)
{
    return entry_of(&merge->sources, (uint64_t)rank, sizeof(Source));
}

static uint64_t stamp_of(const Message *message)
{
    return message->offer.envelope.stamp & ~STAMP_DENSE;
}

void order_count_locked(Endpoint *endpoint, const Envelope *envelope)
{
    Map *tallies = entry_of(&endpoint->arrivals, envelope->context, sizeof *tallies);
    Tally *tally = entry_of(tallies, (uint64_t)envelope->source, sizeof *tally);
    tally->count++;
    tally->highest = envelope->stamp & ~STAMP_DENSE; /* a channel keeps its order */
}

static void note_endpoint(Merge *merge, const Endpoint *endpoint)
{
    if (UNLIKELY(!(order_endpoints(merge) & endpoint_set(endpoint))))
        atomic_fetch_or(&merge->endpoints, endpoint_set(endpoint));
}

/* The locks of the merge and the endpoint are held. */
static void hold(Merge *merge, Endpoint *endpoint, Source *source, Message *message)
{
    message->queued.next = NULL;
    message->queued.pass = merge->passes;
    if (source->first) {
        source->sorted &= stamp_of(source->last) <= stamp_of(message);
        source->last->queued.next = message;
    } else {
        source->first = message;
        source->sorted = true;
        source->next_holding = merge->holding;
        merge->holding = source;
    }
    source->last = message;
    if (!merge->unsettled[endpoint->index].listed) {
        merge->unsettled[endpoint->index].listed = true;
        merge->unsettled[endpoint->index].next = endpoint->unsettled;
        endpoint->unsettled = merge;
        atomic_fetch_add(&merge->references, 1);
        note_endpoint(merge, endpoint);
        progress_wake(endpoint_set(endpoint)); /* this thread may be making a pass, and not come back here */
    }
}

/* The matcher takes an eager message that may be released. */
static void deliver(Merge *merge, const Endpoint *endpoint, int from, const Offer *offer, const void *payload)
{
    Transfer *receive = matcher_take_receive(&merge->matcher, &offer->envelope);
    note_endpoint(merge, endpoint);
    if (receive) {
        receive_fill(receive, &offer->envelope, payload, offer->size);
        return;
    }
    matcher_add_message(&merge->matcher,
                        message_create(&merge->matcher, from, endpoint->index, offer, payload));
    progress_wake(order_endpoints(merge)); /* for probes */
}

void order_arrive_locked(Merge *merge, Endpoint *endpoint, int from, const Offer *offer, const void *payload)
{
    Matcher *matcher = order_lock(merge);
    Source *source = source_of(merge, offer->envelope.source);
    const uint64_t stamp = offer->envelope.stamp & ~STAMP_DENSE;
    if (stamp == source->through + 1 && !source->first && !source->missing && !offer->id) {
        source->through = stamp;
        deliver(merge, endpoint, from, offer, payload);
    } else {
        hold(merge, endpoint, source, message_create(matcher, from, endpoint->index, offer, payload));
        if (source->missing && stamp <= source->through)
            source->missing--;
    }
    order_unlock(merge);
}

bool order_withdraw_locked(Merge *merge, int from, const Offer *offer)
{
    Matcher *matcher = order_lock(merge);
    Message *message = matcher_find_offer(matcher, from, offer);
    if (message) {
        matcher_remove_message(matcher, message);
        message_recycle(matcher, message);
    } else {
        /* A held one stays, so that its stamp leaves no gap. */
        const Source *source = map_find(&merge->sources, (uint64_t)offer->envelope.source);
        message = source ? source->first : NULL;
        while (message && (message->withdrawn || !message_is_offer(message, from, offer)))
            message = message->queued.next;
        if (message)
            message->withdrawn = true;
    }
    order_unlock(merge);
    return message != NULL;
}

/* Moves an endpoint's share of the context into the merge. Its messages become unproven again. */
static void absorb(Merge *merge, Endpoint *endpoint, uint64_t context)
{
    Matcher *matcher = &endpoint->matcher;
    for (Transfer *receive = matcher_take_receives(matcher, context), *next; receive; receive = next) {
        next = receive->next;
        matcher_adopt_receive(&merge->matcher, receive);
    }
    for (Message *message = matcher->oldest, *next; message; message = next) {
        next = matcher_next_message(matcher, message);
        if (message->offer.envelope.context != context)
            continue;
        matcher_remove_message(matcher, message);
        message_discharge(matcher, message);
        message_charge(&merge->matcher, message);
        hold(merge, endpoint, source_of(merge, message->offer.envelope.source), message);
    }
    const Map *tallies = map_find(&endpoint->arrivals, context);
    for (uint32_t i = 0; tallies && i < tallies->capacity; i++) {
        const Tally *tally = tallies->slots[i].value;
        if (!tally)
            continue;
        /* missing = through - arrived, which passes below zero on the way as the endpoints are added. */
        Source *source = source_of(merge, (int)tallies->slots[i].key);
        if (tally->highest > source->through) {
            source->missing += tally->highest - source->through;
            source->through = tally->highest;
        }
        source->missing -= tally->count;
    }
}

bool order_begin(Context *context)
{
    Merge *merge = memory_lines(sizeof *merge + endpoint_count * sizeof *merge->unsettled);
    if (!merge)
        return false;
    merge->references = 2;
    merge->endpoints = context_endpoint(context, 0);
    lock_all();
    if (atomic_load(&context->merge)) {
        unlock_all();
        free(merge);
        return true;
    }
    order_lock(merge);
    for (unsigned i = 0; i < endpoint_count; i++) {
        map_put_or_wait(&endpoints[i].merges, context->id, merge);
        absorb(merge, &endpoints[i], context->id);
    }
    order_unlock(merge);
    atomic_store(&context->merge, merge);
    unlock_all();
    order_settle(merge);
    return true;
}

bool order_note_receive(Merge *merge, int tag)
{
    merge->exact_receives = tag == MATCH_ANY_TAG ? 0 : (merge->exact_receives + 1) % EXACT_RECEIVES_TO_END;
    return merge->exact_receives == EXACT_RECEIVES_TO_END - 1;
}

static void unlist_locked(Context *context)
{
    for (unsigned i = 0; i < endpoint_count; i++)
        map_remove(&endpoints[i].merges, context->id);
    atomic_store(&context->merge, NULL);
}

/* Only with no message in the merge, since the order in which it released them is final. */
void order_try_end(Context *context)
{
    lock_all();
    Merge *merge = atomic_load(&context->merge);
    bool ended = false;
    if (merge) {
        Matcher *matcher = order_lock(merge);
        ended = !merge->holding && !matcher->oldest && !matcher->any_tag_receives;
        for (Transfer *receive = ended ? matcher_take_receives(matcher, context->id) : NULL, *next; receive;
             receive = next) {
            next = receive->next;
            matcher_adopt_receive(&endpoint_for(context_key(context, receive->tag))->matcher, receive);
        }
        order_unlock(merge);
    }
    if (ended)
        unlist_locked(context);
    unlock_all();
    if (ended)
        merge_release(merge);
}

void order_forget(Context *context)
{
    Merge *merge = atomic_load(&context->merge);
    if (merge) {
        lock_all();
        unlist_locked(context);
        unlock_all();
        merge_release(merge);
    }
    for (EndpointSet left = context->stamped ? atomic_load(&net_open_ports) : 0; left; left &= left - 1) {
        Endpoint *endpoint = endpoint_first(left);
        lock_acquire(&endpoint->lock, LOCK_ENDPOINT);
        Map *tallies = map_remove(&endpoint->arrivals, context->id);
        lock_release(&endpoint->lock);
        if (tallies)
            free_values(tallies);
        free(tallies);
    }
}

Merge *order_take_unsettled_locked(Endpoint *endpoint)
{
    Merge *merge = endpoint->unsettled;
    endpoint->unsettled = merge->unsettled[endpoint->index].next;
    merge->unsettled[endpoint->index].listed = false;
    return merge;
}

/* A stable merge sort by stamp. */
static Message *sort_messages(Message *list)
{
    if (!list->queued.next)
        return list;
    Message *middle = list;
    for (Message *ahead = list->queued.next; ahead && ahead->queued.next;
         ahead = ahead->queued.next->queued.next)
        middle = middle->queued.next;
    Message *right = middle->queued.next;
    middle->queued.next = NULL;
    Message *left = sort_messages(list), **tail = &list;
    right = sort_messages(right);
    while (left && right) {
        Message **smaller = stamp_of(right) < stamp_of(left) ? &right : &left;
        *tail = *smaller;
        tail = &(*smaller)->queued.next;
        *smaller = *tail;
    }
    *tail = left ? left : right;
    return list;
}

static void sort_source(Source *source)
{
    source->first = sort_messages(source->first);
    for (source->last = source->first; source->last->queued.next;)
        source->last = source->last->queued.next;
    source->sorted = true;
}

static bool may_release(Source *source, const Message *message, uint64_t pass)
{
    if (!(message->offer.envelope.stamp & STAMP_DENSE)) {
        if (message->queued.pass >= pass)
            return false;
        if (!(stamp_of(message) & STAMP_CLOCK))
            source->through = stamp_of(message);
        return true;
    }
    if (source->missing || stamp_of(message) > source->through + 1)
        return false;
    source->through += stamp_of(message) > source->through;
    return true;
}

/* Offers that find a receive are added to `*offers`, since accepting one takes an endpoint's lock. */
static void release_message(Merge *merge, Message *message, Message ***offers)
{
    Matcher *matcher = &merge->matcher;
    Transfer *receive = message->withdrawn ? NULL : matcher_take_receive(matcher, &message->offer.envelope);
    if (receive && message->offer.id) {
        message_discharge(matcher, message);
        message->queued.receive = receive;
        message->queued.next = NULL;
        **offers = message;
        *offers = &message->queued.next;
    } else if (receive || message->withdrawn) {
        if (receive)
            receive_fill(receive, &message->offer.envelope, message->payload, message->offer.size);
        message_recycle(matcher, message);
    } else {
        matcher_add_message(matcher, message);
        progress_wake(order_endpoints(merge)); /* for probes */
    }
}

static Message *release_proven(Merge *merge, uint64_t pass)
{
    Message *offers = NULL, **tail = &offers;
    for (Source **link = &merge->holding; *link;) {
        Source *source = *link;
        if (!source->sorted)
            sort_source(source);
        while (source->first && may_release(source, source->first, pass)) {
            Message *message = source->first;
            source->first = message->queued.next;
            release_message(merge, message, &tail);
        }
        if (source->first)
            link = &source->next_holding;
        else
            *link = source->next_holding;
    }
    return offers;
}

void order_settle(Merge *merge)
{
    order_lock(merge);
    const uint64_t pass = ++merge->passes;
    const bool holding = merge->holding;
    order_unlock(merge);
    const EndpointSet rings = holding ? atomic_load(&arena_self.header->open) : 0;
    for (EndpointSet left = rings; left; left &= left - 1) {
        Endpoint *endpoint = endpoint_first(left);
        lock_acquire(&endpoint->lock, LOCK_ENDPOINT);
        shm_drain_locked(endpoint);
        lock_release(&endpoint->lock);
    }
    order_lock(merge);
    Message *offers = release_proven(merge, pass);
    order_unlock(merge);
    for (Message *next; offers; offers = next) {
        next = offers->queued.next;
        receive_taken(offers->queued.receive, offers);
    }
    merge_release(merge);
}
