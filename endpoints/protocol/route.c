/* Joins channels to routes, changes generations and moves bindings. Any thread may enter.
 *
 * A context's lock of routes orders joins and changes. A change also holds the locks of all the route's
 * channels, which are taken in the order of their endpoints, so no send is in flight across it. */
#include "endpoints/protocol/route.h"

#include "endpoints/base/list.h"
#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"
#include "endpoints/progress/tidy.h"

enum {
    SENDERS_SEVERAL = 1 << 15, /* added to Context.sender, which goes on naming the first */
    PATIENCE_STREAKS = 4,
    PATIENCE_MOST = 1 << 16,
    DENSE_REVIEW_MOST = STAMP_ERA / 4 / ENDPOINTS_MAX /* so that somebody notices an era that is half over */
};

typedef struct Route {
    ListLink link; /* in `grown` */
    bool listed;   /* or about to be; set under the lock of routes, and cleared under that of `grown` too */
    uint64_t sends_at_tidying;
    Routes *routes;
    Sender *_Atomic senders;
    Sender *sole; /* NULL in a shared generation */
    Directory *directory;
    uint32_t capacity; /* of the last directory */
    /* A sole sender hands the route over if it has sent so many. If it has not, they are sending at once. */
    uint32_t patience;
    uint64_t generation;
    uint64_t mark;
    OWN_LINE_PAIR _Atomic uint64_t count;
} Route;

/* The routes whose capacity is above the least. This lock is taken before that of routes. */
static struct {
    OWN_LINE Lock lock;
    List routes;
} grown;

typedef enum { CHANGE_ENTER, CHANGE_TO_SOLE, CHANGE_RENEW } Change;

static uint64_t sends_of(const Sender *sender)
{
    return atomic_load_explicit(&sender->sends, memory_order_relaxed);
}

static uint64_t sends_of_others(const Sender *sender)
{
    uint64_t sum = 0;
    for (const Sender *other = sender->route->senders; other; other = other->next)
        sum += other == sender ? 0 : sends_of(other);
    return sum;
}

/* Looking costs the others a cache miss each, so the longer a generation has lasted, the more seldom. */
static void plan_review_locked(Sender *sender, uint64_t others)
{
    const uint64_t interval = size_max(sender->route->patience, sends_of(sender) - sender->sends_at_start);
    sender->review_at = sends_of(sender) +
                        size_min(interval, sender->mark == STAMP_DENSE ? DENSE_REVIEW_MOST : PATIENCE_MOST);
    sender->others_seen = others;
}

static void enter_generation_locked(Sender *sender, uint64_t others)
{
    lock_assert_held(&sender->channel->lock);
    const Route *route = sender->route;
    sender->mode = route->directory ? ROUTE_SHARED : route->sole == sender ? ROUTE_SOLE : ROUTE_CLOSED;
    sender->open = ROUTE_CLOSED;
    sender->directory = route->directory;
    sender->sends_at_start = sends_of(sender);
    plan_review_locked(sender, others);
}

/* Above the values of all stamps so far, and below those of the clock from now on. */
static uint64_t next_floor(const Route *route)
{
    const uint64_t last = route->sole ? route->sole->offset + sends_of(route->sole) : route->count;
    if (route->mark != STAMP_CLOCK)
        return stamp_era_start(last) + STAMP_ERA;
    uint64_t now;
    while ((now = stamp_time()) <= last) /* a coarse clock may be behind a count */
        cpu_relax();
    return now;
}

/* One of `sole` and `directory` is NULL. */
static void begin_generation(Route *route, Sender *sole, Directory *directory, uint32_t patience)
{
    uint64_t total = 0;
    for (Sender *sender = route->senders; sender; sender = sender->next)
        lock_acquire(&sender->channel->lock, LOCK_CHANNEL);
    for (Sender *sender = route->senders; sender; sender = sender->next) {
        total += sends_of(sender);
        if (sends_of(sender) != sender->sends_at_start) {
            sender->left_generation = route->generation;
            sender->left_packets = sender->channel->sent;
        }
    }
    route->count = next_floor(route);
    if (sole)
        sole->offset = route->count - sends_of(sole);
    free(route->directory);
    route->generation++;
    route->sole = sole;
    route->directory = directory;
    route->patience = patience;
    for (Sender *sender = route->senders; sender; sender = sender->next)
        enter_generation_locked(sender, total - sends_of(sender));
    for (Sender *sender = route->senders; sender; sender = sender->next)
        lock_release(&sender->channel->lock);
}

