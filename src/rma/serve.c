/* Carries out the batches that arrive for a window. Packet handlers enter, on any endpoint and for several
 * streams at once. A stream's state has a lock of its own, which is taken before the service's.
 *
 * The rank's lock goes to origins in the order of their requests, but for passing (passing.h). The batches of
 * a stream that waits are held, and flow control at the origin bounds them. The handler that frees the lock
 * carries them out. A suspended request (gate.c) keeps its place, but is not granted. */
#include "src/rma/serve.h"

#include "endpoints/base/checker.h"
#include "endpoints/base/clock.h"
#include "endpoints/base/memory.h"
#include "locks/sanitizer.h"
#include "src/rma/channels.h"
#include "src/rma/passing.h"
#include "src/rma/range.h"
#include "src/rma/table.h"
#include "src/rma/update.h"

typedef struct {
    Opening opening;
    char *description;
    size_t described, moved;
    Datatype *type;
    bool located; /* one of the next two is set */
    Buffer place;
    Fault fault;
    Span span; /* of `place` */
} LongAccess;

typedef struct HeldBatch {
    struct HeldBatch *next;
    size_t size;
    Batch batch; /* followed by its steps */
} HeldBatch;

/* The target's end of one stream. */
typedef struct Inflow {
    /* Fixed. */
    Channel *answers;
    struct Inflow *next;

    /* Guarded by the lock. */
    Lock lock;
    Map accesses;            /* the long ones, by token */
    HeldBatch *first, *last; /* while it waits for the rank's lock, which the first requests */

    /* Guarded by the service's lock. */
    bool exclusive; /* it waits for an exclusive lock */
    bool suspended;
    struct Inflow *next_waiting;
} Inflow;

struct Service {
    /* Guarded by the lock, as is adding to the tables. */
    Lock lock;
    int holders; /* -1 for an exclusive one */
    Inflow *first_waiting, *last_waiting;
    uint64_t blocked_since; /* when the first came to be so */
    Inflow *all_inflows;

    OWN_LINE int size;
    StreamTable *_Atomic origins[]; /* by rank; each is made on first use */
};

/* One batch on its way through. */
typedef struct {
    Win *win;
    Map *accesses;
    char *fetched;
    size_t fetched_size;
    Fault fault;
} Job;

Service *service_new(const Win *win)
{
    Service *service = memory_lines(sizeof *service + (size_t)win->size * sizeof *service->origins);
    if (service)
        service->size = win->size;
    return service;
}

static void access_free(LongAccess *access)
{
    if (access->type)
        datatype_discard(access->type);
    free(access->description);
    free(access);
}

/* Only an origin that broke off leaves accesses and batches behind. */
static void inflow_free(Inflow *inflow)
{
    for (uint32_t i = 0; i < inflow->accesses.capacity; i++)
        if (inflow->accesses.slots[i].value)
            access_free(inflow->accesses.slots[i].value);
    map_clear(&inflow->accesses);
    for (HeldBatch *held; (held = inflow->first); free(held))
        inflow->first = held->next;
    free(inflow);
}

void service_free(Service *service)
{
    for (Inflow *inflow; (inflow = service->all_inflows); inflow_free(inflow))
        service->all_inflows = inflow->next;
    for (int rank = 0; rank < service->size; rank++) {
        if (service->origins[rank])
            table_free(service->origins[rank]);
        free(service->origins[rank]);
    }
    free(service);
}

/* A stream's batches are handled one at a time, so no two threads make the same inflow. */
static Inflow *inflow_of(const Win *win, const Address *address)
{
    Service *service = win->service;
    StreamTable *_Atomic *origin = &service->origins[address->rank];
    Inflow *inflow = *origin ? table_find(*origin, address->stream) : NULL;
    if (LIKELY(inflow))
        return inflow;
    inflow = memory_lines_or_wait(sizeof *inflow);
    inflow->answers = stream_answer_channel(peer_get(comm_peer(win->comm, address->rank)), address->stream);
    lock_acquire(&service->lock, LOCK_LEAF);
    if (!*origin)
        *origin = memory_lines_or_wait(sizeof(StreamTable));
    table_put(*origin, address->stream, inflow);
    inflow->next = service->all_inflows;
    service->all_inflows = inflow;
    lock_release(&service->lock);
    return inflow;
}

