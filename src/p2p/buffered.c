/* The entry points of buffered sends and of their buffers. Any thread may enter. */
#include "endpoints/base/memory.h"
#include "src/core/call.h"
#include "src/core/runtime.h"
#include "src/p2p/bsend_buffer.h"
#include "src/p2p/p2p.h"

#include <limits.h>
#include <stdio.h>

typedef struct {
    Comm *comm;
    Datatype *type;
    Buffer data;
    int dest, tag;
} BufferedSend;

static int send_check(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                      MPI_Comm comm, BufferedSend *send)
{
    *send = (BufferedSend){.dest = dest, .tag = tag};
    int error = comm_check(comm, &send->comm);
    if (!error)
        error = datatype_check_buffer(buf, datatype_count_with_peer(buf, count, dest), datatype, &send->type,
                                      &send->data);
    return error ? error : p2p_check_envelope(send->comm, dest, tag, false);
}

static int send_run(const BufferedSend *send)
{
    return send->dest == MPI_PROC_NULL ? MPI_SUCCESS
                                       : bsend_send(send->comm, send->dest, send->tag, &send->data);
}

static int persistent_start(Request *request)
{
    const int error = send_run(request->state);
    operation_start(&request->transfer.operation);
    operation_finish(&request->transfer.operation, RESULT_OK);
    return error;
}

static int persistent_release(Request *request)
{
    free(request->state);
    return MPI_SUCCESS;
}

static int persistent_new(const BufferedSend *send, MPI_Request *handle)
{
    static const RequestType type = {
        .name = "a persistent buffered send", .start = persistent_start, .release = persistent_release};
    BufferedSend *kept = memory_alloc(sizeof *kept);
    Request *request = kept ? request_new(&type, send->comm, send->type) : NULL;
    if (!request) {
        free(kept);
        return error_no_memory();
    }
    *kept = *send;
    request->state = kept;
    *handle = request_handle(request);
    return MPI_SUCCESS;
}

typedef enum { FORM_BLOCKING, FORM_NONBLOCKING, FORM_PERSISTENT } Form;

static int send_buffered(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                         MPI_Comm comm, Form form, MPI_Request *request, const char *function)
{
    PIN_UNTIL_RETURN(comm, datatype);
    BufferedSend send;
    int error = send_check(buf, count, datatype, dest, tag, comm, &send);
    if (!error && form != FORM_BLOCKING && !request)
        error = error_null("request");
    if (!error)
        error = form == FORM_PERSISTENT ? persistent_new(&send, request) : send_run(&send);
    if (!error && form == FORM_NONBLOCKING)
        *request = request_completed();
    return comm_raise(send.comm, error, function);
}

int PMPI_Bsend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    return send_buffered(buf, count, datatype, dest, tag, comm, FORM_BLOCKING, NULL, __func__);
}
MPI_ALIAS(MPI_Bsend);

int PMPI_Bsend_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    return send_buffered(buf, count, datatype, dest, tag, comm, FORM_BLOCKING, NULL, __func__);
}
MPI_ALIAS(MPI_Bsend_c);

int PMPI_Ibsend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                MPI_Request *request)
{
    return send_buffered(buf, count, datatype, dest, tag, comm, FORM_NONBLOCKING, request, __func__);
}
MPI_ALIAS(MPI_Ibsend);

int PMPI_Ibsend_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                  MPI_Request *request)
{
    return send_buffered(buf, count, datatype, dest, tag, comm, FORM_NONBLOCKING, request, __func__);
}
MPI_ALIAS(MPI_Ibsend_c);

int PMPI_Bsend_init(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                    MPI_Request *request)
{
    return send_buffered(buf, count, datatype, dest, tag, comm, FORM_PERSISTENT, request, __func__);
}
MPI_ALIAS(MPI_Bsend_init);

int PMPI_Bsend_init_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                      MPI_Comm comm, MPI_Request *request)
{
    return send_buffered(buf, count, datatype, dest, tag, comm, FORM_PERSISTENT, request, __func__);
}
MPI_ALIAS(MPI_Bsend_init_c);

/* The process, communicator or session that a call names. `error` is set if its handle is bad. */
typedef struct {
    int error;
    Attachments *attachments;
    Comm *comm;
    Session *session;
} Owner;

static Owner owner_process(void)
{
    return (Owner){.error = runtime_check(), .attachments = &process_attachments};
}

static Owner owner_comm(MPI_Comm handle)
{
    Comm *comm;
    const int error = comm_check(handle, &comm);
    return error ? (Owner){.error = error}
                 : (Owner){.attachments = &comm->attachments, .comm = comm, .session = comm->session};
}

static Owner owner_session(MPI_Session handle)
{
    Session *session;
    const int error = session_check(handle, &session);
    return error ? (Owner){.error = error}
                 : (Owner){.attachments = &session->attachments, .session = session};
}

static int owner_raise(Owner owner, int error, const char *function)
{
    return owner.comm ? comm_raise(owner.comm, error, function)
                      : session_raise(owner.session, error, function);
}

static void describe_flush(UNUSED const void *subject, Awaited *awaited)
{
    awaited_begin(awaited, "buffered messages that have not been received");
}

static int attach(Owner owner, void *buffer, MPI_Count size, const char *function)
{
    const int error =
        owner.error ? owner.error : bsend_attach(owner.attachments, owner.session, buffer, size);
    return owner_raise(owner, error, function);
}