static Result begin_shared(Route *route, size_t capacity, uint32_t patience)
{
    Directory *directory = directory_create(capacity);
    if (!directory)
        return RESULT_NO_MEMORY;
    route->capacity = directory->capacity;
    begin_generation(route, NULL, directory, patience);
    return RESULT_OK;
}

static uint32_t least_patience(void)
{
    return (uint32_t)size_min(PATIENCE_STREAKS * (size_t)setting_streak, PATIENCE_MOST);
}

/* For a channel that wants to send while another is the sole one. */
static Result contest(Route *route, Sender *sender)
{
    const uint64_t tenure = route->sole ? sends_of(route->sole) - route->sole->sends_at_start : UINT64_MAX;
    const uint32_t patience = route->patience;
    if (tenure < patience)
        return begin_shared(route, route->capacity, (uint32_t)size_min(2 * (size_t)patience, PATIENCE_MOST));
    const bool ample = tenure / 8 >= patience && patience > least_patience();
    begin_generation(route, sender, NULL, ample ? patience / 2 : patience);
    return RESULT_OK;
}

/* The first sender of a context joins as it was: the sole one, with all of its channel's packets as its own.
 */
static Sender *join(Route *route, const Context *context, Channel *channel, bool first)
{
    Sender *_Atomic *link = &route->senders;
    while (*link && (*link)->channel->endpoint < channel->endpoint)
        link = &(*link)->next;
    if (*link && (*link)->channel == channel)
        return *link;
    Sender *sender = memory_line_pairs(sizeof *sender);
    if (!sender)
        return NULL;
    *sender = (Sender){.context = context->id,
                       .mark = route->mark,
                       .count = &route->count,
                       .route = route,
                       .channel = channel,
                       .next = *link};
    lock_acquire(&channel->lock, LOCK_CHANNEL);
    const bool listed = map_put(&channel->routes, context->id, sender);
    if (listed) {
        *link = sender;
        route->sole = first ? sender : route->sole;
        enter_generation_locked(sender, sends_of_others(sender));
        sender->sends = first ? channel->sent : 0;
    }
    lock_release(&channel->lock);
    if (listed)
        return sender;
    free(sender);
    return NULL;
}

/* A channel that the first sender opens later finds SENDERS_SEVERAL before it carries a message. */
static Route *route_of(Routes *routes, const Context *context, const Peer *peer)
{
    Route *route = map_find(&routes->by_peer, (uint64_t)peer->number);
    if (route || !(route = memory_line_pairs(sizeof *route)))
        return route;
    route->routes = routes;
    route->capacity = DIRECTORY_LEAST;
    route->patience = least_patience();
    route->mark = !context->ordered ? 0 : peer->local ? STAMP_CLOCK : STAMP_DENSE;
    Channel *first = endpoint_table_get(&peer->channels, context->sender & ~SENDERS_SEVERAL);
    if (map_put(&routes->by_peer, (uint64_t)peer->number, route) &&
        (!first || join(route, context, first, true)))
        return route;
    map_remove(&routes->by_peer, (uint64_t)peer->number);
    free(route);
    return NULL;
}

static Routes *routes_of(Context *context)
{
    Routes *routes = context->routes, *earlier = NULL;
    if (routes || !(routes = memory_lines(sizeof *routes)))
        return routes;
    if (atomic_compare_exchange_strong(&context->routes, &earlier, routes))
        return routes;
    free(routes);
    return earlier;
}

static size_t renewed_capacity(const Route *route)
{
    uint64_t sends = 0;
    for (const Sender *sender = route->senders; sender; sender = sender->next)
        sends += sends_of(sender) - sender->sends_at_start;
    const bool grows = route->capacity < DIRECTORY_FOR_ANY_USE || sends > 2 * (uint64_t)route->capacity;
    return grows ? directory_grown(route->capacity) : route->capacity;
}