static uint64_t token_of(const Step *step)
{
    return (uint32_t)step->place;
}

/* Once its type is known. */
static bool locate(Job *job, LongAccess *access)
{
    const Opening *opening = &access->opening;
    const Datatype *type = access->type ? access->type : datatype_predefined(MPI_BYTE);
    if (datatype_check_count(type, opening->count) || opening->size > (uint64_t)(opening->count * type->size))
        return false;
    access->span = range_span(opening->offset, opening->count, type);
    if (range_is_in_window(job->win, opening->offset, opening->count, type))
        access->place = range_buffer(job->win->base, opening->offset, opening->count, type);
    else
        access->fault = (Fault){opening->offset, opening->size};
    access->located = true;
    return true;
}

static bool open_access(Job *job, const Step *step, const Opening *opening)
{
    if (step->size != sizeof *opening || opening->description_size > DESCRIPTION_MAX ||
        opening->done >= opening->size || map_find(job->accesses, token_of(step)))
        return false;
    LongAccess *access = memory_alloc_or_wait(sizeof *access);
    *access = (LongAccess){.opening = *opening, .moved = opening->done};
    map_put_or_wait(job->accesses, token_of(step), access);
    if (!opening->description_size)
        return locate(job, access);
    access->description = memory_alloc_or_wait(opening->description_size);
    return true;
}

static bool describe_access(Job *job, const Step *step, const void *data)
{
    LongAccess *access = map_find(job->accesses, token_of(step));
    if (!access || !access->description || step->size > access->opening.description_size - access->described)
        return false;
    memcpy(access->description + access->described, data, step->size);
    access->described += step->size;
    if (access->described < access->opening.description_size)
        return true;
    int error;
    for (unsigned attempts = 0;
         (error = datatype_unflatten(access->description, access->described, &access->type)) &&
         error_class_of(error) == MPI_ERR_NO_MEM;)
        memory_wait(&attempts);
    free(access->description);
    access->description = NULL;
    return !error && locate(job, access);
}

static void apply(const Job *job, const Step *step, const char *data, const Buffer *place, Span whole,
                  size_t offset, void *old)
{
    if (step->kind == STEP_PUT) {
        buffer_write(place, offset, step->size, data);
    } else if (step->kind == STEP_GET) {
        buffer_read(place, offset, step->size, old);
    } else {
        const Update update = {step->kernel, data, step->kind == STEP_SWAP ? data + step->size : NULL, old};
        const Span span = range_piece(whole, place, offset, step->size);
        const Win *win = job->win;
        update_guarded(guards_of(win->control, win->shape.size, (uint64_t)span.low, (uint64_t)span.size),
                       &update, place, offset, step->size);
    }
}

/* Notes the step's outcome for the answer, and returns room for what it fetches, if anything. */
static void *report(Job *job, const Step *step, Fault fault)
{
    if (!job->fault.size)
        job->fault = fault;
    const size_t room = step_fetches(step);
    if (!room)
        return NULL;
    uint64_t *words = (uint64_t *)(job->fetched + job->fetched_size);
    job->fetched_size += room;
    words[room / sizeof *words - 1] = 0; /* the padding */
    if (fault.size)
        memset(words, 0, room);
    words[0] = fault.size != 0;
    return words + 1;
}

static bool continue_access(Job *job, const Step *step, const char *data)
{
    LongAccess *access = map_find(job->accesses, token_of(step));
    if (!access || !access->located || step->size > access->opening.size - access->moved)
        return false;
    void *old = report(job, step, access->fault);
    if (!access->fault.size)
        apply(job, step, data, &access->place, access->span, access->moved, old);
    access->moved += step->size;
    if (access->moved == access->opening.size)
        access_free(map_remove(job->accesses, token_of(step)));
    return true;
}

