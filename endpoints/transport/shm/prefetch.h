/* Most of the cost of filling a block is taking its lines back from the last reader's cache. So a thread that
 * has used a block, and then has to wait, does that in advance for the next one.
 *
 * Lines are taken by stores, since AMD's processors ignore a prefetch for writing of a line that they hold
 * shared. If the lines are very slow to come there, the reader shares no cache with the writer, and long
 * payloads are better written straight to memory. On Intel's, a shared cache is as slow as that, the bypass
 * loses, and a prefetch is the faster way to take a long block.
 *
 * Intel's server processors also hand over lines from a second-level cache twice as fast as from a first. So
 * there a thread that has written a long payload, and then has to wait, first pushes it down.
 *
 * Any thread may enter, and has a state of its own. */
#pragma once

#include "endpoints/transport/shm/pool.h"

enum { PREFETCH_LONG_BYTES = 8192 };

typedef struct {
    uint32_t lines;        /* of the block that is wanted next, or 0 once that is taken */
    uint32_t endpoint;     /* whose pool it comes from */
    uint32_t bypasses;     /* how many more long payloads go straight to memory */
    uint8_t long_payloads; /* counts towards the next timing */
    bool to_push_down;     /* a long payload is still in the first-level cache */
    bool idled;            /* since it last took lines ahead in a ring */
} WritePrefetch;

extern THREAD_LOCAL WritePrefetch write_prefetch;

/* Asks for a block like the one just taken. */
static inline void write_prefetch_expect(unsigned endpoint, size_t lines)
{
    write_prefetch.endpoint = endpoint;
    write_prefetch.lines = (uint32_t)lines;
}

static inline void write_prefetch_note_payload(size_t size)
{
    enum { PUSHED_BYTES_LEAST = 6144 };
    write_prefetch.to_push_down |= size >= PUSHED_BYTES_LEAST;
}

/* Part of shm_start. */
Result write_prefetch_start(void);

/* Takes about half a microsecond. */
void write_prefetch_push_down(void);

/* At most a few microseconds of that work. `write_prefetch.lines` is not 0, and no lock is held. */
void write_prefetch_step(void);

/* Zeroes the first word of each of a block's first `lines`, unless that was done since it was last lent. */
void write_prefetch_clear(Block *block, size_t lines);

/* Copies a payload of PREFETCH_LONG_BYTES or more into the block just taken. */
void write_prefetch_copy_long(void *to, const void *from, size_t size);
