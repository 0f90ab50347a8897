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

typedef enum { WORD_ADD, WORD_SWAP, WORD_LOAD, WORD_COMPARE } WordOperation;

/* Each member starts at its first byte, whatever the byte order. */
typedef union {
    uint8_t bits8;
    uint16_t bits16;
    uint32_t bits32;
    uint64_t bits64;
} Word;

#define WORD_APPLY(operation, place, operand, old)                 \
    ((operation) == WORD_ADD    ? atomic_fetch_add(place, operand) \
     : (operation) == WORD_SWAP ? atomic_exchange(place, operand)  \
     : (operation) == WORD_LOAD ? atomic_load(place)               \
                                : (atomic_compare_exchange_strong(place, &(old), operand), (old)))

static ALWAYS_INLINE void word_update_sized(WordOperation operation, size_t size, void *place,
                                            const void *origin, const void *compare, void *result)
{
    Word operand = {.bits64 = 0}, old = {.bits64 = 0};
    if (operation != WORD_LOAD)
        memcpy(&operand, origin, size);
    if (operation == WORD_COMPARE)
        memcpy(&old, compare, size);
    if (size == 8)
        old.bits64 = WORD_APPLY(operation, (_Atomic uint64_t *)place, operand.bits64, old.bits64);
    else if (size == 4)
        old.bits32 = WORD_APPLY(operation, (_Atomic uint32_t *)place, operand.bits32, old.bits32);
    else if (size == 2)
        old.bits16 = WORD_APPLY(operation, (_Atomic uint16_t *)place, operand.bits16, old.bits16);
    else
        old.bits8 = WORD_APPLY(operation, (_Atomic uint8_t *)place, operand.bits8, old.bits8);
    if (result)
        memcpy(result, &old, size);
}

/* `result` is NULL for a call that does not fetch. */
static ALWAYS_INLINE void word_update(WordOperation operation, size_t size, void *place, const void *origin,
                                      const void *compare, void *result)
{
    if (size == 8)
        word_update_sized(operation, 8, place, origin, compare, result);
    else if (size == 4)
        word_update_sized(operation, 4, place, origin, compare, result);
    else if (size == 2)
        word_update_sized(operation, 2, place, origin, compare, result);
    else
        word_update_sized(operation, 1, place, origin, compare, result);
    if (result)
        progress_poll_in_passing();
}

static ALWAYS_INLINE bool update_quickly(const void *origin, void *result, MPI_Datatype type, int rank,
                                         MPI_Aint disp, MPI_Op op, MPI_Win win)
{
    const size_t size = plain_size(plain_word_sizes, type);
    void *place = plain_word(size, rank, disp, win);
    if (UNLIKELY(!place))
        return false;
    if (LIKELY(op == MPI_SUM) && plain_buffer(origin))
        word_update(WORD_ADD, size, place, origin, NULL, result);
    else if (op == MPI_REPLACE && plain_buffer(origin))
        word_update(WORD_SWAP, size, place, origin, NULL, result);
    else if (op == MPI_NO_OP && result)
        word_update(WORD_LOAD, size, place, origin, NULL, result);
    else
        return false;
    return true;
}

static ALWAYS_INLINE bool is_like_target(const LocalArguments *local, const TargetArguments *target)
{
    return local->count == target->count && local->type == target->type && plain_buffer(local->base);
}

/* Any operation on any number of elements, if the call is for a quick path. */
static ALWAYS_INLINE bool describe_plainly(const Arguments *arguments, MPI_Win win, Access *access)
{
    const TargetArguments *remote = &arguments->target;
    const size_t size = (uint64_t)remote->count <= INT32_MAX
                            ? plain_size(plain_sizes, remote->type) * (size_t)remote->count
                            : 0;
    Target *target = size ? plain_target(win, remote->rank) : NULL;
    int64_t offset;
    if (!target || target->stage != STAGE_READY ||
        !plain_offset(target, remote->disp, size, (uint64_t)target->size, &offset))
        return false;
    Datatype *type = datatype_predefined(remote->type);
    const Op *op = op_if_it_accumulates(arguments->op, type);
    if (!op || (op->code == OP_NO_OP && arguments->kind == STEP_ACCUMULATE))
        return false;
    *access = (Access){.kind = arguments->kind,
                       .kernel = op_kernel(op, type),
                       .target = target,
                       .offset = offset,
                       .count = remote->count,
                       .type = type,
                       .size = size};
    if (op->code != OP_NO_OP)
        access->origin = buffer_of_bytes(arguments->origin.base, size);
    if (arguments->kind != STEP_ACCUMULATE) {
        access->result = buffer_of_bytes(arguments->result.base, size);
        access->result_type = type;
    }
    return true;
}

static ALWAYS_INLINE int accumulate(Arguments arguments, MPI_Win win, const char *function)
{
    const TargetArguments *target = &arguments.target;
    if ((arguments.op == MPI_NO_OP || is_like_target(&arguments.origin, target)) &&
        (arguments.kind == STEP_ACCUMULATE || is_like_target(&arguments.result, target))) {
        if (target->count == 1 && update_quickly(arguments.origin.base, (void *)arguments.result.base,
                                                 target->type, target->rank, target->disp, arguments.op, win))
            return MPI_SUCCESS;
        Access access;
        if (describe_plainly(&arguments, win, &access))
            return access_call_checked(&access, function);
    }
    const Arguments copy = arguments; /* so that the quick paths need not store them */
    return access_call(&copy, win, function);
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
    return accumulate(arguments, win, "PMPI_Fetch_and_op");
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
    word_update(WORD_COMPARE, size, place, origin_addr, compare_addr, result_addr);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Compare_and_swap);
