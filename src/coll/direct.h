/* Blocking collectives that go directly through a node's shared buffer. Roots are members of the node.
 *
 * A member that has already failed passes its `error`: it still takes part, and those who depend on it fail
 * too. Each function returns that error, or a new one. */
#pragma once

#include "src/coll/shared_buffer.h"

enum { DIRECT_TO_ALL = -1 };

void direct_barrier(SharedBuffer *shared);
int direct_bcast(SharedBuffer *shared, const Buffer *data, int root, int error);

/* For a predefined operation, or for none and no elements. `in` may be `out`. */
int direct_reduce(SharedBuffer *shared, const Reduction *reduction, const void *in, void *out, int64_t count,
                  int root, int error);

/* The same to all, for contiguous data of at most slot_room bytes. */
int direct_allreduce_short(SharedBuffer *shared, OpKernel kernel, const void *in, void *out, size_t size);
