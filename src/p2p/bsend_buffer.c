/* The buffers behind MPI_Bsend. Any thread may enter; each buffer has a lock.
 *
 * The user's memory is a ring of payloads, oldest first, with no headers: a message's record is on the heap.
 * A message that fits the free space in total, but not in one piece, keeps its payload in its record, as all
 * do with MPI_BUFFER_AUTOMATIC. A message that can leave at once needs neither. A record is ended by the poll
 * that finds its message sent, so no call looks through the others. */
#include "src/p2p/bsend_buffer.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/list.h"
#include "endpoints/base/memory.h"
#include "src/core/request.h"
#include "src/p2p/buffered.h"

/* A program may know that a message was received before the acknowledgement is here, so a send that finds no
 * room polls this long before it fails. No poll counts for more than a step, since a thread that has lost its
 * core has not been looking. Nor does one count while another thread keeps the records' continuations
 * waiting. */
enum { ACKNOWLEDGEMENT_NANOSECONDS = 100000000, STEP_NANOSECONDS = 1000000 };

/* A fall in the records' memory that is worth giving back to the system. */
enum { BURST_BYTES = 1 << 20 };

/* Operations that end once a message and all before it are sent. */
typedef struct {
    Operation *first, *last;
} Flushes;

typedef struct Record {
    /* Fixed. */
    struct BsendBuffer *buffer;
    Request *request;  /* pins the communicator, and its operation is the transfer's parent */
    uint64_t position; /* in the ring; positions only grow, and are used modulo its size */
    size_t size, heap_size;

    /* Guarded by the buffer's lock. */
    struct Record *older, *newer;
    Flushes flushes;

    Transfer transfer;
    char payload[];
} Record;

typedef struct BsendBuffer {
    Attachment attachment;
    _Atomic int references; /* the owner's, and that of finalisation */

    /* Guarded by members_lock. The buffer of the process or of a session lists those that end with it. */
    List members;
    ListLink link;
    bool listed;

    Lock lock;
    bool attached;
    char *memory;
    size_t capacity, used;
    size_t heap_used, heap_peak; /* by records */
    uint64_t ring_end;
    Record *oldest, *newest;
    Topic topic; /* of all its messages: the endpoint of the first since it was last empty */
} BsendBuffer;

Attachments process_attachments;

static Lock members_lock;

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

static void flushes_append(Flushes *flushes, Flushes more)
{
    if (!more.first)
        return;
    *(flushes->first ? &flushes->last->next : &flushes->first) = more.first;
    flushes->last = more.last;
}

/* Returns the first of the flushes that this ends. */
static Operation *record_remove_locked(BsendBuffer *buffer, Record *record)
{
    *(record->older ? &record->older->newer : &buffer->oldest) = record->newer;
    *(record->newer ? &record->newer->older : &buffer->newest) = record->older;
    buffer->used -= record->size;
    buffer->heap_used -= record->heap_size;
    if (buffer->heap_peak >= 2 * buffer->heap_used + BURST_BYTES) {
        memory_note_freed(buffer->heap_peak - buffer->heap_used);
        buffer->heap_peak = buffer->heap_used;
    }
    if (!buffer->oldest)
        buffer->ring_end = 0;
    if (!record->older)
        return record->flushes.first;
    flushes_append(&record->older->flushes, record->flushes);
    return NULL;
}

static Advance record_advance(Operation *operation)
{
    Record *record = request_of(operation)->state;
    if (!operation_done(&record->transfer.operation))
        return ADVANCE_PARKED;
    BsendBuffer *buffer = record->buffer;
    lock_acquire(&buffer->lock, LOCK_OUTER);
    Operation *flush = record_remove_locked(buffer, record);
    lock_release(&buffer->lock);
    request_discard(record->request);
    free(record);
    for (Operation *next; flush; flush = next) {
        next = flush->next;
        operation_finish(flush, RESULT_OK);
    }
    return ADVANCE_FINISHED;
}

/* Starts an operation that ends once the messages that are in the buffer now have been sent. Returns false,
 * and starts nothing, if there are none. */
static bool flush_begin(BsendBuffer *buffer, Operation *flush)
{
    lock_acquire(&buffer->lock, LOCK_OUTER);
    Record *newest = buffer->newest;
    if (newest) {
        operation_start_on(flush, buffer->topic);
        flush->next = NULL;
        flushes_append(&newest->flushes, (Flushes){flush, flush});
    }
    lock_release(&buffer->lock);
    return newest;
}

