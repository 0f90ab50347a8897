/* Decides when to trim the heap. A trim goes through the program's free blocks too, so it may take long. */
#include "endpoints/base/heap.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/memory.h"

#include <malloc.h>

enum { BURST_BYTES = 8 << 20, STEP_BYTES_MIN = 32 << 10, STEP_BYTES_USUAL = 2 << 20, STEPS_PER_LIVE = 8 };

/* All but `live` are hints, so races on them are harmless. */
static struct {
    OWN_LINE _Atomic size_t live; /* taken and not freed */
    _Atomic size_t peak;          /* of `live`, when it last grew */
    _Atomic size_t mark;          /* `live` then, or at the last trim since */
    _Atomic size_t freed;         /* by memory_note_freed, since the last trim */
    _Atomic uint64_t trim_due;    /* for polls */
} heap;

static void trim(void)
{
    enum { SHARE = 32 };
    const uint64_t start = clock_nanoseconds();
    heap.freed = 0;
    heap.mark = heap.live;
    malloc_trim(0);
    heap.trim_due = start + (clock_nanoseconds() - start) * SHARE;
}

void memory_note_freed(size_t bytes)
{
    if (atomic_fetch_add(&heap.freed, bytes) + bytes >= HEAP_KEPT_BYTES)
        memory_note_excess();
}

bool memory_trim_heap(size_t least)
{
    const size_t live = heap.live;
    if (heap.freed + size_max(heap.mark, live) - live < least)
        return false;
    if (clock_nanoseconds() < heap.trim_due)
        return true;
    trim();
    return false;
}

void heap_note_taken(size_t bytes)
{
    const size_t live = atomic_fetch_add_explicit(&heap.live, bytes, memory_order_relaxed) + bytes;
    if (live > heap.mark + STEP_BYTES_MIN)
        heap.peak = heap.mark = live;
}

/* Trims once the bytes have fallen far below their peak, and then in steps that shrink with what is left. The
 * last blocks of a burst may each hold a page, so the last steps are small. */
void heap_note_freed(size_t bytes)
{
    const size_t live = atomic_fetch_sub_explicit(&heap.live, bytes, memory_order_relaxed) - bytes;
    const size_t step =
        size_max(STEP_BYTES_MIN, size_min(live / 2, size_max(STEP_BYTES_USUAL, live / STEPS_PER_LIVE)));
    /* malloc keeps a large block for the next of its size, and a trim would have that fault in again. */
    const size_t burst = size_max(BURST_BYTES, 4 * size_min(bytes, BURST_BYTES));
    size_t mark = heap.mark;
    if (live + burst <= heap.peak && live + step <= mark &&
        atomic_compare_exchange_strong(&heap.mark, &mark, live))
        trim();
}
