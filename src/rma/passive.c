/* Passive-target synchronisation: locks and flushes. Any thread may enter.
 *
 * A lock is requested with the first operation that needs it, unless it costs no message or the program could
 * use the memory without telling the library.
 *
 * On a node, MPI_Win_lock_all takes the locks in rank order, as any other order could deadlock with exclusive
 * requests in the queues. Until the window has had one, a flag of the rank's own stands for them all.
 * Elsewhere the gate does (gate.h). */
#include "endpoints/progress/endpoint.h"
#include "src/rma/gate.h"
#include "src/rma/plain.h"

static bool is_addressable(const Target *target)
{
    return target->rank == target->win->rank || (target->win->load_store && target->way == WAY_MAPPED);
}

/* Takes `target` or the lock of `locker` out of `newest_locks`, and returns it if it was there. */
static Target *unlist_locked(Win *win, const Target *target, const void *locker)
{
    Target **link = &win->newest_locks;
    while (*link && *link != target && (*link)->locker != locker)
        link = &(*link)->next_lock;
    Target *found = *link;
    if (found)
        *link = found->next_lock;
    return found;
}

/* A thread's locks are granted in the order of its calls, which is how programs avoid deadlock. */
static void await_previous_lock(Win *win)
{
    lock_acquire(&win->lock, LOCK_OUTER);
    Target *previous = unlist_locked(win, NULL, &thread_token);
    lock_release(&win->lock);
    if (previous)
        target_await(previous);
}

static int check_lockable_locked(const Target *target)
{
    const Win *win = target->win;
    if (win->epoch == EPOCH_LOCK && target->stage != STAGE_CLOSED)
        return error_new(MPI_ERR_RMA_SYNC, "rank %d is locked already", target->rank);
    return win->epoch == EPOCH_LOCK ? MPI_SUCCESS : window_check_no_epoch_locked(win);
}

/* It comes before the target is opened, since from then on any thread's flush may send the lock's request. */
static int enter_gate_to_lock(const Target *target)
{
    Win *win = target->win;
    lock_acquire(&win->lock, LOCK_OUTER);
    const int error = check_lockable_locked(target);
    const bool holds_locks = win->locks;
    lock_release(&win->lock);
    return error ? error : gate_enter(win, SIDE_EXCLUSIVE, holds_locks);
}

static int open_lock_locked(Target *target, int lock_type, int assertions)
{
    Win *win = target->win;
    const int error = check_lockable_locked(target);
    if (error)
        return error;
    const bool exclusive = lock_type == MPI_LOCK_EXCLUSIVE;
    atomic_store_explicit(&win->epoch, EPOCH_LOCK, memory_order_release);
    win->locks++;
    if (!win->on_node) {
        target->locker = &thread_token;
        target->next_lock = win->newest_locks;
        win->newest_locks = target;
    }
    target_open_locked(target, assertions ? CLAIM_NONE : exclusive ? CLAIM_EXCLUSIVE : CLAIM_SHARED);
    return MPI_SUCCESS;
}

static void let_go_of_all(Win *win)
{
    win->control->holds_all = false;
    if (win->controls->contested)
        window_wake_all_ranks(win);
}

/* This and end_holding_all each store and then load, so at least one of them sees the other. */
static bool try_hold_all(Win *win)
{
    if (win->controls->contested)
        return false;
    win->control->holds_all = true;
    if (!win->controls->contested)
        return true;
    let_go_of_all(win);
    return false;
}

static COLD void end_holding_all(Win *win)
{
    win->controls->contested = true;
    Waiter waiter = window_waiter(win);
    for (int rank = 0; rank < win->size; rank++)
        while (win->controls[rank].holds_all)
            waiter_step(&waiter);
    waiter_finish(&waiter);
    win->all_ticketed = true;
}

static int lock(Win *win, int lock_type, int rank, int assertions)
{
    if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE)
        return error_new(MPI_ERR_LOCKTYPE, "lock_type is %d, not MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE",
                         lock_type);
    int error = window_check_assertions(assertions, MPI_MODE_NOCHECK);
    if (!error)
        error = window_check_rank(win, rank);
    if (error || rank == MPI_PROC_NULL)
        return error;
    Target *target = target_get(win, rank);
    if (!win->on_node)
        await_previous_lock(win);
    const bool gated = !win->on_node && lock_type == MPI_LOCK_EXCLUSIVE && !assertions;
    if (gated && (error = enter_gate_to_lock(target)))
        return error;
    lock_acquire(&win->lock, LOCK_OUTER);
    error = open_lock_locked(target, lock_type, assertions);
    lock_release(&win->lock);
    if (error && gated)
        gate_leave(win);
    if (!error && (win->on_node || is_addressable(target))) {
        target_await(target);
        if (UNLIKELY(!win->all_ticketed) && win->on_node && target->claim == CLAIM_EXCLUSIVE)
            end_holding_all(win);
        window_order_memory(win);
    }
    return error;
}

int PMPI_Win_lock(int lock_type, int rank, int assert, MPI_Win win)
{
    Win *found;
    int error = window_enter(win, &found, __func__);
    if (!error)
        error = lock(found, lock_type, rank, assert);
    return window_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Win_lock);

static int unlock(Win *win, int rank)
{
    int error = window_check_rank(win, rank);
    if (error || rank == MPI_PROC_NULL)
        return error;
    Target *target = win->targets[rank];
    if (win->epoch != EPOCH_LOCK || !target || target->stage == STAGE_CLOSED)
        return error_new(MPI_ERR_RMA_SYNC, "rank %d is not locked by MPI_Win_lock", rank);
    window_order_memory(win);
    target_release_start(target);
    error = target_release_finish(target);
    if (!win->on_node && target->claim == CLAIM_EXCLUSIVE)
        gate_leave(win);
    lock_acquire(&win->lock, LOCK_OUTER);
    target_close_locked(target);
    unlist_locked(win, target, NULL);
    if (--win->locks == 0)
        atomic_store_explicit(&win->epoch, EPOCH_NONE, memory_order_release);
    lock_release(&win->lock);
    return error;
}

