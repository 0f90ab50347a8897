/* Memory shared between the processes of a node, and copies to and from a local peer's private memory.
 * Segments have no name, and vanish with their last user. */
#pragma once

#include "endpoints/transport/peer.h"

/* What a local peer needs to map a segment. Plain bytes, to be sent in a message. */
typedef struct {
    uint64_t size, inode;
    int64_t descriptor;
} SegmentKey;

/* The kernel kills a process that makes a file, and so a segment, larger than this. */
size_t segment_size_limit(void);

/* Makes a zeroed segment, and does not map it. With `backed`, its pages are allocated now, so that a lack
 * of memory is RESULT_NO_MEMORY here and not a signal later. */
Result segment_create(size_t size, bool backed, SegmentKey *key);

/* Maps a segment of `owner`, which may be this process. `address` is NULL, or the only address that will
 * do. Undo it with munmap. */
Result segment_map(const Peer *owner, const SegmentKey *key, void *address, void **mapped);

/* The owner calls this once every peer has mapped the segment. */
void segment_close(const SegmentKey *key);

/* Whether this process may use the three functions below on a peer. */
bool peer_can_copy(Peer *peer);
Result peer_copy(const Peer *peer, void *here, uint64_t there, size_t size, bool writing);
Result peer_read(const Peer *peer, void *here, uint64_t there, size_t size);
Result peer_write(const Peer *peer, uint64_t there, const void *here, size_t size);

/* For callers that gather their own process_vm_readv vectors. */
int peer_pid(const Peer *peer);
