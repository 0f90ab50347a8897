/* Datatypes. */
#pragma once

#include "endpoints/base/buffer.h"
#include "src/core/api.h"

typedef struct Datatype {
    Object object;

    /* Fixed once committed. */
    int64_t size, extent, lb, true_lb, true_extent;
    bool committed;
    bool dense;    /* any number of elements are one run of bytes, in order, from true_lb */
    Layout layout; /* packs consecutive elements, as many as the offsets reach */
} Datatype;

/* The rest of datatype_check_buffer: errors, derived types that are not dense, and MPI_BOTTOM. */
int datatype_check_buffer_slow(const void *base, MPI_Count count, MPI_Datatype handle, Datatype **type,
                               Buffer *buffer);

/* Checks the (buffer, count, datatype) of a call, and describes those bytes. */
static ALWAYS_INLINE int datatype_check_buffer(const void *base, MPI_Count count, MPI_Datatype handle,
                                               Datatype **type, Buffer *buffer)
{
    Datatype *found = object_from(handle, OBJECT_DATATYPE);
    int64_t size;
    if (LIKELY(found && found->committed && found->dense && count >= 0 && (uintptr_t)base > 1 &&
               !__builtin_mul_overflow(count, found->size, &size))) {
        *type = found;
        *buffer = (Buffer){(char *)base + found->true_lb, (size_t)size, NULL};
        return MPI_SUCCESS;
    }
    /* Copies, so that the caller's variables can stay in registers. */
    Datatype *slow_type = NULL;
    Buffer slow_buffer = {0};
    const int error = datatype_check_buffer_slow(base, count, handle, &slow_type, &slow_buffer);
    *type = slow_type;
    *buffer = slow_buffer;
    return error;
}
