/* The test that admits a call to a fast path: every argument is valid and of the common kind. Anything else,
 * errors included, goes the general way, which checks again and says what is wrong. */
#pragma once

#include "src/p2p/p2p.h"

/* Sets the communicator, the type and the buffer. Ranks and tags are the caller's to look at. */
static ALWAYS_INLINE bool quick_arguments(P2p *call, const void *base, MPI_Count count, MPI_Datatype type,
                                          MPI_Comm comm)
{
    call->comm = object_from(comm, OBJECT_COMM);
    call->type = object_from(type, OBJECT_DATATYPE);
    if (UNLIKELY(!call->comm || !call->type || !call->type->committed || !call->type->dense || count < 0 ||
                 (uintptr_t)base <= (uintptr_t)MPI_IN_PLACE))
        return false;
    int64_t size;
    if (UNLIKELY(__builtin_mul_overflow(count, call->type->size, &size)))
        return false;
    call->buffer = (Buffer){(char *)base + call->type->true_lb, (size_t)size, NULL};
    return true;
}
