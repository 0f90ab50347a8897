/* Ports: opening them, posting operations or queueing them, and collecting completions. port.h says which
 * threads enter. */
#include "endpoints/net/port.h"

#include "endpoints/base/memory.h"
#include "endpoints/net/service.h"
#include "endpoints/settings.h"

enum { POOL_MAX = 16 };

Port ports[ENDPOINTS_MAX];
_Atomic EndpointSet net_open_ports;
static _Atomic uint64_t refusal_period;

void net_refuse_every(uint64_t period)
{
    atomic_store_explicit(&refusal_period, period, memory_order_relaxed);
}

static Frame *frame_create(OperationKind kind, size_t capacity)
{
    Frame *frame = memory_alloc(sizeof *frame + capacity);
    if (frame)
        frame->operation = (Operation){.kind = kind, .data = frame->bytes, .capacity = capacity};
    return frame;
}

static void frame_destroy(Operation *frame)
{
    if (frame->registration)
        network.transport->release(frame);
    free(frame);
}

Frame *port_frame_locked(Port *port, size_t size)
{
    const bool large = size > (size_t)setting_net_batch_bytes;
    FramePool *pool = &port->pools[large];
    Operation *frame = pool->first;
    if (!frame)
        return frame_create(OPERATION_FRAME_SEND, large ? FRAME_MAX : (size_t)setting_net_batch_bytes);
    pool->first = frame->next;
    pool->count--;
    return CONTAINER_OF(frame, Frame, operation);
}

static void frame_retire_locked(Port *port, Operation *frame)
{
    frame->route->held_bytes -= frame->capacity;
    port->unsent--;
    FramePool *pool = &port->pools[frame->capacity > (size_t)setting_net_batch_bytes];
    if (pool->count == POOL_MAX) {
        frame_destroy(frame);
        return;
    }
    frame->next = pool->first;
    pool->first = frame;
    pool->count++;
}

static bool is_receive(const Operation *operation)
{
    return operation->kind == OPERATION_FRAME_RECEIVE || operation->kind == OPERATION_BULK_RECEIVE;
}

static void set_aside_locked(Port *port, const CqEntry *entry)
{
    for (unsigned attempts = 0; !cq_ring_push_spsc(port->ring, entry);)
        memory_wait(&attempts);
    port->ring_filled = true;
    helper_nudge();
}

/* Ends an operation that the transport would not take, or that has nobody to go to. */
static COLD void abandon_locked(Port *port, Operation *operation, const char *cause)
{
    if (is_receive(operation))
        result_fatal("a receive cannot be posted to the network: %s", cause);
    const bool frame = operation->kind == OPERATION_FRAME_SEND;
    if (frame ? !operation->expendable : !task_is_probe(operation->task))
        contact_fail(operation->route->contact, cause, !frame);
    if (frame) {
        frame_retire_locked(port, operation);
    } else {
        port->unsent--;
        set_aside_locked(port, &(CqEntry){.context = operation, .error = -1});
    }
}

static bool route_connect_locked(Port *port, Route *route)
{
    /* Pairs with the release in contact.c. */
    const Address *address =
        atomic_load_explicit(&route->contact->addresses[route->remote], memory_order_acquire);
    if (!address)
        return false;
    if (network.transport->connect(port->wire, address, &route->destination) != RESULT_OK) {
        contact_fail(route->contact, result_cause(), true);
        return false;
    }
    route->connected = true;
    return true;
}

