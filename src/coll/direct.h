/* Blocking collectives that go directly through a node's shared buffer. Roots are members of the node.
 *
 * The first step of a call carries the members' sizes. If they disagree, receivers follow their senders and a
 * reduction ends there, so that all members stay in step. */
#pragma once

#include "src/coll/shared_buffer.h"

/* These three also serve the nodes of a communicator that has several. A member that has already failed
 * passes its `error`: it still takes part, and those who depend on it fail too. They return that error, or a
 * new one. */
void direct_barrier(SharedBuffer *shared);
int direct_bcast(SharedBuffer *shared, const Buffer *data, int root, int error);

/* For a predefined operation, or for none and no elements. `in` may be `out`, and `root` MEMBER_ALL. */
int direct_reduce(SharedBuffer *shared, const Reduction *reduction, const void *in, void *out, int64_t count,
                  int root, int error);

/* The rest are for a communicator that is one node. Operations are predefined. */
int direct_allreduce(SharedBuffer *shared, OpKernel kernel, const Buffer *in, const Buffer *out);
int direct_reduce_to_root(SharedBuffer *shared, const Collective *call);
int direct_reduce_scatter(SharedBuffer *shared, const Collective *call);
int direct_allgather(SharedBuffer *shared, const Collective *call);
int direct_gather(SharedBuffer *shared, const Collective *call);
int direct_scatter(SharedBuffer *shared, const Collective *call);
int direct_alltoall(SharedBuffer *shared, const Collective *call);

/* Where there are two members, these too have one reader for each block. */
int direct_bcast_to_one(SharedBuffer *shared, const Collective *call);
int direct_allgather_with_one(SharedBuffer *shared, const Collective *call);

/* Sets `*done` unless the vector is long, and a schedule has to follow. */
int direct_scan(SharedBuffer *shared, const Collective *call, bool *done);

/* What they have in common. */

/* A meeting along a tree: returns once all members have come, with an error unless all gave the same `size`.
 * They may then read each other's slices and shares. Its last step is left to be finished. */
int direct_meet(SharedBuffer *shared, const NodeTree *tree, uint64_t size);

/* The same for a reduction of contiguous data that fits a slot, whose step it finishes. `root` may be
 * MEMBER_ALL. `size` is what the members compare. */
int direct_reduce_in_slots(SharedBuffer *shared, OpKernel kernel, const void *in, void *out, size_t bytes,
                           uint64_t size, int root);

/* Combines `size` bytes from `offset` in the shared buffer's `operands`. `out` may be one of those. */
void formula_evaluate(const Formula *formula, const char *const *operands, OpKernel kernel, size_t offset,
                      size_t size, void *out);

/* What stands for the sizes of `count` blocks in a meeting. */
uint64_t direct_digest(const Blocks *blocks, int count);
