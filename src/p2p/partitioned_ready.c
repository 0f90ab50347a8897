/* Marking partitions ready, and asking whether they have arrived. Many threads may be here on one request:
 * each writes only its own partitions, and takes only the lock of its own channel. */
#include "src/comm/comm.h"
#include "src/core/runtime.h"
#include "src/p2p/partitioned_request.h"

/* Sets *comm to the communicator that gets the errors, if there is one. */
static int request_find(MPI_Request handle, const RequestType *type, Partitioned **self, Comm **comm)
{
    const Request *request = object_from(handle, OBJECT_REQUEST);
    *comm = request ? atomic_load_explicit(&request->comm, memory_order_relaxed) : NULL;
    if (!request || request->type != type)
        return error_new(MPI_ERR_REQUEST, "request is %s, not %s",
                         request && request->type     ? request->type->name
                         : handle == MPI_REQUEST_NULL ? "MPI_REQUEST_NULL"
                                                      : "no request",
                         type->name);
    *self = request->state;
    return MPI_SUCCESS;
}

static int partition_check(const Partitioned *self, int partition)
{
    if (LIKELY(partition >= 0 && partition < self->partitions))
        return MPI_SUCCESS;
    return error_new(MPI_ERR_ARG, "partition is %d, but the request has %d partitions", partition,
                     self->partitions);
}

/* The partitions that a call names: `count` of `list`, or with no list those from `first`. */
typedef struct {
    const int *list;
    int first;
    int64_t count;
} Choice;

static int choice_at(const Choice *choice, int64_t i)
{
    return choice->list ? choice->list[i] : (int)(choice->first + i);
}

/* Claims all the partitions or none. */
static int parts_claim(Partitioned *self, const Choice *choice)
{
    for (int64_t i = 0; i < choice->count; i++) {
        const int partition = choice_at(choice, i);
        int error = partition_check(self, partition);
        if (!error && self->handshake &&
            atomic_fetch_or(&self->parts[partition].stage, PART_CLAIMED) & PART_CLAIMED)
            error = error_new(MPI_ERR_ARG, "partition %d has already been marked ready", partition);
        if (!error)
            continue;
        while (self->handshake && i-- > 0)
            atomic_fetch_and(&self->parts[choice_at(choice, i)].stage, ~(unsigned)PART_CLAIMED);
        return error;
    }
    return MPI_SUCCESS;
}

/* Once the last part is started, another thread may complete the request and free it. */
static int parts_send(Partitioned *self, const Comm *comm, const Choice *choice)
{
    const int peer = comm_peer(comm, self->rank);
    Operation *parent = &self->request->transfer.operation;
    Result result = RESULT_OK;
    for (int64_t i = 0; i < choice->count; i++) {
        const int partition = choice_at(choice, i);
        Part *part = &self->parts[partition];
        operation_start_for(&part->transfer.operation, parent);
        if (result == RESULT_OK)
            result = transfer_send(&part->transfer, &self->context, peer, 0, partition,
                                   part_buffer(self, partition), SEND_STARTED);
        if (result != RESULT_OK)
            atomic_fetch_and(&part->stage, ~(unsigned)PART_CLAIMED);
        else if (atomic_fetch_or(&part->stage, PART_STARTED) & PART_WATCHED) /* pairs with awaits_part */
            operation_finish(&self->signal, RESULT_OK);
    }
    return error_from(result);
}

/* `error` is one that the caller found in its other arguments. */
static int mark_ready(MPI_Request handle, const Choice *choice, int error, const char *function)
{
    Partitioned *self;
    Comm *comm;
    const int bad_request = request_find(handle, &partitioned_send_type, &self, &comm);
    if (bad_request || error)
        return comm_raise(comm, bad_request ? bad_request : error, function);
    error = self->request->active ? parts_claim(self, choice)
                                  : error_new(MPI_ERR_REQUEST, "request is not active; call MPI_Start first");
    if (!error && self->handshake)
        error = parts_send(self, comm, choice);
    if (error)
        return comm_raise(comm, error, function);
    progress_poll_while_working();
    return MPI_SUCCESS;
}

int PMPI_Pready(int partition, MPI_Request request)
{
    return mark_ready(request, &(Choice){NULL, partition, 1}, MPI_SUCCESS, __func__);
}
MPI_ALIAS(MPI_Pready);

int PMPI_Pready_range(int partition_low, int partition_high, MPI_Request request)
{
    const Choice choice = {NULL, partition_low, (int64_t)partition_high - partition_low + 1};
    int error = MPI_SUCCESS;
    if (choice.count < 1)
        error = error_new(MPI_ERR_ARG, "partition_low is %d, which is above partition_high, %d",
                          partition_low, partition_high);
    return mark_ready(request, &choice, error, __func__);
}
MPI_ALIAS(MPI_Pready_range);

int PMPI_Pready_list(int length, const int array_of_partitions[], MPI_Request request)
{
    int error = MPI_SUCCESS;
    if (length < 0)
        error = error_new(MPI_ERR_COUNT, "length is %d, which is negative", length);
    else if (length && !array_of_partitions)
        error = error_null("array_of_partitions");
    return mark_ready(request, &(Choice){array_of_partitions, 0, length}, error, __func__);
}
MPI_ALIAS(MPI_Pready_list);

static bool has_arrived(const Partitioned *self, int partition)
{
    if (!is_planned(self))
        return false;
    if (self->plan.parts == 0)
        return true;
    /* Empty partitions are given the sizes that would make the two sides equally long. */
    const bool empty = self->plan.part_size == 0 || self->partition_size == 0;
    const int64_t own_size = empty ? self->plan.parts : (int64_t)self->partition_size;
    const int64_t part_size = empty ? self->partitions : self->plan.part_size;
    const int64_t start = partition * own_size, last = (start + own_size - 1) / part_size;
    for (int64_t i = start / part_size; i <= last && i < self->plan.parts; i++)
        if (!part_done(&self->parts[i]))
            return false;
    return true;
}

static int arrival_test(MPI_Request handle, int partition, int *flag, Comm **comm)
{
    Partitioned *self = NULL;
    int error = handle == MPI_REQUEST_NULL ? runtime_check()
                                           : request_find(handle, &partitioned_receive_type, &self, comm);
    if (!error && self)
        error = partition_check(self, partition);
    if (error || !flag)
        return error ? error : error_null("flag");
    *flag = !self || !self->request->active || !self->handshake || has_arrived(self, partition);
    if (*flag) {
        progress_poll_in_passing();
    } else {
        progress_poll(self->request->transfer.operation.topic);
        *flag = has_arrived(self, partition);
    }
    return MPI_SUCCESS;
}

int PMPI_Parrived(MPI_Request request, int partition, int *flag)
{
    Comm *comm = NULL;
    const int error = arrival_test(request, partition, flag, &comm);
    return comm_raise(comm, error, __func__);
}
MPI_ALIAS(MPI_Parrived);
