/* The entry points of puts and gets. Any thread may enter.
 *
 * A small one on mapped memory is a few compares and a move. So that it needs no stack frame, the rest of
 * each call is a function with the same arguments, which it jumps to. */
#include "src/p2p/request.h"
#include "src/rma/access.h"
#include "src/rma/plain.h"
#include "src/rma/stream.h"

typedef struct {
    Target *target;
    size_t size;
} Plain;

/* Its target is NULL unless the call is for a quick path. */
static ALWAYS_INLINE Plain plain_call(const LocalArguments *local, const TargetArguments *remote, MPI_Win win)
{
    if (UNLIKELY(local->type != remote->type || local->count != remote->count ||
                 (uint64_t)local->count > INT32_MAX || !plain_buffer(local->base)))
        return (Plain){0};
    const size_t size = plain_size(plain_sizes, local->type) * (size_t)local->count;
    return (Plain){LIKELY(size) ? plain_target(win, remote->rank) : NULL, size};
}

static ALWAYS_INLINE bool copy_quickly(StepKind kind, LocalArguments local, TargetArguments remote,
                                       MPI_Win win)
{
    const Plain call = plain_call(&local, &remote, win);
    int64_t offset;
    if (UNLIKELY(!call.target) ||
        !plain_offset(call.target, remote.disp, call.size,
                      atomic_load_explicit(&call.target->copy_limit, memory_order_acquire), &offset))
        return false;
    char *place = call.target->base + offset;
    void *to = kind == STEP_PUT ? place : (void *)local.base;
    const void *from = kind == STEP_PUT ? local.base : place;
    if (LIKELY(call.size == 8))
        memmove(to, from, 8);
    else if (call.size == 4)
        memmove(to, from, 4);
    else
        return false;
    return true;
}

/* Any other size on mapped memory, and a step that only joins a batch. */
static ALWAYS_INLINE bool copy_plainly(StepKind kind, LocalArguments local, TargetArguments remote,
                                       MPI_Win win, bool may_batch)
{
    const Plain call = plain_call(&local, &remote, win);
    Target *target = call.target;
    int64_t offset;
    if (!target || target->stage != STAGE_READY ||
        !plain_offset(target, remote.disp, call.size, (uint64_t)target->size, &offset))
        return false;
    if (target->way == WAY_MAPPED) {
        char *place = target->base + offset;
        memmove(kind == STEP_PUT ? place : (void *)local.base, kind == STEP_PUT ? local.base : place,
                call.size);
        return true;
    }
    if (target->way != WAY_PACKETS || !may_batch || call.size >= size_min(STEPS_BYTES, net_rma_least_bytes()))
        return false;
    const Destination mine = {.buffer = buffer_of_bytes(local.base, call.size)};
    const Step step = {.kind = (uint8_t)kind, .size = (uint32_t)call.size, .place = offset};
    stream_add(stream_of_thread(target), step, &mine.buffer, 0, &mine);
    return true;
}

static ALWAYS_INLINE int copy(StepKind kind, LocalArguments local, TargetArguments remote, MPI_Win win,
                              const char *function)
{
    if (copy_plainly(kind, local, remote, win, true))
        return MPI_SUCCESS;
    return access_call(&(Arguments){.kind = kind, .origin = local, .result = local, .target = remote}, win,
                       function);
}

static int copy_with_request(StepKind kind, LocalArguments local, TargetArguments remote, MPI_Win win,
                             MPI_Request *request, const char *function)
{
    if (request && copy_plainly(kind, local, remote, win, kind == STEP_PUT)) {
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
    if (copy_quickly(STEP_PUT, (LocalArguments){origin_addr, origin_count, origin_datatype},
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
    if (copy_quickly(STEP_GET, (LocalArguments){origin_addr, origin_count, origin_datatype},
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
