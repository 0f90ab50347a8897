#include "src/coll/shared_pair.h"

#include "endpoints/base/clock.h"
#include "endpoints/protocol/copy_choice.h"
#include "endpoints/transport/packet.h"
#include "endpoints/transport/shm/prefetch.h"

enum { LINES_BITS = 21, STREAMED_BYTES = 8192, PREFETCHED_BYTES = 1024 };

/* Each of the two lies among the shares of one of the pair. */
static Share *share_of(const SharedBuffer *shared, int partner, unsigned which)
{
    const size_t low = size_min((size_t)partner, (size_t)shared->me),
                 high = size_max((size_t)partner, (size_t)shared->me);
    const size_t others = (size_t)shared->size - 1;
    return (Share *)(shared->shares +
                     (which ? high * others + low : low * others + high - 1) * shared->share_bytes);
}

Share *share_claim(SharedBuffer *shared, int partner)
{
    Partner *other = &shared->partners[partner];
    shared_enter_slices(shared);
    shared_await_finish(shared, partner, other->written[other->outgoing]);
    other->written[other->outgoing] = shared->step;
    return share_of(shared, partner, other->outgoing);
}

const Share *share_from(const SharedBuffer *shared, int partner)
{
    return share_of(shared, partner, !shared->partners[partner].outgoing);
}

static uint64_t mark_of(const SharedBuffer *shared, size_t bytes)
{
    return shared->step << LINES_BITS | (bytes + CACHE_LINE - 1) / CACHE_LINE;
}

/* A shorter message would be copied twice too. */
static bool is_matter_of_wish(size_t size)
{
    return size > eager_bytes_on_node();
}

static uint64_t wish_bit(size_t size)
{
    return (uint64_t)1 << (63 - __builtin_clzll(size));
}

static Share *open_outgoing(SharedBuffer *shared, int partner, size_t size, unsigned flags)
{
    const bool by_message =
        size > shared->share_room ||
        (is_matter_of_wish(size) && !(flags & PUT_IF_IT_FITS) &&
         !(atomic_load_explicit(shared_word(shared, partner, AREA_WISHES), memory_order_relaxed) &
           wish_bit(size)));
    Share *share = share_claim(shared, partner);
    shared->partners[partner].uses |= SHARE_USED | (by_message ? SHARE_SENDS_MESSAGE : 0);
    shared->shares_used = true;
    share->size = size;
    share->by_message = by_message;
    if (!by_message)
        write_prefetch_note_payload(size);
    return by_message ? NULL : share;
}

static void fill(const SharedBuffer *shared, Share *share, const Buffer *data, size_t from, size_t to)
{
    buffer_read(data, from, to - from, share->data + from);
    atomic_store_explicit(&share->filled, mark_of(shared, to), memory_order_release);
}

void share_put(SharedBuffer *shared, int partner, const Buffer *data, unsigned flags)
{
    Share *share = open_outgoing(shared, partner, data->size, flags);
    if (share)
        fill(shared, share, data, 0, data->size);
}

void share_put_and_post(SharedBuffer *shared, int partner, const Buffer *data, Slot *own, unsigned flags)
{
    Share *share = open_outgoing(shared, partner, data->size, flags);
    const size_t size = share ? data->size : 0,
                 first = flags & PUT_EARLY ? size_min(size, STREAMED_BYTES) : size;
    if (share)
        fill(shared, share, data, 0, first);
    shared_post(shared, own, SLOT_ELSEWHERE);
    for (size_t done = first, end; done < size; done = end)
        fill(shared, share, data, done,
             end = size_min(size, done + size_min(done, 2 * (size_t)STREAMED_BYTES)));
    if (size > first)
        shared_wake(shared);
}

/* Waits until more than `done` bytes are written, and returns how many are. */
static size_t follow(SharedBuffer *shared, int partner, const Share *share, size_t done)
{
    const size_t offset = (size_t)((char *)&share->filled - (char *)shared_word(shared, partner, 0));
    shared_await(shared, offset, mark_of(shared, done + 1), partner, partner + 1);
    const uint64_t filled = atomic_load_explicit(&share->filled, memory_order_acquire);
    if (UNLIKELY(shared->detached))
        return SIZE_MAX;
    return size_min(share->size, filled % ((uint64_t)1 << LINES_BITS) * CACHE_LINE);
}

bool share_read(SharedBuffer *shared, int partner, size_t expected, ShareReader *read, void *argument,
                size_t *size)
{
    const Share *share = share_from(shared, partner);
    for (size_t at = 0; expected <= shared->share_room && at < size_min(expected, PREFETCHED_BYTES);
         at += CACHE_LINE)
        __builtin_prefetch(share->data + at);
    shared->partners[partner].uses |= SHARE_USED | (share->by_message ? SHARE_RECEIVES_MESSAGE : 0);
    shared->shares_used = true;
    if (share->by_message)
        return false;
    const size_t whole = *size = share->size;
    const bool timed = is_matter_of_wish(whole);
    uint64_t took = 0;
    for (size_t done = 0, end; done < whole; done = end) {
        end = size_min(whole, follow(shared, partner, share, done));
        const uint64_t start = timed ? clock_nanoseconds() : 0;
        read(argument, share->data, done, end);
        took += timed ? clock_nanoseconds() - start : 0;
    }
    if (timed) {
        copy_choose(endpoint_of_thread(), whole, 0, false); /* so that trials fall due */
        copy_note_time(thread_endpoint, whole, true, whole, took);
        share_wish(shared, whole);
    }
    return true;
}

void share_wish(const SharedBuffer *shared, size_t size)
{
    if (!is_matter_of_wish(size))
        return;
    _Atomic uint64_t *word = shared_word(shared, shared->me, AREA_WISHES);
    const uint64_t wishes = atomic_load_explicit(word, memory_order_relaxed);
    if (copy_would_stage(endpoint_of_thread(), size) == !(wishes & wish_bit(size)))
        atomic_store_explicit(word, wishes ^ wish_bit(size), memory_order_relaxed);
}

void share_start_messages(const SharedBuffer *shared, Schedule *schedule)
{
    schedule_init(schedule, shared->placement, 0);
    schedule->comm = shared->comm;
    schedule->label = label_of_steps();
}
