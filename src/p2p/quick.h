/* The test that admits a call to a fast path: every argument is valid and of the common kind. Anything else,
 * errors included, goes the general way, which checks again and says what is wrong. */
#pragma once

#include "src/p2p/p2p.h"

/* The bytes of a buffer of a plain predefined type, which are at least 1; else 0. A negative count gives
 * more than QUICK_BYTES_MAX. */
enum { QUICK_BYTES_MAX = INT32_MAX };

static ALWAYS_INLINE size_t quick_size(const void *base, int count, MPI_Datatype type)
{
    return LIKELY((uintptr_t)base > (uintptr_t)MPI_IN_PLACE) ? (uint32_t)count * datatype_plain_size(type)
                                                             : 0;
}

/* A large count for that, which no fast path admits unless it fits. */
static ALWAYS_INLINE int quick_count(MPI_Count count)
{
    return count == (int)count ? (int)count : -1;
}
