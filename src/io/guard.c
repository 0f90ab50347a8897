/* The choice between sieving, locking and the veto. */
#include "src/io/guard.h"

#include <errno.h>
#include <fcntl.h>

bool guard_wants_sieve(const File *file, const View *view, const Info *info)
{
    Hints hints = {.write.sieve = file->hints.write.sieve, .write.sieve_size = file->hints.write.sieve_size};
    hints_take(&hints, info);
    const Sieve sieve = sieve_for_writes(&hints, hints.write.sieve_size);
    return !(file->amode & MPI_MODE_RDONLY) && view_has_pieces_below(view, sieve.piece + 1);
}

static bool would_sieve(const File *file, Sieve sieve, const Pieces *pieces)
{
    return file->sieving && sieve_joins_any(sieve, pieces);
}

static int write_pieces(File *file, Sieve sieve, Pieces *pieces, int64_t *moved)
{
    const int number = sieve_write(sieve, file->descriptor, pieces, moved);
    file_note_written(file);
    return number;
}

int guard_write_locked(File *file, Sieve sieve, Pieces *pieces, int64_t *moved)
{
    const bool sieves = would_sieve(file, sieve, pieces) && !veto_found(file->descriptor);
    return write_pieces(file, sieves ? sieve : (Sieve){0}, pieces, moved);
}

/* Under a veto the lock becomes a read lock. Otherwise a run of such writes would keep that veto from coming
 * into force, and its writer out of the range. */
static int write_under_own_lock(File *file, const RangeLock *lock, Sieve sieve, Pieces *pieces,
                                int64_t *moved)
{
    const bool wanted = lock->held && lock->writing && would_sieve(file, sieve, pieces);
    const bool vetoed = wanted && veto_found(file->descriptor);
    if (vetoed)
        range_lock_set(file->descriptor, lock->range, F_RDLCK);
    return write_pieces(file, wanted && !vetoed ? sieve : (Sieve){0}, pieces, moved);
}

/* Returns whether the write could do without a lock. */
static bool write_unlocked(File *file, Pieces *pieces, int64_t *moved, int *number)
{
    if (file->sieving)
        return false;
    const bool exposed = file->has_locks && !(file->amode & MPI_MODE_UNIQUE_OPEN);
    if (exposed && !(file->readable && veto_enter(&file->veto, file->descriptor, file->system.contended)))
        return false;
    *number = write_pieces(file, (Sieve){0}, pieces, moved);
    if (exposed)
        veto_leave(&file->veto);
    return true;
}

bool guard_try_write(File *file, RangeLock *lock, Sieve sieve, Pieces *pieces, int64_t *moved, int *number)
{
    if (!lock->claims) {
        if (write_unlocked(file, pieces, moved, number))
            return true;
        /* A descriptor that cannot read gets no read lock. */
        *lock = (RangeLock){&file->claims, file->descriptor, pieces->range,
                            .writing = !file->readable || would_sieve(file, sieve, pieces), .yields = true};
    } else if (range_lock_is_due(lock) && write_unlocked(file, pieces, moved, number)) {
        /* Trying the veto again also keeps it from ending while this write waits. */
        range_lock_end(lock);
        *lock = (RangeLock){0};
        return true;
    }
    const int refusal = range_lock_try(lock);
    if (refusal == EAGAIN)
        return false;
    int64_t written = 0;
    *number = write_under_own_lock(file, lock, sieve, pieces, &written);
    /* The program's own lock keeps sieves out too. If it has ended meanwhile, one may have got in. */
    const bool safe = refusal != EDEADLK || *number || range_lock_meets_program(lock);
    range_lock_end(lock);
    *lock = (RangeLock){0};
    *moved += safe ? written : 0;
    return safe;
}
