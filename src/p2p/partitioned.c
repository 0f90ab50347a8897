/* Partitioned communication. Any thread may enter.
 *
 * MPI_Psend_init sends a plan on PURPOSE_PARTITIONED, which MPI_Precv_init receives; that matches the two.
 * The plan names a context of their own, and cuts the sender's partitions into parts: one each if they are
 * long, and else runs of neighbours. A part travels in ordinary messages whose tag is its number. So each
 * thread sends on its own channel, and the sender never waits for the receiver to start. The receiver posts a
 * receive for each part, whatever its own partitions are. A continuation does that once the plan is there,
 * and completes the request when all the parts are over. It is parked in between, so a pending request costs
 * other calls nothing. */
#include "endpoints/base/memory.h"
#include "endpoints/transport/packet.h"
#include "src/core/settings.h"
#include "src/core/status.h"
#include "src/info/info.h"
#include "src/p2p/describe.h"
#include "src/p2p/p2p.h"
#include "src/p2p/partitioned_request.h"

/* Fails only without memory. */
static bool plan_adopt(Partitioned *self, Plan plan)
{
    plan.per_part = (int64_t)size_min(size_max((size_t)plan.per_part, 1), PART_PARTITIONS_MAX);
    const int64_t count = (plan.partitions + plan.per_part - 1) / plan.per_part;
    if (count && !(self->parts = memory_lines((size_t)count * sizeof(Part))))
        return false;
    for (int64_t i = 0; i < count; i++) {
        const size_t partitions =
            size_min((size_t)plan.per_part, (size_t)(plan.partitions - i * plan.per_part));
        self->parts[i].whole = self;
        self->parts[i].all = UINT64_MAX >> (PART_PARTITIONS_MAX - partitions);
    }
    self->plan = plan;
    self->part_count = count;
    context_open(&self->context, plan.context, CONTEXT_UNORDERED);
    atomic_store_explicit(&self->planned, true, memory_order_release);
    return true;
}

/* For a request whose handshake is over. Returns false if memory ran out, and then has to be called again. */
static bool parts_prepare(Partitioned *self)
{
    Plan plan;
    const Result result = handshake_outcome(self->handshake, &plan);
    if (result != RESULT_OK)
        self->result = result;
    if (self->sending)
        return true;
    if (!is_planned(self) &&
        !plan_adopt(self, result == RESULT_OK ? plan : (Plan){.context = context_new_id()}))
        return false;
    for (; self->posted < self->part_count; self->posted++) {
        Part *part = &self->parts[self->posted];
        if (part_receive(part) != RESULT_OK)
            return false;
        atomic_store_explicit(&part->posted, true, memory_order_release);
    }
    return true;
}

/* Whether the handshake is pending. If so, its end brings the continuation back. */
static bool awaits_handshake(Partitioned *self)
{
    if (handshake_pending_on(self->handshake) == TOPIC_NONE)
        return false;
    operation_start_for(&self->signal, partitioned_operation(self));
    if (handshake_watch(self->handshake, &self->signal))
        return true;
    operation_set_done(&self->signal);
    return false;
}

static bool is_over(const Partitioned *self, Part *part)
{
    return self->sending ? part_finish_sending(part)
                         : operation_done(&part->transfer.operation) && !part->tended;
}

static Advance partitioned_advance(Operation *operation)
{
    Partitioned *self = request_of(operation)->state;
    if (!operation_done(&self->signal) || awaits_handshake(self))
        return ADVANCE_PARKED;
    if (!parts_prepare(self))
        return ADVANCE_BUSY;
    for (; self->finished < self->part_count; self->finished++) {
        Part *part = &self->parts[self->finished];
        if (!is_over(self, part))
            return ADVANCE_PARKED;
        const Result result = part->transfer.operation.result;
        if (self->result == RESULT_OK && result != RESULT_TRUNCATED) /* the query tells that by the sizes */
            self->result = result;
    }
    operation_finish(operation, self->result);
    return ADVANCE_FINISHED;
}

