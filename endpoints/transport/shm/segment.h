/* Memory shared between the processes of a node. Segments have no name, and vanish with their last user. */
#pragma once

#include "endpoints/transport/peer.h"
#include "endpoints/transport/shm/owner.h"

/* What a local peer needs to map a segment. Plain bytes, to be sent in a message. */
typedef struct {
    uint64_t size;
    OwnedFile file;
} SegmentKey;

typedef struct {
    size_t offset, size;
} SegmentPart;

/* The kernel kills a process that makes a file, and so a segment, larger than this. */
size_t segment_size_limit(void);

/* Makes a zeroed segment that has no pages yet, and does not map it. This and the next leave a cause also
 * with RESULT_NO_MEMORY. */
Result segment_create(size_t size, SegmentKey *key);

/* Maps a segment of `owner`, which may be this process. Undo it with munmap. The pages of `own` are allocated
 * now, by this thread's NUMA policy, so that a lack of memory is RESULT_NO_MEMORY here and not a signal
 * later.
 */
Result segment_map(const Peer *owner, const SegmentKey *key, SegmentPart own, void **mapped);

/* The owner calls this once every peer has mapped the segment. */
void segment_close(const SegmentKey *key);
