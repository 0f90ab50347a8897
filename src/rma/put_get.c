/* The entry points of puts and gets. Any thread may enter.
 *
 * One of a word on mapped memory is a few compares and a move. So that it needs no stack frame, the rest of
 * each call is a function with the same arguments, which it jumps to. */
#include "src/core/request.h"
#include "src/rma/access.h"
#include "src/rma/batching.h"
#include "src/rma/plain.h"
#include "src/rma/stream.h"

/* The bytes to move, or 0 unless the arguments are for a quick path. */
static ALWAYS_INLINE size_t plain_bytes(const LocalArguments *local, const TargetArguments *remote)
{
    if (UNLIKELY(local->type != remote->type || local->count != remote->count ||
                 local->count != (int)local->count || !plain_buffer(local->base)))
        return 0;
    return plain_size(plain_sizes, local->type) *
           (size_t)local->count; /* 2^63 or more for a negative count */
}

static ALWAYS_INLINE bool copy_word(StepKind kind, LocalArguments local, TargetArguments remote, MPI_Win win)
{
    const Target *target =
        LIKELY(plain_bytes(&local, &remote) == WORD_BYTES) ? plain_target(win, remote.rank) : NULL;
    int64_t offset;
    if (UNLIKELY(!target || __builtin_mul_overflow(remote.disp, target->disp_unit, &offset) ||
                 (uint64_t)offset >= atomic_load_explicit(&target->word_starts, memory_order_acquire)))
        return false;
    char *place = target->base + offset;
    memmove(kind == STEP_PUT ? place : (void *)local.base, kind == STEP_PUT ? local.base : place, WORD_BYTES);
    if (kind == STEP_GET)
        progress_poll_in_passing();
    return true;
}

/* Any other size on mapped memory, and a step that only joins a batch. The latter may wait for room, so it
 * takes the name of the `function`, which is NULL for a call with a request. */
static ALWAYS_INLINE bool copy_plainly(StepKind kind, LocalArguments local, TargetArguments remote,
                                       MPI_Win win, const char *function)
{
    const size_t size = plain_bytes(&local, &remote);
    Target *target = (int64_t)size > 0 ? plain_target(win, remote.rank) : NULL;
    int64_t offset;
    if (!target || target->stage != STAGE_READY ||
        !plain_offset(target, remote.disp, size, (uint64_t)target->size, &offset))
        return false;
    if (target->way == WAY_MAPPED) {
        char *place = target->base + offset;
        memmove(kind == STEP_PUT ? place : (void *)local.base, kind == STEP_PUT ? local.base : place, size);
        if (kind == STEP_GET || !function)
            progress_poll_in_passing();
        return true;
    }
    if (!function ||
        !(target->way == WAY_PACKETS ? size < STEPS_BYTES && !net_rma_pays(size, kind == STEP_PUT)
                                     : batching_would_admit(target, kind, size)))
        return false;
    if (target->way == WAY_COPY)
        batching_note_access();
    const Destination mine = {.buffer = buffer_of_bytes(local.base, size)};
    const Step step = {.kind = (uint8_t)kind, .size = (uint32_t)size, .place = offset};
    window_note_call(target->win, function);
    stream_add(stream_of_thread(target), step, &mine.buffer, 0, &mine);
    return true;
}

static ALWAYS_INLINE int copy(StepKind kind, LocalArguments local, TargetArguments remote, MPI_Win win,
                              const char *function)
{
    if (copy_plainly(kind, local, remote, win, function))
        return MPI_SUCCESS;
    return access_call(&(Arguments){.kind = kind, .origin = local, .result = local, .target = remote}, win,
                       function);
}

static int copy_with_request(StepKind kind, LocalArguments local, TargetArguments remote, MPI_Win win,
                             MPI_Request *request, const char *function)
{
    if (request && copy_plainly(kind, local, remote, win, NULL)) {
        *request = request_completed();
        return MPI_SUCCESS;
    }
    const Arguments arguments = {kind, local, local, remote, .has_request = true, .request = request};
    return access_call(&arguments, win, function);
}

