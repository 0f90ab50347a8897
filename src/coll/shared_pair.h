/* Data that has one reader. Every two members of a shared buffer have two shares, which they write in turn:
 * after each step that used them they trade. A member then writes the lines that it has just read, which are
 * in its cache, so data costs one transfer of each line instead of two.
 *
 * A block travels in its sender's slot, in a share, or as a message once the step is over. For a long one the
 * reader has a wish, since it knows what its copies cost (copy_choice.h). */
#pragma once

#include "src/coll/shared_buffer.h"

typedef struct {
    _Atomic uint64_t filled; /* the step, and under it the lines of data that are written */
    uint64_t size;
    bool by_message;
    OWN_LINE char data[];
} Share;

typedef enum { SHARE_USED = 1, SHARE_SENDS_MESSAGE = 2, SHARE_RECEIVES_MESSAGE = 4 } ShareUse;

/* This member's share for a partner in the current step, and the partner's for it. */
Share *share_claim(SharedBuffer *shared, int partner);
const Share *share_from(const SharedBuffer *shared, int partner);

/* For each partner of the current step, once it is over. Returns what its `uses` were. */
static ALWAYS_INLINE unsigned share_trade(SharedBuffer *shared, int partner)
{
    Partner *other = &shared->partners[partner];
    const unsigned uses = other->uses;
    other->outgoing ^= uses & SHARE_USED;
    other->uses = 0;
    return uses;
}

typedef enum {
    PUT_AS_WISHED = 0,
    PUT_IF_IT_FITS = 1, /* whatever the reader wishes */
    PUT_EARLY = 2       /* posts after the first part, and the reader follows its progress */
} PutFlags;

/* Puts a block in the share for a partner, or leaves it for a message. SLOT_ELSEWHERE has to be posted then.
 */
void share_put(SharedBuffer *shared, int partner, const Buffer *data, unsigned flags);

/* The same for a step's only block, which also posts. */
void share_put_and_post(SharedBuffer *shared, int partner, const Buffer *data, Slot *own, unsigned flags);

/* Sends a step's only block, in the slot if it fits. */
static ALWAYS_INLINE void share_send(SharedBuffer *shared, int partner, const Buffer *data, unsigned flags)
{
    Slot *own = shared_claim_slot(shared, partner);
    if (UNLIKELY(data->size > shared->slot_room)) {
        share_put_and_post(shared, partner, data, own, flags);
        return;
    }
    shared_fill_slot(shared, own, 0, data);
    shared_post(shared, own, data->size);
}

/* Is given each further part of a block as it is written: bytes [from, to) of `data`. */
typedef void ShareReader(void *argument, const char *data, size_t from, size_t to);

/* For a partner that has posted SLOT_ELSEWHERE: reads its block, which should have the `expected` size, and
 * sets the `size` that it had. Returns false instead if it comes as a message. */
bool share_read(SharedBuffer *shared, int partner, size_t expected, ShareReader *read, void *argument,
                size_t *size);

/* Renews this member's wish for blocks of that size, after it has received one. */
void share_wish(const SharedBuffer *shared, size_t size);

/* Readies a schedule for the messages of a step. Those of all steps have one label, and match in order. */
void share_start_messages(const SharedBuffer *shared, Schedule *schedule);
