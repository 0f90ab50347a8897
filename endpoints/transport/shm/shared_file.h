/* A segment that grows, and that each process maps as far as it needs: in extents of 1, 2, 4 ... MiB, so that
 * address space follows use. Places in it are named by their offset in cache lines. Any thread may enter. */
#pragma once

#include "endpoints/transport/shm/segment.h"

enum { FIRST_EXTENT_LINES = (1 << 20) / CACHE_LINE, EXTENTS = 19 };

typedef struct {
    char *_Atomic extents[EXTENTS];
    const Owner *owner;
    SegmentKey key; /* whose size is that of the beginning */
    int kept;       /* a descriptor of this process, or -1 if the owner's is opened for each use */
} SharedFile;

Result shared_file_create(SharedFile *file, size_t size);

/* With `keep`, more of it can be mapped after its owner has ended. */
Result shared_file_open(SharedFile *file, const Owner *owner, const SegmentKey *key, bool keep);
void shared_file_close(SharedFile *file);

/* Makes it at least so long. Any process may. */
Result shared_file_extend(SharedFile *file, size_t size);

COLD char *shared_file_map(SharedFile *file, unsigned extent);

/* NULL after result_fail. Nothing that is aligned to its size, up to 1 MiB, lies in two extents. */
static ALWAYS_INLINE void *shared_file_at(SharedFile *file, uint32_t line)
{
    const unsigned extent = 31 - (unsigned)__builtin_clz(line / FIRST_EXTENT_LINES + 1);
    char *base = atomic_load_explicit(&file->extents[extent], memory_order_acquire);
    if (UNLIKELY(!base) && !(base = shared_file_map(file, extent)))
        return NULL;
    return base + (size_t)(line - ((1U << extent) - 1) * FIRST_EXTENT_LINES) * CACHE_LINE;
}
