#include "src/coll/idle_memory.h"

#include "endpoints/base/memory.h"
#include "endpoints/progress/tidy.h"
#include "locks/lock.h"
#include "src/coll/shared_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

enum { SURPLUS_BYTES = 1 << 20 };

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
        if (!shared_reached(shared, member, 0, step))
            return false;
    return true;
}

/* Another member touches these slices only after this one has posted a step, so not between its calls once
 * all have finished the last. A call that finds them empty takes the lock, and so waits until they are. */
static void tidy_slices_locked(SharedBuffer *shared)
{
    SlicesUse *use = &shared->slices_use;
    SlicesState state = SLICES_USED;
    if (atomic_compare_exchange_strong(&use->state, &state, SLICES_IDLE) || state != SLICES_IDLE ||
        !all_have_finished(shared, use->last_step) ||
        !atomic_compare_exchange_strong(&use->state, &state, SLICES_EMPTY))
        return;
    list_remove(&use->link);
    const size_t page = (size_t)getpagesize();
    const uintptr_t own = (uintptr_t)shared_slice_of(shared, shared->me, 0);
    const uintptr_t start = size_round_up(own, page),
                    end = (own + SHARED_SLICES * shared->slice_bytes) / page * page;
    if (start < end)
        madvise((void *)start, end - start, MADV_REMOVE);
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
