/* Streams: batching, flow control and answers at the origin. Any thread may enter.
 *
 * A stream's position counts the bytes that it has moved. A flush notes the position that it needs and waits
 * until the answers have passed it, so later operations neither satisfy nor starve it. */
#include "src/rma/stream.h"

#include "endpoints/base/memory.h"
#include "endpoints/transport/shm/alert.h"
#include "src/core/settings.h"
#include "src/rma/passing.h"

enum { ASKS_PER_BACKLOG = 4, LOCK_FLAGS = BATCH_LOCK_SHARED | BATCH_LOCK_EXCLUSIVE };

typedef struct Fetch {
    struct Fetch *next;
    Destination destination;
    size_t size;
} Fetch;

typedef struct Kept {
    struct Kept *next;
    Datatype *type;
    uint64_t until;
} Kept;

struct Stream {
    /* Fixed. */
    Target *target;
    Channel *channel;
    unsigned number;
    Stream *next;

    OwnedRange range; /* seldom written */

    /* Written under the lock. */
    OWN_LINE Lock lock;
    _Atomic bool
        gathering; /* the batch has steps or a lock request; cleared after the positions have moved */
    _Atomic uint64_t sent, answered;
    _Atomic uint64_t asked;   /* the end of the last batch that will be answered */
    _Atomic uint64_t fetched; /* the end of the last batch that fetches */
    _Atomic int64_t tokens;
    Fetch *oldest, *newest, *spare;
    Kept *_Atomic kept; /* newest first */
    _Atomic bool faulted;
    Fault fault;
    StreamCounts counts;
    size_t used, fetching; /* by the batch that is gathering, and by its answer */
    bool requested;        /* a request depends on that batch */
    Batch batch;
    char steps[STEPS_BYTES];
};

_Static_assert(offsetof(Stream, steps) == offsetof(Stream, batch) + sizeof(Batch), "they are sent as one");

Stream *stream_make(Target *target, unsigned number)
{
    Win *win = target->win;
    Stream *stream = memory_lines_or_wait(sizeof *stream);
    stream->target = target;
    stream->number = number;
    stream->channel = channel_of_or_wait(target->peer->number, number);
    stream->batch.address = (Address){window_id(win), win->rank, (uint16_t)number, 0};
    target_home(target);

    /* Whoever finds it in the table must find it in the list too. */
    lock_acquire(&win->making, LOCK_LEAF);
    Stream *earlier = table_find(&target->streams, number);
    if (!earlier) {
        stream->next = target->all_streams;
        target->all_streams = stream;
        table_put(&target->streams, number, stream);
    }
    lock_release(&win->making);
    if (earlier)
        free(stream);
    return earlier ? earlier : stream;
}

Stream *stream_next(const Stream *stream)
{
    return stream->next;
}

OwnedRange *stream_range(Stream *stream)
{
    return &stream->range;
}

static void free_fetches(Fetch *fetch)
{
    for (Fetch *next; fetch; fetch = next) {
        next = fetch->next;
        free(fetch);
    }
}

static void release_kept(Kept *kept)
{
    for (Kept *next; kept; kept = next) {
        next = kept->next;
        object_release(&kept->type->object);
        free(kept);
    }
}

void streams_free(Target *target)
{
    for (Stream *stream = target->all_streams, *next; stream; stream = next) {
        next = stream->next;
        free_fetches(stream->spare);
        release_kept(stream->kept);
        free(stream);
    }
    table_free(&target->streams);
}

static uint64_t load(const _Atomic uint64_t *position)
{
    return atomic_load_explicit(position, memory_order_acquire);
}

static void store(_Atomic uint64_t *position, uint64_t value)
{
    atomic_store_explicit(position, value, memory_order_release);
}

static void set_gathering_locked(Stream *stream, bool gathering)
{
    atomic_store_explicit(&stream->gathering, gathering, memory_order_release); /* pairs with stream_ask */
}

/* Sends the batch, followed by the data of its last step if that is not in it. `awaited` says that somebody
 * is about to wait for the answer. */
static void send_locked(Stream *stream, bool awaited, const Buffer *tail, size_t offset, size_t size)
{
    Batch *batch = &stream->batch;
    batch->position = load(&stream->sent) + sizeof *batch + stream->used + size + stream->fetching;
    if (awaited || stream->fetching ||
        batch->position - load(&stream->asked) >= (uint64_t)setting_rma_backlog_bytes / ASKS_PER_BACKLOG)
        batch->address.flags |= BATCH_ASKS;
    const bool asks = batch->address.flags & BATCH_ASKS;
    /* A thread that waits alerts the target's helper itself, but one that tests a request cannot. */
    const unsigned flags = (awaited ? PACKET_NOW : PACKET_BATCH) | (stream->requested ? PACKET_URGENT : 0);
    packet_send_or_wait(stream->channel, PACKET_RMA_BATCH, batch, sizeof *batch + stream->used, tail, offset,
                        size, flags);
    store(&stream->sent, batch->position);
    if (asks)
        store(&stream->asked, batch->position);
    if (stream->fetching)
        store(&stream->fetched, batch->position);
    stream->counts.batches++;
    stream->used = stream->fetching = 0;
    stream->requested = false;
    batch->address.flags = 0;
    set_gathering_locked(stream, false);
}

