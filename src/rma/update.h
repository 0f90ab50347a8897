/* Atomic updates of memory that this process can address. Any thread may call these, with locks held. */
#pragma once

#include "src/op/op.h"
#include "src/rma/guard.h"

/* On packed data, in whole elements. */
typedef struct {
    OpKernel kernel;
    const void *operand; /* ignored by MPI_NO_OP */
    const void *compare; /* unless NULL, the one element is updated only if it equals this */
    void *old;           /* unless NULL, receives the values from before */
} Update;

/* Updates packed bytes [offset, offset + size) of `place`: not atomically, and under their guards. */
void update_plainly(const Update *update, const Buffer *place, size_t offset, size_t size);
void update_guarded(Guards guards, const Update *update, const Buffer *place, size_t offset, size_t size);

/* Whether the processor has atomic instructions for elements of that size at that address. */
static inline bool update_suits_cpu(const void *place, size_t element)
{
    return element <= sizeof(uint64_t) && !(element & (element - 1)) && !((uintptr_t)place & (element - 1));
}

/* Updates contiguous elements, which suit the processor, with its atomic instructions. */
void update_atomically(const Update *update, char *place, size_t size, size_t element);
