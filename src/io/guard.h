/* Every write goes through here, so that a sieved write, which writes back the holes that it has read, never
 * undoes another write. A write does one of these:
 *
 * - It sieves, under a write lock on its range.
 * - It touches only its own bytes, under a read lock, which keeps sieves out but not its like. The other
 *   writes of a handle that may sieve do this.
 * - It touches only its own bytes, under the veto of its process (veto.h), at no cost in system calls. The
 *   writes of all other handles do this.
 *
 * In atomic mode and on NFS, a write has a write lock anyway. Any thread may call these, and none waits. */
#pragma once

#include "src/io/file.h"
#include "src/io/sieve.h"

/* Whether this rank has reason to sieve its writes through a view. */
bool guard_wants_sieve(const File *file, const View *view, const Info *info);

/* For a caller that has the lock of file_lock_for. Returns an errno value, and adds to *moved. */
int guard_write_locked(File *file, Sieve sieve, Pieces *pieces, int64_t *moved);

/* The same where file_always_locks is false. It returns false, with nothing added to *moved, if it has to be
 * called again with the same lock and a new walk over the same pieces. The lock starts zeroed and ends so. */
bool guard_try_write(File *file, RangeLock *lock, Sieve sieve, Pieces *pieces, int64_t *moved, int *number);