/* Any change but CHANGE_ENTER is dropped if the generation that it was meant for is over. */
static COLD Result change_route(Context *context, Channel *own, Change change, uint64_t generation)
{
    Routes *routes = routes_of(context);
    if (!routes)
        return RESULT_NO_MEMORY;
    lock_acquire(&routes->lock, LOCK_ROUTES);
    Route *route = route_of(routes, context, own->peer);
    Sender *sender = route ? join(route, context, own, false) : NULL;
    Result result = sender ? RESULT_OK : RESULT_NO_MEMORY;
    if (sender && change == CHANGE_ENTER && !route->directory && route->sole != sender)
        result = contest(route, sender);
    else if (sender && change == CHANGE_TO_SOLE && route->generation == generation)
        begin_generation(route, sender, NULL, route->patience);
    else if (sender && change == CHANGE_RENEW && route->generation == generation)
        result = begin_shared(route, renewed_capacity(route), route->patience);
    const bool has_grown = route && !route->listed && route->capacity > DIRECTORY_LEAST;
    if (has_grown)
        route->listed = true;
    lock_release(&routes->lock);
    if (has_grown) {
        lock_acquire(&grown.lock, LOCK_ROUTES);
        list_push(&grown.routes, &route->link);
        lock_release(&grown.lock);
    }
    return result;
}

/* A route keeps a large directory for as long as it sends a message for each entry between tidyings. */
static void shrink_if_little_used_locked(Route *route)
{
    lock_assert_held(&route->routes->lock);
    const uint64_t sends = sends_of(route->senders) + sends_of_others(route->senders);
    const uint32_t capacity = route->capacity;
    const bool little_used = sends - route->sends_at_tidying < capacity;
    route->sends_at_tidying = sends;
    if (little_used && !route->directory)
        route->capacity = DIRECTORY_LEAST;
    else if (little_used && begin_shared(route, DIRECTORY_LEAST, route->patience) == RESULT_OK)
        memory_note_freed(capacity * sizeof(DirectoryEntry));
}

static bool tidy(void)
{
    lock_acquire(&grown.lock, LOCK_ROUTES);
    for (ListLink *link = grown.routes.first; link; link = link->next) {
        Route *route = CONTAINER_OF(link, Route, link);
        lock_acquire(&route->routes->lock, LOCK_ROUTES);
        shrink_if_little_used_locked(route);
        route->listed = route->capacity > DIRECTORY_LEAST;
        if (!route->listed)
            list_remove(link);
        lock_release(&route->routes->lock);
    }
    const bool more = grown.routes.first;
    lock_release(&grown.lock);
    return more;
}

void routes_start(void)
{
    progress_add_tidier(tidy);
}

static Result put_fences_locked(Sender *sender)
{
    for (const Sender *other = sender->route->senders; other; other = other->next) {
        if (other == sender || !other->left_packets || other->left_generation < sender->fenced_generation)
            continue;
        const Result result = fence_send_locked(sender->channel, other->channel, other->left_packets);
        if (result != RESULT_OK)
            return result;
    }
    sender->fenced_generation = sender->route->generation;
    sender->open = sender->mode;
    return RESULT_OK;
}

/* Returns whether the generation may go on. */
static bool review_locked(Sender *sender, Change *change)
{
    const uint64_t others = sends_of_others(sender);
    *change = others == sender->others_seen ? CHANGE_TO_SOLE : CHANGE_RENEW;
    plan_review_locked(sender, others);
    return *change != CHANGE_TO_SOLE &&
           (sender->mark != STAMP_DENSE || *sender->count % STAMP_ERA < STAMP_ERA / 2);
}

static Sender *sender_of_locked(Channel *channel, uint64_t context)
{
    lock_assert_held(&channel->lock);
    Sender *sender = channel->recent_route;
    if (sender && sender->context == context)
        return sender;
    return channel->recent_route = map_find(&channel->routes, context);
}

static void take_over(Sender *taker, Sender *owner, DirectoryEntry *entry, uint64_t generation)
{
    Channel *own = taker->channel, *other = owner->channel;
    lock_acquire(&(own->endpoint < other->endpoint ? own : other)->lock, LOCK_CHANNEL);
    lock_acquire(&(own->endpoint < other->endpoint ? other : own)->lock, LOCK_CHANNEL);
    if (taker->route->generation == generation && directory_owner(entry) == other->endpoint &&
        fence_send_locked(own, other, other->sent) == RESULT_OK)
        directory_hand_over(entry, own->endpoint, 0);
    lock_release(&own->lock);
    lock_release(&other->lock);
}

/* Leaves the lock of the thread's own channel for that of the tag's owner. Returns whether the message may go
 * there; if not, nothing is locked. An entry lasts as long as its generation. */
