/* A pass proves that no message of a local peer with a time up to its horizon is still unread. Such a message
 * was stamped before one that had been read when the pass began. If the program ordered the two, its send had
 * returned by then, so it is among the packets that the peer's rings had been given.
 *
 * A pass looks at that peer's rings alone, and waits for no lock: where another thread is reading, it comes
 * back. */
#include "endpoints/base/memory.h"
#include "endpoints/protocol/order.h"
#include "endpoints/transport/stranger.h"

enum { POLLS_A_STEP = 4 };

typedef struct {
    Operation operation;
    const Transport *transport;
    BinKey key;
    uint64_t horizon;
    bool listed;
    const Inlet *inlet; /* the next to be waited for */
    uint64_t packets;   /* that it has to deliver; 0 until that is known */
} Pass;

static bool has_delivered(const Pass *pass)
{
    return atomic_load_explicit(&pass->inlet->delivered, memory_order_acquire) >= pass->packets;
}

static bool rings_are_read(Pass *pass)
{
    if (!pass->listed) {
        if (!pass->transport->list_inlets(pass->operation.topic))
            return false;
        pass->listed = true;
        pass->inlet = peer_inlets[pass->operation.peer];
    }
    for (; pass->inlet; pass->inlet = pass->inlet->next, pass->packets = 0) {
        if (!pass->packets && pass->inlet->transport == pass->transport)
            pass->packets = pass->transport->packets_sent(pass->inlet);
        for (unsigned polls = 0; !has_delivered(pass); polls++) {
            if (polls == POLLS_A_STEP)
                return false;
            progress_drain(inlet_endpoint(pass->inlet));
        }
    }
    pass->listed = false;
    return true;
}

static Advance pass_advance(Operation *operation)
{
    Pass *pass = (Pass *)operation;
    if (!rings_are_read(pass))
        return ADVANCE_BUSY;
    Matcher *own = &matchers[operation->topic];
    lock_acquire(&own->lock, LOCK_MATCHER);
    Member *owner = mailbox_enter_to_look(own, pass->key);
    size_t released = 0;
    const bool more = owner && order_release_locked(owner, (int)pass->key.address, &pass->horizon, &released);
    const bool regroup = owner && mailbox_press_locked(owner, released) && !more;
    if (regroup) /* MPI_ANY_TAG may have gone out of use */
        mailbox_regroup(owner, own, PATTERN_EXACT, NULL);
    else if (owner)
        lock_release(&owner->matcher->lock);
    operations_resume();
    if (more)
        return ADVANCE_MOVED;
    stranger_drop(operation->peer);
    free(pass);
    return ADVANCE_FINISHED;
}

void pass_start_locked(const Member *owner, int source, const Inlet *inlet, uint64_t horizon)
{
    Pass *pass = memory_alloc_or_wait(sizeof *pass);
    *pass = (Pass){.operation.peer = inlet->peer,
                   .transport = inlet->transport,
                   .key = bin_key(owner->mailbox->context, source, 0),
                   .horizon = horizon};
    stranger_hold(inlet->peer);
    operation_start_on(&pass->operation, matcher_endpoint(owner->matcher));
    operation_drive(&pass->operation, pass_advance);
}
