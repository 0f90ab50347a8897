/* Persistent sends and receives, and the starting of any persistent request. */
#include "endpoints/base/memory.h"
#include "src/p2p/completion.h"
#include "src/p2p/p2p.h"

typedef struct {
    P2p call;
    unsigned flags;
} Saved;

static int start_send(Request *request)
{
    const Saved *saved = request->state;
    return error_from(p2p_send_start(&request->transfer, &saved->call, saved->flags | SEND_BATCH));
}

static int start_receive(Request *request)
{
    const Saved *saved = request->state;
    return error_from(p2p_receive_start(&request->transfer, &saved->call));
}

static int release(Request *request)
{
    free(request->state);
    return MPI_SUCCESS;
}

static const RequestType persistent_send = {.name = "a persistent send",
                                            .start = start_send,
                                            .query = p2p_query,
                                            .cancel = p2p_cancel,
                                            .release = release,
                                            .plain_transfer = true};
static const RequestType persistent_receive = {.name = "a persistent receive",
                                               .start = start_receive,
                                               .query = p2p_query,
                                               .cancel = p2p_cancel,
                                               .release = release,
                                               .plain_transfer = true};

static int save(const RequestType *type, const P2p *call, unsigned flags, MPI_Request *handle)
{
    if (!handle)
        return error_null("request");
    Saved *saved = memory_alloc(sizeof *saved);
    Request *request = saved ? request_new(type, call->comm, call->type) : NULL;
    if (!request) {
        free(saved);
        return error_no_memory();
    }
    *saved = (Saved){*call, flags};
    request->state = saved;
    request->destination = call->rank;
    *handle = request_handle(request);
    return MPI_SUCCESS;
}

static int send_init(const void *base, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
                     MPI_Request *request, unsigned flags, const char *function)
{
    P2p send;
    const int error = p2p_check_send(&send, base, count, type, dest, tag, comm);
    return comm_raise(send.comm, error ? error : save(&persistent_send, &send, flags, request), function);
}

static int receive_init(void *base, MPI_Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
                        MPI_Request *request, const char *function)
{
    P2p receive;
    const int error = p2p_check_receive(&receive, base, count, type, source, tag, comm);
    return comm_raise(receive.comm, error ? error : save(&persistent_receive, &receive, 0, request),
                      function);
}

static int check_startable(MPI_Request handle, Request **request)
{
    const int error = request_check(handle, request);
    if (error)
        return error;
    if (!(*request)->type->start)
        return error_new(MPI_ERR_REQUEST, "the request is %s, which is not persistent",
                         (*request)->type->name);
    if ((*request)->active)
        return error_new(MPI_ERR_REQUEST, "the request, %s, is already active", (*request)->type->name);
    return MPI_SUCCESS;
}

static int start_all(int count, const MPI_Request handles[], const char *function)
{
    Request *request = NULL;
    int error = requests_check_array(count, handles);
    for (int i = 0; !error && i < count; i++)
        error = check_startable(handles[i], &request);
    for (int i = 0; !error && i < count; i++) {
        error = check_startable(handles[i], &request); /* again, since one may be listed twice */
        if (!error) {
            request->active = true;
            error = request->type->start(request);
            if (error)
                request->active = false;
        }
    }
    return error ? request_raise(request, error, function) : MPI_SUCCESS;
}

int PMPI_Start(MPI_Request *request)
{
    return start_all(1, request, __func__);
}
MPI_ALIAS(MPI_Start);

int PMPI_Startall(int count, MPI_Request array_of_requests[])
{
    return start_all(count, array_of_requests, __func__);
}
MPI_ALIAS(MPI_Startall);

int PMPI_Send_init(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                   MPI_Request *request)
{
    return send_init(buf, count, datatype, dest, tag, comm, request, SEND_NOW, __func__);
}
MPI_ALIAS(MPI_Send_init);

int PMPI_Send_init_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request *request)
{
    return send_init(buf, count, datatype, dest, tag, comm, request, SEND_NOW, __func__);
}
MPI_ALIAS(MPI_Send_init_c);

int PMPI_Rsend_init(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                    MPI_Request *request)
{
    return send_init(buf, count, datatype, dest, tag, comm, request, SEND_NOW, __func__);
}
MPI_ALIAS(MPI_Rsend_init);

int PMPI_Rsend_init_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                      MPI_Comm comm, MPI_Request *request)
{
    return send_init(buf, count, datatype, dest, tag, comm, request, SEND_NOW, __func__);
}
MPI_ALIAS(MPI_Rsend_init_c);

int PMPI_Ssend_init(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                    MPI_Request *request)
{
    return send_init(buf, count, datatype, dest, tag, comm, request, SEND_SYNCHRONOUS, __func__);
}
MPI_ALIAS(MPI_Ssend_init);

int PMPI_Ssend_init_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                      MPI_Comm comm, MPI_Request *request)
{
    return send_init(buf, count, datatype, dest, tag, comm, request, SEND_SYNCHRONOUS, __func__);
}
MPI_ALIAS(MPI_Ssend_init_c);

int PMPI_Recv_init(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                   MPI_Request *request)
{
    return receive_init(buf, count, datatype, source, tag, comm, request, __func__);
}
MPI_ALIAS(MPI_Recv_init);

int PMPI_Recv_init_c(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                     MPI_Request *request)
{
    return receive_init(buf, count, datatype, source, tag, comm, request, __func__);
}
MPI_ALIAS(MPI_Recv_init_c);
