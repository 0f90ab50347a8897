/* Any thread may enter. */
#include "endpoints/transport/shm/laggard.h"

#include "endpoints/transport/shm/alert.h"

static struct {
    OWN_LINE_PAIR Lock lock; /* taken after a peer's */
    List list;
} writers[ENDPOINTS_MAX];

void laggards_add_writer(ShmWriter *writer)
{
    lock_acquire(&writers[writer->pool].lock, LOCK_PEER);
    list_push(&writers[writer->pool].list, &writer->link);
    lock_release(&writers[writer->pool].lock);
}

void laggards_remove_writer(ShmWriter *writer)
{
    lock_acquire(&writers[writer->pool].lock, LOCK_PEER);
    list_remove(&writer->link);
    lock_release(&writers[writer->pool].lock);
}

/* Waking a helper thread may take a core from its program, so only a packet that is known to hold something
 * up does that. */
static bool alert_locked(const ShmWriter *writer, bool waiting)
{
    lock_assert_held(&writer->channel.lock);
    const uint64_t consumed = writer->control->consumed;
    if (consumed >= shm_position(writer) || writer->receiver->header->resting)
        return false;
    if (consumed < writer->awaited_until)
        shm_alert_send(writer->channel.peer, waiting ? ALERT_WAITING : ALERT_LAGGING);
    else if (waiting)
        shm_alert_send(writer->channel.peer, ALERT_HINT);
    return true;
}

bool laggards_alert(unsigned endpoint, bool waiting)
{
    if (!lock_try(&writers[endpoint].lock, LOCK_PEER))
        return true;
    bool any = false;
    for (ListLink *link = writers[endpoint].list.first; link; link = link->next) {
        ShmWriter *writer = CONTAINER_OF(link, ShmWriter, link);
        if (!lock_try(&writer->channel.lock, LOCK_CHANNEL)) {
            any = true;
            continue;
        }
        any |= alert_locked(writer, waiting);
        lock_release(&writer->channel.lock);
    }
    lock_release(&writers[endpoint].lock);
    return any;
}
