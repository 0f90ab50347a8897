/* Blocking collectives that go directly through a node's board. Roots are members of the node.
 *
 * A member that has already failed passes its `error`: it still takes part, and those who depend on it fail
 * too. Each function returns that error, or a new one. */
#pragma once

#include "src/coll/board.h"

enum { DIRECT_TO_ALL = -1 };

void direct_barrier(Board *board);
int direct_bcast(Board *board, const Buffer *data, int root, int error);

/* For a predefined operation, or for none and no elements. `in` may be `out`. */
int direct_reduce(Board *board, const Reduction *reduction, const void *in, void *out, int64_t count,
                  int root, int error);

/* The same to all, for contiguous data of at most cell_room bytes. */
int direct_allreduce_short(Board *board, OpKernel kernel, const void *in, void *out, size_t size);
