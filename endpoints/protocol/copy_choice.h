/* How the payload of a long message on a node is copied, between two contiguous buffers.
 *
 * What the ways cost depends on the processor, on where the two cores are, and on the program: a cross-memory
 * copy is slow for data that lies freshly written in the sender's cache, and fast for all other. So between
 * two sizes each endpoint times its copies, and takes the way that has lately been the cheaper. Any thread
 * may enter, with any locks held. */
#pragma once

#include "locks/compiler.h"

typedef enum {
    COPY_SINGLE, /* the receiver reads the sender's memory */
    COPY_SHARED, /* the same, and the sender writes half */
    COPY_STAGED  /* the sender copies into shared memory, and the receiver out of it */
} CopyWay;

/* `sending` are the bytes of the long sends that the endpoint has under way too. `read_at_once` says that the
 * receiver will go through the data next, and so wants it in its own cache. */
CopyWay copy_choose(unsigned endpoint, size_t size, size_t sending, bool read_at_once);

/* Whether the next such choice would be COPY_STAGED. */
bool copy_would_stage(unsigned endpoint, size_t size);

/* Says that the sender was not there to stage a message. */
void copy_note_refusal(unsigned endpoint, size_t size);

/* Says what the receiver's copy of `copied` bytes of a message took. */
void copy_note_time(unsigned endpoint, size_t size, bool staged, size_t copied, uint64_t nanoseconds);
