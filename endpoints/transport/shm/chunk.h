/* Chunks: the pieces of this process's file of blocks that endpoints take, and give back to the kernel. The
 * lowest free one is taken, and the file ends with the highest in use. Any thread may enter. */
#pragma once

#include "locks/sanitizer.h"

enum { CHUNK_BYTES = 512 * 1024, CHUNK_LINES = CHUNK_BYTES / CACHE_LINE };

/* Sets the first line of a zeroed chunk that nobody has touched, and returns its address. NULL if the system
 * has none, or if it is `optional` and STRAND_SHM_BYTES are in use. */
void *chunk_take(bool optional, uint32_t *line);
void chunk_release(uint32_t line);

/* For ThreadSanitizer, which cannot see the order that another process gives to two threads' uses of a block.
 */
static ALWAYS_INLINE void chunk_note_visit(void *block, uint32_t line)
{
    void *chunk = (char *)block - (size_t)(line % CHUNK_LINES) * CACHE_LINE;
    sanitizer_acquire(chunk);
    sanitizer_release(chunk);
}

/* How many of those in use are past what a process keeps after a burst. */
uint32_t chunks_in_excess(void);
