/* The buffers behind MPI_Bsend. Any thread may enter; each buffer has a lock.
 *
 * The user's memory is a ring of payloads, oldest first, with no headers: a message's record is on the heap.
 * A message that fits the free space in total, but not in one piece, keeps its payload in its record, as all
 * do with MPI_BUFFER_AUTOMATIC. Records of sent messages are collected by later calls. */
#include "src/p2p/bsend_buffer.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/memory.h"
#include "src/core/request.h"
#include "src/p2p/buffered.h"

/* A program may know that a message was received before the acknowledgement is here, so a send that finds no
 * room polls this long before it fails. */
enum { ACKNOWLEDGEMENT_NANOSECONDS = 100000000 };

typedef struct Record {
    struct Record *next;
    Request *request; /* has the transfer, and pins the communicator */
    uint64_t serial;
    uint64_t position; /* in the ring; positions only grow, and are used modulo its size */
    size_t size;
    char payload[];
} Record;

typedef struct BsendBuffer {
    Attachment attachment;
    _Atomic int references; /* the owner's, and those of flushes and of finalisation */

    /* Guarded by registry_lock. */
    struct BsendBuffer *next, **link; /* `link` is NULL while it is not listed */
    struct BsendBuffer *next_ending;
    Session *session;

    Lock lock;
    bool attached;
    char *memory;
    size_t capacity, used;
    uint64_t ring_end, serial;
    Record *oldest, **end;
    size_t count, sweep_at; /* the count at which to look past the oldest message */
    Topic topic;            /* of all its messages: the endpoint of the first since it was last empty */
} BsendBuffer;

Attachments process_attachments;

static Lock registry_lock;
static BsendBuffer *registry;

static const RequestType message_type = {.name = "a buffered send"};

static BsendBuffer *buffer_of(const Attachments *owner)
{
    return attachments_find(owner, ATTACHMENT_BSEND);
}

static void buffer_release(BsendBuffer *buffer)
{
    if (atomic_fetch_sub_explicit(&buffer->references, 1, memory_order_acq_rel) == 1)
        free(buffer);
}

/* Moves the records of sent messages to `sent`: all of them, or those before the first that is pending. */
static void collect_locked(BsendBuffer *buffer, bool all, Record **sent)
{
    Record **link = &buffer->oldest;
    for (Record *record; (record = *link);) {
        if (operation_done(&record->request->transfer.operation)) {
            *link = record->next;
            record->next = *sent;
            *sent = record;
            buffer->used -= record->size;
            buffer->count--;
        } else if (all) {
            link = &record->next;
        } else {
            return;
        }
    }
    buffer->end = link;
    buffer->sweep_at = 2 * buffer->count + 8;
    if (!buffer->oldest)
        buffer->ring_end = 0;
}

static void records_free(Record *record)
{
    for (Record *next; record; record = next) {
        next = record->next;
        request_discard(record->request);
        free(record);
    }
}

/* Returns the topic of the messages up to `*serial`, or TOPIC_NONE once they are sent. A serial past the
 * newest message becomes that message's. */
static Topic pending_through(BsendBuffer *buffer, uint64_t *serial)
{
    Record *sent = NULL;
    lock_acquire(&buffer->lock, LOCK_OUTER);
    collect_locked(buffer, false, &sent);
    if (*serial > buffer->serial)
        *serial = buffer->serial;
    const Topic topic = buffer->oldest && buffer->oldest->serial <= *serial ? buffer->topic : TOPIC_NONE;
    lock_release(&buffer->lock);
    records_free(sent);
    return topic;
}

static void buffer_flush(BsendBuffer *buffer)
{
    uint64_t serial = UINT64_MAX;
    Waiter waiter = waiter_start(pending_through(buffer, &serial));
    for (Topic pending = waiter.topic; pending != TOPIC_NONE; pending = pending_through(buffer, &serial))
        waiter_step(&waiter);
    waiter_finish(&waiter);
}

void bsend_flush(Attachments *owner)
{
    BsendBuffer *buffer = buffer_of(owner);
    if (buffer)
        buffer_flush(buffer);
}

typedef struct {
    BsendBuffer *buffer;
    uint64_t serial;
} Flush;

static Advance flush_advance(Operation *operation)
{
    Flush *flush = request_of(operation)->state;
    if (pending_through(flush->buffer, &flush->serial) != TOPIC_NONE)
        return ADVANCE_IDLE;
    buffer_release(flush->buffer);
    free(flush);
    operation_finish(operation, RESULT_OK);
    return ADVANCE_FINISHED;
}

