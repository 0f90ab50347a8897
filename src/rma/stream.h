/* The origin's end of a stream (format.h). Small steps gather in a batch until it is full or somebody needs
 * an answer. Any thread may call anything here, with no lock held above LOCK_OUTER; those that wait with
 * none.
 */
#pragma once

#include "src/core/request.h"
#include "src/rma/target.h"

typedef struct Stream Stream;

Stream *stream_make(Target *target, unsigned number);
void streams_free(Target *target);

/* The next in its target's `all_streams`. */
Stream *stream_next(const Stream *stream);

static ALWAYS_INLINE Stream *stream_at(Target *target, unsigned number)
{
    Stream *stream = table_find(&target->streams, number);
    return LIKELY(stream) ? stream : stream_make(target, number);
}

static inline Stream *stream_home(Target *target)
{
    return stream_at(target, target_home(target));
}

/* The home stream, or NULL if it has not been made. */
static inline Stream *stream_home_if_made(const Target *target)
{
    const unsigned home = target->home;
    return home ? table_find(&target->streams, home - 1) : NULL;
}

static inline Stream *stream_of_thread(Target *target)
{
    return stream_at(target, endpoint_of_thread());
}

/* The bytes whose ordered accumulates a stream carries (ordering.c). There are none while `high` is 0. */
typedef struct {
    _Atomic uint64_t low, high;
} OwnedRange;

OwnedRange *stream_range(Stream *stream);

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
uint64_t stream_lock(Stream *stream, unsigned flag);
bool stream_has_passed(const Stream *stream, uint64_t position);
void stream_await_lock(Stream *stream, uint64_t position);

/* Sends the batch with an unlock and asks for an answer, or sends nothing if the lock was never requested. */
void stream_unlock(Stream *stream);

/* A flush is stream_ask, which sends the batch and does not wait, and then stream_wait. Neither writes to a
 * stream that has nothing outstanding. */
void stream_ask(Stream *stream, FlushKind kind);
void stream_wait(Stream *stream, FlushKind kind);

/* Whether all that was added has been answered, and no fault is left to take. */
bool stream_is_idle(const Stream *stream);

/* The first fault since the last call. */
Fault stream_take_fault(Stream *stream);

/* For the packet's handler. */
bool stream_receive(Win *win, const Answer *answer, size_t size);

/* For tests: the steps and the packets that this process has sent for a window. */
typedef struct {
    uint64_t steps, batches;
    uint64_t copies; /* batches that the origin carried out itself */
    uint64_t asks;   /* that took a stream's lock */
} StreamCounts;

StreamCounts stream_counts(const Win *win);
