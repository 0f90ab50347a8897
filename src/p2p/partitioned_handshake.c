/* Handshakes. One may be pending before its request starts and after that is freed, so it is a driven
 * operation of its own, parked until its transfer ends. Any thread may enter. The lock is taken only as a
 * request is made and freed, and never for its partitions. */
#include "src/p2p/partitioned_handshake.h"

#include "endpoints/base/list.h"
#include "endpoints/base/memory.h"

struct Handshake {
    Operation parent;
    Transfer transfer;
    Plan plan;

    /* Guarded by the lock. */
    _Atomic bool over; /* may be read without it */
    bool left;         /* so its end frees it */
    bool listed;       /* among the leftovers */
    ListLink link;
    Operation *signal;
};

/* The handshakes that have outlived their requests, on a communicator that has had any. */
typedef struct {
    Attachment attachment;
    List list;
} Leftovers;

static Lock lock;

static void unlist_locked(Handshake *handshake)
{
    if (handshake->listed) /* NOLINT(clang-analyzer-unix.Malloc): one that was freed had left the list */
        list_remove(&handshake->link);
    handshake->listed = false;
}

static Advance handshake_advance(Operation *operation)
{
    Handshake *handshake = CONTAINER_OF(operation, Handshake, parent);
    if (!operation_done(&handshake->transfer.operation))
        return ADVANCE_PARKED;
    lock_acquire(&lock, LOCK_LEAF);
    atomic_store_explicit(&handshake->over, true, memory_order_release); /* for handshake_pending_on */
    Operation *signal = handshake->signal;
    const bool left = handshake->left;
    unlist_locked(handshake);
    lock_release(&lock);
    if (signal)
        operation_finish(signal, RESULT_OK);
    if (left)
        free(handshake);
    return ADVANCE_FINISHED;
}

Topic handshake_pending_on(const Handshake *handshake)
{
    return atomic_load_explicit(&handshake->over, memory_order_acquire) ? TOPIC_NONE
                                                                        : handshake->parent.topic;
}

bool handshake_watch(Handshake *handshake, Operation *signal)
{
    lock_acquire(&lock, LOCK_LEAF);
    const bool pending = !handshake->over;
    handshake->signal = signal;
    lock_release(&lock);
    return pending;
}

Result handshake_outcome(const Handshake *handshake, Plan *plan)
{
    *plan = handshake->plan;
    return handshake->transfer.operation.result;
}

/* `leftovers` may be NULL. */
static void leave(Handshake *handshake, Leftovers *leftovers)
{
    lock_acquire(&lock, LOCK_LEAF);
    const bool over = handshake->over;
    handshake->left = true;
    handshake->listed = !over && leftovers;
    if (handshake->listed)
        list_push(&leftovers->list, &handshake->link);
    lock_release(&lock);
    if (over)
        free(handshake);
}

void handshake_leave(Handshake *handshake, Comm *comm)
{
    leave(handshake, attachments_find(&comm->attachments, ATTACHMENT_PARTITIONED));
}

/* Takes one back, so that its end does not free it. NULL if there is none. */
static Handshake *leftovers_take(Leftovers *leftovers)
{
    lock_acquire(&lock, LOCK_LEAF);
    ListLink *first = leftovers->list.first;
    Handshake *handshake = first ? CONTAINER_OF(first, Handshake, link) : NULL;
    if (handshake) {
        unlist_locked(handshake);
        handshake->left = false;
    }
    lock_release(&lock);
    return handshake;
}

/* A transfer has no use for its context once it has been told to cancel, so this waits for none. */
static void leftovers_destroy(Attachment *attachment)
{
    Leftovers *leftovers = (Leftovers *)attachment;
    for (Handshake *handshake; (handshake = leftovers_take(leftovers));) {
        transfer_cancel(&handshake->transfer);
        leave(handshake, NULL);
    }
    free(leftovers);
}

/* Fails only without memory. */
static bool leftovers_attach(Comm *comm)
{
    static const AttachmentType type = {.destroy = leftovers_destroy};
    if (attachments_find(&comm->attachments, ATTACHMENT_PARTITIONED))
        return true;
    Leftovers *made = memory_zeroed(1, sizeof *made);
    if (!made)
        return false;
    made->attachment.type = &type;
    return attachments_add(&comm->attachments, ATTACHMENT_PARTITIONED, &made->attachment);
}

static Result transfer_begin(Handshake *handshake, Comm *comm, int rank, int tag, const Plan *plan)
{
    Context *context = &comm->contexts[PURPOSE_PARTITIONED];
    const Buffer buffer = buffer_of_bytes(&handshake->plan, sizeof handshake->plan);
    operation_start(&handshake->parent);
    if (!plan)
        return transfer_receive_for(&handshake->parent, &handshake->transfer, context, rank, tag, buffer);
    handshake->plan = *plan;
    operation_start_for(&handshake->transfer.operation, &handshake->parent);
    return transfer_send(&handshake->transfer, context, comm_peer(comm, rank), comm->rank, tag, buffer,
                         SEND_STARTED);
}

Result handshake_start(Comm *comm, int rank, int tag, const Plan *plan, Handshake **handshake)
{
    Handshake *made = leftovers_attach(comm) ? memory_zeroed(1, sizeof *made) : NULL;
    const Result result = made ? transfer_begin(made, comm, rank, tag, plan) : RESULT_NO_MEMORY;
    if (result != RESULT_OK) {
        free(made);
        return result;
    }
    *handshake = made;
    if (operation_done(&made->transfer.operation))
        atomic_init(&made->over, true);
    else
        operation_drive(&made->parent, handshake_advance);
    return RESULT_OK;
}
