/* An alert is a byte in a pipe, written only when the helper has asked for one. Any thread may send. */
#include "endpoints/transport/shm/alert.h"

#include "endpoints/transport/shm/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static int ends[2];

Result shm_alert_start(void)
{
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return result_fail("cannot make a pipe: %s", strerror(errno));
    arena_self.header->alert_descriptor = ends[1];
    arena_self.alert_descriptor = ends[1];
    return RESULT_OK;
}

int shm_alert_descriptor(void)
{
    return ends[0];
}

void shm_alert_arm(void)
{
    char bytes[64];
    while (read(ends[0], bytes, sizeof bytes) == sizeof bytes)
        ;
    atomic_store(&arena_self.header->alert_armed, true);
    atomic_thread_fence(memory_order_seq_cst); /* pairs with the fence in shm_alert_send */
}

static int descriptor_of(ShmPeer *peer)
{
    int known = atomic_load(&peer->alert_descriptor);
    if (known)
        return known;
    /* Opened for reading too, so that a peer that has ended gives no SIGPIPE. */
    const int opened =
        shared_open_descriptor(peer->key.pid, peer->header->alert_descriptor, O_RDWR | O_NONBLOCK);
    if (opened < 0)
        result_fatal("cannot alert process %d: %s", peer->key.pid, strerror(errno));
    if (atomic_compare_exchange_strong(&peer->alert_descriptor, &known, opened))
        return opened;
    close(opened);
    return known;
}

void shm_alert_send(const Peer *to)
{
    ShmPeer *peer = to->state;
    if (atomic_load(&peer->gone))
        return;
    _Atomic bool *armed = &peer->header->alert_armed;
    atomic_thread_fence(memory_order_seq_cst);
    if (!atomic_load_explicit(armed, memory_order_relaxed) || !atomic_exchange(armed, false))
        return;
    if (write(descriptor_of(peer), "", 1) < 0 && errno != EAGAIN)
        result_fatal("cannot alert process %d: %s", peer->key.pid, strerror(errno));
}
