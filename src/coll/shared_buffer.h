/* The shared-memory collective buffer: the memory that the members of a node share for one communicator's
 * blocking collectives.
 *
 * All members go through the same numbered steps. In a step, a member may post: it fills its slot, and
 * perhaps its slice or its shares (shared_pair.h), and then writes the step into the slot. Slots and slices
 * are rings, so before it writes one, a member claims it: it waits until those who read it last have finished
 * that step.
 *
 * A post has the digest of the member's history beside the step, so it counts only for members that are in
 * the same collective. Others go on waiting until the mismatch is found, and then detach.
 *
 * One thread at a time uses a shared buffer: the occupant of the communicator's CollState. */
#pragma once

#include "endpoints/progress/wait.h"
#include "src/coll/idle_memory.h"
#include "src/coll/node_tree.h"
#include "src/coll/schedule.h"

enum {
    SHARED_SLOTS = 8,
    SHARED_SLICES = 3,
    SHARED_SLICES_AHEAD = SHARED_SLICES - 1, /* for claims: a slice is still read in the step after its own */
    SHARED_APART = 2 * CACHE_LINE,           /* processors fetch lines in pairs */
    SLOT_ROOM_MAX = 4096,
    MARK_STEP_BITS = 40
};

/* In place of a member. */
enum { MEMBER_ALL = -1, MEMBER_NONE = -2 };

/* Where a member's area has the last step that it finished, its wishes (shared_pair.h), and its slots. */
enum { AREA_FINISHED = 0, AREA_WISHES = SHARED_APART, AREA_SLOTS = 2 * SHARED_APART };

/* The mark shares its line with the first 48 bytes of data. */
typedef struct {
    _Atomic uint64_t mark; /* shared_mark */
    uint64_t size;         /* of the member's whole vector, or one of the values below */
    char data[];
} Slot;

#define SLOT_FAILED UINT64_MAX
#define SLOT_ELSEWHERE (UINT64_MAX - 1) /* the shares say how much there is, or messages will */
#define SLOT_DIGEST ((uint64_t)1 << 63) /* with a hash of several sizes */

/* The start of the mapping. */
typedef struct {
    _Alignas(SHARED_APART) _Atomic int sleepers; /* counted only where there are trees */
    _Alignas(SHARED_APART) _Atomic int slices_users;
    _Alignas(SHARED_APART) _Atomic uint64_t bcast_roots[SHARED_SLICES]; /* see take_bcast_slice */
    _Alignas(SHARED_APART) _Atomic int parting;                         /* these two are leftovers.c's */
    Past first_to_part;
} SharedHeader;

/* What a member keeps of each other. */
typedef struct {
    Peer *peer;
    uint64_t finished;   /* a step that it is known to have finished */
    uint64_t written[2]; /* the last step in which this member wrote each of their two shares */
    uint8_t outgoing;    /* which of those it writes next */
    uint8_t uses;        /* of them in the current step: ShareUse bits */
} Partner;

typedef struct SharedBuffer {
    uint64_t step;     /* the current one, from 1 */
    uint64_t digest;   /* in the bits above MARK_STEP_BITS */
    uint64_t finished; /* a step that all members are known to have finished */
    uint64_t descent;  /* the last step that was the second of a meeting */
    size_t ahead;      /* the bytes of a slot that the last post with data took */
    bool in_slices, shares_used, detached;

    /* Fixed. */
    bool flat; /* the top group is all the members */
    Topic topic;
    int size, me;
    char *areas;
    size_t area_bytes, slot_bytes, slot_room;
    Partner *partners;     /* by member */
    const char **operands; /* by member; room for formula_evaluate's */
    NodeTree ordered, by_location;
    Formula all;
    char *slices, *shares;
    size_t slice_bytes, share_bytes, share_room;
    _Atomic int *processors; /* where each member last waited */
    _Atomic int *awaited;    /* for whom each last slept, where there are trees */
    Location *locations;
    SharedHeader *header;
    size_t mapping_bytes;
    struct Comm *comm;
    const Placement *placement;

    struct {
        uint64_t step;
        int reader; /* or MEMBER_ALL */
    } posts[SHARED_SLOTS];
    SlicesUse slices_use;
} SharedBuffer;

