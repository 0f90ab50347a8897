/* Segments are memfds, which a peer opens through /proc. Any thread may enter. */
#include "endpoints/transport/shm/segment.h"

#include "endpoints/base/settings.h"
#include "endpoints/transport/shm/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/uio.h>
#include <unistd.h>

/* A memfd has no size limit of its own, so asking for too much would meet the out-of-memory killer. */
static bool could_fit(size_t size)
{
    struct sysinfo memory;
    sysinfo(&memory);
    return size / memory.mem_unit < memory.totalram + memory.freeswap - memory.sharedram;
}

size_t segment_size_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : SIZE_MAX;
}

Result segment_create(size_t size, bool backed, SegmentKey *key)
{
    size = size_max(size, 1);
    if (backed && !could_fit(size))
        return RESULT_NO_MEMORY;
    if (size > segment_size_limit())
        return result_fail(
            "cannot make %zu bytes of shared memory: the limit on file size (ulimit -f) is lower", size);
    const int descriptor = memfd_create("strand", MFD_CLOEXEC);
    if (descriptor < 0)
        return result_fail("cannot make shared memory: %s", strerror(errno));
    struct stat status = {0};
    int error = 0;
    if (fchmod(descriptor, 0600) || ftruncate(descriptor, (off_t)size) || fstat(descriptor, &status))
        error = errno;
    else if (backed)
        while ((error = posix_fallocate(descriptor, 0, (off_t)size)) == EINTR)
            ;
    if (error) {
        close(descriptor);
        return error == ENOSPC || error == ENOMEM
                   ? RESULT_NO_MEMORY
                   : result_fail("cannot make %zu bytes of shared memory: %s", size, strerror(error));
    }
    *key = (SegmentKey){size, status.st_ino, descriptor};
    return RESULT_OK;
}

Result segment_map(const Peer *owner, const SegmentKey *key, void *address, void **mapped)
{
    if (!owner->local)
        return result_fail("rank %d is on another node", owner->name.rank);
    const int descriptor = owner->state == &arena_self
                               ? fcntl((int)key->descriptor, F_DUPFD_CLOEXEC, 0)
                               : shared_open_descriptor(peer_pid(owner), (int)key->descriptor, O_RDWR);
    if (descriptor < 0)
        return result_fail("cannot open shared memory of rank %d: %s", owner->name.rank, strerror(errno));
    struct stat status;
    Result result = RESULT_OK;
    if (fstat(descriptor, &status) != 0 || status.st_ino != key->inode) {
        result = result_fail("shared memory of rank %d is gone", owner->name.rank);
    } else {
        void *place = mmap(address, key->size, PROT_READ | PROT_WRITE,
                           MAP_SHARED | (address ? MAP_FIXED_NOREPLACE : 0), descriptor, 0);
        if (place != MAP_FAILED)
            *mapped = place;
        else if (errno == ENOMEM)
            result = RESULT_NO_MEMORY;
        else
            result =
                result_fail("cannot map shared memory of rank %d: %s", owner->name.rank, strerror(errno));
    }
    close(descriptor);
    return result;
}

void segment_close(const SegmentKey *key)
{
    close((int)key->descriptor);
}

int peer_pid(const Peer *peer)
{
    return ((const ShmPeer *)peer->state)->key.pid;
}

/* One call moves less than 2 GiB, so it takes a loop. */
Result peer_copy(const Peer *peer, void *here, uint64_t there, size_t size, bool writing)
{
    if (peer->state == &arena_self) {
        if (size)
            memmove(writing ? (void *)there : here, writing ? here : (void *)there, size);
        return RESULT_OK;
    }
    for (size_t done = 0; done < size;) {
        const struct iovec local = {(char *)here + done, size - done},
                           remote = {(void *)(there + done), size - done};
        const ssize_t moved =
            (writing ? process_vm_writev : process_vm_readv)(peer_pid(peer), &local, 1, &remote, 1, 0);
        if (moved <= 0) {
            const int error = errno;
            if (error == ESRCH)
                result_peer_may_have_ended = true;
            result_note("cannot copy %zu bytes %s rank %d: %s", size, writing ? "to" : "from",
                        peer->name.rank, strerror(error));
            return error == EFAULT ? RESULT_COPY_FAILED : error == ESRCH ? RESULT_UNREACHABLE : RESULT_FAILED;
        }
        done += (size_t)moved;
    }
    return RESULT_OK;
}

Result peer_read(const Peer *peer, void *here, uint64_t there, size_t size)
{
    return peer_copy(peer, here, there, size, false);
}

Result peer_write(const Peer *peer, uint64_t there, const void *here, size_t size)
{
    return peer_copy(peer, (char *)here, there, size, true);
}

bool peer_can_copy(Peer *peer)
{
    if (!peer->local || setting_single_copy == SETTING_OFF)
        return false;
    ShmPeer *shm = peer->state;
    int verdict = atomic_load_explicit(&shm->can_copy, memory_order_relaxed);
    if (verdict == 0 && !atomic_load(&shm->gone)) {
        uint64_t cookie = ~shm->key.cookie;
        peer_read(peer, &cookie, shm->header->cookie_address, sizeof cookie);
        verdict = cookie == shm->key.cookie ? 1 : -1;
        atomic_store_explicit(&shm->can_copy, verdict, memory_order_relaxed);
    }
    return verdict > 0;
}
