/* The origin's end of a stream (wire.h). Small steps gather in a batch until it is full or somebody needs an
 * answer. Any thread may call anything here, with no lock held above LOCK_OUTER; those that wait with none.
 */
#pragma once

#include "src/p2p/request.h"
#include "src/rma/target.h"
#include "src/rma/wire.h"

typedef struct Stream Stream;

Stream *stream_make(Target *target, unsigned index);
void streams_free(Target *target);

static ALWAYS_INLINE Stream *stream_at(Target *target, unsigned index)
{
    Stream *stream = atomic_load_explicit(&target->streams[index], memory_order_acquire);
    return LIKELY(stream) ? stream : stream_make(target, index);
}

static inline unsigned stream_home_index(const Target *target)
{
    return window_key(target->win) % target->peer->endpoint_count;
}

/* The one that carries the target's lock, and the accumulates that have to stay in order. */
static inline Stream *stream_home(Target *target)
{
    return stream_at(target, stream_home_index(target));
}

/* The calling thread's. That of the first thread to ask is the home stream. */
static inline Stream *stream_of_thread(Target *target)
{
    return stream_at(target, (window_key(target->win) + endpoint_of_thread()) % target->peer->endpoint_count);
}

/* Where its answers arrive. */
EndpointSet stream_endpoint(const Stream *stream);

/* Where a step's fetched data goes. */
typedef struct {
    Buffer buffer;
    size_t offset;
    Request *request; /* to complete then, or NULL; the step is then sent without waiting for a flush */
} Destination;

/* Adds a step, whose data is at `offset` in `data` and is copied at once. `destination` is NULL unless it
 * fetches. Waits if the target is too far behind. */
void stream_add(Stream *stream, Step step, const Buffer *data, size_t offset, const Destination *destination);

/* A token for a long access. */
int64_t stream_token(Stream *stream);

/* Keeps a type alive until what has been added so far is answered. */
void stream_keep(Stream *stream, Datatype *type);

/* The next batch will request the lock. Returns a position that the stream passes once it is granted. */
uint64_t stream_lock(Stream *stream, unsigned flag, uint64_t began);
bool stream_has_passed(const Stream *stream, uint64_t position);

/* Sends the batch with an unlock and asks for an answer, or sends nothing if the lock was never requested. */
void stream_unlock(Stream *stream);

/* A flush is stream_ask, which sends the batch and does not wait, and then stream_wait. */
void stream_ask(Stream *stream, FlushKind kind);
void stream_wait(Stream *stream, FlushKind kind);

/* The first fault since the last call. */
Fault stream_take_fault(Stream *stream);

/* For the packet's handler. */
bool stream_receive(Win *win, const Answer *answer, size_t size);

/* For tests: the steps and the packets that this process has sent for a window. */
typedef struct {
    uint64_t steps, batches;
} StreamCounts;

StreamCounts stream_counts(const Win *win);
