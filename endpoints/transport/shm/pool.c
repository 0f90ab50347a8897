/* Any thread may enter; each pool has its lock. */
#include "endpoints/transport/shm/pool.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"
#include "endpoints/base/validate.h"
#include "endpoints/transport/shm/chunk.h"

/* Class c holds 16 << c lines of payload and a line for headers. */
enum { SIZE_CLASSES = 7, SMALLEST_LINES = 16, STUCK_BLOCKS_SKIPPED = 4 };

/* A look at a receiver's position costs a cache miss, but without it traffic would wander through all the
 * blocks of a past burst. */
enum { LINES_BETWEEN_RECLAIMS = 4096 };

/* Where a chunk has lines to spare, its blocks start here. A copy is slower if its target lies just past its
 * source within a page, and programs' buffers often start on one. */
enum { FIRST_BLOCK_LINE = 58 };

enum { SHORTAGE_NANOSECONDS = 10000000 }; /* between two searches of all pools */

/* A chunk is cut into blocks of one size, one at a time as they are needed. */
typedef struct Chunk {
    struct Chunk *next;
    char *address;
    uint32_t line;
    uint16_t size_class, cut, out; /* `out` are those that are not free */
    bool zeroed;                   /* what is not yet cut */
    bool used;                     /* since the last tidying */
    bool doomed;
    Block blocks[];
} Chunk;

typedef struct {
    Block *free;            /* a stack, so that the warmest is used first */
    Block *oldest, *newest; /* lent */
    Chunk *chunks;          /* only the first may have room left */
    uint32_t idle_chunks;   /* with nothing out */
    uint32_t lines_taken;
} Shelf;

typedef struct {
    OWN_LINE_PAIR Lock lock;
    Shelf shelves[SIZE_CLASSES];
} Pool;

static Pool pools[ENDPOINTS_MAX];

static uint32_t lines_of(unsigned size_class)
{
    return (SMALLEST_LINES << size_class) + 1;
}

unsigned pool_size_class(size_t lines)
{
    return lines <= lines_of(0) ? 0 : 64 - (unsigned)__builtin_clzll((lines - 2) / SMALLEST_LINES);
}

uint32_t pool_block_lines(const Block *block)
{
    return lines_of(block->chunk->size_class);
}

static void validate(const Shelf *shelf)
{
    size_t cut = 0, out = 0, idle = 0, free_blocks = 0, lent = 0;
    for (const Chunk *chunk = shelf->chunks; chunk; chunk = chunk->next) {
        VALIDATE(chunk->out <= chunk->cut && chunk->cut * lines_of(chunk->size_class) <= CHUNK_LINES);
        cut += chunk->cut;
        out += chunk->out;
        idle += !chunk->out;
    }
    for (const Block *block = shelf->free; block; block = block->next)
        free_blocks++;
    for (const Block *block = shelf->oldest; block; block = block->next)
        lent++;
    VALIDATE(idle == shelf->idle_chunks && free_blocks == cut - out && lent <= out);
}

static void append(Shelf *shelf, Block *block)
{
    block->next = NULL;
    *(shelf->oldest ? &shelf->newest->next : &shelf->oldest) = block;
    shelf->newest = block;
}

static void make_free(Shelf *shelf, Block *block)
{
    block->next = shelf->free;
    shelf->free = block;
    shelf->idle_chunks += --block->chunk->out == 0;
}

static bool is_read(const Block *block)
{
    return atomic_load_explicit(&block->ring->consumed, memory_order_acquire) >= block->until;
}

/* A receiver that is not reading must not hold up the blocks behind its own. */
static void reclaim(Shelf *shelf)
{
    bool found = false;
    shelf->lines_taken = 0;
    for (unsigned skipped = 0; shelf->oldest;) {
        Block *block = shelf->oldest;
        const bool read = is_read(block);
        if (!read && (found || skipped++ == STUCK_BLOCKS_SKIPPED))
            return;
        shelf->oldest = block->next;
        found |= read;
        if (read)
            make_free(shelf, block);
        else
            append(shelf, block);
    }
}

