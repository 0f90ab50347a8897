/* An alert is a bit in the arena, and whoever raises it writes a byte into a pipe. Any thread may send. */
#include "endpoints/transport/shm/alert.h"

#include "endpoints/base/ulimits.h"
#include "endpoints/transport/shm/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static int ends[2];

Result shm_alert_start(void)
{
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return result_fail("cannot make a pipe: %s", ulimit_strerror(errno));
    for (int end = 0; end < 2; end++)
        if (!owner_offer(ends[end], &arena_self.header->alert_ends[end]))
            return RESULT_NO_MEMORY;
    arena_self.alert_descriptor = ends[1];
    return RESULT_OK;
}

int shm_alert_descriptor(void)
{
    return ends[0];
}

void shm_alert_empty_descriptor(void)
{
    char bytes[64];
    while (read(ends[0], bytes, sizeof bytes) == sizeof bytes)
        ;
}

unsigned shm_alerts_raised(void)
{
    return arena_self.header->alerts;
}

void shm_alerts_lower(unsigned alerts)
{
    if (!alerts)
        return;
    arena_self.header->alerts &= ~alerts;
    atomic_thread_fence(memory_order_seq_cst); /* pairs with the fence in shm_alert_send */
}

/* This process is a reader too, so that a peer that has ended gives no SIGPIPE. -1 after result_fail. */
static int descriptor_of(ShmPeer *peer)
{
    int known = atomic_load(&peer->alert_descriptor);
    if (known)
        return known;
    const OwnedFile *theirs = peer->header->alert_ends;
    const int opened = owner_open(&peer->key.owner, &theirs[1]);
    if (opened < 0)
        return -1;
    const int reader =
        (fcntl(opened, F_GETFL) & O_ACCMODE) == O_RDWR ? 0 : owner_open(&peer->key.owner, &theirs[0]);
    if (reader >= 0 && atomic_compare_exchange_strong(&peer->alert_descriptor, &known, opened)) {
        peer->alert_reader = reader;
        return opened;
    }
    close(opened);
    if (reader > 0)
        close(reader);
    return reader < 0 ? -1 : known;
}

/* A laggard still has to enter MPI some day, so a failure to alert one does not end the job. */
void shm_alert_send(const Peer *to, Alert alert)
{
    ShmPeer *peer = to->state;
    if (atomic_load(&peer->gone))
        return;
    _Atomic uint32_t *raised = &peer->header->alerts;
    atomic_thread_fence(memory_order_seq_cst);
    if (*raised & alert || atomic_fetch_or(raised, alert) & alert || alert == ALERT_HINT)
        return;
    const int descriptor = descriptor_of(peer);
    if (descriptor < 0 && alert & (ALERT_URGENT | ALERT_DOORBELL) && !owner_has_ended(&peer->key.owner))
        result_fatal("cannot alert rank %d: %s", to->name.rank, result_cause());
    if (descriptor >= 0 && write(descriptor, "", 1) < 0 && errno != EAGAIN)
        result_fatal("cannot alert rank %d: %s", to->name.rank, strerror(errno));
}