static int partitioned_start(Request *request)
{
    Partitioned *self = request->state;
    Operation *operation = &request->transfer.operation;
    operation_start(operation);
    if (!self->handshake) {
        operation_finish(operation, RESULT_OK);
        return MPI_SUCCESS;
    }
    self->posted = self->finished = 0;
    self->result = RESULT_OK;
    operation_set_done(&self->signal);
    for (int64_t i = 0; i < self->part_count; i++) {
        self->parts[i].claimed = 0;
        atomic_store_explicit(&self->parts[i].arrived, 0, memory_order_relaxed);
        atomic_store_explicit(&self->parts[i].posted, false, memory_order_relaxed);
    }
    const Topic pending = handshake_pending_on(self->handshake);
    if (pending != TOPIC_NONE)
        operation_start_on(operation, pending); /* so that a wait for the request polls there */
    else
        parts_prepare(self);
    operation_drive(operation, partitioned_advance);
    return MPI_SUCCESS;
}

static int partitioned_query(Request *request, MPI_Status *status)
{
    const Partitioned *self = request->state;
    if (self->sending || request->transfer.operation.result != RESULT_OK)
        return error_from(request->transfer.operation.result);
    const size_t sent = (size_t)(self->plan.partitions * self->plan.partition_size);
    status_fill(status, self->rank, self->handshake ? self->tag : MPI_ANY_TAG,
                (int64_t)size_min(sent, self->buffer.size));
    if (sent <= self->buffer.size)
        return MPI_SUCCESS;
    return error_new(MPI_ERR_TRUNCATE,
                     "the partitions from rank %d have %zu bytes, but the buffer has room for %zu",
                     self->rank, sent, self->buffer.size);
}

static int partitioned_release(Request *request)
{
    Partitioned *self = request->state;
    parts_forget(self);
    if (self->handshake)
        handshake_leave(self->handshake, request->comm);
    if (is_planned(self) && self->sending)
        context_close_sending(&self->context);
    else if (is_planned(self))
        context_close(&self->context);
    free(self->parts);
    free(self);
    return MPI_SUCCESS;
}

static void partitioned_describe(const Request *request, Awaited *awaited)
{
    const Partitioned *self = request->state;
    awaited_begin(awaited, "%s %s ", request->type->name, self->sending ? "to" : "from");
    awaited_append_envelope(awaited, request->comm, self->rank, self->tag);
}

const RequestType partitioned_send_type = {.name = "a partitioned send",
                                           .start = partitioned_start,
                                           .query = partitioned_query,
                                           .release = partitioned_release,
                                           .describe = partitioned_describe,
                                           .must_complete = true};
const RequestType partitioned_receive_type = {.name = "a partitioned receive",
                                              .start = partitioned_start,
                                              .query = partitioned_query,
                                              .release = partitioned_release,
                                              .describe = partitioned_describe,
                                              .must_complete = true};

static Result matching_start(Partitioned *self, Comm *comm)
{
    const int64_t size = (int64_t)self->partition_size;
    const int64_t eager = (int64_t)size_max(eager_bytes_on_node(), PART_MASK_BYTES) - PART_MASK_BYTES;
    const int64_t run = setting_partition_run_bytes < eager ? setting_partition_run_bytes : eager;
    const int64_t per_part = self->partitions > 1 ? run / (size ? size : 1) : 1;
    if (self->sending && !plan_adopt(self, (Plan){context_new_id(), self->partitions, size, per_part}))
        return RESULT_NO_MEMORY;
    return handshake_start(comm, self->rank, self->tag, self->sending ? &self->plan : NULL, &self->handshake);
}

/* The arguments of MPI_Psend_init and MPI_Precv_init. */
typedef struct {
    const void *buf;
    int partitions;
    MPI_Count count;
    MPI_Datatype datatype;
    int rank, tag;
    MPI_Info info;
    bool sending;
} Arguments;