int bsend_flush_start(Attachments *owner, Comm *comm, MPI_Request *handle)
{
    static const RequestType flush_type = {.name = "a flush of buffered sends"};
    BsendBuffer *buffer = buffer_of(owner);
    uint64_t serial = UINT64_MAX;
    const Topic topic = buffer ? pending_through(buffer, &serial) : TOPIC_NONE;
    if (topic == TOPIC_NONE) {
        *handle = request_completed();
        return MPI_SUCCESS;
    }
    Flush *flush = memory_alloc(sizeof *flush);
    Request *request = flush ? request_new(&flush_type, comm, NULL) : NULL;
    if (!request) {
        free(flush);
        return error_no_memory();
    }
    atomic_fetch_add_explicit(&buffer->references, 1, memory_order_relaxed);
    *flush = (Flush){buffer, serial};
    request->state = flush;
    operation_start_on(&request->transfer.operation, topic);
    *handle = request_handle(request);
    operation_drive(&request->transfer.operation, flush_advance);
    return MPI_SUCCESS;
}

static void unregister_locked(BsendBuffer *buffer)
{
    if (!buffer->link)
        return;
    *buffer->link = buffer->next;
    if (buffer->next)
        buffer->next->link = buffer->link;
    buffer->link = NULL;
}

static void buffer_close(Attachment *attachment)
{
    BsendBuffer *buffer = (BsendBuffer *)attachment;
    lock_acquire(&buffer->lock, LOCK_OUTER);
    buffer->attached = false;
    lock_release(&buffer->lock);
    buffer_flush(buffer);
}

static void buffer_destroy(Attachment *attachment)
{
    BsendBuffer *buffer = (BsendBuffer *)attachment;
    lock_acquire(&registry_lock, LOCK_LEAF);
    unregister_locked(buffer);
    lock_release(&registry_lock);
    buffer_release(buffer);
}

/* A BsendBuffer stays with its owner, whether it has the user's memory or not. NULL without memory. */
static BsendBuffer *buffer_find_or_make(Attachments *owner)
{
    static const AttachmentType type = {.close = buffer_close, .destroy = buffer_destroy};
    BsendBuffer *buffer = buffer_of(owner), *made = buffer ? NULL : memory_lines(sizeof *made);
    if (!made)
        return buffer;
    made->attachment.type = &type;
    atomic_init(&made->references, 1);
    made->end = &made->oldest;
    return attachments_add(owner, ATTACHMENT_BSEND, &made->attachment);
}

static void buffer_register(BsendBuffer *buffer, Session *session)
{
    lock_acquire(&registry_lock, LOCK_LEAF);
    if (!buffer->link) {
        buffer->session = session;
        buffer->link = &registry;
        buffer->next = registry;
        if (registry)
            registry->link = &buffer->next;
        registry = buffer;
    }
    lock_release(&registry_lock);
}

int bsend_attach(Attachments *owner, Session *session, void *memory, int64_t size)
{
    if (memory == MPI_BUFFER_AUTOMATIC)
        size = 0;
    if (size < 0)
        return error_new(MPI_ERR_ARG, "size is %lld, which is negative", (long long)size);
    if (size && (!memory || memory == MPI_IN_PLACE))
        return error_new(MPI_ERR_BUFFER, "buffer is %s, but size is %lld", memory ? "MPI_IN_PLACE" : "NULL",
                         (long long)size);
    BsendBuffer *buffer = buffer_find_or_make(owner);
    if (!buffer)
        return error_no_memory();
    buffer_register(buffer, session);
    lock_acquire(&buffer->lock, LOCK_OUTER);
    const bool busy = buffer->attached || buffer->oldest;
    if (!busy) {
        buffer->attached = true;
        buffer->memory = memory;
        buffer->capacity = (size_t)size;
    }
    lock_release(&buffer->lock);
    return busy ? error_new(MPI_ERR_BUFFER, "a buffer is already attached; detach it first") : MPI_SUCCESS;
}

int bsend_detach(Attachments *owner, int64_t size_max, void **memory, int64_t *size)
{
    BsendBuffer *buffer = buffer_of(owner);
    *memory = NULL;
    *size = 0;
    if (!buffer)
        return MPI_SUCCESS;
    lock_acquire(&buffer->lock, LOCK_OUTER);
    if (buffer->attached) {
        *memory = buffer->memory;
        *size = (int64_t)buffer->capacity;
        buffer->attached = *size > size_max;
    }
    lock_release(&buffer->lock);
    if (*size > size_max)
        return error_new(MPI_ERR_VALUE_TOO_LARGE,
                         "the buffer has %lld bytes, so it needs this call's _c form", (long long)*size);
    buffer_flush(buffer);
    return MPI_SUCCESS;
}

void buffered_finalize(Session *session)
{
    BsendBuffer *ending = NULL;
    lock_acquire(&registry_lock, LOCK_LEAF);
    for (BsendBuffer *buffer = registry, *next; buffer; buffer = next) {
        next = buffer->next;
        if (buffer->session == session) {
            unregister_locked(buffer);
            atomic_fetch_add_explicit(&buffer->references, 1, memory_order_relaxed);
            buffer->next_ending = ending;
            ending = buffer;
        }
    }
    lock_release(&registry_lock);
    for (BsendBuffer *next; ending; ending = next) {
        next = ending->next_ending;
        buffer_close(&ending->attachment);
        buffer_release(ending);
    }
}