static void buffer_flush(BsendBuffer *buffer)
{
    Operation flush;
    if (flush_begin(buffer, &flush))
        operation_wait(&flush);
}

void bsend_flush(Attachments *owner)
{
    BsendBuffer *buffer = buffer_of(owner);
    if (buffer)
        buffer_flush(buffer);
    progress_poll_in_passing();
}

int bsend_flush_start(Attachments *owner, Comm *comm, MPI_Request *handle)
{
    static const RequestType flush_type = {.name = "a flush of buffered sends"};
    Request *request = request_new(&flush_type, comm, NULL);
    if (!request)
        return error_no_memory();
    BsendBuffer *buffer = buffer_of(owner);
    if (buffer && flush_begin(buffer, &request->transfer.operation)) {
        *handle = request_handle(request);
    } else {
        request_discard(request);
        *handle = request_completed();
    }
    progress_poll_in_passing();
    return MPI_SUCCESS;
}

static void member_remove_locked(BsendBuffer *buffer)
{
    if (buffer->listed) /* NOLINT(clang-analyzer-unix.Malloc): one that was freed had left the list */
        list_remove(&buffer->link);
    buffer->listed = false;
}

/* Only the user's memory has to be free by now. Other messages keep their communicator until they are sent.
 */
static void buffer_close(Attachment *attachment)
{
    BsendBuffer *buffer = (BsendBuffer *)attachment;
    lock_acquire(&buffer->lock, LOCK_OUTER);
    buffer->attached = false;
    const bool automatic = buffer->memory == MPI_BUFFER_AUTOMATIC;
    lock_release(&buffer->lock);
    if (!automatic)
        buffer_flush(buffer);
}

static void buffer_destroy(Attachment *attachment)
{
    BsendBuffer *buffer = (BsendBuffer *)attachment;
    lock_acquire(&members_lock, LOCK_LEAF);
    member_remove_locked(buffer);
    lock_release(&members_lock);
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
    return attachments_add(owner, ATTACHMENT_BSEND, &made->attachment);
}

static Attachments *attachments_of(Session *session)
{
    return session ? &session->attachments : &process_attachments;
}

static void member_add(BsendBuffer *head, BsendBuffer *buffer)
{
    lock_acquire(&members_lock, LOCK_LEAF);
    if (!buffer->listed)
        list_push(&head->members, &buffer->link);
    buffer->listed = true;
    lock_release(&members_lock);
}

