/* Collective accesses, blocking, nonblocking and split alike. One reduction tells every rank where the others
 * access the file. From it all decide alike between two phases and independent accesses, and a continuation,
 * run by whichever thread polls the file's endpoint, does the rest. */
#include "src/io/two_phase.h"

#include "endpoints/base/memory.h"
#include "endpoints/progress/underway.h"
#include "src/coll/coll.h"
#include "src/core/status.h"
#include "src/io/background.h"

typedef struct {
    Operation operation;
    Request *request; /* NULL if nobody waits for it */
    Access access;
    Survey *survey;
    Plan plan;
    char *stored; /* the data as it is in the file, if that is not how it is in memory */
    Independent independent;
    Background background;
    Operation in_background; /* a child that ends with that */
    Client *client;
    Aggregator *aggregator;
    int error;
    int64_t bytes;
} Collective;

static void collective_free(Collective *collective)
{
    object_release(&collective->access.file->object);
    free(collective);
}

static int query(Request *request, MPI_Status *status)
{
    const Collective *collective = request->state;
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, collective->bytes);
    return collective->error;
}

static int release(Request *request)
{
    collective_free(request->state);
    return MPI_SUCCESS;
}

static int raise_error(Request *request, int code, const char *function)
{
    const Collective *collective = request->state;
    return file_raise(collective->access.file, code, function);
}

static const RequestType collective_type = {.name = "a collective file access",
                                            .query = query,
                                            .release = release,
                                            .raise = raise_error,
                                            .must_complete = true};

static Advance complete(Collective *collective)
{
    const Topic topic = context_topic(file_context(collective->access.file));
    free(collective->survey);
    free(collective->plan.ranks);
    free(collective->stored);
    object_release(&collective->access.type->object);
    atomic_fetch_sub(&collective->access.file->pending, 1);
    if (collective->request)
        operation_finish(&collective->request->transfer.operation, RESULT_OK);
    else
        collective_free(collective);
    progress_wake(topic); /* for file_enter_collective */
    return ADVANCE_FINISHED;
}

static bool needs_program(const Collective *collective)
{
    return access_calls_user(&collective->access) && !thread_may_call_user();
}

static void start_two_phases(Collective *collective)
{
    const Access *access = &collective->access;
    const Buffer data =
        collective->stored ? buffer_of_bytes(collective->stored, access->size) : access->buffer;
    if (collective->stored && access->writing)
        collective->error = conversion_encode(&access->conversion, 0, access->size, collective->stored);
    collective->client = client_new(&collective->plan, access, collective->error ? NULL : &data);
    collective->aggregator = aggregator_new(&collective->plan);
}

static int finish_two_phases(Collective *collective)
{
    const Access *access = &collective->access;
    int64_t moved;
    const int number = client_finish(collective->client, &moved);
    aggregator_free(collective->aggregator);
    if (collective->error)
        return collective->error;
    int error = MPI_SUCCESS;
    if (!collective->stored)
        collective->bytes = moved;
    else if (!access->writing)
        error = conversion_decode(&access->conversion, 0, moved, collective->stored);
    if (collective->stored && !error)
        error = conversion_native_size(&access->conversion, moved, &collective->bytes);
    return number ? storage_error(number, access->writing ? "write" : "read", access->file->name) : error;
}

static Advance advance_two_phases(Operation *operation)
{
    Collective *collective = CONTAINER_OF(operation, Collective, operation);
    const Advance client = client_advance(collective->client);
    const Advance aggregator =
        collective->aggregator ? aggregator_advance(collective->aggregator) : ADVANCE_FINISHED;
    if (client == ADVANCE_MOVED)
        return ADVANCE_MOVED;
    if (aggregator != ADVANCE_FINISHED)
        return aggregator;
    if (client != ADVANCE_FINISHED)
        return client;
    if (needs_program(collective))
        return operation_leave_to_program(operation);
    collective->error = finish_two_phases(collective);
    return complete(collective);
}

