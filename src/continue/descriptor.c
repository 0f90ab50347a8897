#include "src/continue/descriptor.h"

#include "endpoints/base/ulimits.h"
#include "endpoints/helper.h"
#include "endpoints/progress/underway.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

static Lock open_lock;
static List open_sets;

/* Any continuation may depend on the step, also by way of another rank. */
static void announce_left_step(void)
{
    lock_acquire(&open_lock, LOCK_OUTER);
    for (ListLink *link = open_sets.first; link; link = link->next)
        descriptor_announce(CONTAINER_OF(link, CallbackSet, open_link));
    lock_release(&open_lock);
}

int descriptor_open(CallbackSet *set)
{
    if (!helper_runs())
        return error_new(
            MPI_ERR_OTHER,
            "the descriptor needs the helper thread, which could not be started (see ulimit -u)");
    operations_on_left = announce_left_step;
    lock_acquire(&open_lock, LOCK_OUTER);
    lock_acquire(&set->lock, LOCK_LEAF);
    if (set->descriptor < 0) {
        set->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (set->descriptor >= 0)
            list_push(&open_sets, &set->open_link);
    }
    const int cause = set->descriptor < 0 ? errno : 0;
    lock_release(&set->lock);
    lock_release(&open_lock);
    return cause ? error_new(MPI_ERR_OTHER, "the descriptor cannot be opened: %s", ulimit_strerror(cause))
                 : MPI_SUCCESS;
}

void descriptor_close(CallbackSet *set)
{
    if (set->descriptor < 0)
        return;
    lock_acquire(&open_lock, LOCK_OUTER);
    lock_acquire(&set->lock, LOCK_LEAF);
    list_remove(&set->open_link);
    close(set->descriptor);
    set->descriptor = -1;
    lock_release(&set->lock);
    lock_release(&open_lock);
}

static void make_readable_locked(CallbackSet *set)
{
    set->readable = true;
    eventfd_write(set->descriptor, 1);
}

void descriptor_announce(CallbackSet *set)
{
    atomic_thread_fence(memory_order_seq_cst); /* or descriptor_leave sees the callback */
    if (set->in_test || set->readable)
        return;
    lock_acquire(&set->lock, LOCK_LEAF);
    if (set->descriptor >= 0 && !set->readable)
        make_readable_locked(set);
    lock_release(&set->lock);
}

void descriptor_enter(CallbackSet *set)
{
    if (set->descriptor >= 0)
        POKE(set->in_test, true);
}

static bool has_ready(const CallbackSet *set)
{
    unsigned at = 0;
    const CallbackQueue *queue;
    while ((queue = set_next_queue(set, &at)) && !queue->ready_count)
        continue;
    return queue;
}

/* Callbacks that a test has left get another write, which is the edge that EPOLLET needs. */
void descriptor_leave(CallbackSet *set)
{
    if (set->descriptor < 0)
        return;
    lock_acquire(&set->lock, LOCK_LEAF);
    set->in_test = false;
    const bool was_readable = atomic_exchange(&set->readable, false),
               ready = has_ready(set) || operations_are_left();
    if (ready)
        make_readable_locked(set);
    else if (was_readable)
        eventfd_read(set->descriptor, &(eventfd_t){0});
    lock_release(&set->lock);
    if (was_readable && !ready) /* an event loop, which will now sleep */
        underway_hand_over(endpoint_of_thread());
}