/* Gives the caller a reference to it. NULL if none is left. */
static BsendBuffer *member_take(BsendBuffer *head)
{
    lock_acquire(&members_lock, LOCK_LEAF);
    BsendBuffer *buffer = head->members.first ? CONTAINER_OF(head->members.first, BsendBuffer, link) : NULL;
    if (buffer) {
        member_remove_locked(buffer);
        atomic_fetch_add_explicit(&buffer->references, 1, memory_order_relaxed);
    }
    lock_release(&members_lock);
    return buffer;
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
    BsendBuffer *buffer = buffer_find_or_make(owner), *head = buffer_find_or_make(attachments_of(session));
    if (!buffer || !head)
        return error_no_memory();
    member_add(head, buffer);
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
    BsendBuffer *head = buffer_of(attachments_of(session));
    for (BsendBuffer *buffer; head && (buffer = member_take(head));) {
        buffer_close(&buffer->attachment);
        buffer_flush(buffer);
        buffer_release(buffer);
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

typedef struct {
    Comm *comm;
    int dest, tag;
    const Buffer *data;

    /* What the last attempt found. */
    bool attached;
    size_t capacity, used;
    Request *unused; /* to be discarded with no lock held */
    Topic topic;     /* that of the buffer's messages, or TOPIC_NONE if it is empty */
} Attempt;

static void record_add_locked(BsendBuffer *buffer, Record *record)
{
    record->older = buffer->newest;
    *(buffer->newest ? &buffer->newest->newer : &buffer->oldest) = record;
    buffer->newest = record;
    buffer->used += record->size;
    buffer->heap_used += record->heap_size;
    buffer->heap_peak = size_max(buffer->heap_peak, buffer->heap_used);
}

static Result enqueue_locked(BsendBuffer *buffer, Attempt *attempt)
{
    Comm *comm = attempt->comm;
    const size_t size = attempt->data->size;
    uint64_t position;
    const bool in_ring = ring_find_locked(buffer, size, &position);
    const size_t heap_size = sizeof(Record) + (in_ring ? 0 : size);
    Record *record = memory_alloc(heap_size);
    Request *request = record ? request_new(&message_type, comm, NULL) : NULL;
    if (!request) {
        free(record);
        return RESULT_NO_MEMORY;
    }
    *record = (Record){.buffer = buffer,
                       .request = request,
                       .position = in_ring ? position : buffer->ring_end,
                       .size = size,
                       .heap_size = heap_size};
    request->state = record;
    char *payload = in_ring ? buffer->memory + position % buffer->capacity : record->payload;
    buffer_read(attempt->data, 0, size, payload);
    if (!buffer->oldest)
        buffer->topic = (Topic)endpoint_of_thread();
    Operation *parent = &request->transfer.operation;
    operation_start_on(parent, buffer->topic);
    operation_start_for(&record->transfer.operation, parent);
    const Result result =
        transfer_send(&record->transfer, &comm->contexts[PURPOSE_USER], comm_peer(comm, attempt->dest),
                      comm->rank, attempt->tag, buffer_of_bytes(payload, size), SEND_STARTED);
    if (result != RESULT_OK) {
        attempt->unused = request;
        free(record);
        return result;
    }
    if (in_ring)
        buffer->ring_end = position + size;
    record_add_locked(buffer, record);
    operation_drive(parent, record_advance);
    return RESULT_OK;
}

static Result send_locked(BsendBuffer *buffer, Attempt *attempt)
{
    Comm *comm = attempt->comm;
    const Result result = transfer_send_eagerly(&comm->contexts[PURPOSE_USER], comm_peer(comm, attempt->dest),
                                                comm->rank, attempt->tag, attempt->data, SEND_NOW);
    return result == RESULT_RETRY ? enqueue_locked(buffer, attempt) : result;
}

/* RESULT_RETRY if there is no room. */
static Result try_send(Attempt *attempt)
{
    BsendBuffer *buffer = buffer_choose_and_lock(attempt->comm);
    attempt->attached = buffer;
    if (!buffer)
        return RESULT_RETRY;
    const Result result =
        has_room_locked(buffer, attempt->data->size) ? send_locked(buffer, attempt) : RESULT_RETRY;
    attempt->capacity = buffer->capacity;
    attempt->used = buffer->used;
    attempt->topic = buffer->oldest ? buffer->topic : TOPIC_NONE;
    lock_release(&buffer->lock);
    return result;
}

static Result wait_for_room(Attempt *attempt)
{
    Result result = RESULT_RETRY;
    uint64_t polled = 0, then = clock_nanoseconds();
    while (result == RESULT_RETRY && attempt->attached && attempt->data->size <= attempt->capacity &&
           polled < ACKNOWLEDGEMENT_NANOSECONDS) {
        progress_poll(attempt->topic);
        result = try_send(attempt);
        const uint64_t now = clock_nanoseconds();
        if (attempt->topic == TOPIC_NONE || !operations_are_running(attempt->topic))
            polled += size_min(now - then, STEP_NANOSECONDS);
        then = now;
    }
    return result;
}

int bsend_send(Comm *comm, int dest, int tag, const Buffer *data)
{
    Attempt attempt = {.comm = comm, .dest = dest, .tag = tag, .data = data};
    Result result = try_send(&attempt);
    if (result == RESULT_RETRY)
        result = wait_for_room(&attempt);
    if (result == RESULT_OK) {
        /* A program that only sends has to move its messages, and get their memory back, as it goes. */
        if (attempt.topic != TOPIC_NONE)
            progress_poll_once(attempt.topic);
        progress_poll_while_working();
        return MPI_SUCCESS;
    }
    if (attempt.unused)
        request_discard(attempt.unused);
    if (result != RESULT_RETRY)
        return error_from(result);
    if (!attempt.attached)
        return error_new(MPI_ERR_BUFFER, "no buffer is attached; call MPI_Buffer_attach first");
    return error_new(MPI_ERR_BUFFER,
                     "the message has %zu bytes, but the attached buffer has %zu, of which %zu hold messages "
                     "that are not yet received",
                     data->size, attempt.capacity, attempt.used);
}
