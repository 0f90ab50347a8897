/* Blocks, for the pages of rings and for payloads: a pool for each endpoint, cut from chunks of its own. A
 * block comes back by itself once the receiver has read past it, so the receiver writes nothing to free it.
 */
#pragma once

#include "endpoints/transport/shm/arena.h"

typedef struct Block {
    struct Block *next;
    struct Chunk *chunk;
    void *address;
    const RingControl *ring;
    uint64_t until; /* free once the ring is consumed up to here */
    uint32_t line;
    uint32_t cleared; /* this many lines at its start begin with a zero word */
} Block;

/* Blocks of one class can stand in for each other. */
unsigned pool_size_class(size_t lines);
uint32_t pool_block_lines(const Block *block);

/* NULL without memory. One that is `optional` stays within STRAND_SHM_BYTES. */
Block *pool_take(unsigned endpoint, size_t lines, bool optional);

/* Gives a block back, to be reused once `ring` is consumed up to `until`. */
void pool_lend(unsigned endpoint, Block *block, const RingControl *ring, uint64_t until);

/* Both at once. The caller may use the block until it has published what the ring is to consume. */
Block *pool_take_and_lend(unsigned endpoint, size_t lines, bool optional, const RingControl *ring,
                          uint64_t until);

/* Gives back a block that nobody will read. The next pool_take finds it. */
void pool_return(unsigned endpoint, Block *block);

/* Takes back what was lent to a ring whose receiver has ended. */
void pool_forget_ring(unsigned endpoint, const RingControl *ring);

/* Releases the chunks that have been idle since the last call. Returns whether others may follow. */
bool pools_tidy(void);

/* Releases idle chunks while there are too many. Returns whether there still are. */
bool pools_trim(void);