/* The caller has one of `size` and `large_size`. */
static int detach(Owner owner, void *buffer_addr, int *size, MPI_Count *large_size, const char *function)
{
    PIN_UNTIL_RETURN(owner.comm, owner.session);
    int error = owner.error;
    if (!error && (!buffer_addr || !(size || large_size)))
        error = error_null(buffer_addr ? "size" : "buffer_addr");
    void *memory;
    int64_t bytes;
    call_note(function, describe_flush, NULL);
    if (!error)
        error = bsend_detach(owner.attachments, size ? INT_MAX : INT64_MAX, &memory, &bytes);
    if (error)
        return owner_raise(owner, error, function);
    memcpy(buffer_addr, &memory, sizeof memory);
    if (size)
        *size = (int)bytes;
    else
        *large_size = bytes;
    return MPI_SUCCESS;
}

static int flush(Owner owner, const char *function)
{
    PIN_UNTIL_RETURN(owner.comm, owner.session);
    call_note(function, describe_flush, NULL);
    if (!owner.error)
        bsend_flush(owner.attachments);
    return owner_raise(owner, owner.error, function);
}

static int flush_start(Owner owner, MPI_Request *request, const char *function)
{
    PIN_UNTIL_RETURN(owner.comm, owner.session);
    int error = owner.error;
    if (!error)
        error = request ? bsend_flush_start(owner.attachments, owner.comm, request) : error_null("request");
    return owner_raise(owner, error, function);
}

int PMPI_Buffer_attach(void *buffer, int size)
{
    return attach(owner_process(), buffer, size, __func__);
}
MPI_ALIAS(MPI_Buffer_attach);

int PMPI_Buffer_attach_c(void *buffer, MPI_Count size)
{
    return attach(owner_process(), buffer, size, __func__);
}
MPI_ALIAS(MPI_Buffer_attach_c);

int PMPI_Buffer_detach(void *buffer_addr, int *size)
{
    return detach(owner_process(), buffer_addr, size, NULL, __func__);
}
MPI_ALIAS(MPI_Buffer_detach);

int PMPI_Buffer_detach_c(void *buffer_addr, MPI_Count *size)
{
    return detach(owner_process(), buffer_addr, NULL, size, __func__);
}
MPI_ALIAS(MPI_Buffer_detach_c);

int PMPI_Buffer_flush(void)
{
    return flush(owner_process(), __func__);
}
MPI_ALIAS(MPI_Buffer_flush);

int PMPI_Buffer_iflush(MPI_Request *request)
{
    return flush_start(owner_process(), request, __func__);
}
MPI_ALIAS(MPI_Buffer_iflush);

int PMPI_Comm_attach_buffer(MPI_Comm comm, void *buffer, int size)
{
    return attach(owner_comm(comm), buffer, size, __func__);
}
MPI_ALIAS(MPI_Comm_attach_buffer);

int PMPI_Comm_attach_buffer_c(MPI_Comm comm, void *buffer, MPI_Count size)
{
    return attach(owner_comm(comm), buffer, size, __func__);
}
MPI_ALIAS(MPI_Comm_attach_buffer_c);

int PMPI_Comm_detach_buffer(MPI_Comm comm, void *buffer_addr, int *size)
{
    return detach(owner_comm(comm), buffer_addr, size, NULL, __func__);
}
MPI_ALIAS(MPI_Comm_detach_buffer);

int PMPI_Comm_detach_buffer_c(MPI_Comm comm, void *buffer_addr, MPI_Count *size)
{
    return detach(owner_comm(comm), buffer_addr, NULL, size, __func__);
}
MPI_ALIAS(MPI_Comm_detach_buffer_c);

int PMPI_Comm_flush_buffer(MPI_Comm comm)
{
    return flush(owner_comm(comm), __func__);
}
MPI_ALIAS(MPI_Comm_flush_buffer);

int PMPI_Comm_iflush_buffer(MPI_Comm comm, MPI_Request *request)
{
    return flush_start(owner_comm(comm), request, __func__);
}
MPI_ALIAS(MPI_Comm_iflush_buffer);

int PMPI_Session_attach_buffer(MPI_Session session, void *buffer, int size)
{
    return attach(owner_session(session), buffer, size, __func__);
}
MPI_ALIAS(MPI_Session_attach_buffer);

int PMPI_Session_attach_buffer_c(MPI_Session session, void *buffer, MPI_Count size)
{
    return attach(owner_session(session), buffer, size, __func__);
}
MPI_ALIAS(MPI_Session_attach_buffer_c);

int PMPI_Session_detach_buffer(MPI_Session session, void *buffer_addr, int *size)
{
    return detach(owner_session(session), buffer_addr, size, NULL, __func__);
}
MPI_ALIAS(MPI_Session_detach_buffer);

int PMPI_Session_detach_buffer_c(MPI_Session session, void *buffer_addr, MPI_Count *size)
{
    return detach(owner_session(session), buffer_addr, NULL, size, __func__);
}
MPI_ALIAS(MPI_Session_detach_buffer_c);

int PMPI_Session_flush_buffer(MPI_Session session)
{
    return flush(owner_session(session), __func__);
}
MPI_ALIAS(MPI_Session_flush_buffer);

int PMPI_Session_iflush_buffer(MPI_Session session, MPI_Request *request)
{
    return flush_start(owner_session(session), request, __func__);
}
MPI_ALIAS(MPI_Session_iflush_buffer);
