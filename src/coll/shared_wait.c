/* Waiting for the members of a shared buffer, and waking them. */
#include "endpoints/base/clock.h"
#include "src/coll/shared_buffer.h"
#include "src/coll/watch.h"
#include "src/core/settings.h"

#include <sched.h>

enum {
    SPINS_BETWEEN_CLOCKS = 32,
    OWN_YIELDS = 8,     /* before a wait becomes an ordinary one, which may sleep */
    PATIENCE_RATIO = 6, /* of member 0 to the others */
};

/* What is awaited. */
typedef struct {
    const SharedBuffer *shared;
    size_t offset;
    uint64_t least, more; /* the word is at least the one, and at most by the other above it */
    int first, end;
} AwaitedWord;

static ALWAYS_INLINE uint64_t excess_of(const AwaitedWord *awaited, int member)
{
    return atomic_load_explicit(shared_word(awaited->shared, member, awaited->offset), memory_order_acquire) -
           awaited->least;
}

static ALWAYS_INLINE bool has_come(const AwaitedWord *awaited, int member)
{
    return member == awaited->shared->me || excess_of(awaited, member) <= awaited->more;
}

static ALWAYS_INLINE bool arrived(AwaitedWord *awaited)
{
    while (has_come(awaited, awaited->first))
        if (++awaited->first == awaited->end)
            return true;
    return false;
}

/* Whether one of the awaited members probably needs this thread's processor. In a tree, those whom they await
 * may. */
static ALWAYS_INLINE bool in_the_way(const AwaitedWord *awaited)
{
    const SharedBuffer *shared = awaited->shared;
    if (!shared->flat && endpoints_config.crowded)
        return true;
    const int processor = sched_getcpu();
    if (UNLIKELY(atomic_load_explicit(&shared->processors[shared->me], memory_order_relaxed) != processor))
        atomic_store_explicit(&shared->processors[shared->me], processor, memory_order_relaxed);
    for (int member = awaited->first; member < awaited->end; member++)
        if (atomic_load_explicit(&shared->processors[member], memory_order_relaxed) == processor &&
            !has_come(awaited, member))
            return true;
    return false;
}

/* Where threads take turns on the cores, members that gave up after the same time could miss each other for
 * ever. So member 0 stays long enough for the others to come round. */
static ALWAYS_INLINE bool spin(AwaitedWord *awaited)
{
    for (uint64_t deadline = 0;;) {
        for (int i = 0; i < SPINS_BETWEEN_CLOCKS; i++) {
            if (arrived(awaited))
                return true;
            atomic_load_explicit(&poll_sources[0], memory_order_relaxed)->spin();
        }
        const uint64_t now = clock_nanoseconds();
        if (!deadline)
            deadline = now + (uint64_t)setting_coll_spin_microseconds * 1000 /
                                 (awaited->shared->me ? PATIENCE_RATIO : 1);
        if (now >= deadline)
            return false;
        progress_poll_once(TOPIC_NONE);
    }
}

/* Whether the first awaited member has posted in this step, but for another collective. */
static bool has_posted_otherwise(const AwaitedWord *awaited)
{
    const uint64_t excess = excess_of(awaited, awaited->first);
    return !awaited->more && excess && excess % ((uint64_t)1 << MARK_STEP_BITS) == 0;
}

static NOINLINE void wait_like_a_receive(SharedBuffer *shared, AwaitedWord awaited)
{
    shared->header->sleepers += !shared->flat;
    Watch watch = {0};
    Waiter waiter = waiter_start(shared->topic);
    bool matches = true;
    for (int named = MEMBER_NONE; matches && !arrived(&awaited);) {
        if (shared->flat || named == awaited.first) {
            watch.suspicious = has_posted_otherwise(&awaited);
            matches = watch_step(&watch, &waiter, shared->comm,
                                 (Whom){shared->partners[awaited.first].peer->number, false});
        } else {
            shared->awaited[shared->me] = named = awaited.first;
            atomic_thread_fence(memory_order_seq_cst); /* pairs with shared_wake */
        }
    }
    waiter_finish(&waiter);
    shared->header->sleepers -= !shared->flat;
    if (!matches)
        shared_buffer_detach(shared);
}

/* With more ranks than cores, a member yields at once while another on its core has yet to arrive. The last
 * one on a core spins, since those that it would yield to wait for the same members. */
static ALWAYS_INLINE void wait_for(SharedBuffer *shared, AwaitedWord awaited)
{
    if (UNLIKELY(shared->detached))
        return;
    progress_flush();
    for (int yields = 0; yields < OWN_YIELDS; yields++) {
        if (!in_the_way(&awaited)) {
            if (spin(&awaited))
                return;
            break;
        }
        if (yields)
            progress_poll_once(TOPIC_NONE);
        sched_yield();
        if (arrived(&awaited))
            return;
    }
    wait_like_a_receive(shared, awaited);
}

void shared_wait(SharedBuffer *shared, size_t offset, uint64_t step, int first, int end)
{
    wait_for(shared, (AwaitedWord){shared, offset, step, UINT64_MAX - step, first, end});
}

void shared_wait_for_posts(SharedBuffer *shared, int first, int end)
{
    wait_for(shared, (AwaitedWord){shared, shared_slot_offset(shared, shared->step), shared_mark(shared), 0,
                                   first, end});
}

/* Among many members, a fence and one load cost less than a look at each one's doorbell, and only those who
 * wait for this member are woken. */
void shared_wake(const SharedBuffer *shared)
{
    if (!shared->flat) {
        atomic_thread_fence(memory_order_seq_cst);
        if (!atomic_load_explicit(&shared->header->sleepers, memory_order_relaxed))
            return;
    }
    for (int member = 0; member < shared->size; member++)
        if (member != shared->me &&
            (shared->flat ||
             atomic_load_explicit(&shared->awaited[member], memory_order_relaxed) == shared->me))
            peer_wake(shared->partners[member].peer, shared->topic);
}

NOINLINE void shared_catch_up(SharedBuffer *shared, int member, uint64_t step)
{
    const int first = member == MEMBER_ALL ? 0 : member,
              end = member == MEMBER_ALL ? shared->size : member + 1;
    if (member != MEMBER_ALL && shared->partners[member].finished >= step)
        return;
    shared_await(shared, AREA_FINISHED, step, first, end);
    uint64_t slowest = shared->step - 1;
    for (int other = first; other < end; other++)
        if (other != shared->me)
            slowest = size_min(slowest, atomic_load_explicit(shared_word(shared, other, AREA_FINISHED),
                                                             memory_order_acquire));
    *(member == MEMBER_ALL ? &shared->finished : &shared->partners[member].finished) = slowest;
}

int shared_size_error(uint64_t announced, uint64_t size)
{
    return (announced | size) & SLOT_DIGEST ? collective_disagreement()
                                            : collective_size_error(announced, size);
}