static bool is_whole_elements(const Step *step)
{
    const size_t element = op_kernel_size(step->kernel);
    return element && (step->kind == STEP_SWAP ? step->size == element : step->size % element == 0);
}

static bool take_step(Job *job, const Step *step, const char *data)
{
    switch (step->kind) {
    case STEP_OPEN:
        return open_access(job, step, (const Opening *)data);
    case STEP_DESCRIBE:
        return describe_access(job, step, data);
    case STEP_KEY:
        if (step->size == sizeof(NetKey))
            memcpy(report(job, step, (Fault){0}), &job->win->control->key, sizeof(NetKey));
        return step->size == sizeof(NetKey);
    case STEP_PUT:
    case STEP_GET:
        break;
    default:
        if (!is_whole_elements(step))
            return false;
    }
    if (step->continues)
        return continue_access(job, step, data);
    const bool inside = range_bytes_are_in_window(job->win, step->place, step->size);
    void *old = report(job, step, inside ? (Fault){0} : (Fault){step->place, step->size});
    if (inside) {
        const Buffer place =
            buffer_of_bytes((void *)((uintptr_t)job->win->base + (uintptr_t)step->place), step->size);
        apply(job, step, data, &place, (Span){step->place, step->size}, 0, old);
    }
    return true;
}

static bool take_steps(Job *job, const char *next, size_t size)
{
    while (size) {
        const Step *step = (const Step *)next;
        if (size < sizeof *step || step->kind > STEP_DESCRIBE || !step->size || step->size > PIECE_MAX ||
            step_carries(step) > size - sizeof *step ||
            step_fetches(step) > FETCHED_MAX - job->fetched_size ||
            !take_step(job, step, next + sizeof *step))
            return false;
        const size_t room = size_min(size, sizeof *step + step_padded(step_carries(step)));
        next += room;
        size -= room;
    }
    return true;
}

static bool release_rank(Service *service)
{
    lock_acquire(&service->lock, LOCK_LEAF);
    const bool held = service->holders != 0;
    service->holders = service->holders > 0 ? service->holders - 1 : 0;
    lock_release(&service->lock);
    return held;
}

/* The inflow's lock is held, and the batch's lock request, if it has one, has been granted. */
static bool carry_out_locked(Win *win, Inflow *inflow, const Batch *batch, size_t size, char *scratch)
{
    Job job = {win, &inflow->accesses, NULL, 0, {0}};
    job.fetched = scratch;
    sanitizer_acquire(win); /* see window_order_memory */
    if (!take_steps(&job, (const char *)(batch + 1), size - sizeof *batch))
        return false;
    sanitizer_release(win);
    if (batch->address.flags & BATCH_UNLOCK && !release_rank(win->service))
        return false;
    if (batch->address.flags & BATCH_ASKS || job.fetched_size || job.fault.size) {
        const Answer answer = {
            {window_id(win), win->rank, batch->address.stream, 0}, batch->position, job.fault};
        memcheck_define(job.fetched, job.fetched_size); /* a window need not be initialised */
        const Buffer fetched = buffer_of_bytes(job.fetched, job.fetched_size);
        packet_send_or_wait(inflow->answers, PACKET_RMA_ANSWER, &answer, sizeof answer, &fetched, 0,
                            fetched.size, PACKET_NOW);
    }
    return true;
}

static bool try_grant_locked(Service *service, bool exclusive)
{
    if (exclusive ? service->holders != 0 : service->holders < 0)
        return false;
    service->holders = exclusive ? -1 : service->holders + 1;
    return true;
}

/* Whether the rank's lock is granted at once. If not, the inflow has joined the queue. */
static bool request_rank(Service *service, Inflow *inflow, bool exclusive)
{
    lock_acquire(&service->lock, LOCK_LEAF);
    const bool granted = !service->first_waiting && try_grant_locked(service, exclusive);
    if (!granted) {
        inflow->exclusive = exclusive;
        inflow->next_waiting = NULL;
        if (!service->first_waiting)
            service->blocked_since = clock_nanoseconds();
        *(service->first_waiting ? &service->last_waiting->next_waiting : &service->first_waiting) = inflow;
        service->last_waiting = inflow;
    }
    lock_release(&service->lock);
    return granted;
}

