/* What the quick paths share. They take only a call that is right in every way, on a predefined type without
 * gaps, to a target that is ready. They write nothing but the data, and leave all else to access_call. */
#pragma once

#include "src/rma/target.h"

/* By handle: the size of such a type, or 0; and the same for integers of up to 8 bytes alone. */
extern uint8_t plain_sizes[PREDEFINED_HANDLES], plain_word_sizes[PREDEFINED_HANDLES];

/* Fills them, before the first window exists. */
void plain_types_start(void);

static ALWAYS_INLINE size_t plain_size(const uint8_t *sizes, MPI_Datatype type)
{
    return LIKELY((uintptr_t)type < PREDEFINED_HANDLES) ? sizes[(uintptr_t)type] : 0;
}

/* NULL unless the window and the rank are valid and the target has been used. */
static ALWAYS_INLINE Target *plain_target(MPI_Win handle, int rank)
{
    const Win *win = window_from(handle);
    if (UNLIKELY(!win || (unsigned)rank >= (unsigned)win->size))
        return NULL;
    return atomic_load_explicit(&win->targets[rank], memory_order_acquire);
}

/* Whether `size` bytes at a displacement end within `limit`. Both are below 2^63. */
static ALWAYS_INLINE bool plain_offset(const Target *target, MPI_Aint disp, size_t size, uint64_t limit,
                                       int64_t *offset)
{
    return LIKELY(!__builtin_mul_overflow(disp, target->disp_unit, offset) && *offset >= 0 &&
                  (uint64_t)*offset + size <= limit);
}

/* Neither NULL nor MPI_IN_PLACE. */
static ALWAYS_INLINE bool plain_buffer(const void *base)
{
    return LIKELY((uintptr_t)base > (uintptr_t)MPI_IN_PLACE);
}
