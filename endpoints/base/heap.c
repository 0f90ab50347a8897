/* Decides when to trim the heap. A trim walks the program's free blocks too, so it waits until the noted
 * bytes have fallen far below their peak, and is then repeated in steps that shrink with what is left. The
 * last blocks of a burst may each hold a page, so the last steps are small. */
#include "endpoints/base/heap.h"

#include "locks/compiler.h"

#include <malloc.h>

enum { BURST_BYTES = 8 << 20, STEP_BYTES_MIN = 32 << 10, STEP_BYTES_USUAL = 4 << 20, STEPS_PER_LIVE = 16 };

/* `peak` and `mark` are hints, so races on them are harmless. */
static struct {
    OWN_LINE _Atomic size_t live;
    _Atomic size_t peak; /* of `live`, when it last grew */
    _Atomic size_t mark; /* `live` then, or at the last trim since */
} noted;

void heap_note_taken(size_t bytes)
{
    const size_t live = atomic_fetch_add_explicit(&noted.live, bytes, memory_order_relaxed) + bytes;
    if (live > noted.mark + STEP_BYTES_MIN)
        noted.peak = noted.mark = live;
}

void heap_note_freed(size_t bytes)
{
    const size_t live = atomic_fetch_sub_explicit(&noted.live, bytes, memory_order_relaxed) - bytes;
    const size_t step =
        size_max(STEP_BYTES_MIN, size_min(live / 2, size_max(STEP_BYTES_USUAL, live / STEPS_PER_LIVE)));
    size_t mark = noted.mark;
    /* malloc keeps a large block for the next of its size, and a trim would have that fault in again. */
    const size_t burst = size_max(BURST_BYTES, size_min(4 * bytes, 4 * (size_t)BURST_BYTES));
    if (live + burst > noted.peak || live + step > mark ||
        !atomic_compare_exchange_strong(&noted.mark, &mark, live))
        return;
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