/* Returns the attached buffer that serves a communicator with its lock held, or NULL. */
static BsendBuffer *buffer_choose_and_lock(Comm *comm)
{
    const Attachments *const owners[] = {
        &comm->attachments, comm->session ? &comm->session->attachments : NULL, &process_attachments};
    for (size_t i = 0; i < COUNT_OF(owners); i++) {
        BsendBuffer *buffer = owners[i] ? buffer_of(owners[i]) : NULL;
        if (!buffer)
            continue;
        lock_acquire(&buffer->lock, LOCK_OUTER);
        if (buffer->attached)
            return buffer;
        lock_release(&buffer->lock);
    }
    return NULL;
}

/* Whether the ring has that many bytes in one piece, and where. */
static bool ring_find_locked(const BsendBuffer *buffer, size_t size, uint64_t *position)
{
    if (size == 0 || size > buffer->capacity)
        return false;
    *position = buffer->ring_end;
    if (*position % buffer->capacity + size > buffer->capacity)
        *position = size_round_up(*position, buffer->capacity);
    return *position + size - (buffer->oldest ? buffer->oldest->position : 0) <= buffer->capacity;
}

static bool has_room_locked(const BsendBuffer *buffer, size_t size)
{
    return buffer->memory == MPI_BUFFER_AUTOMATIC || size <= buffer->capacity - buffer->used;
}

static Result enqueue_locked(BsendBuffer *buffer, Request *request, Comm *comm, int dest, int tag,
                             const Buffer *data)
{
    uint64_t position;
    const bool in_ring = ring_find_locked(buffer, data->size, &position);
    Record *record = memory_alloc(sizeof *record + (in_ring ? 0 : data->size));
    if (!record)
        return RESULT_NO_MEMORY;
    char *payload = in_ring ? buffer->memory + position % buffer->capacity : record->payload;
    buffer_read(data, 0, data->size, payload);
    if (!buffer->oldest)
        buffer->topic = (Topic)endpoint_of_thread();
    request->transfer.operation.topic = buffer->topic;
    const Result result =
        transfer_send(&request->transfer, &comm->contexts[PURPOSE_USER], comm_peer(comm, dest), comm->rank,
                      tag, buffer_of_bytes(payload, data->size), SEND_KEEP_TOPIC);
    if (result != RESULT_OK) {
        free(record);
        return result;
    }
    *record = (Record){NULL, request, ++buffer->serial, in_ring ? position : buffer->ring_end, data->size};
    if (in_ring)
        buffer->ring_end = position + data->size;
    *buffer->end = record;
    buffer->end = &record->next;
    buffer->used += data->size;
    buffer->count++;
    return RESULT_OK;
}

/* What a buffer held when it had no room. */
typedef struct {
    bool attached;
    size_t capacity, used;
    Topic topic;
} Shortage;

/* RESULT_RETRY if there is no room. */
static Result try_send(Request *request, Comm *comm, int dest, int tag, const Buffer *data,
                       Shortage *shortage)
{
    BsendBuffer *buffer = buffer_choose_and_lock(comm);
    *shortage = (Shortage){0};
    if (!buffer)
        return RESULT_RETRY;
    Record *sent = NULL;
    Result result = RESULT_RETRY;
    collect_locked(buffer, buffer->count >= buffer->sweep_at || !has_room_locked(buffer, data->size), &sent);
    if (has_room_locked(buffer, data->size))
        result = enqueue_locked(buffer, request, comm, dest, tag, data);
    else
        *shortage = (Shortage){true, buffer->capacity, buffer->used, buffer->topic};
    collect_locked(buffer, false, &sent);
    lock_release(&buffer->lock);
    records_free(sent);
    return result;
}

int bsend_send(Comm *comm, int dest, int tag, const Buffer *data)
{
    Request *request = request_new(&message_type, comm, NULL);
    if (!request)
        return error_no_memory();
    Shortage shortage;
    Result result = try_send(request, comm, dest, tag, data, &shortage);
    const uint64_t deadline = result == RESULT_RETRY ? clock_nanoseconds() + ACKNOWLEDGEMENT_NANOSECONDS : 0;
    while (result == RESULT_RETRY && shortage.attached && data->size <= shortage.capacity &&
           clock_nanoseconds() < deadline) {
        progress_poll(shortage.topic);
        result = try_send(request, comm, dest, tag, data, &shortage);
    }
    if (result == RESULT_OK)
        return MPI_SUCCESS;
    request_discard(request);
    if (result != RESULT_RETRY)
        return error_from(result);
    if (!shortage.attached)
        return error_new(MPI_ERR_BUFFER, "no buffer is attached; call MPI_Buffer_attach first");
    return error_new(MPI_ERR_BUFFER,
                     "the message has %zu bytes, but the attached buffer has %zu, of which %zu hold messages "
                     "that are not yet received",
                     data->size, shortage.capacity, shortage.used);
}
