/* Mailboxes: which endpoint's matcher holds a context's receives and messages. A sender cannot know which
 * thread will receive, so the receiver learns.
 *
 * A context's keys are grouped into units, each with one owner, so that a receive and all that it can match
 * are in one matcher. A unit is what a wildcard pattern covers: the whole context while one thread posts or
 * both wildcards are in use; else one tag for MPI_ANY_SOURCE, one source for MPI_ANY_TAG, or one key. It
 * moves to another endpoint after a streak of that one's posts. tests/models/bins.pml checks this.
 *
 * A mailbox is read under the matcher's lock of any member, and is regrouped under those of all. */
#pragma once

#include "endpoints/base/list.h"
#include "endpoints/protocol/directory.h"
#include "endpoints/protocol/matcher.h"

/* An endpoint's part in a mailbox. It is guarded by its matcher's lock, and stays until the context closes.
 */
typedef struct Member {
    struct Mailbox *mailbox;
    Matcher *matcher;
    struct Member *next; /* in the order of endpoints; guarded by the lock of mailboxes */
    bool posted;         /* since the last regrouping */
    Map sources;         /* order.c's */
} Member;

typedef struct Mailbox {
    uint64_t context;
    unsigned pattern;     /* that covers a unit */
    bool ordered;         /* see order.h */
    Directory *directory; /* NULL with PATTERN_ANY */
    DirectoryEntry whole; /* in its place */
    Member *members;
    uint32_t regroupings;
    uint32_t patience,
        capacity;      /* the pressure that a regrouping waits for; the size of the last directory */
    uint64_t witness;  /* an entry's key in a directory that was full; a later one that has it may grow */
    uint32_t fillings; /* since it was chosen */

    /* Since the last regrouping. */
    _Atomic unsigned wildcards; /* the patterns that were posted, ORed */
    OWN_LINE _Atomic uint32_t
        pressure; /* what a finer pattern, or an end of ordered matching, might have spared */

    OWN_LINE Member first_member;

    /* While its directory is larger than MAILBOX_KEPT_UNITS. Guarded by the lock of mailboxes. */
    ListLink link;
    bool listed;
    uint32_t tidyings; /* since the last regrouping that its use called for */
} Mailbox;

enum { MAILBOX_KEPT_UNITS = 2048 };

/* These are entered with the lock of the calling endpoint's matcher held, and return with that of the key's
 * owner held instead. They wait for memory. */
Member *mailbox_enter_to_post(Matcher *own, const Context *context, BinKey key);
Member *mailbox_enter_to_deliver(Matcher *own, BinKey key);

/* The same, but if the context has no mailbox it returns NULL, with no lock held. */
Member *mailbox_enter_to_look(Matcher *own, BinKey key);

/* Adds to the pressure, and returns whether it is time for mailbox_regroup. */
bool mailbox_press_locked(const Member *held, size_t amount);

/* Chooses the units anew, and starts or ends ordered matching, unless another thread does so first. It is
 * entered with the lock of `held` and returns with none. A poster gives the pattern that it needs and its
 * context; any other, PATTERN_EXACT and NULL. */
void mailbox_regroup(const Member *held, Matcher *own, unsigned needed, const Context *context);

void mailboxes_start(void);
void mailbox_close(uint64_t id);

/* The entry of the unit that a key is in, which is claimed for the member if it has no owner. Such a claim
 * gives way to the first endpoint that posts. NULL if the directory is full. */
DirectoryEntry *mailbox_unit_locked(Member *member, uint64_t address);

static ALWAYS_INLINE Member *mailbox_member_locked(Matcher *matcher, uint64_t id)
{
    lock_assert_held(&matcher->lock);
    Member *member = matcher->recent_member;
    if (LIKELY(member && member->mailbox->context == id))
        return member;
    return matcher->recent_member = map_find(&matcher->members, id);
}

/* regroup.c. The first holds no lock, and the others the locks of all members. */
void regroup_move_unit(Matcher *from, Matcher *to, BinKey key);
void regroup_all_locked(Member *asking, unsigned needed, bool needs_order);
void regroup_shrink_locked(Mailbox *mailbox);