static NOINLINE int put_otherwise(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
                                  int target_rank, MPI_Aint target_disp, int target_count,
                                  MPI_Datatype target_datatype, MPI_Win win)
{
    return copy(STEP_PUT, (LocalArguments){origin_addr, origin_count, origin_datatype},
                (TargetArguments){target_rank, target_disp, target_count, target_datatype}, win, "PMPI_Put");
}

int PMPI_Put(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
             MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Win win)
{
    if (copy_word(STEP_PUT, (LocalArguments){origin_addr, origin_count, origin_datatype},
                  (TargetArguments){target_rank, target_disp, target_count, target_datatype}, win))
        return MPI_SUCCESS;
    return put_otherwise(origin_addr, origin_count, origin_datatype, target_rank, target_disp, target_count,
                         target_datatype, win);
}
MPI_ALIAS(MPI_Put);

int PMPI_Put_c(const void *origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype, int target_rank,
               MPI_Aint target_disp, MPI_Count target_count, MPI_Datatype target_datatype, MPI_Win win)
{
    return copy(STEP_PUT, (LocalArguments){origin_addr, origin_count, origin_datatype},
                (TargetArguments){target_rank, target_disp, target_count, target_datatype}, win, __func__);
}
MPI_ALIAS(MPI_Put_c);

int PMPI_Rput(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
              MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Win win,
              MPI_Request *request)
{
    return copy_with_request(STEP_PUT, (LocalArguments){origin_addr, origin_count, origin_datatype},
                             (TargetArguments){target_rank, target_disp, target_count, target_datatype}, win,
                             request, __func__);
}
MPI_ALIAS(MPI_Rput);

int PMPI_Rput_c(const void *origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                int target_rank, MPI_Aint target_disp, MPI_Count target_count, MPI_Datatype target_datatype,
                MPI_Win win, MPI_Request *request)
{
    return copy_with_request(STEP_PUT, (LocalArguments){origin_addr, origin_count, origin_datatype},
                             (TargetArguments){target_rank, target_disp, target_count, target_datatype}, win,
                             request, __func__);
}
MPI_ALIAS(MPI_Rput_c);

static NOINLINE int get_otherwise(void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
                                  int target_rank, MPI_Aint target_disp, int target_count,
                                  MPI_Datatype target_datatype, MPI_Win win)
{
    return copy(STEP_GET, (LocalArguments){origin_addr, origin_count, origin_datatype},
                (TargetArguments){target_rank, target_disp, target_count, target_datatype}, win, "PMPI_Get");
}

int PMPI_Get(void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
             MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Win win)
{
    if (copy_word(STEP_GET, (LocalArguments){origin_addr, origin_count, origin_datatype},
                  (TargetArguments){target_rank, target_disp, target_count, target_datatype}, win))
        return MPI_SUCCESS;
    return get_otherwise(origin_addr, origin_count, origin_datatype, target_rank, target_disp, target_count,
                         target_datatype, win);
}
MPI_ALIAS(MPI_Get);

int PMPI_Get_c(void *origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype, int target_rank,
               MPI_Aint target_disp, MPI_Count target_count, MPI_Datatype target_datatype, MPI_Win win)
{
    return copy(STEP_GET, (LocalArguments){origin_addr, origin_count, origin_datatype},
                (TargetArguments){target_rank, target_disp, target_count, target_datatype}, win, __func__);
}
MPI_ALIAS(MPI_Get_c);

int PMPI_Rget(void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
              MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Win win,
              MPI_Request *request)
{
    return copy_with_request(STEP_GET, (LocalArguments){origin_addr, origin_count, origin_datatype},
                             (TargetArguments){target_rank, target_disp, target_count, target_datatype}, win,
                             request, __func__);
}
MPI_ALIAS(MPI_Rget);

int PMPI_Rget_c(void *origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype, int target_rank,
                MPI_Aint target_disp, MPI_Count target_count, MPI_Datatype target_datatype, MPI_Win win,
                MPI_Request *request)
{
    return copy_with_request(STEP_GET, (LocalArguments){origin_addr, origin_count, origin_datatype},
                             (TargetArguments){target_rank, target_disp, target_count, target_datatype}, win,
                             request, __func__);
}
MPI_ALIAS(MPI_Rget_c);
