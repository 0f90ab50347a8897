/* The integers that stand for handles, in MPI_*_toint, MPI_*_fromint and Fortran. A predefined handle is its
 * own integer. Any other object gets one when it is first converted and keeps it for life, a request's memory
 * for ever. Any thread may convert at any time, with no lock and no shared write.
 *
 * The names that start with strand_ are exported, so that the Fortran bindings convert inline. */
#pragma once

#include "src/core/object.h"

enum { LOW_INTEGERS = 1 << 16 };

/* The handles of the integers that nearly all programs stay within, predefined ones included. */
extern void *_Atomic strand_low_integers[LOW_INTEGERS];

COLD void *strand_high_integer_handle(unsigned integer);
COLD int strand_integer_assign(Object *object);
void integer_release(int integer);

static ALWAYS_INLINE int integer_of(const void *handle)
{
    if (UNLIKELY((uintptr_t)handle < PREDEFINED_HANDLES))
        return (int)(uintptr_t)handle;
    const int integer = atomic_load_explicit(&((const Object *)handle)->integer, memory_order_acquire);
    return LIKELY(integer) ? integer : strand_integer_assign((Object *)handle);
}

/* NULL, which every function refuses, for an integer that no object has. */
static ALWAYS_INLINE void *integer_handle(int integer)
{
    const unsigned number = (unsigned)integer;
    return LIKELY(number < LOW_INTEGERS)
               ? atomic_load_explicit(&strand_low_integers[number], memory_order_acquire)
               : strand_high_integer_handle(number);
}
