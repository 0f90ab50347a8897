/* Standard, synchronous and ready sends. A ready send is a standard one. */
#include "endpoints/protocol/send.h"

#include "src/p2p/completion.h"
#include "src/p2p/quick.h"

static ALWAYS_INLINE bool sent_quickly(const void *base, MPI_Count count, MPI_Datatype type, int dest,
                                       int tag, MPI_Comm handle)
{
    Comm *comm = object_from(handle, OBJECT_COMM);
    const size_t size = quick_size(base, quick_count(count), type);
    if (UNLIKELY(!comm || size - 1 >= BYTES_FEW || (unsigned)dest >= (unsigned)comm->remote_size || tag < 0))
        return false;
    return transfer_try_send(&comm->contexts[PURPOSE_USER], comm_peer(comm, dest), comm->rank, tag, base,
                             size);
}

static NOINLINE int send_and_wait(const void *base, MPI_Count count, MPI_Datatype type, int dest, int tag,
                                  MPI_Comm comm, unsigned flags, const char *function)
{
    PIN_UNTIL_RETURN(comm, type);
    P2p send;
    MPI_Request request = MPI_REQUEST_NULL;
    int error = p2p_check_send(&send, base, count, type, dest, tag, comm);
    if (!error)
        error = p2p_isend(&send, flags, &request);
    if (error || request == request_completed())
        return comm_raise(send.comm, error, function);
    return request_complete(&request, MPI_STATUS_IGNORE, function);
}

static NOINLINE int send_later(const void *base, MPI_Count count, MPI_Datatype type, int dest, int tag,
                               MPI_Comm comm, MPI_Request *request, unsigned flags, const char *function)
{
    PIN_UNTIL_RETURN(comm, type);
    P2p send;
    int error = p2p_check_send(&send, base, count, type, dest, tag, comm);
    if (!error)
        error = request ? p2p_isend(&send, flags | SEND_BATCH, request) : error_null("request");
    return comm_raise(send.comm, error, function);
}

static ALWAYS_INLINE int send_standard(const void *base, MPI_Count count, MPI_Datatype type, int dest,
                                       int tag, MPI_Comm comm, const char *function)
{
    if (LIKELY(sent_quickly(base, count, type, dest, tag, comm)))
        return MPI_SUCCESS;
    return send_and_wait(base, count, type, dest, tag, comm, SEND_NOW, function);
}

static ALWAYS_INLINE int isend_standard(const void *base, MPI_Count count, MPI_Datatype type, int dest,
                                        int tag, MPI_Comm comm, MPI_Request *request, const char *function)
{
    if (UNLIKELY(!request || !sent_quickly(base, count, type, dest, tag, comm)))
        return send_later(base, count, type, dest, tag, comm, request, SEND_NOW, function);
    *request = request_completed();
    return MPI_SUCCESS;
}

int PMPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    return send_standard(buf, count, datatype, dest, tag, comm, __func__);
}
MPI_ALIAS(MPI_Send);

int PMPI_Send_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    return send_standard(buf, count, datatype, dest, tag, comm, __func__);
}
MPI_ALIAS(MPI_Send_c);

int PMPI_Rsend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    return send_and_wait(buf, count, datatype, dest, tag, comm, SEND_NOW, __func__);
}
MPI_ALIAS(MPI_Rsend);

int PMPI_Rsend_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    return send_and_wait(buf, count, datatype, dest, tag, comm, SEND_NOW, __func__);
}
MPI_ALIAS(MPI_Rsend_c);

int PMPI_Ssend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    return send_and_wait(buf, count, datatype, dest, tag, comm, SEND_SYNCHRONOUS, __func__);
}
MPI_ALIAS(MPI_Ssend);

int PMPI_Ssend_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    return send_and_wait(buf, count, datatype, dest, tag, comm, SEND_SYNCHRONOUS, __func__);
}
MPI_ALIAS(MPI_Ssend_c);

int PMPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    return isend_standard(buf, count, datatype, dest, tag, comm, request, __func__);
}
MPI_ALIAS(MPI_Isend);

int PMPI_Isend_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                 MPI_Request *request)
{
    return isend_standard(buf, count, datatype, dest, tag, comm, request, __func__);
}
MPI_ALIAS(MPI_Isend_c);

int PMPI_Irsend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                MPI_Request *request)
{
    return send_later(buf, count, datatype, dest, tag, comm, request, SEND_NOW, __func__);
}
MPI_ALIAS(MPI_Irsend);

int PMPI_Irsend_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                  MPI_Request *request)
{
    return send_later(buf, count, datatype, dest, tag, comm, request, SEND_NOW, __func__);
}
MPI_ALIAS(MPI_Irsend_c);

int PMPI_Issend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                MPI_Request *request)
{
    return send_later(buf, count, datatype, dest, tag, comm, request, SEND_SYNCHRONOUS, __func__);
}
MPI_ALIAS(MPI_Issend);

int PMPI_Issend_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                  MPI_Request *request)
{
    return send_later(buf, count, datatype, dest, tag, comm, request, SEND_SYNCHRONOUS, __func__);
}
MPI_ALIAS(MPI_Issend_c);