static int arguments_check(const Arguments *given, Comm *comm, Datatype **type, Buffer *buffer)
{
    if (given->partitions < 0)
        return error_new(MPI_ERR_ARG, "partitions is %d, which is negative", given->partitions);
    int64_t total;
    if (given->count < 0 || __builtin_mul_overflow(given->count, given->partitions, &total))
        return error_new(MPI_ERR_COUNT, "count is %lld, which is %s", (long long)given->count,
                         given->count < 0 ? "negative" : "too much for so many partitions");
    if (given->rank == MPI_ANY_SOURCE)
        return error_new(MPI_ERR_RANK, "%s is MPI_ANY_SOURCE, which partitioned communication does not take",
                         given->sending ? "dest" : "source");
    if (given->tag == MPI_ANY_TAG)
        return error_new(MPI_ERR_TAG, "tag is MPI_ANY_TAG, which partitioned communication does not take");
    Info *info;
    total = datatype_count_with_peer(given->buf, total, given->rank);
    int error = datatype_check_buffer(given->buf, total, given->datatype, type, buffer);
    if (!error)
        error = p2p_check_envelope(comm, given->rank, given->tag, !given->sending);
    return error ? error : info_check(given->info, &info);
}

static int partitioned_new(const Arguments *given, Comm *comm, MPI_Request *handle)
{
    Datatype *type;
    Buffer buffer;
    const int error = handle ? arguments_check(given, comm, &type, &buffer) : error_null("request");
    if (error)
        return error;
    Partitioned *self = memory_lines(sizeof *self);
    Request *request =
        self ? request_new(given->sending ? &partitioned_send_type : &partitioned_receive_type, comm, type)
             : NULL;
    if (!request) {
        free(self);
        return error_no_memory();
    }
    *self = (Partitioned){.request = request,
                          .buffer = buffer,
                          .partition_size = given->partitions ? buffer.size / (size_t)given->partitions : 0,
                          .partitions = given->partitions,
                          .rank = given->rank,
                          .tag = given->tag,
                          .sending = given->sending};
    request->state = self;
    const Result started = given->rank == MPI_PROC_NULL ? RESULT_OK : matching_start(self, comm);
    if (started != RESULT_OK) {
        partitioned_release(request);
        request_discard(request);
        return error_from(started);
    }
    *handle = request_handle(request);
    return MPI_SUCCESS;
}

static int partitioned_init(const Arguments *given, MPI_Comm handle, MPI_Request *request,
                            const char *function)
{
    Comm *comm;
    const int error = comm_check(handle, &comm);
    return comm_raise(comm, error ? error : partitioned_new(given, comm, request), function);
}

int PMPI_Psend_init(const void *buf, int partitions, MPI_Count count, MPI_Datatype datatype, int dest,
                    int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    const Arguments given = {buf, partitions, count, datatype, dest, tag, info, true};
    return partitioned_init(&given, comm, request, __func__);
}
MPI_ALIAS(MPI_Psend_init);

int PMPI_Psend_init_c(const void *buf, int partitions, MPI_Count count, MPI_Datatype datatype, int dest,
                      int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    const Arguments given = {buf, partitions, count, datatype, dest, tag, info, true};
    return partitioned_init(&given, comm, request, __func__);
}
MPI_ALIAS(MPI_Psend_init_c);

int PMPI_Precv_init(void *buf, int partitions, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                    MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    const Arguments given = {buf, partitions, count, datatype, source, tag, info, false};
    return partitioned_init(&given, comm, request, __func__);
}
MPI_ALIAS(MPI_Precv_init);

int PMPI_Precv_init_c(void *buf, int partitions, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                      MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    const Arguments given = {buf, partitions, count, datatype, source, tag, info, false};
    return partitioned_init(&given, comm, request, __func__);
}
MPI_ALIAS(MPI_Precv_init_c);
