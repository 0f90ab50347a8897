/* Active-target synchronisation: fences, and post, start, complete and wait. Any thread may enter. */
#include "src/coll/coll.h"
#include "src/comm/group.h"
#include "src/rma/format.h"
#include "src/rma/target.h"

/* Leaves the window in no epoch, or in that of a fence with every target closed. */
static int enter_fence(Win *win, bool succeeded)
{
    lock_acquire(&win->lock, LOCK_OUTER);
    int error = win->epoch == EPOCH_FENCE ? MPI_SUCCESS : window_check_no_epoch_locked(win);
    if (!error && win->exposed_to >= 0)
        error = error_new(MPI_ERR_RMA_SYNC, "the epoch of MPI_Win_post is still open");
    if (!error) {
        targets_close_locked(win);
        win->fence_used = false;
        win->epoch = succeeded ? EPOCH_FENCE : EPOCH_NONE;
    }
    lock_release(&win->lock);
    return error;
}

static int fence(Win *win, int assertions)
{
    const int neither = MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED;
    int error = window_check_assertions(assertions, MPI_MODE_NOSTORE | MPI_MODE_NOPUT | neither);
    if (!error)
        error = enter_fence(win, !(assertions & MPI_MODE_NOSUCCEED));
    if (error)
        return error;
    if (!(assertions & MPI_MODE_NOPRECEDE))
        error = targets_flush(win, FLUSH_REMOTE);
    window_order_memory(win);
    /* A fence also orders the loads and stores of a program that shares memory, which no assertion is about.
     */
    const bool lone = (assertions & neither) == neither && win->flavor != MPI_WIN_FLAVOR_SHARED;
    const int met = lone ? MPI_SUCCESS : coll_barrier(win->comm);
    window_order_memory(win);
    return error ? error : met;
}

int PMPI_Win_fence(int assert, MPI_Win win)
{
    Win *found;
    int error = window_check(win, &found);
    if (!error) {
        call_note(__func__, window_describe_collective, found);
        error = fence(found, assert);
    }
    return window_return_polling(found, error, __func__);
}
MPI_ALIAS(MPI_Win_fence);

static int rank_in_window(const Win *win, const Group *group, int index)
{
    return rank_map_rank(&win->comm->remote, rank_map_peer(&group->map, index));
}

/* Also makes the targets, which is not to be done under the window's lock. */
static int check_group(Win *win, MPI_Group handle, Group **group)
{
    const int error = group_check(handle, "group", group);
    for (int i = 0; !error && i < (*group)->size; i++) {
        const int rank = rank_in_window(win, *group, i);
        if (rank < 0)
            return error_new(MPI_ERR_GROUP, "rank %d of group is not a process of the window", i);
        target_get(win, rank);
    }
    return error;
}

static int post(Win *win, MPI_Group handle, int assertions)
{
    Group *group;
    int error = window_check_assertions(assertions, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT);
    if (!error)
        error = check_group(win, handle, &group);
    if (error)
        return error;
    lock_acquire(&win->lock, LOCK_OUTER);
    const bool vacant = win->exposed_to < 0;
    if (vacant)
        win->exposed_to = group->size;
    lock_release(&win->lock);
    if (!vacant)
        return error_new(MPI_ERR_RMA_SYNC, "the epoch of an earlier MPI_Win_post is still open");
    window_order_memory(win);
    for (int i = 0; !(assertions & MPI_MODE_NOCHECK) && i < group->size; i++)
        target_notify(target_get(win, rank_in_window(win, group, i)), PACKET_RMA_POST, 0, PACKET_NOW);
    return MPI_SUCCESS;
}

int PMPI_Win_post(MPI_Group group, int assert, MPI_Win win)
{
    PIN_UNTIL_RETURN(group);
    Win *found;
    int error = window_check(win, &found);
    if (!error)
        error = post(found, group, assert);
    return window_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Win_post);

/* It waits for the posts only if the program could use the memory without telling the library. */
static int start(Win *win, MPI_Group handle, int assertions)
{
    Group *group;
    int error = window_check_assertions(assertions, MPI_MODE_NOCHECK);
    if (!error)
        error = check_group(win, handle, &group);
    if (error)
        return error;
    lock_acquire(&win->lock, LOCK_OUTER);
    error = window_check_no_epoch_locked(win);
    if (!error)
        win->epoch = EPOCH_START;
    for (int i = 0; !error && i < group->size; i++)
        target_open_locked(target_get(win, rank_in_window(win, group, i)),
                           assertions ? CLAIM_NONE : CLAIM_POST);
    lock_release(&win->lock);
    for (int i = 0; !error && win->load_store && i < group->size; i++)
        target_await(target_get(win, rank_in_window(win, group, i)));
    window_order_memory(win);
    return error;
}

int PMPI_Win_start(MPI_Group group, int assert, MPI_Win win)
{
    PIN_UNTIL_RETURN(group);
    Win *found;
    int error = window_enter(win, &found, __func__);
    if (!error)
        error = start(found, group, assert);
    return window_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Win_start);

int PMPI_Win_complete(MPI_Win win)
{
    Win *found;
    int error = window_enter(win, &found, __func__);
    if (!error && found->epoch != EPOCH_START)
        error = error_new(MPI_ERR_RMA_SYNC, "no epoch of MPI_Win_start is open");
    if (!error)
        error = targets_release(found);
    return window_return_polling(found, error, __func__);
}
MPI_ALIAS(MPI_Win_complete);

static int try_end_exposure(Win *win, bool *ended)
{
    lock_acquire(&win->lock, LOCK_OUTER);
    const int expected = win->exposed_to;
    *ended = expected >= 0 && win->completions >= expected;
    if (*ended) {
        win->completions -= expected;
        win->exposed_to = -1;
    }
    lock_release(&win->lock);
    if (*ended)
        window_order_memory(win);
    return expected < 0 ? error_new(MPI_ERR_RMA_SYNC, "no epoch of MPI_Win_post is open") : MPI_SUCCESS;
}

int PMPI_Win_wait(MPI_Win win)
{
    Win *found;
    int error = window_enter(win, &found, __func__);
    if (error)
        return window_raise(found, error, __func__);
    Waiter waiter = window_waiter(found);
    for (bool ended; !(error = try_end_exposure(found, &ended)) && !ended;)
        waiter_step(&waiter);
    waiter_finish(&waiter);
    return window_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Win_wait);

int PMPI_Win_test(MPI_Win win, int *flag)
{
    Win *found;
    int error = window_check(win, &found);
    if (error || !flag)
        return window_raise(found, error ? error : error_null("flag"), __func__);
    bool ended;
    progress_poll(TOPIC_NONE);
    error = try_end_exposure(found, &ended);
    *flag = ended;
    if (!error && !ended)
        call_note_failed_test(__func__, window_describe, found);
    return window_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Win_test);
