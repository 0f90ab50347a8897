/* Any thread may enter; each pool has its lock. */
#include "endpoints/shm/pool.h"

#include "endpoints/base/memory.h"

/* Class c holds 16 << c lines of payload and a line for headers. */
enum { SIZE_CLASSES = 7, SMALLEST_LINES = 16, STUCK_BLOCKS_SKIPPED = 4 };

typedef struct {
    Block *free;            /* a stack, so that the warmest is used first */
    Block *oldest, *newest; /* lent */
} Shelf;

static struct {
    OWN_LINE Lock lock;
    Shelf shelves[SIZE_CLASSES];
} pools[ENDPOINTS_MAX];

static uint32_t lines_of(unsigned size_class)
{
    return (SMALLEST_LINES << size_class) + 1;
}

static void append(Shelf *shelf, Block *block)
{
    block->next = NULL;
    *(shelf->oldest ? &shelf->newest->next : &shelf->oldest) = block;
    shelf->newest = block;
}

/* A receiver that is not reading must not hold up the blocks behind its own. */
static void reclaim(Shelf *shelf)
{
    for (unsigned skipped = 0; shelf->oldest;) {
        Block *block = shelf->oldest;
        const bool read = atomic_load_explicit(&block->ring->consumed, memory_order_acquire) >= block->until;
        if (!read && (shelf->free || skipped++ == STUCK_BLOCKS_SKIPPED))
            return;
        shelf->oldest = block->next;
        if (read) {
            block->next = shelf->free;
            shelf->free = block;
        } else {
            append(shelf, block);
        }
    }
}

static Block *create(unsigned size_class)
{
    Block *block = memory_lines(sizeof *block);
    if (!block)
        return NULL;
    block->size_class = size_class;
    block->cleared = lines_of(size_class);
    block->line = arena_take(lines_of(size_class));
    if (block->line)
        return block;
    free(block);
    return NULL;
}

Block *pool_take(unsigned endpoint, size_t lines)
{
    unsigned size_class = 0;
    while (lines_of(size_class) < lines)
        size_class++;
    Shelf *shelf = &pools[endpoint].shelves[size_class];
    lock_acquire(&pools[endpoint].lock, LOCK_LEAF);
    if (!shelf->free)
        reclaim(shelf);
    Block *block = shelf->free;
    if (block)
        shelf->free = block->next;
    lock_release(&pools[endpoint].lock);
    return block ? block : create(size_class);
}

void pool_lend(unsigned endpoint, Block *block, const RingControl *ring, uint64_t until)
{
    block->ring = ring;
    block->until = until;
    block->cleared = 0;
    lock_acquire(&pools[endpoint].lock, LOCK_LEAF);
    append(&pools[endpoint].shelves[block->size_class], block);
    lock_release(&pools[endpoint].lock);
}

void pool_return(unsigned endpoint, Block *block)
{
    Shelf *shelf = &pools[endpoint].shelves[block->size_class];
    lock_acquire(&pools[endpoint].lock, LOCK_LEAF);
    block->next = shelf->free;
    shelf->free = block;
    lock_release(&pools[endpoint].lock);
}
