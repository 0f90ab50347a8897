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
    uint32_t mark;  /* of its last use as a segment */
    uint64_t dirty; /* a bit for each line that does not start with an old header or zeros */
} Block;

/* NULL without memory. */
Block *pool_take(unsigned endpoint, size_t lines);

/* Gives a block back, to be reused once `ring` is consumed up to `until`. */
void pool_lend(unsigned endpoint, Block *block, const RingControl *ring, uint64_t until);

/* Most of the cost of filling a block is taking its lines back from the last reader's cache. So a thread that
 * has sent a payload, and then has to wait, does that in advance for the next one. */
typedef struct {
    const char *next; /* NULL until the block has been chosen */
    uint32_t lines;   /* that are left */
    uint32_t endpoint;
} Warming;

extern THREAD_LOCAL Warming pool_warming;

/* A fraction of a microsecond of that work. `pool_warming.lines` is not 0, and no lock is held. */
void pool_warm_some(void);
