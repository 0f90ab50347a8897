/* Blocking and nonblocking receives. */
#include "endpoints/protocol/receive.h"

#include "src/core/request_pool.h"
#include "src/p2p/completion.h"
#include "src/p2p/integer_calls.h"
#include "src/p2p/quick.h"

static NOINLINE int post(void *base, MPI_Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
                         MPI_Request *request, const char *function)
{
    P2p receive;
    int error = p2p_check_receive(&receive, base, count, type, source, tag, comm);
    if (!error)
        error = request ? p2p_irecv(&receive, request) : error_null("request");
    return comm_raise(receive.comm, error, function);
}

static NOINLINE int finish_posting(MPI_Request *handle, QuickPost posted, const char *function)
{
    Request *request = (Request *)*handle;
    const Result result = receive_finish_posting(&request->transfer, posted);
    if (LIKELY(result == RESULT_OK))
        return MPI_SUCCESS;
    *handle = MPI_REQUEST_NULL;
    const int error = comm_raise(request->comm, error_from(result), function);
    request_discard(request);
    return error;
}

/* The request that the fast path would use, with the communicator pinned for it, or NULL. */
static ALWAYS_INLINE Request *admit(Comm *comm, size_t size, int source, int tag)
{
    Request *request = free_requests.top;
    return UNLIKELY(!comm || size - 1 >= QUICK_BYTES_MAX ||
                    (unsigned)source + 1 > (unsigned)comm->remote_size || (tag < 0 && tag != MPI_ANY_TAG) ||
                    !request || thread_endpoint == ENDPOINT_NONE || !tally_try_pin(&comm->object))
               ? NULL
               : request;
}

static ALWAYS_INLINE QuickPost post_quickly(Request *request, Comm *comm, void *base, size_t size, int source,
                                            int tag)
{
    const unsigned endpoint = thread_endpoint;
    request_pop(request, &receive_request, comm);
    Transfer *receive = &request->transfer;
    Context *context = &comm->contexts[PURPOSE_USER];
    operation_start_as(&receive->operation, endpoint, NULL); /* transfer_set_notifier needs no more */
    receive_prepare(receive, context, source, tag, buffer_of_bytes(base, size));
    const BinKey key = bin_key(context->id, source, tag);
    return LIKELY(lock_hold_needed() == HOLD_TAKEN)
               ? receive_post_quickly(receive, endpoint, key, HOLD_TAKEN)
               : receive_post_quickly(receive, endpoint, key, HOLD_SKIPPED);
}

/* The fast path makes no call but its last, so that it need save few registers. */
static ALWAYS_INLINE int receive_later(void *base, MPI_Count count, MPI_Datatype type, int source, int tag,
                                       MPI_Comm given, MPI_Request *handle, const char *function)
{
    Comm *comm = object_from(given, OBJECT_COMM);
    const size_t size = quick_size(base, quick_count(count), type);
    Request *request = LIKELY(handle) ? admit(comm, size, source, tag) : NULL;
    if (UNLIKELY(!request))
        return post(base, count, type, source, tag, given, handle, function);
    *handle = request_handle(request);
    const QuickPost posted = post_quickly(request, comm, base, size, source, tag);
    return LIKELY(posted == POST_DONE) ? MPI_SUCCESS : finish_posting(handle, posted, function);
}

static ALWAYS_INLINE int receive_now(void *base, MPI_Count count, MPI_Datatype type, int source, int tag,
                                     MPI_Comm comm, MPI_Status *status, const char *function)
{
    MPI_Request request = MPI_REQUEST_NULL;
    const int error = receive_later(base, count, type, source, tag, comm, &request, function);
    /* A handler may have turned the error into MPI_SUCCESS, and then there is nothing to wait for. */
    return UNLIKELY(request == MPI_REQUEST_NULL) ? error : request_complete(&request, status, function);
}

int PMPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Status *status)
{
    return receive_now(buf, count, datatype, source, tag, comm, status, __func__);
}
MPI_ALIAS(MPI_Recv);

int PMPI_Recv_c(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                MPI_Status *status)
{
    return receive_now(buf, count, datatype, source, tag, comm, status, __func__);
}
MPI_ALIAS(MPI_Recv_c);

int PMPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    return receive_later(buf, count, datatype, source, tag, comm, request, __func__);
}
MPI_ALIAS(MPI_Irecv);

int PMPI_Irecv_c(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                 MPI_Request *request)
{
    return receive_later(buf, count, datatype, source, tag, comm, request, __func__);
}
MPI_ALIAS(MPI_Irecv_c);

static NOINLINE void finish_and_reply(MPI_Request made, QuickPost posted, int *request, int *ierror)
{
    const int error = finish_posting(&made, posted, "PMPI_Irecv");
    reply_with_request(error, made, request, ierror);
}

void strand_irecv(void *buf, const int *count, const int *datatype, const int *source, const int *tag,
                  const int *comm, int *request, int *ierror)
{
    Comm *found = object_from(integer_handle_if_low(*comm), OBJECT_COMM);
    const size_t size = quick_size(buf, *count, integer_as_predefined(*datatype));
    const int from = *source, with_tag = *tag;
    Request *made = admit(found, size, from, with_tag);
    if (UNLIKELY(!made)) {
        irecv_by_handles(buf, count, datatype, source, tag, comm, request, ierror);
        return;
    }
    const QuickPost posted = post_quickly(made, found, buf, size, from, with_tag);
    if (LIKELY(posted == POST_DONE))
        reply_with_object(MPI_SUCCESS, &made->object, request, ierror);
    else
        finish_and_reply(request_handle(made), posted, request, ierror);
}
