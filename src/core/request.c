/* The life of a request, whatever its type: made, ended, or left to end by itself. Any thread may enter. */
#include "endpoints/transport/peer.h"
#include "src/core/integer.h"
#include "src/core/request_pool.h"
#include "src/core/status.h"

static const RequestType completed_type = {.name = "a completed operation"};

Request completed_request = {.object = {.kind = OBJECT_REQUEST, .integer = INTEGER_COMPLETED},
                             .type = &completed_type,
                             .active = true,
                             .transfer = {.operation = {.state = OPERATION_DONE, .topic = TOPIC_NONE}}};

__attribute__((constructor)) static void number_completed_request(void)
{
    atomic_init(&strand_low_integers[INTEGER_COMPLETED], &completed_request);
}

Request *request_new(const RequestType *type, struct Comm *comm, struct Datatype *datatype)
{
    Request *request = request_take(type, comm, datatype);
    if (request) {
        request->active = !type->start;
        request->state = NULL;
        request->callback = NULL;
    }
    return request;
}

void request_discard(Request *request)
{
    request_give_back(request);
}

int request_query(Request *request, MPI_Status *status)
{
    status_fill_empty(status);
    return request->type->query ? request->type->query(request, status) : MPI_SUCCESS;
}

int error_from_transfer(const Transfer *transfer)
{
    if (transfer->operation.result != RESULT_UNREACHABLE)
        return error_from(transfer->operation.result);
    const int peer = transfer->operation.peer;
    return error_new(MPI_ERR_PROC_ABORTED, "rank %d of %s job has ended, or the network has lost it",
                     peer_name(peer).rank, peer < endpoints_config.size ? "this" : "another");
}

int request_release(Request *request)
{
    const int error = request->type->release ? request->type->release(request) : MPI_SUCCESS;
    request_give_back(request);
    return error;
}

int request_wait(MPI_Request *handle, MPI_Status *status)
{
    Request *request = (Request *)*handle;
    request_hasten(request);
    operation_wait(&request->transfer.operation);
    const int error = request_query(request, status);
    *handle = MPI_REQUEST_NULL;
    const int released = request == &completed_request ? MPI_SUCCESS : request_release(request);
    return error ? error : released;
}
