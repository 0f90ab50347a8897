/* Segments are memfds. Any thread may enter. */
#include "endpoints/transport/shm/segment.h"

#include "endpoints/base/cgroup.h"
#include "endpoints/base/ulimits.h"
#include "endpoints/transport/shm/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* A smaller part is not worth reading the cgroup's files for. */
enum { CHECKED_BYTES = 1 << 20 };

#define lack_memory(...) (result_note(__VA_ARGS__), RESULT_NO_MEMORY)

size_t segment_size_limit(void)
{
    return ulimit_of(RLIMIT_FSIZE);
}

/* A memfd has no size limit of its own, so asking for too much would meet the out-of-memory killer. */
static Result check_host(size_t size)
{
    struct sysinfo memory;
    sysinfo(&memory);
    const size_t room = (memory.totalram + memory.freeswap - memory.sharedram) * memory.mem_unit;
    return size < room ? RESULT_OK : lack_memory("the host has room for %zu", room);
}

/* The kernel's tables for the pages are charged to the group too. */
static Result check_cgroup(size_t size)
{
    struct sysinfo memory;
    sysinfo(&memory);
    const size_t room = cgroup_memory_room(memory.freeswap * memory.mem_unit);
    return size + size / 128 < room ? RESULT_OK
                                    : lack_memory("the memory limit of the cgroup leaves room for %zu", room);
}

Result segment_create(size_t size, SegmentKey *key)
{
    size = size_max(size, 1);
    if (check_host(size) != RESULT_OK)
        return RESULT_NO_MEMORY;
    if (size > segment_size_limit())
        return result_fail(
            "cannot make %zu bytes of shared memory: the limit on file size (ulimit -f) is lower", size);
    const int descriptor = memfd_create("strand", MFD_CLOEXEC);
    if (descriptor < 0)
        return result_fail("cannot make shared memory: %s", ulimit_strerror(errno));
    Result result = RESULT_OK;
    if (fchmod(descriptor, 0600) || ftruncate(descriptor, (off_t)size))
        result = result_fail("cannot make %zu bytes of shared memory: %s", size, strerror(errno));
    else if (!owner_offer(descriptor, &key->file))
        result = lack_memory("the heap is full");
    if (result == RESULT_OK)
        key->size = size;
    else
        close(descriptor);
    return result;
}

/* The kernel lets one process at a time allocate in a file anyway. Under the lock, which lasts until the
 * descriptor is closed, each also sees what the others have taken from a limit that they share. */
static Result allocate(int descriptor, SegmentPart part)
{
    if (part.size >= CHECKED_BYTES) {
        while (fcntl(descriptor, F_SETLKW, &(struct flock){.l_type = F_WRLCK}) != 0 && errno == EINTR)
            continue;
        if (check_cgroup(part.size) != RESULT_OK)
            return RESULT_NO_MEMORY;
    }
    int error;
    while ((error = posix_fallocate(descriptor, (off_t)part.offset, (off_t)part.size)) == EINTR)
        continue;
    if (error == ENOSPC || error == ENOMEM)
        return lack_memory("the kernel has no pages left");
    return error ? result_fail("cannot allocate shared memory: %s", strerror(error)) : RESULT_OK;
}

static Result map_whole(int descriptor, size_t size, void **mapped)
{
    *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (*mapped != MAP_FAILED)
        return RESULT_OK;
    return errno == ENOMEM ? lack_memory("the address space is full (see ulimit -v)")
                           : result_fail("cannot map shared memory: %s", strerror(errno));
}

Result segment_map(const Peer *owner, const SegmentKey *key, SegmentPart own, void **mapped)
{
    if (!owner->local)
        return result_fail("rank %d is on another node", owner->name.rank);
    const int descriptor = owner_open(&((const ShmPeer *)owner->state)->key.owner, &key->file);
    if (descriptor < 0)
        return RESULT_FAILED;
    void *place;
    Result result = map_whole(descriptor, key->size, &place);
    if (result == RESULT_OK && own.size && (result = allocate(descriptor, own)) != RESULT_OK)
        munmap(place, key->size);
    close(descriptor);
    if (result == RESULT_OK)
        *mapped = place;
    return result;
}

void segment_close(const SegmentKey *key)
{
    owner_close(&key->file);
}