/* Collective over the node, by messages with the label of the empty schedule. All its members get a shared
 * buffer, or all get NULL. */
SharedBuffer *shared_buffer_open(Schedule *schedule);

/* Local. NULL is allowed. */
void shared_buffer_close(SharedBuffer *shared);

/* Gives this member zeroed memory of its own in place of the mapping, and ends all its waits. It can then run
 * to the end of its call: it reads empty posts, and harms no member that is still in an earlier one. */
void shared_buffer_detach(SharedBuffer *shared);

static inline void shared_set_digest(SharedBuffer *shared, uint32_t digest)
{
    shared->digest = (uint64_t)digest << 32 >> MARK_STEP_BITS << MARK_STEP_BITS;
}

static ALWAYS_INLINE uint64_t shared_mark(const SharedBuffer *shared)
{
    return shared->step + shared->digest;
}

static ALWAYS_INLINE _Atomic uint64_t *shared_word(const SharedBuffer *shared, int member, size_t offset)
{
    return (_Atomic uint64_t *)(shared->areas + (size_t)member * shared->area_bytes + offset);
}

static ALWAYS_INLINE size_t shared_slot_offset(const SharedBuffer *shared, uint64_t step)
{
    return AREA_SLOTS + step % SHARED_SLOTS * shared->slot_bytes;
}

static ALWAYS_INLINE Slot *shared_slot(const SharedBuffer *shared, int member)
{
    return (Slot *)shared_word(shared, member, shared_slot_offset(shared, shared->step));
}

/* The members' slices of one step lie end to end. One more, after them, is for broadcasts. */
static inline char *shared_slice(const SharedBuffer *shared, int member, uint64_t step)
{
    return shared->slices +
           (step % SHARED_SLICES * ((size_t)shared->size + 1) + (size_t)member) * shared->slice_bytes;
}

/* Waits until the word at `offset` in the areas of members [first, end) has reached `step`. */
void shared_wait(SharedBuffer *shared, size_t offset, uint64_t step, int first, int end);

/* Waits until they have posted in the current step. */
void shared_wait_for_posts(SharedBuffer *shared, int first, int end);

