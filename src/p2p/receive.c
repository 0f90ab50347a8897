/* Blocking and nonblocking receives. */
#include "endpoints/protocol/receive.h"

#include "src/core/request_pool.h"
#include "src/p2p/completion.h"
#include "src/p2p/quick.h"

/* NULL if the call has to go the general way. */
static ALWAYS_INLINE Request *post_quickly(void *base, MPI_Count count, MPI_Datatype type, int source,
                                           int tag, MPI_Comm handle)
{
    Comm *comm = object_from(handle, OBJECT_COMM);
    const size_t size = quick_size(base, quick_count(count), type);
    if (UNLIKELY(!comm || size - 1 >= QUICK_BYTES_MAX || (unsigned)source + 1 > (unsigned)comm->remote_size ||
                 (tag < 0 && tag != MPI_ANY_TAG)))
        return NULL;
    Request *request = request_take(&receive_request, comm, NULL);
    if (LIKELY(request) &&
        UNLIKELY(transfer_receive_inline(&request->transfer, &comm->contexts[PURPOSE_USER], source, tag,
                                         buffer_of_bytes(base, size)) != RESULT_OK)) {
        request_discard(request);
        return NULL;
    }
    return request;
}

static NOINLINE int post(void *base, MPI_Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
                         MPI_Request *request, const char *function)
{
    P2p receive;
    int error = p2p_check_receive(&receive, base, count, type, source, tag, comm);
    if (!error)
        error = request ? p2p_irecv(&receive, request) : error_null("request");
    return comm_raise(receive.comm, error, function);
}

static ALWAYS_INLINE int receive_later(void *base, MPI_Count count, MPI_Datatype type, int source, int tag,
                                       MPI_Comm comm, MPI_Request *handle, const char *function)
{
    Request *request = LIKELY(handle) ? post_quickly(base, count, type, source, tag, comm) : NULL;
    if (UNLIKELY(!request))
        return post(base, count, type, source, tag, comm, handle, function);
    *handle = request_handle(request);
    return MPI_SUCCESS;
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
