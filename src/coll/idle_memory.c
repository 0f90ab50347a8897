#include "src/coll/idle_memory.h"

#include "endpoints/base/memory.h"
#include "endpoints/progress/tidy.h"
#include "locks/lock.h"
#include "src/coll/shared_buffer.h"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SURPLUS_BYTES = 1 << 20, EMPTYING = -1 };

static THREAD_LOCAL size_t surplus; /* freed, and not taken again */

static struct {
    OWN_LINE _Atomic size_t freed;
    _Atomic size_t seen; /* at the last tidying */
} heap;

static struct {
    OWN_LINE Lock lock;
    List buffers;
} filled;

static bool tidy_heap(void)
{
    const size_t freed = heap.freed;
    if (atomic_exchange(&heap.seen, freed) == freed && freed) {
        heap.seen = 0;
        memory_note_freed(atomic_exchange(&heap.freed, 0));
    }
    return freed;
}

void idle_memory_note_taken(size_t bytes)
{
    surplus -= size_min(surplus, bytes);
}

void idle_memory_note_freed(size_t bytes)
{
    if (LIKELY((surplus += bytes) < SURPLUS_BYTES))
        return;
    heap.freed += surplus;
    surplus = 0;
}

static bool all_have_finished(const SharedBuffer *shared, uint64_t step)
{
    for (int member = 0; member < shared->size; member++)
        if (!shared_reached(shared, member, AREA_FINISHED, step))
            return false;
    return true;
}

/* Any member may write any slice, so those that have written some count themselves as users, and the last to
 * leave empties them all. One leaves between its calls, once all have finished reading what it wrote. A call
 * that finds it gone takes the lock, and so waits until it is. */
static void tidy_slices_locked(SharedBuffer *shared)
{
    SlicesUse *use = &shared->slices_use;
    SlicesState state = SLICES_USED;
    if (atomic_compare_exchange_strong(&use->state, &state, SLICES_IDLE) || state != SLICES_IDLE ||
        !all_have_finished(shared, use->last_step) ||
        !atomic_compare_exchange_strong(&use->state, &state, SLICES_EMPTY))
        return;
    list_remove(&use->link);
    _Atomic int *users = &shared->header->slices_users;
    if (--*users || !atomic_compare_exchange_strong(users, &(int){0}, EMPTYING))
        return;
    char *start = (char *)size_round_up((uintptr_t)shared->slices, (size_t)getpagesize()),
         *end = (char *)shared->header + shared->mapping_bytes;
    if (start < end)
        madvise(start, (size_t)(end - start), MADV_REMOVE);
    *users = 0;
}

static bool tidy_slices(void)
{
    lock_acquire(&filled.lock, LOCK_LEAF);
    for (ListLink *link = filled.buffers.first, *next; link; link = next) {
        next = link->next;
        tidy_slices_locked(CONTAINER_OF(link, SharedBuffer, slices_use.link));
    }
    const bool more = filled.buffers.first;
    lock_release(&filled.lock);
    return more;
}

static bool tidy(void)
{
    const bool more_heap = tidy_heap();
    return tidy_slices() || more_heap;
}

__attribute__((constructor)) static void add_tidier(void)
{
    progress_add_tidier(tidy);
}

void idle_memory_enter_slices(SharedBuffer *shared)
{
    SlicesUse *use = &shared->slices_use;
    if (LIKELY(atomic_exchange(&use->state, SLICES_IN_USE) != SLICES_EMPTY))
        return;
    lock_acquire(&filled.lock, LOCK_LEAF);
    list_push(&filled.buffers, &use->link);
    lock_release(&filled.lock);
    _Atomic int *users = &shared->header->slices_users;
    for (int seen; (seen = *users) == EMPTYING || !atomic_compare_exchange_strong(users, &seen, seen + 1);)
        sched_yield();
}

void idle_memory_leave_slices(SharedBuffer *shared)
{
    SlicesUse *use = &shared->slices_use;
    atomic_store_explicit(&use->last_step, shared->step - 1, memory_order_relaxed);
    atomic_store_explicit(&use->state, SLICES_USED, memory_order_release); /* for tidy_slices_locked */
}

void idle_memory_forget_slices(SharedBuffer *shared)
{
    lock_acquire(&filled.lock, LOCK_LEAF);
    if (shared->slices_use.state != SLICES_EMPTY)
        list_remove(&shared->slices_use.link);
    lock_release(&filled.lock);
}

void idle_memory_replace_mapping(SharedBuffer *shared)
{
    lock_acquire(&filled.lock, LOCK_LEAF);
    if (mmap(shared->header, shared->mapping_bytes, PROT_READ | PROT_WRITE,
             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) == MAP_FAILED)
        result_fatal("the ranks' collectives do not match, and there is no memory to leave this one with");
    lock_release(&filled.lock);
}
