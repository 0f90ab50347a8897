/* Streams: batching, flow control and answers at the origin. Any thread may enter.
 *
 * A stream's position counts the bytes that it has moved. A flush notes the position that it needs and waits
 * until the answers have passed it, so later operations neither satisfy nor starve it. */
#include "src/rma/stream.h"

#include "endpoints/base/memory.h"
#include "endpoints/transport/shm/alert.h"
#include "src/core/settings.h"
#include "src/rma/access.h"
#include "src/rma/batching.h"
#include "src/rma/copied_batch.h"
#include "src/rma/outstanding.h"
#include "src/rma/passing.h"

enum { ASKS_PER_BACKLOG = 4, FETCHES_PER_BLOCK = 32, LOCK_FLAGS = BATCH_LOCK_SHARED | BATCH_LOCK_EXCLUSIVE };

typedef struct {
    Destination destination;
    size_t size;
} Fetch;

/* Those from `first` to `end` await their answers. A stream that has none keeps one block. */
typedef struct FetchBlock {
    struct FetchBlock *next;
    unsigned first, end;
    Fetch items[FETCHES_PER_BLOCK];
} FetchBlock;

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
    FetchBlock *oldest, *newest;
    Kept *_Atomic kept, *last_kept; /* oldest first */
    _Atomic bool faulted;
    Fault fault;
    StreamCounts counts;
    size_t used, fetching; /* by the batch that is gathering, and by its answer */
    bool requested;        /* a request depends on that batch */
    bool for_target;       /* it has a step that only the target can take */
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
        for (FetchBlock *block; (block = stream->oldest); free(block))
            stream->oldest = block->next;
        release_kept(stream->kept);
        free(stream);
        memory_note_freed(sizeof *stream);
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

static void start_gathering_locked(Stream *stream)
{
    if (LIKELY(atomic_load_explicit(&stream->gathering, memory_order_relaxed)))
        return;
    stream->gathering = true;
    outstanding_note(stream->target);
}

static void stop_gathering_locked(Stream *stream)
{
    atomic_store_explicit(&stream->gathering, false, memory_order_release); /* pairs with stream_ask */
}

static void note_fault_locked(Stream *stream, Fault fault)
{
    if (fault.size && !stream->faulted) {
        stream->fault = fault;
        stream->faulted = true;
    }
}

/* A batch that the origin copies itself moves no position. It may not pass those that were sent. */
static bool try_copy_locked(Stream *stream)
{
    if (stream->target->way != WAY_COPY || stream->for_target || stream->batch.address.flags ||
        stream->requested || load(&stream->answered) < load(&stream->sent))
        return false;
    Fault fault = {0};
    if (!batch_copy_across(stream->target, stream->steps, stream->used, &fault))
        return false;
    note_fault_locked(stream, fault);
    stream->used = 0;
    stream->counts.copies++;
    stop_gathering_locked(stream);
    return true;
}

/* Sends the batch, followed by the data of its last step if that is not in it. `awaited` says that somebody
 * is about to wait for the answer. */
static void send_locked(Stream *stream, bool awaited, const Buffer *tail, size_t offset, size_t size)
{
    if (try_copy_locked(stream))
        return;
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
    stream->requested = stream->for_target = false;
    batch->address.flags = 0;
    stop_gathering_locked(stream);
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
    start_gathering_locked(stream);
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
            shm_alert_send(peer, ALERT_URGENT);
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
    if (!stream->newest || stream->newest->end == FETCHES_PER_BLOCK) {
        FetchBlock *block = memory_lines_or_wait(sizeof *block);
        *(stream->newest ? &stream->newest->next : &stream->oldest) = block;
        stream->newest = block;
    }
    stream->newest->items[stream->newest->end++] = (Fetch){*destination, size};
    stream->requested = destination->request;
}