/* Takes back every block that has been read, and those of `ended`. */
static void reclaim_all(Shelf *shelf, const RingControl *ended)
{
    Block *block = shelf->oldest;
    shelf->oldest = NULL;
    for (Block *next; block; block = next) {
        next = block->next;
        if (block->ring == ended || is_read(block))
            make_free(shelf, block);
        else
            append(shelf, block);
    }
}

/* Takes up to `most` idle chunks off a shelf and adds them to `*list`. */
static void remove_idle_chunks(Shelf *shelf, uint32_t most, bool spare_used, Chunk **list)
{
    const Chunk *before = *list;
    for (Chunk **link = &shelf->chunks; most && shelf->idle_chunks && *link;) {
        Chunk *chunk = *link;
        chunk->doomed = !chunk->out && !(spare_used && chunk->used);
        if (!chunk->doomed) {
            link = &chunk->next;
            continue;
        }
        *link = chunk->next;
        chunk->next = *list;
        *list = chunk;
        shelf->idle_chunks--;
        most--;
    }
    for (Block **link = &shelf->free; *list != before && *link;) {
        if ((*link)->chunk->doomed)
            *link = (*link)->next;
        else
            link = &(*link)->next;
    }
    if (VALIDATING)
        validate(shelf);
}

static void release_chunks(Chunk *list)
{
    for (Chunk *next; list; list = next) {
        next = list->next;
        chunk_release(list->line);
        free(list);
    }
}

/* Returns whether the pool has more that may become idle. */
static bool shed(Pool *pool, bool spare_used)
{
    if (!lock_try(&pool->lock, LOCK_POOL))
        return true;
    Chunk *idle = NULL;
    bool more = false;
    for (Shelf *shelf = pool->shelves; shelf < pool->shelves + SIZE_CLASSES; shelf++) {
        reclaim_all(shelf, NULL);
        remove_idle_chunks(shelf, UINT32_MAX, spare_used, &idle);
        more |= shelf->oldest || shelf->idle_chunks;
        for (Chunk *chunk = shelf->chunks; chunk; chunk = chunk->next)
            chunk->used = false;
    }
    lock_release(&pool->lock);
    release_chunks(idle);
    return more;
}

/* After a long time with no tidying, "used since the last" would spare what has long been idle. */
bool pools_tidy(void)
{
    static _Atomic uint64_t tidied_at;
    const uint64_t now = clock_nanoseconds();
    const bool lately =
        now < atomic_exchange(&tidied_at, now) + 3 * (uint64_t)setting_tidy_milliseconds * 1000000;
    bool more = false;
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++)
        more |= shed(&pools[endpoint], lately);
    return more;
}

bool pools_trim(void)
{
    for (Pool *pool = pools; pool < pools + endpoint_count && chunks_in_excess(); pool++) {
        for (Shelf *shelf = pool->shelves;
             shelf < pool->shelves + SIZE_CLASSES && lock_try(&pool->lock, LOCK_POOL); shelf++) {
            Chunk *idle = NULL;
            reclaim_all(shelf, NULL);
            remove_idle_chunks(shelf, chunks_in_excess(), false, &idle);
            lock_release(&pool->lock);
            release_chunks(idle);
        }
    }
    return chunks_in_excess();
}

/* Releases every idle chunk of every pool. Returns false if that has just been done. */
static COLD bool relieve_shortage(void)
{
    static _Atomic uint64_t due;
    const uint64_t now = clock_nanoseconds();
    if (now < atomic_load(&due))
        return false;
    due = now + SHORTAGE_NANOSECONDS;
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++)
        shed(&pools[endpoint], false);
    return true;
}

/* One of another size, which keeps `spared` for itself. */
static Chunk *borrow_chunk_locked(Pool *pool, uint32_t spared)
{
    Chunk *idle = NULL;
    for (Shelf *shelf = pool->shelves; !idle && shelf < pool->shelves + SIZE_CLASSES; shelf++) {
        reclaim(shelf);
        if (shelf->idle_chunks > spared)
            remove_idle_chunks(shelf, 1, false, &idle);
    }
    return idle;
}

