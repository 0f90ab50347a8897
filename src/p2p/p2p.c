/* The general forms of what send.c and receive.c also have a fast path for. Any thread may enter. */
#include "src/p2p/p2p.h"

#include "src/core/request_pool.h"
#include "src/core/status.h"

int p2p_check_envelope_slow(const Comm *comm, int rank, int tag, bool receiving)
{
    if ((unsigned)rank >= (unsigned)comm->remote_size && rank != MPI_PROC_NULL &&
        !(receiving && rank == MPI_ANY_SOURCE))
        return error_new(MPI_ERR_RANK, "%s is %d, but the %s has ranks 0 to %d",
                         receiving ? "source" : "dest", rank, comm->inter ? "remote group" : "communicator",
                         comm->remote_size - 1);
    if (tag < 0 && !(receiving && tag == MPI_ANY_TAG))
        return error_new(MPI_ERR_TAG, "tag is %d, which is negative%s", tag,
                         tag == MPI_ANY_TAG ? " (a send cannot use MPI_ANY_TAG)" : "");
    return MPI_SUCCESS;
}

static ALWAYS_INLINE int check(P2p *call, const void *base, MPI_Count count, MPI_Datatype type, int rank,
                               int tag, MPI_Comm comm, bool receiving)
{
    call->rank = rank;
    call->tag = tag;
    call->parent = NULL;
    int error = comm_check(comm, &call->comm);
    if (!error)
        error = datatype_check_buffer(base, datatype_count_with_peer(base, count, rank), type, &call->type,
                                      &call->buffer);
    return error ? error : p2p_check_envelope(call->comm, rank, tag, receiving);
}

int p2p_check_send(P2p *send, const void *base, MPI_Count count, MPI_Datatype type, int dest, int tag,
                   MPI_Comm comm)
{
    return check(send, base, count, type, dest, tag, comm, false);
}

int p2p_check_receive(P2p *receive, void *base, MPI_Count count, MPI_Datatype type, int source, int tag,
                      MPI_Comm comm)
{
    return check(receive, base, count, type, source, tag, comm, true);
}

static Result complete_at_once(Transfer *transfer, bool sending)
{
    *transfer = (Transfer){.operation = {.state = OPERATION_DONE, .status = {MPI_PROC_NULL, MPI_ANY_TAG, 0}},
                           .sending = sending};
    return RESULT_OK;
}

Result p2p_send_start(Transfer *transfer, const P2p *send, unsigned flags)
{
    Comm *comm = send->comm;
    if (send->rank == MPI_PROC_NULL)
        return complete_at_once(transfer, true);
    operation_start_for(&transfer->operation, send->parent);
    return transfer_send(transfer, &comm->contexts[PURPOSE_USER], comm_peer(comm, send->rank), comm->rank,
                         send->tag, send->buffer, flags | SEND_STARTED);
}

Result p2p_receive_start(Transfer *transfer, const P2p *receive)
{
    if (receive->rank == MPI_PROC_NULL)
        return complete_at_once(transfer, false);
    return transfer_receive_for(receive->parent, transfer, &receive->comm->contexts[PURPOSE_USER],
                                receive->rank, receive->tag, receive->buffer);
}

static int hand_out(Request *request, Result started, MPI_Request *handle)
{
    if (started == RESULT_OK)
        *handle = request_handle(request);
    else
        request_give_back(request);
    return error_from(started);
}

int p2p_isend(const P2p *send, unsigned flags, MPI_Request *handle)
{
    Comm *comm = send->comm;
    const Result sent =
        send->rank == MPI_PROC_NULL
            ? RESULT_OK
            : transfer_send_eagerly(&comm->contexts[PURPOSE_USER], comm_peer(comm, send->rank), comm->rank,
                                    send->tag, &send->buffer, flags);
    if (sent == RESULT_OK)
        *handle = request_completed();
    if (sent != RESULT_RETRY)
        return error_from(sent);
    Request *request = request_take(&send_request, comm, send->type);
    if (!request)
        return error_no_memory();
    request->destination = send->rank;
    return hand_out(request, p2p_send_start(&request->transfer, send, flags), handle);
}

int p2p_irecv(const P2p *receive, MPI_Request *handle)
{
    Request *request = request_take(&receive_request, receive->comm, receive->type);
    return request ? hand_out(request, p2p_receive_start(&request->transfer, receive), handle)
                   : error_no_memory();
}

int p2p_outcome(const Transfer *transfer, MPI_Status *status)
{
    const Matched *matched = &transfer->operation.status;
    const Result result = transfer->operation.result;
    if (transfer->sending || result == RESULT_CANCELLED)
        status_fill_empty(status);
    else
        status_fill(status, matched->source, matched->tag, (int64_t)matched->size);
    if (result == RESULT_CANCELLED && status != MPI_STATUS_IGNORE)
        status_set_cancelled(status, true);
    if (result == RESULT_OK && !transfer->sending)
        return datatype_check_received(&transfer->operation.buffer, matched->size);
    if (result != RESULT_TRUNCATED)
        return result == RESULT_CANCELLED ? MPI_SUCCESS : error_from_transfer(transfer);
    return error_new(
        MPI_ERR_TRUNCATE,
        "the message from rank %d with tag %d was truncated: it has %zu bytes, and the buffer %zu",
        matched->source, matched->tag, transfer->offered, matched->size);
}

int p2p_query(Request *request, MPI_Status *status)
{
    return p2p_outcome(&request->transfer, status);
}

int p2p_cancel(Request *request)
{
    transfer_cancel(&request->transfer);
    return MPI_SUCCESS;
}

const RequestType send_request = {
    .name = "a send", .query = p2p_query, .cancel = p2p_cancel, .plain_transfer = true};
const RequestType receive_request = {
    .name = "a receive", .query = p2p_query, .cancel = p2p_cancel, .plain_transfer = true};