static ALWAYS_INLINE bool is_copyable(const Target *target, const Step *step)
{
    return target->way == WAY_COPY && !atomic_load_explicit(&target->active, memory_order_relaxed) &&
           (step->kind == STEP_PUT || step->kind == STEP_ACCUMULATE) && !step->continues &&
           step->size <= BATCHED_PASSIVE_BYTES;
}

void stream_add(Stream *stream, Step step, const Buffer *data, size_t offset, const Destination *destination)
{
    const size_t carried = step_carries(&step), fetched = step_fetches(&step);
    const bool copyable = is_copyable(stream->target, &step);
    lock_acquire(&stream->lock, LOCK_HANDLER);
    const uint64_t before = load(&stream->sent);
    if (UNLIKELY(stream->used + sizeof step + (copyable ? carried : 0) > STEPS_BYTES ||
                 stream->fetching + fetched > FETCHED_MAX))
        send_locked(stream, false, NULL, 0, 0);
    stream->for_target |= !copyable;
    stream->counts.steps++;
    start_gathering_locked(stream);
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

/* The caller releases them, once it holds no lock. */
static Kept *take_answered_locked(Stream *stream)
{
    Kept *first = stream->kept, *last = NULL;
    for (Kept *kept = first; kept && kept->until <= load(&stream->answered); kept = kept->next)
        last = kept;
    if (!last)
        return NULL;
    stream->kept = last->next;
    last->next = NULL;
    return first;
}

void stream_keep(Stream *stream, Datatype *type)
{
    if (type->predefined)
        return;
    lock_acquire(&stream->lock, LOCK_HANDLER);
    if (!stream->kept || stream->last_kept->type != type) {
        Kept *kept = memory_alloc_or_wait(sizeof *kept);
        *kept = (Kept){.type = type};
        object_retain(&type->object);
        if (stream->kept)
            stream->last_kept->next = kept;
        else
            stream->kept = kept;
        stream->last_kept = kept;
    }
    stream->last_kept->until = load(&stream->sent) + (stream->used != 0);
    Kept *answered = take_answered_locked(stream);
    lock_release(&stream->lock);
    release_kept(answered);
}

static void release_answered(Stream *stream)
{
    lock_acquire(&stream->lock, LOCK_HANDLER);
    Kept *answered = take_answered_locked(stream);
    lock_release(&stream->lock);
    release_kept(answered);
}

uint64_t stream_lock(Stream *stream, unsigned flag)
{
    lock_acquire(&stream->lock, LOCK_HANDLER);
    stream->batch.address.flags |= flag;
    start_gathering_locked(stream);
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
        stop_gathering_locked(stream);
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

bool stream_is_idle(const Stream *stream)
{
    if (stream->gathering)
        return false;
    const uint64_t sent = load(&stream->sent);
    return load(&stream->answered) >= sent && !stream->faulted;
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

static void drop_fetch_locked(Stream *stream)
{
    FetchBlock *block = stream->oldest;
    if (++block->first < block->end)
        return;
    block->first = block->end = 0;
    if (block->next) {
        stream->oldest = block->next;
        free(block);
    }
}

static bool deliver_locked(Stream *stream, const char *data, size_t size)
{
    while (size) {
        const FetchBlock *block = stream->oldest;
        const Fetch *fetch = block && block->first < block->end ? &block->items[block->first] : NULL;
        const size_t room = fetch ? sizeof(uint64_t) + step_padded(fetch->size) : SIZE_MAX;
        if (!fetch || room > size)
            return false;
        const Destination *to = &fetch->destination;
        const bool refused = *(const uint64_t *)data;
        if (!refused)
            buffer_write(&to->buffer, to->offset, fetch->size, data + sizeof(uint64_t));
        if (to->request)
            access_request_finish(to->request, stream->target->win, refused);
        drop_fetch_locked(stream);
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
    if (valid) {
        note_fault_locked(stream, answer->fault);
        store(&stream->answered, answer->position);
    }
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
            sum.copies += stream->counts.copies;
            sum.asks += stream->counts.asks;
            lock_release(&stream->lock);
        }
    }
    return sum;
}
