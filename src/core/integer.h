/* The integers that stand for handles, in MPI_*_toint, MPI_*_fromint and Fortran. A predefined handle is its
 * own integer. Any other object gets one when it is first converted and keeps it for life, a request's memory
 * for ever. Any thread may convert at any time, with no lock and no shared write.
 *
 * The names that start with strand_ are exported, so that the Fortran bindings convert inline. */
#pragma once

#include "src/core/object.h"

enum {
    INTEGER_COMPLETED = PREDEFINED_HANDLES, /* that of request_completed() */
    INTEGER_FIRST_ASSIGNED = PREDEFINED_HANDLES + 512,
    LOW_INTEGERS = 1 << 16
};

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

/* Takes several integers joined by a bitwise or. */
static ALWAYS_INLINE bool integer_is_low(int integer)
{
    return (unsigned)integer < LOW_INTEGERS;
}

/* The program has ordered this after the call that gave it the integer. */
static ALWAYS_INLINE void *integer_low_handle(int integer)
{
    return atomic_load_explicit(&strand_low_integers[(unsigned)integer], memory_order_relaxed);
}

/* For fast paths, which refuse what these give for other integers. The second is for datatype_plain_size. */
static ALWAYS_INLINE void *integer_handle_if_low(int integer)
{
    return (unsigned)integer < PREDEFINED_HANDLES ? (void *)(uintptr_t)(unsigned)integer
           : LIKELY(integer_is_low(integer))      ? integer_low_handle(integer)
                                                  : NULL;
}

static ALWAYS_INLINE void *integer_as_predefined(int integer)
{
    return (void *)(uintptr_t)(unsigned)integer;
}

/* NULL, which every function refuses, for an integer that no object has. */
static ALWAYS_INLINE void *integer_handle(int integer)
{
    return LIKELY(integer_is_low(integer)) ? integer_low_handle(integer)
                                           : strand_high_integer_handle((unsigned)integer);
}
