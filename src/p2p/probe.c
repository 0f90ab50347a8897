/* Probes, and the receives of probed messages.
 *
 * An MPI_Message is a request's slot of another kind: it pins the communicator, and becomes the request
 * that receives it. */
#include "src/core/call.h"
#include "src/core/status.h"
#include "src/p2p/completion.h"
#include "src/p2p/p2p.h"

#include <stdio.h>

typedef struct {
    Comm *comm;
    int source, tag;
    Request *slot; /* for a matched probe */
    Matched found;
} Probe;

static void describe_probe(const void *subject, Awaited *awaited)
{
    const Probe *probe = subject;
    receive_describe("a message", probe->comm, probe->source, probe->tag, awaited);
}

static Result look(Probe *probe, Transfer *watch)
{
    Message *message = NULL;
    const Result result = transfer_probe(&probe->comm->contexts[PURPOSE_USER], probe->source, probe->tag,
                                         &probe->found, probe->slot ? &message : NULL, watch);
    if (probe->slot)
        probe->slot->state = message;
    return result;
}

static Result look_once(Probe *probe, const char *function)
{
    Result result = look(probe, NULL);
    if (result != RESULT_RETRY)
        return result;
    progress_poll(TOPIC_NONE);
    if ((result = look(probe, NULL)) == RESULT_RETRY) {
        call_note_failed_test(function, describe_probe, probe);
        progress_run_callbacks(NULL);
    }
    return result;
}

static Result look_until_found(Probe *probe, const char *function)
{
    Result result;
    call_note(function, describe_probe, probe);
    for (Transfer watch; (result = look(probe, &watch)) == RESULT_RETRY;) {
        Waiter waiter = waiter_start_reentrant(watch.operation.topic);
        while (!operation_done(&watch.operation))
            waiter_step(&waiter);
        waiter_finish(&waiter);
    }
    call_note(function, NULL, NULL);
    return result;
}

/* Blocks if `flag` is NULL, and takes the message if `message` is not. */
static int probe_checked(Probe *probe, int *flag, MPI_Message *message, MPI_Status *status,
                         const char *function)
{
    Result result = RESULT_OK;
    probe->found = (Matched){MPI_PROC_NULL, MPI_ANY_TAG, 0};
    if (probe->source != MPI_PROC_NULL) {
        if (message && !(probe->slot = request_new(&receive_request, probe->comm, NULL)))
            return error_no_memory();
        result = flag ? look_once(probe, function) : look_until_found(probe, function);
    }
    progress_poll_in_passing();
    if (flag)
        *flag = result == RESULT_OK;
    if (result != RESULT_OK) {
        if (probe->slot)
            request_discard(probe->slot);
        if (message)
            *message = MPI_MESSAGE_NULL;
        return result == RESULT_RETRY ? MPI_SUCCESS : error_from(result);
    }
    status_fill(status, probe->found.source, probe->found.tag, (int64_t)probe->found.size);
    if (probe->slot)
        probe->slot->object.kind = OBJECT_MESSAGE;
    if (message)
        *message = probe->slot ? (MPI_Message)probe->slot : MPI_MESSAGE_NO_PROC;
    return MPI_SUCCESS;
}

/* `missing` names an argument that is NULL and may not be. */
static int probe_any(int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message, MPI_Status *status,
                     const char *missing, const char *function)
{
    PIN_UNTIL_RETURN(comm);
    Probe probe = {.source = source, .tag = tag};
    int error = comm_check(comm, &probe.comm);
    if (!error)
        error = missing ? error_null(missing) : p2p_check_envelope(probe.comm, source, tag, true);
    if (!error)
        error = probe_checked(&probe, flag, message, status, function);
    return comm_raise(probe.comm, error, function);
}

int PMPI_Probe(int source, int tag, MPI_Comm comm, MPI_Status *status)
{
    return probe_any(source, tag, comm, NULL, NULL, status, NULL, __func__);
}
MPI_ALIAS(MPI_Probe);

int PMPI_Iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
    return probe_any(source, tag, comm, flag, NULL, status, flag ? NULL : "flag", __func__);
}
MPI_ALIAS(MPI_Iprobe);

int PMPI_Mprobe(int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status)
{
    return probe_any(source, tag, comm, NULL, message, status, message ? NULL : "message", __func__);
}
MPI_ALIAS(MPI_Mprobe);

int PMPI_Improbe(int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message, MPI_Status *status)
{
    const char *missing = !flag ? "flag" : !message ? "message" : NULL;
    return probe_any(source, tag, comm, flag, message, status, missing, __func__);
}
MPI_ALIAS(MPI_Improbe);

static int start_probed(Request *slot, void *base, MPI_Count count, MPI_Datatype type, MPI_Message *message,
                        MPI_Request *request)
{
    if (!message || !request)
        return error_null(message ? "request" : "message");
    if (!slot && *message != MPI_MESSAGE_NO_PROC)
        return error_new(MPI_ERR_REQUEST, "message is %s",
                         *message == MPI_MESSAGE_NULL ? "MPI_MESSAGE_NULL"
                                                      : "not a message from a matched probe");
    P2p receive = {.rank = MPI_PROC_NULL};
    if (!slot)
        count = datatype_count_with_peer(base, count, MPI_PROC_NULL);
    int error = datatype_check_buffer(base, count, type, &receive.type, &receive.buffer);
    if (!error && slot) {
        slot->object.kind = OBJECT_REQUEST;
        request_pin_datatype(slot, receive.type);
        transfer_receive_message(&slot->transfer, slot->state, receive.buffer);
        *request = request_handle(slot);
    } else if (!error) {
        error = p2p_irecv(&receive, request);
    }
    if (!error)
        *message = MPI_MESSAGE_NULL;
    return error;
}

static int receive_probed_later(void *base, MPI_Count count, MPI_Datatype type, MPI_Message *message,
                                MPI_Request *request, const char *function)
{
    Request *slot = message ? object_from(*message, OBJECT_MESSAGE) : NULL;
    Comm *comm = slot ? slot->comm : NULL;
    return comm_raise(comm, start_probed(slot, base, count, type, message, request), function);
}

static int receive_probed(void *base, MPI_Count count, MPI_Datatype type, MPI_Message *message,
                          MPI_Status *status, const char *function)
{
    MPI_Request request = MPI_REQUEST_NULL;
    const int error = receive_probed_later(base, count, type, message, &request, function);
    return request == MPI_REQUEST_NULL ? error : request_complete(&request, status, function);
}

int PMPI_Mrecv(void *buf, int count, MPI_Datatype datatype, MPI_Message *message, MPI_Status *status)
{
    return receive_probed(buf, count, datatype, message, status, __func__);
}
MPI_ALIAS(MPI_Mrecv);

int PMPI_Mrecv_c(void *buf, MPI_Count count, MPI_Datatype datatype, MPI_Message *message, MPI_Status *status)
{
    return receive_probed(buf, count, datatype, message, status, __func__);
}
MPI_ALIAS(MPI_Mrecv_c);

int PMPI_Imrecv(void *buf, int count, MPI_Datatype datatype, MPI_Message *message, MPI_Request *request)
{
    return receive_probed_later(buf, count, datatype, message, request, __func__);
}
MPI_ALIAS(MPI_Imrecv);

int PMPI_Imrecv_c(void *buf, MPI_Count count, MPI_Datatype datatype, MPI_Message *message,
                  MPI_Request *request)
{
    return receive_probed_later(buf, count, datatype, message, request, __func__);
}
MPI_ALIAS(MPI_Imrecv_c);
