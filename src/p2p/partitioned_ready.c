/* Marking partitions ready, and asking whether they have arrived. Many threads may be here on one request:
 * each takes only the locks of the parts that it marks, and of its own channel. */
#include "src/comm/comm.h"
#include "src/core/call.h"
#include "src/core/runtime.h"
#include "src/p2p/describe.h"
#include "src/p2p/partitioned_request.h"

/* Sets *comm to the communicator that gets the errors, if there is one. */
static ALWAYS_INLINE int request_find(MPI_Request handle, const RequestType *type, Partitioned **self,
                                      Comm **comm)
{
    const Request *request = request_from(handle);
    *comm = request ? atomic_load_explicit(&request->comm, memory_order_relaxed) : NULL;
    if (!request || request->type != type)
        return error_nonzero(error_new(MPI_ERR_REQUEST, "request is %s, not %s",
                                       request && request->type     ? request->type->name
                                       : handle == MPI_REQUEST_NULL ? "MPI_REQUEST_NULL"
                                                                    : "no request",
                                       type->name));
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

/* The next run of a choice's partitions that lie in one part. */
typedef struct {
    Part *part;
    uint64_t mask;
    int64_t end; /* in the choice */
} Run;

/* One that is named twice ends a run, so that its second claim fails. */
static ALWAYS_INLINE Run run_from(const Partitioned *self, const Choice *choice, int64_t i)
{
    const unsigned per_part = (unsigned)self->plan.per_part, part = (unsigned)choice_at(choice, i) / per_part;
    Run run = {&self->parts[part], 0, i};
    for (; run.end < choice->count; run.end++) {
        const unsigned bit = (unsigned)choice_at(choice, run.end) - part * per_part;
        if (bit >= per_part || run.mask >> bit & 1)
            break;
        run.mask |= (uint64_t)1 << bit;
    }
    return run;
}

static void parts_unclaim(const Partitioned *self, const Choice *choice, int64_t first, int64_t end)
{
    for (Run run = {.end = first}; run.end < end;) {
        run = run_from(self, choice, run.end);
        part_unclaim(run.part, run.mask);
    }
}

static COLD int error_marked_twice(const Partitioned *self, const Part *part, uint64_t mask)
{
    return error_new(MPI_ERR_ARG, "partition %lld has already been marked ready",
                     (long long)((part - self->parts) * self->plan.per_part + __builtin_ctzll(mask)));
}

/* Claims the partitions from `first` on, or none of them. */
static int parts_claim(Partitioned *self, const Choice *choice, int64_t first)
{
    for (int64_t i = first; i < choice->count;) {
        const Run run = run_from(self, choice, i);
        const uint64_t taken = part_claim(run.part, run.mask);
        if (taken) {
            parts_unclaim(self, choice, first, i);
            return error_marked_twice(self, run.part, taken);
        }
        i = run.end;
    }
    return MPI_SUCCESS;
}

/* Nothing is sent unless all can be claimed. The first run is claimed last, under the lock that sending it
 * takes. */
static ALWAYS_INLINE int parts_send(Partitioned *self, const Choice *choice)
{
    Run run = run_from(self, choice, 0);
    const int error = run.end < choice->count ? parts_claim(self, choice, run.end) : MPI_SUCCESS;
    if (error)
        return error;
    const bool hold = parts_may_hold(self);
    uint64_t taken = 0;
    Result result = part_make_ready(run.part, run.mask, hold, &taken);
    while (result == RESULT_OK && run.end < choice->count) {
        run = run_from(self, choice, run.end);
        result = part_make_ready(run.part, run.mask, hold, NULL);
    }
    if (LIKELY(result == RESULT_OK))
        return MPI_SUCCESS;
    parts_unclaim(self, choice, run.end, choice->count);
    return taken ? error_marked_twice(self, run.part, taken) : error_from(result);
}

/* `error` is one that the caller found in its other arguments. */
static ALWAYS_INLINE int mark_ready(MPI_Request handle, const Choice *choice, int error, const char *function)
{
    Partitioned *self = NULL;
    Comm *comm;
    const int bad_request = request_find(handle, &partitioned_send_type, &self, &comm);
    if (bad_request || error)
        return comm_raise(comm, bad_request ? bad_request : error, function);
    if (!self->request->active)
        error = error_new(MPI_ERR_REQUEST, "request is not active; call MPI_Start first");
    for (int64_t i = 0; !error && i < choice->count; i++)
        error = partition_check(self, choice_at(choice, i));
    if (!error && self->handshake && choice->count)
        error = parts_send(self, choice);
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
    if (self->plan.partitions == 0 || request_done(self->request))
        return true;
    /* Empty partitions are given the sizes that would make the two sides equally long. */
    const bool empty = self->plan.partition_size == 0 || self->partition_size == 0;
    const int64_t own_size = empty ? self->plan.partitions : (int64_t)self->partition_size;
    const int64_t sent_size = empty ? self->partitions : self->plan.partition_size;
    const int64_t start = partition * own_size, last = (start + own_size - 1) / sent_size;
    for (int64_t i = start / sent_size; i <= last && i < self->plan.partitions; i++)
        if (!partition_has_arrived(self, i))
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
        if (!(*flag = has_arrived(self, partition))) {
            call_note_failed_test("PMPI_Parrived", requests_describe, &(RequestList){1, &handle, NULL});
            progress_run_callbacks(NULL);
        }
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
