/* The kernel's locks belong to the descriptor, which threads share, so one thread's unlock would also end
 * another's lock on the same bytes. Claims that overlap therefore take turns, in their order of arrival and
 * whether they read or write, and only a claim whose turn has come goes to the kernel.
 *
 * The kernel grants read locks while a writer waits. So a writer that is refused announces itself with a lock
 * on the image of its range beyond RANGE_LOCK_FILE_END, and readers hold back while they see one. */
#include "src/io/range_lock.h"

#include "endpoints/base/clock.h"
#include "endpoints/progress/poll.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    PAUSE_DIVISOR = 8, /* of the time waited so far: on NFS each try is a request to the server */
    PAUSE_MOST_NANOSECONDS = 10000000,
    HOLD_BACK_MOST_NANOSECONDS = 1000000000 /* the writer may be waiting for a lock of the program's own */
};

static bool overlap(const RangeLock *one, const RangeLock *other)
{
    return one->range.low < other->range.high && other->range.low < one->range.high;
}

static void claim(RangeLock *lock)
{
    unsigned ahead = 0;
    lock_acquire(&lock->claims->lock, LOCK_LEAF);
    for (ListLink *link = lock->claims->claims.first; link; link = link->next)
        ahead += overlap(lock, CONTAINER_OF(link, RangeLock, link));
    atomic_store(&lock->ahead, ahead);
    list_push(&lock->claims->claims, &lock->link);
    lock_release(&lock->claims->lock);
    lock->claimed = true;
}

static void withdraw(RangeLock *lock)
{
    lock_acquire(&lock->claims->lock, LOCK_LEAF);
    for (ListLink *link = lock->claims->claims.first; link != &lock->link; link = link->next) {
        RangeLock *newer = CONTAINER_OF(link, RangeLock, link);
        if (overlap(lock, newer))
            atomic_fetch_sub(&newer->ahead, 1);
    }
    list_remove(&lock->link);
    lock_release(&lock->claims->lock);
    lock->claimed = false;
}

static struct flock describe(FileRange range, short type)
{
    return (struct flock){
        .l_type = type, .l_whence = SEEK_SET, .l_start = range.low, .l_len = range.high - range.low};
}

int range_lock_set(int descriptor, FileRange range, short type)
{
    struct flock request = describe(range, type);
    if (TEMP_FAILURE_RETRY(fcntl(descriptor, F_OFD_SETLK, &request)) == 0)
        return 0;
    return errno == EACCES ? EAGAIN : errno;
}

bool range_lock_is_free(int descriptor, FileRange range, short type)
{
    struct flock query = describe(range, type);
    return TEMP_FAILURE_RETRY(fcntl(descriptor, F_OFD_GETLK, &query)) == 0 && query.l_type == F_UNLCK;
}

static short type_of(const RangeLock *lock)
{
    return lock->writing ? F_WRLCK : F_RDLCK;
}

bool range_lock_meets_program(const RangeLock *lock)
{
    struct flock found = describe(lock->range, type_of(lock));
    if (fcntl(lock->descriptor, F_OFD_GETLK, &found) != 0 || found.l_type == F_UNLCK ||
        found.l_start > lock->range.low)
        return false;
    return found.l_len == 0 || (found.l_pid == getpid() && found.l_len >= lock->range.high - found.l_start);
}

static FileRange image_of(const RangeLock *lock)
{
    return (FileRange){lock->range.low + RANGE_LOCK_FILE_END, lock->range.high + RANGE_LOCK_FILE_END};
}

static bool has_image(const RangeLock *lock)
{
    return lock->favours_writers && lock->range.high <= RANGE_LOCK_FILE_END;
}

static bool holds_back(const RangeLock *lock, uint64_t waited)
{
    if (lock->writing || !has_image(lock) || waited > HOLD_BACK_MOST_NANOSECONDS)
        return false;
    struct flock query = describe(image_of(lock), F_RDLCK);
    return fcntl(lock->descriptor, F_OFD_GETLK, &query) == 0 && query.l_type != F_UNLCK;
}

bool range_lock_is_due(const RangeLock *lock)
{
    return atomic_load(&lock->ahead) == 0 && clock_nanoseconds() >= lock->retry_at;
}

int range_lock_try(RangeLock *lock)
{
    if (!lock->claims)
        return 0;
    if (!lock->claimed)
        claim(lock);
    const uint64_t now = clock_nanoseconds();
    if (atomic_load(&lock->ahead) > 0 || now < lock->retry_at)
        return EAGAIN;
    if (!lock->refused_since)
        lock->refused_since = now;
    const uint64_t waited = now - lock->refused_since;
    const int number =
        holds_back(lock, waited) ? EAGAIN : range_lock_set(lock->descriptor, lock->range, type_of(lock));
    lock->held = number == 0;
    lock->retry_at = now + size_min(waited / PAUSE_DIVISOR, PAUSE_MOST_NANOSECONDS);
    if (number == EAGAIN && lock->writing && !lock->announced && has_image(lock))
        lock->announced = range_lock_set(lock->descriptor, image_of(lock), F_WRLCK) == 0;
    return number == EAGAIN && lock->yields && range_lock_meets_program(lock) ? EDEADLK : number;
}

int range_lock_wait(RangeLock *lock)
{
    int number;
    while ((number = range_lock_try(lock)) == EAGAIN)
        progress_poll(TOPIC_NONE);
    return number;
}

void range_lock_end(RangeLock *lock)
{
    if (lock->announced)
        range_lock_set(lock->descriptor, image_of(lock), F_UNLCK);
    if (lock->held)
        range_lock_set(lock->descriptor, lock->range, F_UNLCK);
    if (lock->claimed)
        withdraw(lock);
}
