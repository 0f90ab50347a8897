#include "endpoints/transport/shm/chunk.h"

#include "endpoints/base/memory.h"
#include "endpoints/base/settings.h"
#include "endpoints/progress/endpoint.h"
#include "endpoints/transport/shm/arena.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { CHUNKS_MAX = UINT32_MAX / CHUNK_LINES };
enum { KEPT_BYTES = 32 << 20, KEPT_ENDPOINT_BYTES = 2 << 20 };

static Lock lock;
static uint64_t taken[CHUNKS_MAX / 64 + 1]; /* a bit for each */
static uint32_t in_file, first_free;
static _Atomic uint32_t in_use;

uint32_t chunks_in_excess(void)
{
    const uint32_t kept = (KEPT_BYTES + (endpoint_count - 1) * KEPT_ENDPOINT_BYTES) / CHUNK_BYTES;
    const uint32_t used = in_use;
    return used > kept ? used - kept : 0;
}

static bool is_taken(uint32_t chunk)
{
    return taken[chunk / 64] >> chunk % 64 & 1;
}

/* Envelopes are never withheld, so they have a quarter of a limited file to themselves, and each further
 * endpoint has a chunk beside the budget for its rings' pages. */
static bool has_room_for_payloads(void)
{
    const size_t wanted = ((size_t)in_use + 1) * CHUNK_BYTES;
    return wanted <= (size_t)setting_shm_bytes + (size_t)(endpoint_count - 1) * CHUNK_BYTES &&
           wanted <= segment_size_limit() / 4 * 3;
}

static bool resize_locked(uint32_t chunks)
{
    const size_t size = (size_t)chunks * CHUNK_BYTES;
    if (size > segment_size_limit() || ftruncate(arena_self.blocks.kept, (off_t)size) != 0)
        return false;
    in_file = chunks;
    return true;
}

static void *take_locked(uint32_t *line)
{
    lock_assert_held(&lock);
    while (is_taken(first_free))
        first_free++;
    *line = first_free * CHUNK_LINES;
    void *address = first_free < CHUNKS_MAX ? shared_file_at(&arena_self.blocks, *line) : NULL;
    if (!address || (first_free >= in_file && !resize_locked(first_free + 1)))
        return NULL;
    taken[first_free / 64] |= (uint64_t)1 << first_free % 64;
    in_use++;
    if (chunks_in_excess())
        memory_note_excess();
    return address;
}

void *chunk_take(bool optional, uint32_t *line)
{
    lock_acquire(&lock, LOCK_LEAF);
    void *address = !optional || has_room_for_payloads() ? take_locked(line) : NULL;
    lock_release(&lock);
    return address;
}

void chunk_release(uint32_t line)
{
    const uint32_t chunk = line / CHUNK_LINES;
    /* The next user counts on zeroes. */
    if (fallocate(arena_self.blocks.kept, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)line * CACHE_LINE, CHUNK_BYTES) != 0)
        memset(shared_file_at(&arena_self.blocks, line), 0, CHUNK_BYTES);
    lock_acquire(&lock, LOCK_LEAF);
    taken[chunk / 64] &= ~((uint64_t)1 << chunk % 64);
    in_use--;
    first_free = chunk < first_free ? chunk : first_free;
    uint32_t end = in_file;
    while (end && !is_taken(end - 1))
        end--;
    if (end < in_file)
        resize_locked(end);
    lock_release(&lock);
}
