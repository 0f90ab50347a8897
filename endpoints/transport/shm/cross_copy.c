#include "endpoints/transport/shm/cross_copy.h"

#include "endpoints/base/checker.h"
#include "endpoints/base/settings.h"
#include "endpoints/transport/shm/arena.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>

enum { CALL_BYTES = 1 << 30 };

/* The values of ShmPeer.copy_pid that are no process. */
enum { UNTRIED = 0, DENIED = -1 };

/* Memcheck sees no write by another process, and would take the bytes for undefined. */
bool cross_copy_is_on(void)
{
    return setting_single_copy != SETTING_OFF && checker != CHECKER_MEMCHECK;
}

/* Without Yama the call fails, and is not needed. */
void cross_copy_start(void)
{
    if (cross_copy_is_on() && setting_transport == TRANSPORT_AUTO && endpoints_config.launcher_pid)
        prctl(PR_SET_PTRACER, (unsigned long)endpoints_config.launcher_pid, 0, 0, 0);
}

/* The cookie proves that the id is that of the right process. */
static int try_copying(const ShmPeer *shm)
{
    const Owner *owner = &shm->key.owner;
    if (shm == &arena_self)
        return owner->pid;
    if (!cross_copy_is_on() || !shm->header->cookie_address)
        return DENIED;
    uint64_t cookie = ~owner->cookie;
    const struct iovec here = {&cookie, sizeof cookie},
                       there = {(void *)shm->header->cookie_address, sizeof cookie};
    const int pid = owner_pid(owner);
    return pid && process_vm_readv(pid, &here, 1, &there, 1, 0) > 0 && cookie == owner->cookie ? pid : DENIED;
}

bool peer_can_copy(Peer *peer)
{
    if (!peer->local || setting_single_copy == SETTING_OFF)
        return false;
    ShmPeer *shm = peer->state;
    int pid = atomic_load_explicit(&shm->copy_pid, memory_order_relaxed);
    if (UNLIKELY(pid == UNTRIED) && !atomic_load(&shm->gone))
        atomic_store_explicit(&shm->copy_pid, pid = try_copying(shm), memory_order_relaxed);
    return pid > 0;
}

static COLD Result explain_failure(const Peer *peer, size_t size, bool writing, int error)
{
    result_note("cannot copy %zu bytes %s rank %d: %s", size, writing ? "to" : "from", peer->name.rank,
                strerror(error));
    if (error == EFAULT)
        return RESULT_COPY_FAILED;
    if (error == ESRCH) {
        result_peer_may_have_ended = true;
        return RESULT_UNREACHABLE;
    }
    if (error != ENOMEM)
        ((ShmPeer *)peer->state)->copy_pid = DENIED;
    return RESULT_FAILED;
}

Result peer_copy_runs(const Peer *peer, struct iovec here, const struct iovec *there, size_t runs,
                      bool writing)
{
    const int pid = atomic_load_explicit(&((const ShmPeer *)peer->state)->copy_pid, memory_order_relaxed);
    if (UNLIKELY(pid <= 0))
        return result_fail("copies to and from rank %d are denied", peer->name.rank);
    const ssize_t moved = (writing ? process_vm_writev : process_vm_readv)(pid, &here, 1, there, runs, 0);
    return LIKELY(moved == (ssize_t)here.iov_len)
               ? RESULT_OK
               : explain_failure(peer, here.iov_len, writing, moved < 0 ? errno : EFAULT);
}

Result peer_copy(const Peer *peer, void *here, uint64_t there, size_t size, bool writing)
{
    if (peer->state == &arena_self) {
        if (size)
            memmove(writing ? (void *)there : here, writing ? here : (void *)there, size);
        return RESULT_OK;
    }
    Result result = RESULT_OK;
    for (size_t done = 0; done < size && result == RESULT_OK; done += CALL_BYTES) {
        const size_t part = size_min(size - done, CALL_BYTES);
        result = peer_copy_runs(peer, (struct iovec){(char *)here + done, part},
                                &(struct iovec){(void *)(there + done), part}, 1, writing);
    }
    return result;
}
