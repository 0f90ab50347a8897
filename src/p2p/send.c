/* Standard, synchronous and ready sends. A ready send is a standard one. */
#include "endpoints/protocol/send.h"

#include "endpoints/base/settings.h"
#include "src/p2p/completion.h"
#include "src/p2p/integer_calls.h"
#include "src/p2p/quick.h"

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

/* For a standard send that has passed the quick test. `request` is NULL if it blocks. The functions below
 * jump to each other with six arguments in registers, so one name stands for the plain and the _c form. */
static NOINLINE int send_bytes(const void *base, size_t size, MPI_Request *request, int dest, int tag,
                               Comm *comm)
{
    PIN_UNTIL_RETURN(comm);
    const char *function = request ? "PMPI_Isend" : "PMPI_Send";
    const P2p send = {comm, NULL, buffer_of_bytes(base, size), dest, tag, NULL};
    MPI_Request own = request_completed();
    const int error = p2p_isend(&send, request ? SEND_BATCH : SEND_NOW, request ? request : &own);
    if (error || own == request_completed())
        return comm_raise(comm, error, function);
    return request_complete(&own, MPI_STATUS_IGNORE, function);
}

static COLD int attend(ShmWriter *writer)
{
    send_attend_and_leave(writer);
    return MPI_SUCCESS;
}

static ALWAYS_INLINE int send_to_ring_holding(LockHold hold, ShmWriter *writer, bool blocking,
                                              const void *base, size_t size, MPI_Request *request, int dest,
                                              int tag, Comm *comm)
{
    const QuickSend sent =
        send_quickly(writer, hold, &comm->contexts[PURPOSE_USER], &comm->rank, tag, base, size);
    if (UNLIKELY(sent == QUICK_REFUSED))
        return send_bytes(base, size, request, dest, tag, comm);
    if (!blocking)
        *request = request_completed();
    return LIKELY(sent == QUICK_SENT) ? MPI_SUCCESS : attend(writer);
}

static ALWAYS_INLINE int send_to_ring(bool blocking, const void *base, size_t size, MPI_Request *request,
                                      int dest, int tag, Comm *comm)
{
    ShmWriter *writer = send_own_ring(comm_peer(comm, dest));
    if (UNLIKELY(!writer))
        return send_bytes(base, size, request, dest, tag, comm);
    if (LIKELY(lock_hold_needed() == HOLD_TAKEN))
        return send_to_ring_holding(HOLD_TAKEN, writer, blocking, base, size, request, dest, tag, comm);
    return send_to_ring_holding(HOLD_SKIPPED, writer, blocking, base, size, request, dest, tag, comm);
}

static ALWAYS_INLINE bool fits_lines(size_t size)
{
    return size <= SEND_QUICK_BYTES && size <= (size_t)setting_eager_bytes;
}

static NOINLINE int send_lines(const void *base, size_t size, MPI_Request *request, int dest, int tag,
                               Comm *comm)
{
    if (!fits_lines(size))
        return send_bytes(base, size, request, dest, tag, comm);
    return send_to_ring(!request, base, size, request, dest, tag, comm);
}

/* Returns the communicator, and sets the size, if the call passes the quick test. */
static ALWAYS_INLINE Comm *admit(const void *base, MPI_Count count, MPI_Datatype type, int dest, int tag,
                                 MPI_Comm handle, size_t *size)
{
    Comm *comm = object_from(handle, OBJECT_COMM);
    *size = quick_size(base, quick_count(count), type);
    return LIKELY(comm && *size - 1 < QUICK_BYTES_MAX && (unsigned)dest < (unsigned)comm->remote_size &&
                  tag >= 0)
               ? comm
               : NULL;
}

static ALWAYS_INLINE int send_standard(const void *base, MPI_Count count, MPI_Datatype type, int dest,
                                       int tag, MPI_Comm handle, const char *function)
{
    size_t size;
    Comm *comm = admit(base, count, type, dest, tag, handle, &size);
    if (UNLIKELY(!comm))
        return send_and_wait(base, count, type, dest, tag, handle, SEND_NOW, function);
    return LIKELY(size <= BYTES_FEW) ? send_to_ring(true, base, size, NULL, dest, tag, comm)
                                     : send_lines(base, size, NULL, dest, tag, comm);
}

static ALWAYS_INLINE int isend_standard(const void *base, MPI_Count count, MPI_Datatype type, int dest,
                                        int tag, MPI_Comm handle, MPI_Request *request, const char *function)
{
    size_t size;
    Comm *comm = admit(base, count, type, dest, tag, handle, &size);
    if (UNLIKELY(!comm || !request))
        return send_later(base, count, type, dest, tag, handle, request, SEND_NOW, function);
    return LIKELY(size <= BYTES_FEW) ? send_to_ring(false, base, size, request, dest, tag, comm)
                                     : send_lines(base, size, request, dest, tag, comm);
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

static NOINLINE void isend_bytes(const void *base, size_t size, int *request, int dest, int tag, Comm *comm,
                                 int *ierror)
{
    MPI_Request made = NULL;
    const int error = send_bytes(base, size, &made, dest, tag, comm);
    reply_with_request(error, made, request, ierror);
}

void strand_isend(const void *buf, const int *count, const int *datatype, const int *dest, const int *tag,
                  const int *comm, int *request, int *ierror)
{
    size_t size = 0;
    const int to = *dest, with_tag = *tag;
    Comm *found = admit(buf, *count, integer_as_predefined(*datatype), to, with_tag,
                        integer_handle_if_low(*comm), &size);
    if (UNLIKELY(!found)) {
        isend_by_handles(buf, count, datatype, dest, tag, comm, request, ierror);
        return;
    }
    ShmWriter *writer = fits_lines(size) ? send_own_ring(comm_peer(found, to)) : NULL;
    Context *context = &found->contexts[PURPOSE_USER];
    const QuickSend sent =
        UNLIKELY(!writer) ? QUICK_REFUSED
        : LIKELY(lock_hold_needed() == HOLD_TAKEN)
            ? send_quickly(writer, HOLD_TAKEN, context, &found->rank, with_tag, buf, size)
            : send_quickly(writer, HOLD_SKIPPED, context, &found->rank, with_tag, buf, size);
    if (UNLIKELY(sent == QUICK_REFUSED)) {
        isend_bytes(buf, size, request, to, with_tag, found, ierror);
        return;
    }
    *request = INTEGER_COMPLETED;
    reply(MPI_SUCCESS, ierror);
    if (UNLIKELY(sent != QUICK_SENT))
        attend(writer);
}
