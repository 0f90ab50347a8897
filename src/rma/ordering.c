/* Chooses the streams of ordered accumulates. Any thread may enter.
 *
 * MPI orders only accumulates that overlap, so it is enough that a byte's accumulates all take one stream.
 * Each stream owns one range of the target, which grows to take in what its thread updates and never meets
 * another's. An accumulate inside a range takes that range's stream, whichever thread makes it. When one fits
 * no range, all streams are flushed and the home stream carries everything until the epoch ends. */
#include "src/rma/ordering.h"

/* A range only grows while accumulates are made, so bounds from different moments lie within it. `high` is
 * read first, since `low` means nothing while that is 0. */
static bool owns(Stream *stream, uint64_t low, uint64_t high)
{
    const OwnedRange *range = stream_range(stream);
    return high <= range->high && range->low <= low;
}

static Stream *find_owner(const Target *target, uint64_t low, uint64_t high)
{
    Stream *stream = target->all_streams;
    while (stream && !owns(stream, low, high))
        stream = stream_next(stream);
    return stream;
}

/* Fails if the range would meet another. */
static bool try_grow(Target *target, Stream *stream, uint64_t low, uint64_t high)
{
    OwnedRange *range = stream_range(stream);
    lock_acquire(&target->win->making, LOCK_LEAF);
    if (range->high) {
        low = size_min(low, range->low);
        high = size_max(high, range->high);
    }
    bool apart = true;
    for (Stream *other = target->all_streams; other && apart; other = stream_next(other))
        apart = other == stream || stream_range(other)->high <= low || stream_range(other)->low >= high;
    if (apart) {
        atomic_store_explicit(&range->low, low, memory_order_release);
        atomic_store_explicit(&range->high, high, memory_order_release); /* last, as 0 means none */
    }
    lock_release(&target->win->making);
    return apart;
}

static void advance(Target *target, Sharing to)
{
    for (Sharing from = target->sharing; from < to;)
        if (atomic_compare_exchange_weak(&target->sharing, &from, to))
            return;
}

/* Every thread that comes before the end does it all. */
static COLD Stream *merge_ranges(Target *target)
{
    Stream *home = stream_home(target);
    advance(target, SHARING_MERGING);
    atomic_thread_fence(memory_order_seq_cst); /* pairs with ordering_confirm */
    target_flush_streams_but(target, home);
    advance(target, SHARING_MERGED);
    return home;
}

static Stream *choose_otherwise(Target *target, Stream *own, uint64_t low, uint64_t high)
{
    Stream *owner = find_owner(target, low, high);
    if (!owner && try_grow(target, own, low, high))
        return own;
    if (!owner && !(owner = find_owner(target, low, high))) /* another thread may have been first */
        return merge_ranges(target);
    advance(target, SHARING_BORROWED);
    return owner;
}

Stream *ordering_choose(Target *target, uint64_t low, uint64_t high)
{
    const Sharing sharing = target->sharing;
    if (UNLIKELY(sharing >= SHARING_MERGING))
        return sharing == SHARING_MERGED ? stream_home(target) : merge_ranges(target);
    const bool ready = target->stage == STAGE_READY;
    Stream *stream = ready ? stream_of_thread(target) : stream_home(target);
    if (UNLIKELY(!owns(stream, low, high)))
        stream = choose_otherwise(target, stream, low, high);
    if (UNLIKELY(!ready) && stream != stream_home(target))
        target_await(target);
    return stream;
}

/* A merge that began meanwhile may have missed these steps, and the next accumulate would pass them. */
void ordering_confirm(Target *target, Stream *stream)
{
    if (stream == stream_home(target))
        return;
    atomic_thread_fence(memory_order_seq_cst); /* pairs with merge_ranges */
    if (UNLIKELY(target->sharing >= SHARING_MERGING)) {
        stream_ask(stream, FLUSH_REMOTE);
        stream_wait(stream, FLUSH_REMOTE);
    }
}

void ordering_flush_before(Target *target, uint64_t low, uint64_t high)
{
    if (UNLIKELY(target->sharing >= SHARING_MERGING)) {
        target_flush_streams_but(target, NULL);
        return;
    }
    for (Stream *stream = target->all_streams; stream; stream = stream_next(stream)) {
        const OwnedRange *range = stream_range(stream);
        if (range->high > low && range->low < high) {
            stream_ask(stream, FLUSH_REMOTE);
            stream_wait(stream, FLUSH_REMOTE);
        }
    }
}

/* Ranges that kept the threads apart stay for the next epoch. */
void ordering_end_epoch_locked(Target *target)
{
    if (LIKELY(target->sharing == SHARING_NONE))
        return;
    for (Stream *stream = target->all_streams; stream; stream = stream_next(stream))
        stream_range(stream)->high = 0;
    target->sharing = SHARING_NONE;
}