static Advance advance_independently(Operation *operation)
{
    Collective *collective = CONTAINER_OF(operation, Collective, operation);
    if (needs_program(collective))
        return operation_leave_to_program(operation);
    if (!independent_try(&collective->independent, &collective->bytes))
        return ADVANCE_BUSY;
    collective->error = collective->independent.error;
    return complete(collective);
}

static Advance await_background(Operation *operation)
{
    Collective *collective = CONTAINER_OF(operation, Collective, operation);
    if (!operation_done(&collective->in_background))
        return ADVANCE_PARKED;
    collective->bytes = collective->background.bytes;
    collective->error = background_take_error(&collective->background);
    return complete(collective);
}

/* A thread that waits in a blocking call has nothing better to do, but the helper thread has. */
static bool start_in_background(Collective *collective)
{
    if ((collective->access.blocking && !thread_is_helper) || !background_suits(&collective->access))
        return false;
    collective->background =
        (Background){.access = &collective->access, .operation = &collective->in_background};
    operation_start_for(&collective->in_background, &collective->operation);
    return background_start(&collective->background);
}

static Advance choose_method(Operation *operation)
{
    Collective *collective = CONTAINER_OF(operation, Collective, operation);
    if (collective->error)
        return complete(collective);
    if (collective->access.writing && needs_program(collective))
        return operation_leave_to_program(operation);
    if (plan_make(&collective->plan, collective->survey)) {
        start_two_phases(collective);
        operation->continuation = advance_two_phases;
    } else if (start_in_background(collective)) {
        operation->continuation = await_background;
    } else {
        independent_start(&collective->independent, &collective->access);
        operation->continuation = advance_independently;
    }
    return operation->continuation(operation);
}

static Advance surveyed(Operation *operation)
{
    operation_drive(operation, choose_method);
    return ADVANCE_FINISHED;
}

/* Two phases take converted data whole. Without room for it, this rank refuses them. */
static bool reserve_stored(Collective *collective)
{
    const Access *access = &collective->access;
    return !access_converts(access) || (collective->stored = memory_alloc(access->size));
}

/* The other ranks are already counting on this one, so it waits for the little memory that it needs. */
static Collective *collective_new(const Access *access, bool awaited)
{
    File *file = access->file;
    const int tag = (int)(atomic_fetch_add(&file->collectives, 1) % (1U << 29)) * 2;
    Collective *collective = memory_alloc_or_wait(sizeof *collective);
    *collective = (Collective){.operation.continuation = surveyed,
                               .access = *access,
                               .plan = {.file = file,
                                        .parent = &collective->operation,
                                        .writing = access->writing,
                                        .order_tag = tag,
                                        .reply_tag = tag + 1}};
    operation_start(&collective->operation);
    object_retain(&file->object);
    object_retain(&access->type->object);
    atomic_fetch_add(&file->pending, 1);
    if (!awaited)
        return collective;
    for (unsigned attempts = 0; !(collective->request = request_new(&collective_type, NULL, NULL));)
        memory_wait(&attempts);
    collective->request->state = collective;
    operation_start(&collective->request->transfer.operation);
    return collective;
}

void collective_start(const Access *access, MPI_Request *handle)
{
    Comm *comm = access->file->comm;
    Collective *collective = collective_new(access, handle);
    if (handle)
        *handle = request_handle(collective->request);
    const size_t size = sizeof(Survey) + comm->size * sizeof(Share);
    collective->survey = memory_lines_or_wait(size);
    plan_fill_survey(collective->survey, access, handle && reserve_stored(collective));
    const int error =
        coll_start_allreduce_int64(comm, (int64_t *)collective->survey, (int)(size / sizeof(int64_t)),
                                   MPI_MAX, &collective->operation, &collective->error);
    if (error) {
        collective->error = error;
        surveyed(&collective->operation);
    }
}
