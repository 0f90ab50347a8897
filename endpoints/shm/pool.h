/* Blocks of this process's arena, for ring segments and payloads: a pool for each endpoint. A block comes
 * back by itself once the receiver has read past it, so the receiver writes nothing to free it. */
#pragma once

#include "endpoints/shm/arena.h"

typedef struct Block {
    struct Block *next;
    const RingControl *ring;
    uint64_t until; /* free once the ring is consumed up to here */
    uint32_t line;
    unsigned size_class;
    uint32_t cleared; /* this many lines at its start begin with a zero word */
} Block;

/* NULL without memory. */
Block *pool_take(unsigned endpoint, size_t lines);

/* Gives a block back, to be reused once `ring` is consumed up to `until`. */
void pool_lend(unsigned endpoint, Block *block, const RingControl *ring, uint64_t until);

/* Gives back a block that was not used. The next pool_take finds it. */
void pool_return(unsigned endpoint, Block *block);