/* Returns false if the operation has to wait. */
static bool try_post_locked(Port *port, Operation *operation)
{
    Route *route = operation->route;
    if (route->contact) {
        if (UNLIKELY(contact_is_gone(route->contact))) {
            abandon_locked(port, operation, "it has left the job");
            return true;
        }
        if (UNLIKELY(!route->connected) && !route_connect_locked(port, route))
            return false;
        if (UNLIKELY(!route->proven) && !operation->expendable) {
            greeting_send_locked(port, route,
                                 atomic_load_explicit(&refusal_period, memory_order_relaxed) > 1);
            return false;
        }
        if (route->in_flight >= setting_net_queue_depth)
            return false;
    }
    const uint64_t period = atomic_load_explicit(&refusal_period, memory_order_relaxed);
    if (UNLIKELY(period > 1) && ++route->posts % period == 0)
        return false;
    const Result result = network.transport->post(port->wire, &route->destination, operation);
    if (UNLIKELY(result == RESULT_RETRY))
        return false;
    if (UNLIKELY(result != RESULT_OK)) {
        abandon_locked(port, operation, result_cause());
    } else if (operation->witness) {
        port->unsent--;
        task_drop_piece_locked(operation);
    } else if (route->contact) {
        route->in_flight++;
    }
    return true;
}

/* Reads the completion queue. Sent frames end here; what needs the endpoint's lock is left in `entries`. */
static unsigned collect_locked(Port *port, CqEntry entries[WIRE_POLL_MAX], bool *happened)
{
    const unsigned count = network.transport->poll(port->wire, entries);
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++) {
        Operation *operation = entries[i].context;
        const OperationKind kind = operation->kind;
        if (UNLIKELY(entries[i].error) && !operation->expendable &&
            (kind == OPERATION_FRAME_SEND || kind == OPERATION_WITNESS))
            contact_fail(operation->route->contact, network.transport->describe(entries[i].error),
                         kind == OPERATION_WITNESS);
        if (kind == OPERATION_WITNESS)
            continue;
        if (!is_receive(operation))
            operation->route->in_flight--;
        if (kind == OPERATION_FRAME_SEND) {
            frame_retire_locked(port, operation);
            continue;
        }
        port->unsent -= !is_receive(operation);
        entries[kept++] = entries[i];
    }
    *happened |= count > 0;
    return kept;
}

static bool retry_backlogs_locked(Port *port)
{
    bool moved = false;
    for (Route **link = &port->waiting; *link;) {
        Route *route = *link;
        while (route->backlog.first) {
            Operation *next = route->backlog.first->next; /* posting may free the operation */
            if (!try_post_locked(port, route->backlog.first))
                break;
            route->backlog.first = next;
            route->stuck_rounds = 0;
            moved = true;
        }
        if (route->backlog.first)
            link = &route->next_waiting;
        else
            *link = route->next_waiting;
    }
    return moved;
}

/* For a thread that cannot run handlers. Unless it read the completion queue too, two processes that only
 * send would fill each other's queues and stop. */
bool port_make_room_locked(Port *port)
{
    CqEntry entries[WIRE_POLL_MAX];
    bool happened = false;
    const unsigned count = collect_locked(port, entries, &happened);
    for (unsigned i = 0; i < count; i++)
        set_aside_locked(port, &entries[i]);
    atomic_fetch_add_explicit(&port->buffered, count, memory_order_relaxed);
    return retry_backlogs_locked(port) || happened;
}

void port_submit_locked(Port *port, Operation *operation)
{
    Route *route = operation->route;
    const bool sending = !is_receive(operation);
    port->unsent += sending;
    if (LIKELY(!route->backlog.first)) {
        if (LIKELY(try_post_locked(port, operation)))
            return;
        route->next_waiting = port->waiting;
        port->waiting = route;
    }
    queue_push(&route->backlog, operation);
    if (sending)
        port_make_room_locked(port);
    helper_nudge();
}

static void address_frame_locked(const Port *port, Route *route, Frame *frame, FrameKind kind)
{
    *(FrameHeader *)frame->operation.data = (FrameHeader){
        .secret = route->contact->card.secret,
        .job = network.name.job,
        .rank = network.name.rank,
        .sequence = kind == FRAME_PACKETS ? route->sequence++ : 0,
        .port = port->index,
        .kind = kind,
    };
    frame->operation.route = route;
    route->held_bytes += frame->operation.capacity;
}

