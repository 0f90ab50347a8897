/* Passive-target synchronisation: locks and flushes. Any thread may enter.
 *
 * A lock by packet is lazy where no program could tell: it is requested with the first operation that needs
 * it. So it must not be addressable, and the next call for a lock waits for it, since programs avoid deadlock
 * by the order of their calls. Where threads may call at once no lock is lazy, because one thread's
 * MPI_Win_flush_all would have to wait for another's lock. */
#include "src/rma/gate.h"
#include "src/rma/node_lock.h"
#include "src/rma/plain.h"

/* The last lock that was lazy, while it is open. Calls on lazy windows never overlap. */
static Target *lazy_lock;

/* On any window. It is only a hint, since another thread may unlock. */
static THREAD_LOCAL unsigned locks_of_thread;

static bool is_addressable(const Target *target)
{
    return target->rank == target->win->rank || (target->win->load_store && target->way == WAY_MAPPED);
}

static void await_lazy_lock(const Win *win)
{
    if (!win->lazy || !lazy_lock)
        return;
    target_await(lazy_lock);
    lazy_lock = NULL;
}

static int check_lockable_locked(const Target *target)
{
    const Win *win = target->win;
    if (win->epoch == EPOCH_LOCK && target->stage != STAGE_CLOSED)
        return error_new(MPI_ERR_RMA_SYNC, "rank %d is locked already", target->rank);
    return win->epoch == EPOCH_LOCK ? MPI_SUCCESS : window_check_no_epoch_locked(win);
}

static int check_lockable(const Target *target)
{
    lock_acquire(&target->win->lock, LOCK_OUTER);
    const int error = check_lockable_locked(target);
    lock_release(&target->win->lock);
    return error;
}

static int open_lock(Target *target, Claim claim)
{
    Win *win = target->win;
    lock_acquire(&win->lock, LOCK_OUTER);
    const int error = check_lockable_locked(target);
    if (!error) {
        atomic_store_explicit(&win->epoch, EPOCH_LOCK, memory_order_release);
        win->locks++;
        /* The stream's lock publishes it, ahead of the request. */
        atomic_store_explicit(&target->locking, !win->on_node, memory_order_relaxed);
        target_open_locked(target, claim);
    }
    lock_release(&win->lock);
    return error;
}

static int lock_on_node(Target *target, Claim claim)
{
    Win *win = target->win;
    /* A mistaken call must not wait for a lock that this process has. */
    int error = win->epoch == EPOCH_NONE ? MPI_SUCCESS : check_lockable(target);
    if (error)
        return error;
    node_lock(win, target->control, claim == CLAIM_EXCLUSIVE);
    if ((error = open_lock(target, claim)))
        node_unlock(win, target->control, claim == CLAIM_EXCLUSIVE);
    return error;
}

/* The gate comes before the target is opened, since from then on any thread's flush may send the request. */
static int lock_by_packet(Target *target, Claim claim)
{
    Win *win = target->win;
    const bool gated = claim == CLAIM_EXCLUSIVE;
    int error = gated ? check_lockable(target) : MPI_SUCCESS;
    if (error || (gated && (error = gate_enter(win, SIDE_EXCLUSIVE, locks_of_thread))))
        return error;
    if ((error = open_lock(target, claim))) {
        if (gated)
            gate_leave(win);
        return error;
    }
    if (win->lazy && !is_addressable(target))
        lazy_lock = target;
    else
        target_await(target);
    return MPI_SUCCESS;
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
    const Claim claim = lock_type == MPI_LOCK_EXCLUSIVE ? CLAIM_EXCLUSIVE : CLAIM_SHARED;
    if (assertions) {
        error = open_lock(target, CLAIM_NONE);
    } else {
        await_lazy_lock(win);
        error = win->on_node ? lock_on_node(target, claim) : lock_by_packet(target, claim);
    }
    if (error)
        return error;
    atomic_store_explicit(&target->locking, false, memory_order_release);
    locks_of_thread++;
    window_order_memory(win);
    return MPI_SUCCESS;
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
    if (win->lazy && lazy_lock == target)
        lazy_lock = NULL;
    locks_of_thread -= locks_of_thread > 0;
    lock_acquire(&win->lock, LOCK_OUTER);
    target_close_locked(target);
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

static int take_all_locks(Win *win)
{
    await_lazy_lock(win);
    if (!win->on_node)
        return gate_enter(win, SIDE_ALL, locks_of_thread);
    node_lock_all(win);
    return MPI_SUCCESS;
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
        win->all_locked = !assertions;
    }
    lock_release(&win->lock);
    if (error)
        return error;
    if (!assertions && (error = take_all_locks(win))) {
        targets_release(win);
        return error;
    }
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
    const bool locked = win->all_locked;
    const int error = targets_release(win);
    if (locked && win->on_node)
        node_unlock_all(win);
    else if (locked)
        gate_leave(win);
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
