/* The entry points of accumulates. Any thread may enter.
 *
 * A sum, swap or read of one integer, in a window that uses the processor's atomics, is one instruction. */
#include "src/rma/access.h"
#include "src/rma/plain.h"

/* The integer, or NULL unless the call is for a quick path. */
static ALWAYS_INLINE void *plain_word(size_t size, int rank, MPI_Aint disp, MPI_Win win)
{
    const Target *target = LIKELY(size) ? plain_target(win, rank) : NULL;
    int64_t offset;
    if (UNLIKELY(!target) ||
        !plain_offset(target, disp, size, atomic_load_explicit(&target->atomic_limit, memory_order_acquire),
                      &offset))
        return NULL;
    char *place = target->base + offset;
    return UNLIKELY((uintptr_t)place & (size - 1)) ? NULL : place;
}

static ALWAYS_INLINE uint64_t word_read(const void *from, size_t size)
{
    uint32_t narrow;
    uint64_t wide;
    if (size == sizeof narrow)
        return *(uint32_t *)memcpy(&narrow, from, sizeof narrow);
    return *(uint64_t *)memcpy(&wide, from, sizeof wide);
}

static ALWAYS_INLINE void word_write(void *to, uint64_t value, size_t size)
{
    if (size == sizeof(uint32_t))
        memcpy(to, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
    else
        memcpy(to, &value, sizeof value);
}

/* `result` is NULL for a call that does not fetch. */
static ALWAYS_INLINE bool update_quickly(const void *origin, void *result, MPI_Datatype type, int rank,
                                         MPI_Aint disp, MPI_Op op, MPI_Win win)
{
    const size_t size = plain_size(plain_word_sizes, type);
    void *place = plain_word(size, rank, disp, win);
    if (UNLIKELY(!place))
        return false;
    _Atomic uint32_t *narrow = place;
    _Atomic uint64_t *wide = place;
    uint64_t old;
    if (LIKELY(op == MPI_SUM) && plain_buffer(origin))
        old = size == 4 ? atomic_fetch_add(narrow, (uint32_t)word_read(origin, 4))
                        : atomic_fetch_add(wide, word_read(origin, 8));
    else if (op == MPI_REPLACE && plain_buffer(origin))
        old = size == 4 ? atomic_exchange(narrow, (uint32_t)word_read(origin, 4))
                        : atomic_exchange(wide, word_read(origin, 8));
    else if (op == MPI_NO_OP && result)
        old = size == 4 ? atomic_load(narrow) : atomic_load(wide);
    else
        return false;
    if (result) {
        word_write(result, old, size);
        progress_poll_in_passing();
    }
    return true;
}

static bool is_one_of(const LocalArguments *local, MPI_Datatype type)
{
    return local->count == 1 && local->type == type && plain_buffer(local->base);
}

static ALWAYS_INLINE int accumulate(Arguments arguments, MPI_Win win, const char *function)
{
    const TargetArguments *target = &arguments.target;
    if (target->count == 1 && (arguments.op == MPI_NO_OP || is_one_of(&arguments.origin, target->type)) &&
        (arguments.kind == STEP_ACCUMULATE || is_one_of(&arguments.result, target->type)) &&
        update_quickly(arguments.origin.base, (void *)arguments.result.base, target->type, target->rank,
                       target->disp, arguments.op, win))
        return MPI_SUCCESS;
    return access_call(&arguments, win, function);
}

int PMPI_Accumulate(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
                    MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Op op,
                    MPI_Win win)
{
    const Arguments arguments = {STEP_ACCUMULATE,
                                 {origin_addr, origin_count, origin_datatype},
                                 {0},
                                 {target_rank, target_disp, target_count, target_datatype},
                                 .op = op};
    return accumulate(arguments, win, __func__);
}
MPI_ALIAS(MPI_Accumulate);

int PMPI_Accumulate_c(const void *origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                      int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                      MPI_Datatype target_datatype, MPI_Op op, MPI_Win win)
{
    const Arguments arguments = {STEP_ACCUMULATE,
                                 {origin_addr, origin_count, origin_datatype},
                                 {0},
                                 {target_rank, target_disp, target_count, target_datatype},
                                 .op = op};
    return accumulate(arguments, win, __func__);
}
MPI_ALIAS(MPI_Accumulate_c);

int PMPI_Raccumulate(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
                     MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Op op,
                     MPI_Win win, MPI_Request *request)
{
    const Arguments arguments = {STEP_ACCUMULATE,
                                 {origin_addr, origin_count, origin_datatype},
                                 {0},
                                 {target_rank, target_disp, target_count, target_datatype},
                                 .op = op,
                                 .has_request = true,
                                 .request = request};
    return access_call(&arguments, win, __func__);
}
MPI_ALIAS(MPI_Raccumulate);

int PMPI_Raccumulate_c(const void *origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                       int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                       MPI_Datatype target_datatype, MPI_Op op, MPI_Win win, MPI_Request *request)
{
    const Arguments arguments = {STEP_ACCUMULATE,
                                 {origin_addr, origin_count, origin_datatype},
                                 {0},
                                 {target_rank, target_disp, target_count, target_datatype},
                                 .op = op,
                                 .has_request = true,
                                 .request = request};
    return access_call(&arguments, win, __func__);
}
MPI_ALIAS(MPI_Raccumulate_c);

int PMPI_Get_accumulate(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
                        void *result_addr, int result_count, MPI_Datatype result_datatype, int target_rank,
                        MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Op op,
                        MPI_Win win)
{
    const Arguments arguments = {STEP_FETCH,
                                 {origin_addr, origin_count, origin_datatype},
                                 {result_addr, result_count, result_datatype},
                                 {target_rank, target_disp, target_count, target_datatype},
                                 .op = op};
    return accumulate(arguments, win, __func__);
}
MPI_ALIAS(MPI_Get_accumulate);

int PMPI_Get_accumulate_c(const void *origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                          void *result_addr, MPI_Count result_count, MPI_Datatype result_datatype,
                          int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                          MPI_Datatype target_datatype, MPI_Op op, MPI_Win win)
{
    const Arguments arguments = {STEP_FETCH,
                                 {origin_addr, origin_count, origin_datatype},
                                 {result_addr, result_count, result_datatype},
                                 {target_rank, target_disp, target_count, target_datatype},
                                 .op = op};
    return accumulate(arguments, win, __func__);
}
MPI_ALIAS(MPI_Get_accumulate_c);

int PMPI_Rget_accumulate(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
                         void *result_addr, int result_count, MPI_Datatype result_datatype, int target_rank,
                         MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Op op,
                         MPI_Win win, MPI_Request *request)
{
    const Arguments arguments = {STEP_FETCH,
                                 {origin_addr, origin_count, origin_datatype},
                                 {result_addr, result_count, result_datatype},
                                 {target_rank, target_disp, target_count, target_datatype},
                                 .op = op,
                                 .has_request = true,
                                 .request = request};
    return access_call(&arguments, win, __func__);
}
MPI_ALIAS(MPI_Rget_accumulate);

int PMPI_Rget_accumulate_c(const void *origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                           void *result_addr, MPI_Count result_count, MPI_Datatype result_datatype,
                           int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                           MPI_Datatype target_datatype, MPI_Op op, MPI_Win win, MPI_Request *request)
{
    const Arguments arguments = {STEP_FETCH,
                                 {origin_addr, origin_count, origin_datatype},
                                 {result_addr, result_count, result_datatype},
                                 {target_rank, target_disp, target_count, target_datatype},
                                 .op = op,
                                 .has_request = true,
                                 .request = request};
    return access_call(&arguments, win, __func__);
}
MPI_ALIAS(MPI_Rget_accumulate_c);

/* Apart, so that the quick path needs no stack frame. */
static NOINLINE int fetch_and_op_otherwise(const void *origin_addr, void *result_addr, MPI_Datatype datatype,
                                           int target_rank, MPI_Aint target_disp, MPI_Op op, MPI_Win win)
{
    const Arguments arguments = {STEP_FETCH,
                                 {origin_addr, 1, datatype},
                                 {result_addr, 1, datatype},
                                 {target_rank, target_disp, 1, datatype},
                                 op,
                                 .single = true};
    return access_call(&arguments, win, "PMPI_Fetch_and_op");
}

int PMPI_Fetch_and_op(const void *origin_addr, void *result_addr, MPI_Datatype datatype, int target_rank,
                      MPI_Aint target_disp, MPI_Op op, MPI_Win win)
{
    if (plain_buffer(result_addr) &&
        update_quickly(origin_addr, result_addr, datatype, target_rank, target_disp, op, win))
        return MPI_SUCCESS;
    return fetch_and_op_otherwise(origin_addr, result_addr, datatype, target_rank, target_disp, op, win);
}
MPI_ALIAS(MPI_Fetch_and_op);

int PMPI_Compare_and_swap(const void *origin_addr, const void *compare_addr, void *result_addr,
                          MPI_Datatype datatype, int target_rank, MPI_Aint target_disp, MPI_Win win)
{
    const size_t size = plain_size(plain_word_sizes, datatype);
    void *place = plain_word(size, target_rank, target_disp, win);
    if (!place || !plain_buffer(origin_addr) || !plain_buffer(compare_addr) || !plain_buffer(result_addr)) {
        const Arguments arguments = {STEP_SWAP,
                                     {origin_addr, 1, datatype},
                                     {result_addr, 1, datatype},
                                     {target_rank, target_disp, 1, datatype},
                                     MPI_REPLACE,
                                     compare_addr,
                                     .single = true};
        return access_call(&arguments, win, __func__);
    }
    uint64_t wide = word_read(compare_addr, size);
    uint32_t narrow = (uint32_t)wide;
    if (size == 4)
        atomic_compare_exchange_strong((_Atomic uint32_t *)place, &narrow,
                                       (uint32_t)word_read(origin_addr, 4));
    else
        atomic_compare_exchange_strong((_Atomic uint64_t *)place, &wide, word_read(origin_addr, 8));
    word_write(result_addr, size == 4 ? narrow : wide, size);
    progress_poll_in_passing();
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Compare_and_swap);
