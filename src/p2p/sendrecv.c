/* A send and a receive as one operation. */
#include "endpoints/base/memory.h"
#include "src/p2p/completion.h"
#include "src/p2p/p2p.h"

typedef struct {
    P2p send, receive;
    void *copy; /* what is sent, where the receive replaces it */
} Exchange;

/* The nonblocking form: two requests of its own, and a continuation that sees them both end. */
typedef struct {
    MPI_Request parts[2];
    void *copy;
    _Atomic int cancelling; /* calls of MPI_Cancel, which another thread's wait must not free it under */
} Pair;

enum { RECEIVE, SEND };

static Transfer *part_of(const Pair *pair, int part)
{
    return &((Request *)pair->parts[part])->transfer;
}

static int check_exchange(Exchange *exchange, const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                          int dest, int sendtag, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                          int source, int recvtag, MPI_Comm comm)
{
    exchange->copy = NULL;
    const int error = p2p_check_send(&exchange->send, sendbuf, sendcount, sendtype, dest, sendtag, comm);
    return error ? error
                 : p2p_check_receive(&exchange->receive, recvbuf, recvcount, recvtype, source, recvtag, comm);
}

static int copy_outgoing(Exchange *exchange)
{
    Buffer *buffer = &exchange->send.buffer;
    if (exchange->send.rank == MPI_PROC_NULL || exchange->receive.rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    exchange->copy = memory_alloc(buffer->size);
    if (!exchange->copy)
        return error_no_memory();
    buffer_read(buffer, 0, buffer->size, exchange->copy);
    *buffer = buffer_of_bytes(exchange->copy, buffer->size);
    return MPI_SUCCESS;
}

/* Once the send is under way there is no going back, so the receive waits for memory. */
static int start_both(const Exchange *exchange, unsigned flags, MPI_Request parts[2])
{
    const int error = p2p_isend(&exchange->send, flags, &parts[SEND]);
    for (unsigned attempts = 0; !error && p2p_irecv(&exchange->receive, &parts[RECEIVE]);)
        memory_wait(&attempts);
    return error;
}

static int exchange_now(Exchange *exchange, int error, MPI_Status *status, const char *function)
{
    MPI_Request parts[2];
    if (!error)
        error = start_both(exchange, SEND_NOW, parts);
    if (error) {
        free(exchange->copy);
        return comm_raise(exchange->send.comm, error, function);
    }
    if (LIKELY(parts[SEND] == request_completed() && !exchange->copy))
        return request_complete(&parts[RECEIVE], status, function);
    requests_await_all(2, parts, function);
    error = request_wait(&parts[SEND], MPI_STATUS_IGNORE);
    free(exchange->copy);
    if (LIKELY(!error))
        return request_complete(&parts[RECEIVE], status, function);
    request_wait(&parts[RECEIVE], status);
    return comm_raise(exchange->send.comm, error, function);
}

static Advance pair_advance(Operation *operation)
{
    const Pair *pair = request_of(operation)->state;
    if (!operation_done(&part_of(pair, RECEIVE)->operation) ||
        !operation_done(&part_of(pair, SEND)->operation))
        return ADVANCE_PARKED;
    if (pair->cancelling)
        return ADVANCE_BUSY;
    operation_finish(operation, RESULT_OK);
    return ADVANCE_FINISHED;
}

static int pair_query(Request *request, MPI_Status *status)
{
    const int error = p2p_outcome(part_of(request->state, RECEIVE), status);
    const Transfer *send = part_of(request->state, SEND);
    return error || send->operation.result == RESULT_CANCELLED ? error : error_from_transfer(send);
}

/* The status is the receive's, so the send is withdrawn only if that says "cancelled". */
static int pair_cancel(Request *request)
{
    Pair *pair = request->state;
    pair->cancelling++;
    if (transfer_cancel(part_of(pair, RECEIVE)))
        transfer_cancel(part_of(pair, SEND));
    pair->cancelling--;
    return MPI_SUCCESS;
}

static int pair_release(Request *request)
{
    Pair *pair = request->state;
    request_discard((Request *)pair->parts[RECEIVE]);
    if (pair->parts[SEND] != request_completed())
        request_discard((Request *)pair->parts[SEND]);
    free(pair->copy);
    free(pair);
    return MPI_SUCCESS;
}

static const RequestType pair_request = {
    .name = "a send-receive", .query = pair_query, .cancel = pair_cancel, .release = pair_release};

static int start_pair(Exchange *exchange, MPI_Request *handle)
{
    Pair *pair = memory_alloc(sizeof *pair);
    Request *whole = pair ? request_new(&pair_request, exchange->send.comm, NULL) : NULL;
    if (whole) {
        operation_start(&whole->transfer.operation);
        exchange->send.parent = exchange->receive.parent = &whole->transfer.operation;
    }
    const int error = whole ? start_both(exchange, SEND_BATCH, pair->parts) : error_no_memory();
    if (error) {
        if (whole)
            request_discard(whole);
        free(pair);
        return error;
    }
    pair->copy = exchange->copy;
    atomic_init(&pair->cancelling, 0);
    whole->state = pair;
    *handle = request_handle(whole);
    operation_drive(&whole->transfer.operation, pair_advance);
    return MPI_SUCCESS;
}

static int exchange_later(Exchange *exchange, int error, MPI_Request *request, const char *function)
{
    if (!error)
        error = request ? start_pair(exchange, request) : error_null("request");
    if (error)
        free(exchange->copy);
    return comm_raise(exchange->send.comm, error, function);
}

static int check_replace(Exchange *exchange, void *buf, MPI_Count count, MPI_Datatype type, int dest,
                         int sendtag, int source, int recvtag, MPI_Comm comm)
{
    const int error =
        check_exchange(exchange, buf, count, type, dest, sendtag, buf, count, type, source, recvtag, comm);
    return error ? error : copy_outgoing(exchange);
}

int PMPI_Sendrecv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                  void *recvbuf, int recvcount, MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm,
                  MPI_Status *status)
{
    PIN_UNTIL_RETURN(comm, sendtype, recvtype);
    Exchange exchange;
    const int error = check_exchange(&exchange, sendbuf, sendcount, sendtype, dest, sendtag, recvbuf,
                                     recvcount, recvtype, source, recvtag, comm);
    return exchange_now(&exchange, error, status, __func__);
}
MPI_ALIAS(MPI_Sendrecv);