/* Takes an inflow out of the queue, if one can have the rank's lock now. */
static Inflow *grant_next(Service *service)
{
    lock_acquire(&service->lock, LOCK_LEAF);
    Inflow *before = NULL, *inflow = service->first_waiting;
    if (inflow && inflow->exclusive && (service->holders > 0 || inflow->suspended) &&
        passing_allowed(service->blocked_since, false))
        for (; inflow && inflow->exclusive; inflow = inflow->next_waiting)
            before = inflow;
    if (inflow && !inflow->suspended && try_grant_locked(service, inflow->exclusive)) {
        inflow->exclusive = false;
        *(before ? &before->next_waiting : &service->first_waiting) = inflow->next_waiting;
        if (!inflow->next_waiting)
            service->last_waiting = before;
        else if (!before)
            service->blocked_since = clock_nanoseconds();
    } else {
        inflow = NULL;
    }
    lock_release(&service->lock);
    return inflow;
}

static void hold_locked(Inflow *inflow, const Batch *batch, size_t size)
{
    HeldBatch *held = memory_alloc_or_wait(offsetof(HeldBatch, batch) + size);
    held->next = NULL;
    held->size = size;
    memcpy((char *)held + offsetof(HeldBatch, batch), batch, size);
    *(inflow->first ? &inflow->last->next : &inflow->first) = held;
    inflow->last = held;
}

/* An origin waits for the answer to its unlock, so none has a second request among its held batches. */
static bool admit_waiting(Win *win, char *scratch)
{
    bool valid = true;
    for (Inflow *inflow; (inflow = grant_next(win->service));) {
        lock_acquire(&inflow->lock, LOCK_HANDLER);
        for (HeldBatch *held; (held = inflow->first); free(held)) {
            inflow->first = held->next;
            valid = valid && carry_out_locked(win, inflow, &held->batch, held->size, scratch);
        }
        lock_release(&inflow->lock);
    }
    return valid;
}

bool service_receive(Win *win, const Batch *batch, size_t size, char *scratch)
{
    const unsigned flags = batch->address.flags;
    Inflow *inflow = inflow_of(win, &batch->address);
    lock_acquire(&inflow->lock, LOCK_HANDLER);
    const bool waits = inflow->first || (flags & (BATCH_LOCK_SHARED | BATCH_LOCK_EXCLUSIVE) &&
                                         !request_rank(win->service, inflow, flags & BATCH_LOCK_EXCLUSIVE));
    if (waits)
        hold_locked(inflow, batch, size);
    const bool valid = waits || carry_out_locked(win, inflow, batch, size, scratch);
    lock_release(&inflow->lock);
    return valid && (!(waits || flags & BATCH_UNLOCK) || admit_waiting(win, scratch));
}

/* Returns false if no exclusive request waits, or if it is in that state already. */
static bool set_suspended(Service *service, Inflow *inflow, bool suspended)
{
    lock_acquire(&service->lock, LOCK_LEAF);
    const bool changes = inflow->exclusive && inflow->suspended != suspended;
    if (changes)
        inflow->suspended = suspended;
    lock_release(&service->lock);
    return changes;
}

void service_suspend(Win *win, const Address *packet)
{
    Inflow *inflow = inflow_of(win, packet);
    const Address answer = {window_id(win), win->rank, packet->stream,
                            set_suspended(win->service, inflow, true) ? GATE_SUSPENDED : GATE_NOT_WAITING};
    packet_send_or_wait(inflow->answers, PACKET_RMA_GATE, &answer, sizeof answer, NULL, 0, 0, PACKET_URGENT);
}

bool service_resume(Win *win, const Address *packet, char *scratch)
{
    return set_suspended(win->service, inflow_of(win, packet), false) && admit_waiting(win, scratch);
}
