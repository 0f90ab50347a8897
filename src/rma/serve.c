/* Carries out the batches that arrive for a window. Only packet handlers enter, so what belongs to an
 * endpoint is guarded by that endpoint's lock. The window's lock belongs to its home endpoint.
 *
 * The lock goes to origins in the order of their requests. The batches of one that waits are kept, and flow
 * control at the origin bounds them.
 *
 * MPI_Win_lock_all requests locks in any order, so two such epochs could each wait behind an exclusive
 * request that waits for the other. Hence one passes an exclusive request unless it began later than all the
 * epochs which that request found. It then waits only for earlier epochs, whatever the skew of the clocks,
 * and later ones cannot starve the request. */
#include "src/rma/serve.h"

#include "endpoints/base/memory.h"
#include "locks/sanitizer.h"
#include "src/rma/range.h"
#include "src/rma/update.h"

typedef struct {
    Opening opening;
    char *description;
    size_t described, moved;
    Datatype *type;
    bool located; /* one of the next two is set */
    Buffer place;
    Fault fault;
} LongAccess;

typedef struct HeldBatch {
    struct HeldBatch *next;
    size_t size;
    Batch batch; /* followed by its steps */
} HeldBatch;

typedef struct Applicant {
    struct Applicant *next;
    HeldBatch *first, *last;
    uint64_t yields_to; /* epochs of MPI_Win_lock_all that began no later; 0 unless it is exclusive */
} Applicant;

struct Service {
    int holders;     /* -1 for an exclusive one */
    uint64_t latest; /* the greatest `began` of any request */
    Applicant *first, *last;
    Map applicants; /* by rank */
    Map accesses[]; /* for each endpoint, the long ones by rank and token */
};

/* One batch on its way through. */
typedef struct {
    Win *win;
    Map *accesses;
    int rank;
    char *fetched;
    size_t fetched_size;
    Fault fault;
} Job;

Service *service_new(void)
{
    return memory_zeroed(1, sizeof(Service) + endpoint_count * sizeof(Map));
}

static void access_free(LongAccess *access)
{
    if (access->type)
        datatype_discard(access->type);
    free(access->description);
    free(access);
}

/* Only an origin that broke off leaves accesses and batches behind. */
void service_free(Service *service)
{
    for (Map *accesses = service->accesses; accesses < service->accesses + endpoint_count; accesses++) {
        for (uint32_t i = 0; i < accesses->capacity; i++)
            if (accesses->slots[i].value)
                access_free(accesses->slots[i].value);
        map_clear(accesses);
    }
    for (Applicant *applicant; (applicant = service->first); free(applicant)) {
        service->first = applicant->next;
        for (HeldBatch *held; (held = applicant->first); free(held))
            applicant->first = held->next;
    }
    map_clear(&service->applicants);
    free(service);
}

static uint64_t access_key(const Job *job, const Step *step)
{
    return (uint64_t)job->rank << 32 | (uint32_t)step->place;
}

/* Once its type is known. */
static bool locate(Job *job, LongAccess *access)
{
    const Opening *opening = &access->opening;
    const Datatype *type = access->type ? access->type : datatype_predefined(MPI_BYTE);
    if (datatype_check_count(type, opening->count) || opening->size > (uint64_t)(opening->count * type->size))
        return false;
    if (range_is_exposed(job->win, opening->offset, opening->count, type))
        access->place = range_buffer(job->win->base, opening->offset, opening->count, type);
    else
        access->fault = (Fault){opening->offset, opening->size};
    access->located = true;
    return true;
}

static bool open_access(Job *job, const Step *step, const Opening *opening)
{
    if (step->size != sizeof *opening || opening->description_size > DESCRIPTION_MAX || !opening->size ||
        map_find(job->accesses, access_key(job, step)))
        return false;
    LongAccess *access = memory_alloc_or_wait(sizeof *access);
    *access = (LongAccess){.opening = *opening};
    map_put_or_wait(job->accesses, access_key(job, step), access);
    if (!opening->description_size)
        return locate(job, access);
    access->description = memory_alloc_or_wait(opening->description_size);
    return true;
}

