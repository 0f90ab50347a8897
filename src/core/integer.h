/* The integers that stand for handles, in MPI_*_toint, MPI_*_fromint and Fortran. A predefined handle is its
 * own integer. Any other object gets one when it is first converted and keeps it for life, a request's memory
 * for ever. Any thread may convert at any time, with no lock and no shared write.
 *
 * The names that start with strand_ are exported, so that the Fortran bindings convert inline. */
#pragma once

#include "src/core/object.h"

enum { INTEGER_CHUNK = 512, INTEGER_CHUNKS = 1 << 17 };

typedef Object *_Atomic IntegerChunk[INTEGER_CHUNK];

extern IntegerChunk *_Atomic strand_integer_chunks[INTEGER_CHUNKS];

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
    if (number < PREDEFINED_HANDLES)
        return (void *)(uintptr_t)number;
    if (UNLIKELY(number >= INTEGER_CHUNK * INTEGER_CHUNKS))
        return NULL;
    IntegerChunk *chunk =
        atomic_load_explicit(&strand_integer_chunks[number / INTEGER_CHUNK], memory_order_acquire);
    return LIKELY(chunk) ? atomic_load_explicit(&(*chunk)[number % INTEGER_CHUNK], memory_order_acquire)
                         : NULL;
}
