/* Finds the window that a packet names, checks its sender, and keeps the window alive while the packet is
 * handled. Any thread may enter. */
#include "src/rma/registry.h"

#include "src/rma/serve.h"
#include "src/rma/stream.h"

#include <sched.h>

static Lock registry_lock;
static Map windows; /* by id */

static Win *visit(int from, const Address *address, size_t size)
{
    if (size < sizeof *address)
        return NULL;
    lock_acquire(&registry_lock, LOCK_LEAF);
    Win *win = map_find(&windows, address->window);
    if (win &&
        ((unsigned)address->rank >= (unsigned)win->size || comm_peer(win->comm, address->rank) != from))
        win = NULL;
    if (win)
        atomic_fetch_add_explicit(&win->visitors, 1, memory_order_relaxed);
    lock_release(&registry_lock);
    return win;
}

static bool leave(Win *win, bool accepted)
{
    atomic_fetch_sub_explicit(&win->visitors, 1, memory_order_release); /* pairs with registry_remove */
    return accepted;
}

static bool on_batch(Endpoint *endpoint, int from, const void *body, size_t size)
{
    Win *win = visit(from, body, size);
    return win &&
           leave(win, size >= sizeof(Batch) && service_receive(win, endpoint_index(endpoint), body, size));
}

static bool on_answer(UNUSED Endpoint *endpoint, int from, const void *body, size_t size)
{
    Win *win = visit(from, body, size);
    return win && leave(win, size >= sizeof(Answer) && stream_receive(win, body, size));
}

static bool on_post(UNUSED Endpoint *endpoint, int from, const void *body, size_t size)
{
    Win *win = visit(from, body, size);
    if (!win)
        return false;
    target_get(win, ((const Address *)body)->rank)->posts++;
    progress_wake(window_home(win));
    return leave(win, true);
}

static bool on_complete(UNUSED Endpoint *endpoint, int from, const void *body, size_t size)
{
    Win *win = visit(from, body, size);
    if (!win)
        return false;
    win->completions++;
    progress_wake(window_home(win));
    return leave(win, true);
}

int registry_add(Win *win)
{
    packet_register(PACKET_RMA_BATCH, on_batch);
    packet_register(PACKET_RMA_ANSWER, on_answer);
    packet_register(PACKET_RMA_POST, on_post);
    packet_register(PACKET_RMA_COMPLETE, on_complete);
    lock_acquire(&registry_lock, LOCK_LEAF);
    const bool added = map_put(&windows, window_id(win), win);
    lock_release(&registry_lock);
    return added ? MPI_SUCCESS : error_no_memory();
}

void registry_remove(Win *win)
{
    lock_acquire(&registry_lock, LOCK_LEAF);
    map_remove(&windows, window_id(win));
    lock_release(&registry_lock);
    while (atomic_load_explicit(&win->visitors, memory_order_acquire))
        sched_yield();
}