static bool describe_access(Job *job, const Step *step, const void *data)
{
    LongAccess *access = map_find(job->accesses, access_key(job, step));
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

static void apply(const Job *job, const Step *step, const char *data, const Buffer *place, size_t offset,
                  void *old)
{
    if (step->kind == STEP_PUT) {
        buffer_write(place, offset, step->size, data);
    } else if (step->kind == STEP_GET) {
        buffer_read(place, offset, step->size, old);
    } else {
        const Update update = {step->kernel, data, step->kind == STEP_SWAP ? data + step->size : NULL, old};
        update_guarded(job->win->control, &update, place, offset, step->size);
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
    LongAccess *access = map_find(job->accesses, access_key(job, step));
    if (!access || !access->located || step->size > access->opening.size - access->moved)
        return false;
    void *old = report(job, step, access->fault);
    if (!access->fault.size)
        apply(job, step, data, &access->place, access->moved, old);
    access->moved += step->size;
    if (access->moved == access->opening.size)
        access_free(map_remove(job->accesses, access_key(job, step)));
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
            memcpy(report(job, step, (Fault){0}), &job->win->key, sizeof(NetKey));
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
    const bool inside = range_bytes_are_exposed(job->win, step->place, step->size);
    void *old = report(job, step, inside ? (Fault){0} : (Fault){step->place, step->size});
    if (inside) {
        const Buffer place =
            buffer_of_bytes((void *)((uintptr_t)job->win->base + (uintptr_t)step->place), step->size);
        apply(job, step, data, &place, 0, old);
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
        const size_t room = size_min(size, sizeof *step + wire_padded(step_carries(step)));
        next += room;
        size -= room;
    }
    return true;
}

/* Its lock request, if it has one, has been granted. */
static bool carry_out(Win *win, unsigned endpoint, const Batch *batch, size_t size)
{
    static char *answers[ENDPOINTS_MAX];
    if (!answers[endpoint])
        answers[endpoint] = memory_alloc_or_wait(FETCHED_MAX);
    Service *service = win->service;
    Job job = {win, &service->accesses[endpoint], batch->address.rank, answers[endpoint], 0, {0}};
    sanitizer_acquire(win); /* see window_order_memory */
    if (!take_steps(&job, (const char *)(batch + 1), size - sizeof *batch))
        return false;
    sanitizer_release(win);
    if (batch->address.extra & BATCH_UNLOCK) {
        if (!service->holders)
            return false;
        service->holders = service->holders < 0 ? 0 : service->holders - 1;
    }
    if (batch->address.extra & BATCH_ASKS || job.fetched_size || job.fault.size) {
        const Answer answer = {{window_id(win), win->rank, endpoint}, batch->position, job.fault};
        const Buffer fetched = buffer_of_bytes(job.fetched, job.fetched_size);
        packet_reply(comm_peer(win->comm, job.rank), endpoint, PACKET_RMA_ANSWER, &answer, sizeof answer,
                     &fetched, 0, fetched.size);
    }
    return true;
}

static bool try_grant(Service *service, const Batch *batch)
{
    const bool exclusive = batch->address.extra & BATCH_LOCK_EXCLUSIVE;
    if (exclusive ? service->holders != 0 : service->holders < 0)
        return false;
    service->holders = exclusive ? -1 : service->holders + 1;
    return true;
}

static void hold(Applicant *applicant, const Batch *batch, size_t size)
{
    HeldBatch *held = memory_alloc_or_wait(offsetof(HeldBatch, batch) + size);
    held->next = NULL;
    held->size = size;
    memcpy((char *)held + offsetof(HeldBatch, batch), batch, size);
    *(applicant->first ? &applicant->last->next : &applicant->first) = held;
    applicant->last = held;
}

static Applicant **place_in_queue(Service *service, const Batch *batch)
{
    if (!batch->began && service->first)
        return &service->last->next;
    Applicant **place = &service->first;
    while (*place && (*place)->yields_to < batch->began)
        place = &(*place)->next;
    return place;
}

/* NULL if the lock is granted at once. */
static Applicant *request_lock(Service *service, const Batch *batch)
{
    if (batch->began > service->latest)
        service->latest = batch->began;
    Applicant **place = place_in_queue(service, batch);
    if (place == &service->first && try_grant(service, batch))
        return NULL;
    Applicant *applicant = memory_alloc_or_wait(sizeof *applicant);
    *applicant = (Applicant){.next = *place,
                             .yields_to = batch->address.extra & BATCH_LOCK_EXCLUSIVE ? service->latest : 0};
    *place = applicant;
    if (!applicant->next)
        service->last = applicant;
    map_put_or_wait(&service->applicants, (uint64_t)batch->address.rank, applicant);
    return applicant;
}

/* An origin waits for the answer to its unlock, so none has a second request among its held batches. */
static bool admit_applicants(Win *win, unsigned endpoint)
{
    Service *service = win->service;
    bool valid = true;
    while (service->first && try_grant(service, &service->first->first->batch)) {
        Applicant *applicant = service->first;
        service->first = applicant->next;
        map_remove(&service->applicants, (uint64_t)applicant->first->batch.address.rank);
        for (HeldBatch *held = applicant->first, *next; held; held = next) {
            next = held->next;
            valid = valid && carry_out(win, endpoint, &held->batch, held->size);
            free(held);
        }
        free(applicant);
    }
    return valid;
}

bool service_receive(Win *win, unsigned endpoint, const Batch *batch, size_t size)
{
    Service *service = win->service;
    const bool locks = batch->address.extra & (BATCH_LOCK_SHARED | BATCH_LOCK_EXCLUSIVE);
    if (window_home(win) != (EndpointSet)1 << endpoint)
        return !locks && !(batch->address.extra & BATCH_UNLOCK) && carry_out(win, endpoint, batch, size);

    Applicant *applicant =
        service->first ? map_find(&service->applicants, (uint64_t)batch->address.rank) : NULL;
    if (!applicant && locks)
        applicant = request_lock(service, batch);
    if (applicant) {
        hold(applicant, batch, size);
        return true;
    }
    return carry_out(win, endpoint, batch, size) && admit_applicants(win, endpoint);
}