static bool awaits_shared_lock(const Stream *stream)
{
    const Target *target = stream->target;
    return target->stage == STAGE_AWAITED && target->claim == CLAIM_SHARED &&
           stream == stream_home_if_made(target) && !stream_has_passed(stream, target->turn);
}

/* The target has no timer. Any batch makes it look whether the request may pass those ahead. */
static COLD void urge(Stream *stream)
{
    lock_acquire(&stream->lock, LOCK_HANDLER);
    stream->requested = true;
    send_locked(stream, true, NULL, 0, 0);
    lock_release(&stream->lock);
}

/* A target on this node that is inside the library answers sooner than its helper thread could be woken. */
static void wait_for(Stream *stream, uint64_t position)
{
    const Peer *peer = stream->target->peer;
    Waiter waiter = waiter_start((Topic)stream->number);
    Patience patience = {0};
    for (bool alerted = !peer->local; load(&stream->answered) < position;) {
        if (!alerted && waiter.waiting_since) {
            shm_alert_send(peer);
            alerted = true;
        }
        if (!awaits_shared_lock(stream))
            waiter_step(&waiter);
        else if (patience_step(&patience, &waiter))
            urge(stream);
    }
    waiter_finish(&waiter);
}

static void expect_locked(Stream *stream, const Destination *destination, size_t size)
{
    Fetch *fetch = stream->spare;
    if (fetch)
        stream->spare = fetch->next;
    else
        fetch = memory_lines_or_wait(sizeof *fetch);
    *fetch = (Fetch){NULL, *destination, size};
    stream->requested = destination->request;
    *(stream->oldest ? &stream->newest->next : &stream->oldest) = fetch;
    stream->newest = fetch;
}

void stream_add(Stream *stream, Step step, const Buffer *data, size_t offset, const Destination *destination)
{
    const size_t carried = step_carries(&step), fetched = step_fetches(&step);
    lock_acquire(&stream->lock, LOCK_HANDLER);
    const uint64_t before = load(&stream->sent);
    if (UNLIKELY(stream->used + sizeof step > STEPS_BYTES || stream->fetching + fetched > FETCHED_MAX))
        send_locked(stream, false, NULL, 0, 0);
    stream->counts.steps++;
    set_gathering_locked(stream, true);
    char *place = stream->steps + stream->used;
    memcpy(place, &step, sizeof step);
    stream->used += sizeof step;
    if (fetched) {
        stream->fetching += fetched;
        expect_locked(stream, destination, step.size);
    }
    if (UNLIKELY(carried > STEPS_BYTES - stream->used)) {
        send_locked(stream, false, data, offset, carried);
    } else {
        if (carried) {
            memset(place + sizeof step + step_padded(carried) - STEP_ALIGNMENT, 0, STEP_ALIGNMENT);
            buffer_read(data, offset, carried, place + sizeof step);
            stream->used += step_padded(carried);
        }
        if (fetched && (stream->requested || stream->fetching >= STEPS_BYTES))
            send_locked(stream, false, NULL, 0, 0);
    }
    const uint64_t sent = load(&stream->sent);
    lock_release(&stream->lock);
    if (UNLIKELY(sent != before) && sent > (uint64_t)setting_rma_backlog_bytes)
        wait_for(stream, sent - (uint64_t)setting_rma_backlog_bytes);
}

int64_t stream_token(Stream *stream)
{
    return atomic_fetch_add_explicit(&stream->tokens, 1, memory_order_relaxed) & UINT32_MAX;
}

void stream_keep(Stream *stream, Datatype *type)
{
    if (type->predefined)
        return;
    lock_acquire(&stream->lock, LOCK_HANDLER);
    Kept *kept = stream->kept;
    if (!kept || kept->type != type) {
        kept = memory_alloc_or_wait(sizeof *kept);
        *kept = (Kept){.next = stream->kept, .type = type};
        object_retain(&type->object);
        stream->kept = kept;
    }
    kept->until = load(&stream->sent) + (stream->used != 0);
    lock_release(&stream->lock);
}

static void release_answered(Stream *stream)
{
    lock_acquire(&stream->lock, LOCK_HANDLER);
    Kept *newer = NULL, *kept = stream->kept;
    for (; kept && kept->until > load(&stream->answered); kept = kept->next)
        newer = kept;
    if (newer)
        newer->next = NULL;
    else
        stream->kept = NULL;
    lock_release(&stream->lock);
    release_kept(kept);
}