static bool borrow(Sender *sender, DirectoryEntry *entry, bool *may_take, Departure *departure)
{
    const uint64_t generation = sender->route->generation;
    Channel *other = endpoint_table_get(&sender->channel->peer->channels, directory_owner(entry));
    sender->sends++; /* so that the owner does not take itself for alone */
    lock_release(&sender->channel->lock);
    lock_acquire(&other->lock, LOCK_CHANNEL);
    Sender *owner = sender_of_locked(other, sender->context);
    const bool bound = sender->route->generation == generation && directory_owner(entry) == other->endpoint;
    if (bound && (++entry->streak < setting_streak || !*may_take)) {
        *departure = (Departure){other, owner};
        return true;
    }
    lock_release(&other->lock);
    if (bound)
        take_over(sender, owner, entry, generation);
    *may_take &= !bound;
    return false;
}

static bool is_only_sender(Context *context, unsigned endpoint)
{
    uint16_t first = context->sender;
    if (first == ENDPOINT_NONE &&
        atomic_compare_exchange_strong(&context->sender, &first, (uint16_t)endpoint))
        return true;
    if (first != endpoint && !(first & SENDERS_SEVERAL))
        context->sender = first | SENDERS_SEVERAL;
    return first == endpoint;
}

NOINLINE Result route_enter_slowly(Context *context, int tag, Departure *departure)
{
    Channel *own = departure->channel;
    for (bool may_take = true;; lock_acquire(&own->lock, LOCK_CHANNEL)) {
        departure->sender = NULL;
        if (is_only_sender(context, own->endpoint))
            return RESULT_OK;
        Sender *sender = departure->sender = sender_of_locked(own, context->id);
        Result result = sender && sender->open != sender->mode ? put_fences_locked(sender) : RESULT_OK;
        const RouteMode mode = sender ? sender->open : ROUTE_CLOSED;
        if (mode == ROUTE_SOLE)
            return RESULT_OK;
        Change change = CHANGE_ENTER;
        if (mode == ROUTE_SHARED &&
            (sends_of(sender) < sender->review_at || review_locked(sender, &change))) {
            DirectoryEntry *entry = directory_claim(sender->directory, address_of(0, tag), own->endpoint, 0);
            if (entry && directory_owner(entry) == own->endpoint) {
                if (entry->streak)
                    entry->streak = 0;
                return RESULT_OK;
            }
            if (entry && borrow(sender, entry, &may_take, departure))
                return RESULT_OK;
            if (entry)
                continue;
            change = CHANGE_RENEW;
        }
        const uint64_t generation = sender ? sender->route->generation : 0;
        lock_release(&own->lock);
        if (result != RESULT_OK || (result = change_route(context, own, change, generation)) != RESULT_OK)
            return result;
    }
}

static void route_close(Route *route)
{
    lock_acquire(&grown.lock, LOCK_ROUTES);
    if (route->listed)
        list_remove(&route->link);
    lock_release(&grown.lock);
    for (Sender *sender = route->senders, *next; sender; sender = next) {
        next = sender->next;
        Channel *channel = sender->channel;
        lock_acquire(&channel->lock, LOCK_CHANNEL);
        map_remove(&channel->routes, sender->context);
        if (!channel->routes.count)
            map_clear(&channel->routes);
        channel->recent_route = NULL;
        lock_release(&channel->lock);
        free(sender);
    }
    free(route->directory);
    free(route);
}

void routes_close(Context *context)
{
    Routes *routes = atomic_exchange(&context->routes, NULL);
    if (!routes)
        return;
    for (uint32_t i = 0; i < routes->by_peer.capacity; i++)
        if (routes->by_peer.slots[i].value)
            route_close(routes->by_peer.slots[i].value);
    map_clear(&routes->by_peer);
    free(routes);
}

void routes_forget_peer(const Peer *peer)
{
    for (Channel *channel = peer->all_channels; channel; channel = channel->next) {
        while (channel->routes.count) {
            const MapSlot *slot = channel->routes.slots;
            while (!slot->value)
                slot++;
            Route *route = ((Sender *)slot->value)->route;
            /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): one that was closed has left the map */
            lock_acquire(&route->routes->lock, LOCK_ROUTES);
            map_remove(&route->routes->by_peer, (uint64_t)peer->number);
            lock_release(&route->routes->lock);
            route_close(route);
        }
    }
}
