/* A rank's guards: locks between processes that make accumulates atomic. Its memory is cut into blocks, which
 * take the guards in turn. An update holds the guards of all its bytes, and waits for nothing else meanwhile.
 */
#pragma once

#include "src/rma/window.h"

/* `count` guards from the `first`, wrapping round. */
typedef struct {
    Control *control;
    unsigned first, count;
} Guards;

/* Those of `size` bytes, not 0, at `offset` in a rank's memory of `memory_size` bytes. The blocks are as
 * large as it takes for each guard to have one, so threads that share out the memory evenly share out the
 * guards too. A dynamic window has size 0. */
static inline Guards guards_of(Control *control, int64_t memory_size, uint64_t offset, uint64_t size)
{
    enum { LEAST_BLOCK = 512, DYNAMIC_BLOCK = 256 };
    const uint64_t block =
        memory_size ? size_max((uint64_t)memory_size / GUARDS, LEAST_BLOCK) : DYNAMIC_BLOCK;
    const int shift = 64 - __builtin_clzll(block - 1);
    const uint64_t first = offset >> shift, last = (offset + size - 1) >> shift;
    return (Guards){control, (unsigned)(first % GUARDS), (unsigned)size_min(last - first + 1, GUARDS)};
}

void guards_acquire(Guards guards);
void guards_release(Guards guards);

/* Returns once all who held a guard at the call have released it. */
void guards_await_holders(const Control *control);