void port_send_frame_locked(Port *port, Route *route, Frame *frame, FrameKind kind)
{
    address_frame_locked(port, route, frame, kind);
    frame->operation.expendable = false;
    port_submit_locked(port, &frame->operation);
}

bool port_try_greeting_locked(Port *port, Route *route, Frame *frame)
{
    address_frame_locked(port, route, frame, FRAME_CONTROL);
    frame->operation.expendable = true;
    port->unsent++;
    if (try_post_locked(port, &frame->operation))
        return true;
    frame_retire_locked(port, &frame->operation);
    return false;
}

Route *port_route_locked(Port *port, Contact *contact, unsigned remote)
{
    const uint64_t key = port_pair_key(contact->number, remote);
    Route *route = map_find(&port->routes, key);
    if (!route) {
        route = memory_lines_or_wait(sizeof *route);
        route->contact = contact;
        route->remote = remote;
        route->proven = !network.abilities.crossings;
        route->witness = (Operation){.kind = OPERATION_WITNESS, .route = route};
        map_put_or_wait(&port->routes, key, route);
    }
    return route;
}

Route *port_route(Port *port, Contact *contact, unsigned remote)
{
    contact_ask_for_port(contact, remote);
    lock_acquire(&port->lock, LOCK_PORT);
    Route *route = port_route_locked(port, contact, remote);
    lock_release(&port->lock);
    return route;
}

/* Returns whether a packet was delivered. */
static bool handle_locked(Port *port, Endpoint *endpoint, const CqEntry *entry)
{
    Operation *operation = entry->context;
    if (operation->kind != OPERATION_FRAME_RECEIVE) {
        task_finish_piece_locked(port, endpoint, operation, entry->error);
        return false;
    }
    /* Anyone can make a receive fail, so that is no reason to end the job: the watch finds real losses. */
    const bool delivered =
        frame_receive_locked(port, endpoint, operation->data, entry->error ? 0 : entry->length);
    lock_acquire(&port->lock, LOCK_PORT);
    port_submit_locked(port, operation);
    lock_release(&port->lock);
    return delivered;
}

bool net_poll_locked(Endpoint *endpoint)
{
    Port *port = &ports[endpoint_index(endpoint)];
    bool happened = batches_flush(port);
    if (!lock_try(&port->lock, LOCK_PORT))
        return true;

    /* Reading a counter makes progress too, and what that leaves in the queue has no descriptor. */
    if (UNLIKELY(port->one_sided.counted_released != port->one_sided.counted_finished))
        happened |= one_sided_count_locked(port);

    /* What was set aside is older than anything in the queue, so it goes first. */
    const bool buffered = port->ring_filled;
    port->ring_filled = false;
    CqEntry entries[WIRE_POLL_MAX];
    const unsigned count = buffered ? 0 : collect_locked(port, entries, &happened);
    if (UNLIKELY(port->waiting))
        happened |= retry_backlogs_locked(port);
    lock_release(&port->lock);

    bool delivered = false;
    for (unsigned i = 0; i < count; i++)
        delivered |= handle_locked(port, endpoint, &entries[i]);
    for (CqEntry entry; buffered && cq_ring_pop_spsc(port->ring, &entry);)
        delivered |= handle_locked(port, endpoint, &entry);
    if (delivered)
        progress_wake((EndpointSet)1 << port->index);
    if (happened || buffered)
        helper_remind(); /* this thread may leave with completions still in the queue */
    return happened || buffered;
}

int net_prepare_sleep(unsigned endpoint)
{
    Port *port = &ports[endpoint];
    lock_acquire(&port->lock, LOCK_PORT);
    const bool busy = port->waiting || port->ring_filled || atomic_load(&port->batching);
    /* Reading the queue may have moved the counter on since it was read, and no descriptor would say so. */
    const bool counting = port->one_sided.counted_released != port->one_sided.counted_finished;
    const int descriptor = busy || counting ? WIRE_BUSY : network.transport->prepare_sleep(port->wire);
    const bool sending = port->unsent || port->one_sided.in_flight;
    lock_release(&port->lock);
    return descriptor == WIRE_NO_DESCRIPTOR && sending ? WIRE_BUSY : descriptor;
}