uint64_t stream_lock(Stream *stream, unsigned flag)
{
    lock_acquire(&stream->lock, LOCK_HANDLER);
    stream->batch.address.flags |= flag;
    set_gathering_locked(stream, true);
    const uint64_t position = load(&stream->sent);
    lock_release(&stream->lock);
    return position;
}

bool stream_has_passed(const Stream *stream, uint64_t position)
{
    return load(&stream->answered) > position;
}

void stream_await_lock(Stream *stream, uint64_t position)
{
    stream_ask(stream, FLUSH_REMOTE);
    wait_for(stream, position + 1);
}

void stream_unlock(Stream *stream)
{
    lock_acquire(&stream->lock, LOCK_HANDLER);
    if (stream->batch.address.flags & LOCK_FLAGS && !stream->used) {
        stream->batch.address.flags = 0;
        set_gathering_locked(stream, false);
    } else {
        stream->batch.address.flags |= BATCH_UNLOCK;
        send_locked(stream, true, NULL, 0, 0);
    }
    lock_release(&stream->lock);
}

void stream_ask(Stream *stream, FlushKind kind)
{
    if (!atomic_load_explicit(&stream->gathering, memory_order_acquire)) {
        const uint64_t sent = load(&stream->sent);
        if (kind == FLUSH_LOCAL || load(&stream->asked) >= sent)
            return;
    }
    lock_acquire(&stream->lock, LOCK_HANDLER);
    stream->counts.asks++;
    const bool owed =
        stream->used || stream->batch.address.flags || load(&stream->asked) < load(&stream->sent);
    const bool awaited = kind == FLUSH_REMOTE ? owed : stream->fetching;
    if (awaited || stream->used)
        send_locked(stream, awaited, NULL, 0, 0);
    lock_release(&stream->lock);
}

void stream_wait(Stream *stream, FlushKind kind)
{
    /* In this order, a position that takes in another thread's request for the lock is never waited for. */
    const uint64_t position = load(kind == FLUSH_REMOTE ? &stream->asked : &stream->fetched);
    if (!stream->target->locking)
        wait_for(stream, position);
    if (atomic_load_explicit(&stream->kept, memory_order_relaxed))
        release_answered(stream);
}

Fault stream_take_fault(Stream *stream)
{
    if (LIKELY(!stream->faulted))
        return (Fault){0};
    lock_acquire(&stream->lock, LOCK_HANDLER);
    const Fault fault = stream->fault;
    stream->fault = (Fault){0};
    stream->faulted = false;
    lock_release(&stream->lock);
    return fault;
}

static bool deliver_locked(Stream *stream, const char *data, size_t size)
{
    while (size) {
        Fetch *fetch = stream->oldest;
        const size_t room = fetch ? sizeof(uint64_t) + step_padded(fetch->size) : SIZE_MAX;
        if (!fetch || room > size)
            return false;
        const Destination *to = &fetch->destination;
        const bool refused = *(const uint64_t *)data;
        if (!refused)
            buffer_write(&to->buffer, to->offset, fetch->size, data + sizeof(uint64_t));
        if (to->request)
            operation_finish(&to->request->transfer.operation, refused ? RESULT_FAILED : RESULT_OK);
        stream->oldest = fetch->next;
        fetch->next = stream->spare;
        stream->spare = fetch;
        data += room;
        size -= room;
    }
    return true;
}

bool stream_receive(Win *win, const Answer *answer, size_t size)
{
    const Target *target = win->targets[answer->address.rank];
    Stream *stream = target ? table_find(&target->streams, answer->address.stream) : NULL;
    if (!stream)
        return false;
    lock_acquire(&stream->lock, LOCK_HANDLER);
    const bool valid = answer->position > load(&stream->answered) &&
                       answer->position <= load(&stream->sent) &&
                       deliver_locked(stream, (const char *)(answer + 1), size - sizeof *answer);
    if (valid && answer->fault.size && !stream->faulted) {
        stream->fault = answer->fault;
        stream->faulted = true;
    }
    if (valid)
        store(&stream->answered, answer->position);
    lock_release(&stream->lock);
    progress_wake((Topic)stream->number);
    return valid;
}

StreamCounts stream_counts(const Win *win)
{
    StreamCounts sum = {0};
    for (const Target *target = win->all_targets; target; target = target->next) {
        for (Stream *stream = target->all_streams; stream; stream = stream->next) {
            lock_acquire(&stream->lock, LOCK_HANDLER);
            sum.steps += stream->counts.steps;
            sum.batches += stream->counts.batches;
            sum.asks += stream->counts.asks;
            lock_release(&stream->lock);
        }
    }
    return sum;
}