int PMPI_Win_unlock(int rank, MPI_Win win)
{
    Win *found;
    int error = window_enter(win, &found, __func__);
    if (!error)
        error = unlock(found, rank);
    return window_return_polling(found, error, __func__);
}
MPI_ALIAS(MPI_Win_unlock);

static void lock_in_rank_order(Win *win)
{
    for (int rank = 0; rank < win->size; rank++) {
        Target *target = target_get(win, rank);
        if (target_admit(target) == MPI_SUCCESS)
            target_await(target);
    }
}

static int lock_all(Win *win, int assertions)
{
    int error = window_check_assertions(assertions, MPI_MODE_NOCHECK);
    if (error)
        return error;
    lock_acquire(&win->lock, LOCK_OUTER);
    error = window_check_no_epoch_locked(win);
    if (!error) {
        win->epoch = EPOCH_LOCK_ALL;
        win->unchecked = assertions || !win->on_node || try_hold_all(win);
        win->gated = !assertions && !win->on_node;
    }
    lock_release(&win->lock);
    if (error)
        return error;
    if (win->gated && (error = gate_enter(win, SIDE_ALL, false))) {
        targets_release(win);
        return error;
    }
    if (!win->unchecked)
        lock_in_rank_order(win);
    window_order_memory(win);
    return MPI_SUCCESS;
}

int PMPI_Win_lock_all(int assert, MPI_Win win)
{
    Win *found;
    int error = window_enter(win, &found, __func__);
    if (!error)
        error = lock_all(found, assert);
    return window_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Win_lock_all);

static int unlock_all(Win *win)
{
    if (win->epoch != EPOCH_LOCK_ALL)
        return error_new(MPI_ERR_RMA_SYNC, "no epoch of MPI_Win_lock_all is open");
    const bool gated = win->gated;
    const int error = targets_release(win);
    if (gated)
        gate_leave(win);
    if (win->control->holds_all)
        let_go_of_all(win);
    return error;
}

int PMPI_Win_unlock_all(MPI_Win win)
{
    Win *found;
    int error = window_enter(win, &found, __func__);
    if (!error)
        error = unlock_all(found);
    return window_return_polling(found, error, __func__);
}
MPI_ALIAS(MPI_Win_unlock_all);

static int check_passive(const Win *win)
{
    const Epoch epoch = win->epoch;
    if (epoch == EPOCH_LOCK || epoch == EPOCH_LOCK_ALL)
        return MPI_SUCCESS;
    return error_new(MPI_ERR_RMA_SYNC, "no epoch of MPI_Win_lock or MPI_Win_lock_all is open");
}

static NOINLINE int flush_fully(int rank, MPI_Win handle, FlushKind kind, const char *function)
{
    Win *win;
    int error = window_enter(handle, &win, function);
    if (!error)
        error = window_check_rank(win, rank);
    if (error || rank == MPI_PROC_NULL)
        return window_return_polling(win, error, function);
    Target *target = win->targets[rank];
    const bool open = target && target->stage != STAGE_CLOSED;
    error = check_passive(win);
    if (!error && !open && win->epoch == EPOCH_LOCK)
        error = error_new(MPI_ERR_RMA_SYNC, "rank %d is not locked", rank);
    if (!error && open)
        error = target_flush(target, kind);
    window_order_memory(win);
    return window_return_polling(win, error, function);
}

static ALWAYS_INLINE int flush(int rank, MPI_Win handle, FlushKind kind, const char *function)
{
    const Target *target = plain_target(handle, rank);
    if (UNLIKELY(!target || !atomic_load_explicit(&target->flush_is_fence, memory_order_acquire)))
        return flush_fully(rank, handle, kind, function);
    atomic_thread_fence(kind == FLUSH_REMOTE ? memory_order_seq_cst : memory_order_acq_rel);
    progress_poll_in_passing();
    return MPI_SUCCESS;
}

int PMPI_Win_flush(int rank, MPI_Win win)
{
    return flush(rank, win, FLUSH_REMOTE, __func__);
}
MPI_ALIAS(MPI_Win_flush);

int PMPI_Win_flush_local(int rank, MPI_Win win)
{
    return flush(rank, win, FLUSH_LOCAL, __func__);
}
MPI_ALIAS(MPI_Win_flush_local);

static int flush_all(MPI_Win handle, FlushKind kind, const char *function)
{
    Win *win;
    int error = window_enter(handle, &win, function);
    if (!error)
        error = check_passive(win);
    if (!error) {
        error = targets_flush(win, kind);
        window_order_memory(win);
    }
    return window_return_polling(win, error, function);
}

int PMPI_Win_flush_all(MPI_Win win)
{
    return flush_all(win, FLUSH_REMOTE, __func__);
}
MPI_ALIAS(MPI_Win_flush_all);

int PMPI_Win_flush_local_all(MPI_Win win)
{
    return flush_all(win, FLUSH_LOCAL, __func__);
}
MPI_ALIAS(MPI_Win_flush_local_all);

/* Programs call it in a loop while they watch their memory, so it serves what has arrived. */
int PMPI_Win_sync(MPI_Win win)
{
    Win *found;
    const int error = window_check(win, &found);
    if (error)
        return error_raise(error, __func__);
    if (found->on_node)
        progress_poll_in_passing();
    else
        progress_poll(TOPIC_NONE);
    window_order_memory(found);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Win_sync);
