/* Makes this process's arena and maps those of others. Any thread may enter. */
#include "endpoints/shm/arena.h"

#include "endpoints/base/map.h"
#include "endpoints/base/memory.h"
#include "endpoints/settings.h"
#include "endpoints/shm/segment.h"
#include "locks/park.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE = 4096 };

ShmPeer arena_self;

static _Atomic uint64_t lines_taken;
static uint64_t lines_total;

static Lock attached_lock;
static Map attached; /* by cookie */

static ArenaHeader *map_arena(int descriptor, size_t size)
{
    void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, descriptor, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    madvise(mapped, size, MADV_DONTDUMP); /* a core dump would read, and so allocate, every page */
    return mapped;
}

Result arena_create(void)
{
    const size_t fixed = size_round_up(sizeof(ArenaHeader) + ARENA_RINGS_MAX * sizeof(RingControl), PAGE);
    const size_t size = fixed + size_round_up((size_t)setting_shm_bytes, PAGE);
    SegmentKey segment;
    const Result result = segment_create(size, false, &segment);
    if (result != RESULT_OK)
        return result;
    ArenaHeader *header = map_arena((int)segment.descriptor, size);
    if (!header)
        return result_fail("cannot map %zu bytes of shared memory (see STRAND_SHM_BYTES): %s", size,
                           strerror(errno));
    if (getentropy(&header->cookie, sizeof header->cookie) != 0)
        return result_fail("cannot get random numbers: %s", strerror(errno));
    header->cookie_address = (uintptr_t)&arena_self.key.cookie;
    header->asymmetric = park_asymmetric;
    lines_taken = fixed / CACHE_LINE;
    lines_total = size / CACHE_LINE;
    arena_self.header = header;
    arena_self.key = (ArenaKey){header->cookie, getpid(), (int)segment.descriptor};
    arena_self.asymmetric = park_asymmetric;
    return RESULT_OK;
}

int arena_open_descriptor(int pid, int descriptor, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, descriptor);
    return open(path, flags | O_CLOEXEC);
}

static ShmPeer *attach_locked(const ArenaKey *key)
{
    const int descriptor = arena_open_descriptor(key->pid, key->descriptor, O_RDWR);
    if (descriptor < 0) {
        result_note("cannot open the shared memory of process %d, which %s", key->pid,
                    errno == ENOENT ? "has ended"
                    : errno == EACCES
                        ? "does not let this process see its descriptors; STRAND_TRANSPORT=ofi avoids that"
                        : strerror(errno));
        return NULL;
    }
    struct stat status;
    uint64_t cookie = ~key->cookie;
    ArenaHeader *header = NULL;
    if (pread(descriptor, &cookie, sizeof cookie, 0) < 0 || cookie != key->cookie)
        result_note("process %d has ended", key->pid);
    else if (fstat(descriptor, &status) != 0 || !(header = map_arena(descriptor, (size_t)status.st_size)))
        result_note("cannot map the shared memory of process %d (see STRAND_SHM_BYTES): %s", key->pid,
                    strerror(errno));
    close(descriptor);
    if (!header)
        return NULL;
    ShmPeer *peer = memory_lines_or_wait(sizeof *peer);
    peer->header = header;
    peer->key = *key;
    peer->asymmetric = park_asymmetric && header->asymmetric;
    map_put_or_wait(&attached, key->cookie, peer);
    return peer;
}

ShmPeer *arena_attach(const ArenaKey *key)
{
    if (key->cookie == arena_self.key.cookie)
        return &arena_self;
    lock_acquire(&attached_lock, LOCK_LEAF);
    ShmPeer *peer = map_find(&attached, key->cookie);
    if (!peer)
        peer = attach_locked(key);
    lock_release(&attached_lock);
    return peer;
}

uint32_t arena_take(uint32_t lines)
{
    uint64_t first = atomic_load_explicit(&lines_taken, memory_order_relaxed);
    do {
        if (first + lines > lines_total)
            return 0;
    } while (!atomic_compare_exchange_weak(&lines_taken, &first, first + lines));
    return (uint32_t)first;
}

uint64_t arena_reserve(void)
{
    const uint64_t left = lines_total - atomic_load_explicit(&lines_taken, memory_order_relaxed);
    return left < (uint64_t)setting_shm_bytes / CACHE_LINE / 4 ? left * CACHE_LINE : UINT64_MAX;
}

void arena_wake(ArenaHeader *header, EndpointSet endpoints)
{
    endpoints &= atomic_fetch_and(&header->sleeping, ~endpoints);
    if (endpoints)
        park_wake(&header->futex, arena_futex_bits(endpoints), INT_MAX);
}
