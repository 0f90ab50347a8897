/* The shared-memory collective buffer: the memory that the members of a node share for one communicator's
 * blocking collectives.
 *
 * All members go through the same numbered steps. In a step, a member may post: it fills its slot, and
 * perhaps its slice, and then writes the step into the slot. Slots and slices are rings, so before it writes
 * one, a member claims it: it waits until all have finished the step that used it last.
 *
 * One thread at a time uses a shared buffer: the occupant of the communicator's CollState. */
#pragma once

#include "endpoints/progress/wait.h"
#include "src/coll/idle_memory.h"
#include "src/coll/schedule.h"

enum {
    SHARED_MEMBERS_MAX = 64,
    SHARED_SLOTS = 8,
    SHARED_SLICES = 3,
    SHARED_SLICES_AHEAD = SHARED_SLICES - 1, /* for claims: a slice is still read in the step after its own */
    SHARED_APART = 2 * CACHE_LINE            /* processors fetch lines in pairs */
};

/* The step number shares its line with the first 48 bytes of data. */
typedef struct {
    _Atomic uint64_t step;
    uint64_t size; /* of the member's whole vector, or SLOT_FAILED */
    char data[];
} Slot;

#define SLOT_FAILED UINT64_MAX

typedef struct SharedBuffer {
    uint64_t step;     /* the current one, from 1 */
    uint64_t finished; /* a step that all members are known to have finished */

    /* Fixed. A member's area has the last step that it finished, and then its slots. */
    int size, me;
    char *areas;
    size_t area_bytes, slot_bytes, slot_room;
    char *slices;
    size_t slice_bytes, share_bytes; /* a slice has a share for each member */
    _Atomic int *processors;         /* where each member last waited */
    void *mapping;
    size_t mapping_bytes;
    Topic topic;

    SlicesUse slices_use;
    Peer *others[];
} SharedBuffer;

/* Collective over the node, by messages with the tag of the empty schedule. All its members get a shared
 * buffer, or all get NULL. */
SharedBuffer *shared_buffer_open(Schedule *schedule);

/* Local. NULL is allowed. */
void shared_buffer_close(SharedBuffer *shared);

static ALWAYS_INLINE _Atomic uint64_t *shared_word(const SharedBuffer *shared, int member, size_t offset)
{
    return (_Atomic uint64_t *)(shared->areas + (size_t)member * shared->area_bytes + offset);
}

static ALWAYS_INLINE size_t shared_slot_offset(const SharedBuffer *shared, uint64_t step)
{
    return SHARED_APART + step % SHARED_SLOTS * shared->slot_bytes;
}

static ALWAYS_INLINE Slot *shared_slot(const SharedBuffer *shared, int member)
{
    return (Slot *)shared_word(shared, member, shared_slot_offset(shared, shared->step));
}

static inline char *shared_slice_of(const SharedBuffer *shared, int member, uint64_t step)
{
    return shared->slices + ((size_t)member * SHARED_SLICES + step % SHARED_SLICES) * shared->slice_bytes;
}

static inline char *shared_slice(const SharedBuffer *shared, int member)
{
    return shared_slice_of(shared, member, shared->step);
}

/* Written after all have posted `step`, and read after all have posted the next. It replaces an operand that
 * its writer has just fetched, which takes a third less time than moving other lines between the caches. */
static inline char *shared_result(const SharedBuffer *shared, int member, uint64_t step)
{
    return shared_slice_of(shared, (member + 1) % shared->size, step) + (size_t)member * shared->share_bytes;
}

/* Waits until the word at `offset` in the areas of members [first, end) has reached `step`. */
void shared_wait(SharedBuffer *shared, size_t offset, uint64_t step, int first, int end);

static ALWAYS_INLINE bool shared_reached(const SharedBuffer *shared, int member, size_t offset, uint64_t step)
{
    /* Pairs with shared_publish and shared_finish. A member's own line may be in a reader's cache by now. */
    return member == shared->me ||
           atomic_load_explicit(shared_word(shared, member, offset), memory_order_acquire) >= step;
}

static ALWAYS_INLINE void shared_await(SharedBuffer *shared, size_t offset, uint64_t step, int first, int end)
{
    while (first < end && shared_reached(shared, first, offset, step))
        first++;
    if (first < end)
        shared_wait(shared, offset, step, first, end);
}

/* Waits until all have finished `step`, and notes how far the slowest is. */
void shared_catch_up(SharedBuffer *shared, uint64_t step);

/* For the current step's place in a ring of that length. */
static ALWAYS_INLINE void shared_claim(SharedBuffer *shared, unsigned ring)
{
    if (UNLIKELY(shared->step > shared->finished + ring))
        shared_catch_up(shared, shared->step - ring);
}

/* A member does this once in every step, which also serves those who wait for it to finish the step before:
 * they are further on, so they have entered this step's collective and may wait for it. */
static ALWAYS_INLINE void shared_wake(const SharedBuffer *shared)
{
    for (int i = 0; i < shared->size - 1; i++)
        peer_wake(shared->others[i], shared->topic);
}

static ALWAYS_INLINE void shared_publish(const SharedBuffer *shared, Slot *own, uint64_t size)
{
    own->size = size;
    atomic_store_explicit(&own->step, shared->step, memory_order_release);
    /* The next post then finds its line in this cache, and its readers pay the only miss. */
    prefetch_for_write(shared_word(shared, shared->me, shared_slot_offset(shared, shared->step + 1)));
}

static ALWAYS_INLINE void shared_post(const SharedBuffer *shared, Slot *own, uint64_t size)
{
    shared_publish(shared, own, size);
    shared_wake(shared);
}

static ALWAYS_INLINE void shared_await_post(SharedBuffer *shared, int member)
{
    shared_await(shared, shared_slot_offset(shared, shared->step), shared->step, member, member + 1);
}

static ALWAYS_INLINE void shared_await_all_posts(SharedBuffer *shared)
{
    shared_await(shared, shared_slot_offset(shared, shared->step), shared->step, 0, shared->size);
    shared->finished = shared->step - 1;
}

/* This member reads nothing more of the current step. */
static ALWAYS_INLINE void shared_finish(SharedBuffer *shared)
{
    atomic_store_explicit(shared_word(shared, shared->me, 0), shared->step++, memory_order_release);
}