bool net_drained(void)
{
    bool drained = true;
    for (EndpointSet open = atomic_load(&net_open_ports); open && drained; open &= open - 1) {
        Port *port = &ports[__builtin_ctzll(open)];
        batches_flush(port);
        lock_acquire(&port->lock, LOCK_PORT);
        drained = !port->unsent && !atomic_load(&port->batching);
        lock_release(&port->lock);
    }
    return drained;
}

uint64_t net_buffered_completions(unsigned endpoint)
{
    return atomic_load_explicit(&ports[endpoint].buffered, memory_order_relaxed);
}

static Result open_locked(Port *port, unsigned index)
{
    Wire *wire;
    const Result result = network.transport->open(index, &wire, &port->address);
    if (result != RESULT_OK)
        return result;
    port->index = index;
    port->wire = wire;

    unsigned entries = 2, attempts = 0;
    while (entries < setting_net_ring_entries)
        entries *= 2;
    while (!(port->ring = cq_ring_create(entries)))
        memory_wait(&attempts);

    port->buffers = memory_alloc_or_wait((size_t)setting_net_receive_buffers * sizeof *port->buffers);
    for (int i = 0; i < setting_net_receive_buffers; i++) {
        for (attempts = 0; !(port->buffers[i] = frame_create(OPERATION_FRAME_RECEIVE, FRAME_MAX));)
            memory_wait(&attempts);
        Operation *receive = &port->buffers[i]->operation;
        receive->size = FRAME_MAX;
        receive->route = &port->arrivals;
        port_submit_locked(port, receive);
    }
    return RESULT_OK;
}

Result port_open(unsigned index)
{
    Port *port = &ports[index];
    lock_acquire(&port->lock, LOCK_PORT);
    const Result result = port->wire ? RESULT_OK : open_locked(port, index);
    lock_release(&port->lock);
    return result;
}

Port *port_get(unsigned index)
{
    const EndpointSet bit = (EndpointSet)1 << index;
    if (UNLIKELY(!(atomic_load_explicit(&net_open_ports, memory_order_acquire) & bit))) {
        if (port_open(index) != RESULT_OK)
            result_fatal("endpoint %u cannot be opened on the network: %s", index, result_cause());
        atomic_fetch_or(&net_open_ports, bit);
        helper_kick();
    }
    return &ports[index];
}

static void backlog_free(Queue *backlog)
{
    for (Operation *operation; (operation = queue_pop(backlog));) {
        if (operation->kind == OPERATION_FRAME_SEND)
            frame_destroy(operation);
        else if (operation->task)
            task_drop_piece_locked(operation);
    }
}

/* No other thread is left. Memory is freed only after the wire has let go of it, but registrations have to
 * go before the wire does. */
void port_close(Port *port)
{
    if (!port->wire)
        return;
    backlog_free(&port->arrivals.backlog);
    for (uint32_t i = 0; i < port->routes.capacity; i++) {
        Route *route = port->routes.slots[i].value;
        if (route)
            backlog_free(&route->backlog);
    }
    for (unsigned i = 0; i < COUNT_OF(port->pools); i++)
        backlog_free(&(Queue){.first = port->pools[i].first});
    for (int i = 0; i < setting_net_receive_buffers; i++) {
        if (port->buffers[i]->operation.registration)
            network.transport->release(&port->buffers[i]->operation);
    }
    network.transport->close(port->wire);

    for (int i = 0; i < setting_net_receive_buffers; i++)
        free(port->buffers[i]);
    free(port->buffers);
    for (uint32_t i = 0; i < port->routes.capacity; i++)
        free(port->routes.slots[i].value);
    map_clear(&port->routes);
    sources_free(port);
    cq_ring_destroy(port->ring);
    memset(port, 0, sizeof *port);
}