static COLD bool add_chunk_locked(Pool *pool, unsigned size_class, bool optional)
{
    Chunk *chunk = memory_lines(sizeof *chunk + CHUNK_LINES / lines_of(size_class) * sizeof(Block));
    if (!chunk)
        return false;
    Chunk *old = borrow_chunk_locked(pool, 1);
    if (!old && !(chunk->address = chunk_take(optional, &chunk->line)) &&
        !(old = borrow_chunk_locked(pool, 0))) {
        free(chunk);
        return false;
    }
    if (old) {
        chunk->address = old->address;
        chunk->line = old->line;
    }
    chunk->zeroed = !old;
    free(old);
    Shelf *shelf = &pool->shelves[size_class];
    chunk->size_class = (uint16_t)size_class;
    chunk->next = shelf->chunks;
    shelf->chunks = chunk;
    shelf->idle_chunks++;
    return true;
}

static NOINLINE Block *cut_block_locked(Pool *pool, unsigned size_class, bool optional)
{
    const uint32_t lines = lines_of(size_class);
    Chunk *const *first = &pool->shelves[size_class].chunks;
    if ((!*first || (*first)->cut == CHUNK_LINES / lines) && !add_chunk_locked(pool, size_class, optional))
        return NULL;
    Chunk *chunk = *first;
    const uint32_t offset = (uint32_t)size_min(CHUNK_LINES % lines, FIRST_BLOCK_LINE) + chunk->cut * lines;
    chunk->blocks[chunk->cut] = (Block){.chunk = chunk,
                                        .address = chunk->address + (size_t)offset * CACHE_LINE,
                                        .line = chunk->line + offset,
                                        .cleared = chunk->zeroed ? lines : 0};
    return &chunk->blocks[chunk->cut++];
}

static ALWAYS_INLINE Block *take_locked(Pool *pool, size_t lines, bool optional)
{
    lock_assert_held(&pool->lock);
    const unsigned size_class = pool_size_class(lines);
    Shelf *shelf = &pool->shelves[size_class];
    if (!shelf->free || shelf->lines_taken >= LINES_BETWEEN_RECLAIMS)
        reclaim(shelf);
    Block *block = shelf->free;
    if (LIKELY(block))
        shelf->free = block->next;
    else if (!(block = cut_block_locked(pool, size_class, optional)))
        return NULL;
    shelf->idle_chunks -= block->chunk->out++ == 0;
    block->chunk->used = true;
    return block;
}

static ALWAYS_INLINE void lend_locked(Pool *pool, Block *block, const RingControl *ring, uint64_t until)
{
    Shelf *shelf = &pool->shelves[block->chunk->size_class];
    block->ring = ring;
    block->until = until;
    block->cleared = 0;
    shelf->lines_taken += lines_of(block->chunk->size_class);
    append(shelf, block);
}

Block *pool_take_and_lend(unsigned endpoint, size_t lines, bool optional, const RingControl *ring,
                          uint64_t until)
{
    Pool *pool = &pools[endpoint];
    for (bool relieved = false;; relieved = true) {
        lock_acquire(&pool->lock, LOCK_POOL);
        Block *block = take_locked(pool, lines, optional);
        if (block && ring)
            lend_locked(pool, block, ring, until);
        lock_release(&pool->lock);
        if (LIKELY(block) || relieved || !relieve_shortage())
            return block;
    }
}

Block *pool_take(unsigned endpoint, size_t lines, bool optional)
{
    return pool_take_and_lend(endpoint, lines, optional, NULL, 0);
}

void pool_lend(unsigned endpoint, Block *block, const RingControl *ring, uint64_t until)
{
    lock_acquire(&pools[endpoint].lock, LOCK_POOL);
    lend_locked(&pools[endpoint], block, ring, until);
    lock_release(&pools[endpoint].lock);
}

void pool_return(unsigned endpoint, Block *block)
{
    lock_acquire(&pools[endpoint].lock, LOCK_POOL);
    make_free(&pools[endpoint].shelves[block->chunk->size_class], block);
    lock_release(&pools[endpoint].lock);
}

void pool_forget_ring(unsigned endpoint, const RingControl *ring)
{
    lock_acquire(&pools[endpoint].lock, LOCK_POOL);
    for (unsigned size_class = 0; size_class < SIZE_CLASSES; size_class++)
        reclaim_all(&pools[endpoint].shelves[size_class], ring);
    lock_release(&pools[endpoint].lock);
}