int PMPI_Sendrecv_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                    void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int source, int recvtag,
                    MPI_Comm comm, MPI_Status *status)
{
    PIN_UNTIL_RETURN(comm, sendtype, recvtype);
    Exchange exchange;
    const int error = check_exchange(&exchange, sendbuf, sendcount, sendtype, dest, sendtag, recvbuf,
                                     recvcount, recvtype, source, recvtag, comm);
    return exchange_now(&exchange, error, status, __func__);
}
MPI_ALIAS(MPI_Sendrecv_c);

int PMPI_Isendrecv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                   void *recvbuf, int recvcount, MPI_Datatype recvtype, int source, int recvtag,
                   MPI_Comm comm, MPI_Request *request)
{
    PIN_UNTIL_RETURN(comm, sendtype, recvtype);
    Exchange exchange;
    const int error = check_exchange(&exchange, sendbuf, sendcount, sendtype, dest, sendtag, recvbuf,
                                     recvcount, recvtype, source, recvtag, comm);
    return exchange_later(&exchange, error, request, __func__);
}
MPI_ALIAS(MPI_Isendrecv);

int PMPI_Isendrecv_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                     void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int source, int recvtag,
                     MPI_Comm comm, MPI_Request *request)
{
    PIN_UNTIL_RETURN(comm, sendtype, recvtype);
    Exchange exchange;
    const int error = check_exchange(&exchange, sendbuf, sendcount, sendtype, dest, sendtag, recvbuf,
                                     recvcount, recvtype, source, recvtag, comm);
    return exchange_later(&exchange, error, request, __func__);
}
MPI_ALIAS(MPI_Isendrecv_c);

int PMPI_Sendrecv_replace(void *buf, int count, MPI_Datatype datatype, int dest, int sendtag, int source,
                          int recvtag, MPI_Comm comm, MPI_Status *status)
{
    PIN_UNTIL_RETURN(comm, datatype);
    Exchange exchange;
    const int error = check_replace(&exchange, buf, count, datatype, dest, sendtag, source, recvtag, comm);
    return exchange_now(&exchange, error, status, __func__);
}
MPI_ALIAS(MPI_Sendrecv_replace);

int PMPI_Sendrecv_replace_c(void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int sendtag,
                            int source, int recvtag, MPI_Comm comm, MPI_Status *status)
{
    PIN_UNTIL_RETURN(comm, datatype);
    Exchange exchange;
    const int error = check_replace(&exchange, buf, count, datatype, dest, sendtag, source, recvtag, comm);
    return exchange_now(&exchange, error, status, __func__);
}
MPI_ALIAS(MPI_Sendrecv_replace_c);

int PMPI_Isendrecv_replace(void *buf, int count, MPI_Datatype datatype, int dest, int sendtag, int source,
                           int recvtag, MPI_Comm comm, MPI_Request *request)
{
    PIN_UNTIL_RETURN(comm, datatype);
    Exchange exchange;
    const int error = check_replace(&exchange, buf, count, datatype, dest, sendtag, source, recvtag, comm);
    return exchange_later(&exchange, error, request, __func__);
}
MPI_ALIAS(MPI_Isendrecv_replace);

int PMPI_Isendrecv_replace_c(void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int sendtag,
                             int source, int recvtag, MPI_Comm comm, MPI_Request *request)
{
    PIN_UNTIL_RETURN(comm, datatype);
    Exchange exchange;
    const int error = check_replace(&exchange, buf, count, datatype, dest, sendtag, source, recvtag, comm);
    return exchange_later(&exchange, error, request, __func__);
}
MPI_ALIAS(MPI_Isendrecv_replace_c);