static ALWAYS_INLINE bool shared_reached(const SharedBuffer *shared, int member, size_t offset, uint64_t step)
{
    /* Pairs with shared_finish. A member's own line may be in a reader's cache by now. */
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

/* Waits until a member, or MEMBER_ALL, has finished `step`, and notes how far it is. */
void shared_catch_up(SharedBuffer *shared, int member, uint64_t step);

static ALWAYS_INLINE void shared_await_finish(SharedBuffer *shared, int member, uint64_t step)
{
    if (UNLIKELY(step > shared->finished))
        shared_catch_up(shared, member, step);
}

/* This member's slot of the current step, for `reader` or MEMBER_ALL. */
static ALWAYS_INLINE Slot *shared_claim_slot(SharedBuffer *shared, int reader)
{
    const size_t place = shared->step % SHARED_SLOTS;
    shared_await_finish(shared, shared->posts[place].reader, shared->posts[place].step);
    shared->posts[place].step = shared->step;
    shared->posts[place].reader = reader;
    return shared_slot(shared, shared->me);
}

/* Before slices or shares are written. shared_leave_slices follows once the call's last step is finished. */
static ALWAYS_INLINE void shared_enter_slices(SharedBuffer *shared)
{
    if (!shared->in_slices)
        idle_memory_enter_slices(shared);
    shared->in_slices = true;
}

static ALWAYS_INLINE void shared_leave_slices(SharedBuffer *shared)
{
    if (shared->in_slices)
        idle_memory_leave_slices(shared);
    shared->in_slices = false;
}

/* For all members' slices of the current step. After a meeting of two steps, they were last read before it
 * began, and so need no look at the other members. */
static inline void shared_claim_slices(SharedBuffer *shared)
{
    shared_enter_slices(shared);
    const uint64_t ahead = SHARED_SLICES_AHEAD + (shared->descent + 1 == shared->step);
    shared_await_finish(shared, MEMBER_ALL, shared->step - size_min(shared->step, ahead));
}

/* A member does this at least once in every step. That also serves those who wait for it to finish the step
 * before: they are two steps further on, so they have entered this step's collective and may wait for it. */
void shared_wake(const SharedBuffer *shared);

/* Has the next post find its lines in this cache, so that its readers pay the only miss. */
static ALWAYS_INLINE void shared_prepare_next_slot(const SharedBuffer *shared, uint64_t step)
{
    const char *next = (char *)shared_word(shared, shared->me, shared_slot_offset(shared, step));
    size_t at = 0;
    do
        prefetch_for_write(next + at);
    while ((at += CACHE_LINE) < shared->ahead);
}

/* Copies data to a place in a slot. Readers poll its first line, and take that back after each write, so it
 * comes last. */
static ALWAYS_INLINE void shared_fill_slot(SharedBuffer *shared, Slot *own, size_t offset, const Buffer *data)
{
    if (data->size)
        shared->ahead = sizeof *own + offset + data->size;
    const size_t head = CACHE_LINE - sizeof *own;
    if (offset >= head || offset + data->size <= head) {
        buffer_read(data, 0, data->size, own->data + offset);
    } else {
        buffer_read(data, head - offset, data->size - (head - offset), own->data + head);
        buffer_read(data, 0, head - offset, own->data + offset);
    }
}

static ALWAYS_INLINE void shared_post(const SharedBuffer *shared, Slot *own, uint64_t size)
{
    const uint64_t step = shared->step;
    own->size = size;
    atomic_store_explicit(&own->mark, shared_mark(shared), memory_order_release);
    shared_prepare_next_slot(shared, step + 1);
    shared_wake(shared);
}

static ALWAYS_INLINE bool shared_is_posted(const SharedBuffer *shared, const Slot *slot)
{
    return atomic_load_explicit(&slot->mark, memory_order_acquire) ==
           shared_mark(shared); /* pairs with shared_post */
}

static ALWAYS_INLINE const Slot *shared_await_post(SharedBuffer *shared, int member)
{
    const Slot *slot = shared_slot(shared, member);
    if (!shared_is_posted(shared, slot))
        shared_wait_for_posts(shared, member, member + 1);
    return slot;
}

static ALWAYS_INLINE void shared_await_all_posts(SharedBuffer *shared)
{
    const size_t offset = shared_slot_offset(shared, shared->step);
    const uint64_t mark = shared_mark(shared);
    const int end = shared->size;
    int first = 0;
    while (first < end && (first == shared->me || atomic_load_explicit(shared_word(shared, first, offset),
                                                                       memory_order_acquire) == mark))
        first++;
    if (first < end)
        shared_wait_for_posts(shared, first, end);
    shared->finished = shared->step - 1;
}

/* This member reads nothing more of the current step. */
static ALWAYS_INLINE void shared_finish(SharedBuffer *shared)
{
    atomic_store_explicit(shared_word(shared, shared->me, AREA_FINISHED), shared->step++,
                          memory_order_release);
}

/* The same for a step in which it has not posted. */
static ALWAYS_INLINE void shared_pass(SharedBuffer *shared)
{
    shared_finish(shared);
    shared_prepare_next_slot(shared, shared->step);
    shared_wake(shared);
}

/* MPI_ERR_TRUNCATE, for a slot's size that should have been `size`. */
COLD int shared_size_error(uint64_t announced, uint64_t size);
