/* Checks that the chapter shares, and what a program can ask of a window or pin on it. Any thread may enter.
 */
#include "src/rma/window.h"

#include "locks/sanitizer.h"
#include "src/comm/group.h"
#include "src/core/runtime.h"
#include "src/rma/target.h"

#include <limits.h>
#include <stdio.h>

int window_describe_bad(MPI_Win handle)
{
    const int error = runtime_check();
    if (error)
        return error;
    if (handle == MPI_WIN_NULL)
        return error_new(MPI_ERR_WIN, "win is MPI_WIN_NULL");
    return error_new(MPI_ERR_WIN, "win is %p, which is not a window", (void *)handle);
}

void window_describe(const void *subject, Awaited *awaited)
{
    const Win *win = subject;
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    object_name_get(&win->name, "without a name", name, &length);
    awaited_begin(awaited, "on the window %s, of %d processes", name, win->size);
}

void window_describe_collective(const void *subject, Awaited *awaited)
{
    window_describe(subject, awaited);
    awaited_set_members(awaited, ((const Win *)subject)->comm);
}

int window_enter(MPI_Win handle, Win **win, const char *function)
{
    const int error = window_check(handle, win);
    if (!error)
        window_note_call(*win, function);
    return error;
}

int window_check_rank(const Win *win, int rank)
{
    if (LIKELY((unsigned)rank < (unsigned)win->size) || rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    return error_new(MPI_ERR_RANK, "the rank is %d, but the window has ranks 0 to %d", rank, win->size - 1);
}

int window_check_assertions(int assertions, int allowed)
{
    if (assertions & ~allowed)
        return error_new(MPI_ERR_ASSERT, "assert is %d, and %d of that is no assertion that this call takes",
                         assertions, assertions & ~allowed);
    return MPI_SUCCESS;
}

int window_check_no_epoch_locked(const Win *win)
{
    static const char *const openers[] = {[EPOCH_FENCE] = "MPI_Win_fence",
                                          [EPOCH_START] = "MPI_Win_start",
                                          [EPOCH_LOCK] = "MPI_Win_lock",
                                          [EPOCH_LOCK_ALL] = "MPI_Win_lock_all"};
    const Epoch epoch = win->epoch;
    if (epoch == EPOCH_NONE || (epoch == EPOCH_FENCE && !win->fence_used))
        return MPI_SUCCESS;
    return error_new(MPI_ERR_RMA_SYNC, "the epoch of %s is still open", openers[epoch]);
}

/* The order between a program's thread and one that serves packets comes about through other processes, where
 * ThreadSanitizer cannot follow it. */
void window_order_memory(Win *win)
{
    sanitizer_release(win);
    atomic_thread_fence(memory_order_seq_cst);
    sanitizer_acquire(win);
}

static int first_rank_with_memory(const Win *win)
{
    for (int rank = 0; rank < win->size; rank++)
        if (window_shape(win, rank).size)
            return rank;
    return 0;
}

static int query_shared(Win *win, int rank, MPI_Aint *size, MPI_Aint *disp_unit, void **base)
{
    if (!size || !disp_unit || !base)
        return error_null(!size ? "size" : !disp_unit ? "disp_unit" : "baseptr");
    if (win->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return error_new(MPI_ERR_RMA_FLAVOR,
                         "the window is from MPI_Win_create_dynamic, which shares no memory");
    const int error = window_check_rank(win, rank);
    if (error)
        return error;
    if (rank == MPI_PROC_NULL)
        rank = first_rank_with_memory(win);
    const Target *target = target_get(win, rank);
    const bool shared = target->way == WAY_MAPPED;
    if (shared && rank != win->rank)
        win->load_store = true;
    *size = shared ? target->size : 0;
    *disp_unit = target->disp_unit;
    /* Only among parts that follow each other does an empty one have a place. */
    *base = *size || window_is_contiguous(win) ? target->base : NULL;
    return MPI_SUCCESS;
}

int PMPI_Win_shared_query(MPI_Win win, int rank, MPI_Aint *size, int *disp_unit, void *baseptr)
{
    Win *found;
    MPI_Aint unit = 0;
    int error = window_check(win, &found);
    if (!error)
        error = query_shared(found, rank, size, disp_unit ? &unit : NULL, baseptr);
    if (!error && unit > INT_MAX)
        error = error_new(MPI_ERR_VALUE_TOO_LARGE, "disp_unit is %lld, which needs MPI_Win_shared_query_c",
                          (long long)unit);
    if (!error)
        *disp_unit = (int)unit;
    return window_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Win_shared_query);

int PMPI_Win_shared_query_c(MPI_Win win, int rank, MPI_Aint *size, MPI_Aint *disp_unit, void *baseptr)
{
    Win *found;
    int error = window_check(win, &found);
    if (!error)
        error = query_shared(found, rank, size, disp_unit, baseptr);
    return window_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Win_shared_query_c);

static bool predefined_attribute(Win *win, int keyval, void **value)
{
    static int model = MPI_WIN_UNIFIED;
    switch (keyval) {
    case MPI_WIN_BASE:
        *value = win->base;
        return true;
    case MPI_WIN_SIZE:
        *value = &win->shape.size;
        return true;
    case MPI_WIN_DISP_UNIT:
        *value = &win->disp_unit_attribute;
        return true;
    case MPI_WIN_CREATE_FLAVOR:
        *value = &win->flavor;
        return true;
    case MPI_WIN_MODEL:
        *value = &model;
        return true;
    default:
        return false;
    }
}

int window_attribute_get(MPI_Win win, int keyval, AttributeKind wanted, void *value, int *flag,
                         const char *function)
{
    Win *found;
    int error = window_check(win, &found);
    if (!error && value && flag && predefined_attribute(found, keyval, value))
        *flag = 1;
    else if (!error)
        error = attribute_get(&found->attributes, OBJECT_WIN, keyval, wanted, value, flag);
    return window_raise(found, error, function);
}

int PMPI_Win_get_attr(MPI_Win win, int win_keyval, void *attribute_val, int *flag)
{
    return window_attribute_get(win, win_keyval, ATTRIBUTE_ADDRESS, attribute_val, flag, __func__);
}
MPI_ALIAS(MPI_Win_get_attr);

int window_attribute_set(MPI_Win win, int keyval, AttributeValue value, const char *function)
{
    Win *found;
    int error = window_check(win, &found);
    if (!error)
        error = attribute_set(&found->attributes, OBJECT_WIN, win, keyval, value);
    return window_raise(found, error, function);
}

int PMPI_Win_set_attr(MPI_Win win, int win_keyval, void *attribute_val)
{
    return window_attribute_set(win, win_keyval, attribute_from_c(attribute_val), __func__);
}
MPI_ALIAS(MPI_Win_set_attr);

int PMPI_Win_delete_attr(MPI_Win win, int win_keyval)
{
    Win *found;
    int error = window_check(win, &found);
    if (!error)
        error = attribute_delete(&found->attributes, OBJECT_WIN, win, win_keyval);
    return window_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Win_delete_attr);

int PMPI_Win_set_name(MPI_Win win, const char *win_name)
{
    Win *found;
    int error = window_check(win, &found);
    if (!error)
        error = object_name_set(&found->name, win_name);
    return window_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Win_set_name);

int PMPI_Win_get_name(MPI_Win win, char *win_name, int *resultlen)
{
    if (win == MPI_WIN_NULL)
        return error_raise(object_name_get(&(ObjectName){0}, "MPI_WIN_NULL", win_name, resultlen), __func__);
    Win *found;
    int error = window_check(win, &found);
    if (!error)
        error = object_name_get(&found->name, "", win_name, resultlen);
    return window_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Win_get_name);

int PMPI_Win_get_group(MPI_Win win, MPI_Group *group)
{
    Win *found;
    int error = window_check(win, &found);
    if (!error)
        error =
            group ? group_from_map(&found->comm->remote, found->comm->session, group) : error_null("group");
    return window_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Win_get_group);

int PMPI_Win_set_errhandler(MPI_Win win, MPI_Errhandler errhandler)
{
    Win *found;
    int error = window_check(win, &found);
    if (!error)
        error = errhandler_slot_set(&found->errhandler, OBJECT_WIN, errhandler);
    return window_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Win_set_errhandler);

int PMPI_Win_get_errhandler(MPI_Win win, MPI_Errhandler *errhandler)
{
    Win *found;
    int error = window_check(win, &found);
    if (!error)
        error = errhandler_slot_get(&found->errhandler, errhandler);
    return window_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Win_get_errhandler);

int PMPI_Win_call_errhandler(MPI_Win win, int errorcode)
{
    Win *found;
    const int error = window_check(win, &found);
    return error ? error_raise(error, __func__)
                 : errhandler_slot_call(&found->errhandler, win, errorcode, __func__);
}
MPI_ALIAS(MPI_Win_call_errhandler);
