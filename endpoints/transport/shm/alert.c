/* An alert is a bit in the arena, and whoever raises it writes a byte into a pipe. Any thread may send. */
#include "endpoints/transport/shm/alert.h"

#include "endpoints/base/ulimits.h"
#include "endpoints/transport/shm/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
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

/* This process is a reader too, so that a peer that has ended gives no SIGPIPE. `*reader` is 0 if the same
 * descriptor does both. Returns -1 after result_fail. */
static int open_pipe(const ShmPeer *peer, int *reader)
{
    const OwnedFile *theirs = peer->header->alert_ends;
    const int writer = owner_open(&peer->key.owner, &theirs[1]);
    if (writer < 0)
        return -1;
    *reader = (fcntl(writer, F_GETFL) & O_ACCMODE) == O_RDWR ? 0 : owner_open(&peer->key.owner, &theirs[0]);
    if (*reader >= 0)
        return writer;
    close(writer);
    return -1;
}

/* Any program may alert all the ranks of its node, and their pipes must not use up its descriptors. */
static bool may_keep_pipe(void)
{
    enum { DESCRIPTORS_SHARE = 16 };
    static _Atomic rlim_t opened;
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && opened++ < limit.rlim_cur / DESCRIPTORS_SHARE;
}

/* Returns false after result_fail. */
static bool write_to_pipe(ShmPeer *peer, Alert alert)
{
    int known = atomic_load(&peer->alert_descriptor), reader = 0;
    const int writer = known ? known : open_pipe(peer, &reader);
    if (writer < 0)
        return false;
    const bool written = write(writer, "", 1) == 1 || errno == EAGAIN;
    if (!written)
        result_note("%s", strerror(errno));
    if (known)
        return written;
    if ((alert == ALERT_URGENT || may_keep_pipe()) &&
        atomic_compare_exchange_strong(&peer->alert_descriptor, &known, writer)) {
        peer->alert_reader = reader;
        return written;
    }
    close(writer);
    if (reader)
        close(reader);
    return written;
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
    if (write_to_pipe(peer, alert) || owner_has_ended(&peer->key.owner))
        return;
    if (alert & (ALERT_URGENT | ALERT_DOORBELL))
        result_fatal("cannot alert rank %d: %s", to->name.rank, result_cause());
    *raised &= ~(uint32_t)alert; /* or nobody would try again */
}
