/* Locks on ranges of a file, against other threads and other processes. Nobody blocks in the kernel for one,
 * since its holder may be waiting for this process to move a message. Functions return 0 or an errno value.
 */
#pragma once

#include "endpoints/base/list.h"
#include "locks/lock.h"
#include "src/io/storage.h"

/* The locks that are held or wanted through one descriptor. Zeroed, it has none. */
typedef struct {
    Lock lock;
    List claims; /* newest first */
} RangeClaims;

/* Offsets from here on are beyond any real file. */
#define RANGE_LOCK_FILE_END (INT64_MAX / 2)

/* Set the first six fields and zero the rest. It may not be moved between its first try and its end. */
typedef struct {
    RangeClaims *claims; /* NULL makes a lock that is granted at once, and excludes nothing */
    int descriptor;
    FileRange range; /* not empty */
    bool writing;
    bool favours_writers; /* over readers in other processes, which could otherwise overlap without end */
    bool yields;          /* it fails with EDEADLK rather than wait while range_lock_meets_program */

    bool claimed, held, announced;
    ListLink link;
    _Atomic unsigned ahead; /* older claims that overlap it */
    uint64_t refused_since, retry_at;
} RangeLock;

/* EAGAIN means that it has to be called again. Nothing wakes the caller for that. */
int range_lock_try(RangeLock *lock);

/* After EAGAIN: whether another try would ask the kernel. */
bool range_lock_is_due(const RangeLock *lock);

/* Makes progress while it waits. */
int range_lock_wait(RangeLock *lock);

/* Follows either of those, also after a failure. */
void range_lock_end(RangeLock *lock);

/* Whether a lock that is not the library's covers the range: one without an end, or a traditional one of this
 * process. The program may hold that until its write has returned. */
bool range_lock_meets_program(const RangeLock *lock);

/* The kernel's locks by themselves, which do not keep threads apart. `type` is as for fcntl. The second is
 * false if another descriptor's lock is in the way, or the kernel does not tell. */
int range_lock_set(int descriptor, FileRange range, short type);
bool range_lock_is_free(int descriptor, FileRange range, short type);
