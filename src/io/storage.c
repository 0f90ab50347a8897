/* System calls on files, carried through to their end, and the error classes of their failures. */
#include "src/io/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static int class_of_errno(int number)
{
    switch (number) {
    case ENOENT:
        return MPI_ERR_NO_SUCH_FILE;
    case EEXIST:
        return MPI_ERR_FILE_EXISTS;
    case EACCES:
    case EPERM:
        return MPI_ERR_ACCESS;
    case EROFS:
        return MPI_ERR_READ_ONLY;
    case ENOSPC:
    case EFBIG:
        return MPI_ERR_NO_SPACE;
    case EDQUOT:
        return MPI_ERR_QUOTA;
    case EBUSY:
    case ETXTBSY:
        return MPI_ERR_FILE_IN_USE;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
    case ESPIPE:
        return MPI_ERR_BAD_FILE;
    case ENOMEM:
        return MPI_ERR_NO_MEM;
    default:
        return MPI_ERR_IO;
    }
}

int storage_error(int number, const char *verb, const char *name)
{
    enum { NAME_SHOWN = 200 }; /* leaves room in the message for the cause */
    if (number == 0)
        return MPI_SUCCESS;
    char cause[128];
    const size_t hidden = strlen(name) - size_min(strlen(name), NAME_SHOWN);
    return error_new(class_of_errno(number), "cannot %s '%s%s': %s", verb, hidden ? "..." : "", name + hidden,
                     strerror_r(number, cause, sizeof cause));
}

const char *storage_path(const char *name)
{
    static const char *const prefixes[] = {"ufs:", "nfs:", "lustre:", "gpfs:"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return name + strlen(prefixes[i]);
    return name;
}

bool storage_is_nfs(const char *name, int descriptor)
{
    struct statfs about;
    return strncmp(name, "nfs:", 4) == 0 ||
           (TEMP_FAILURE_RETRY(fstatfs(descriptor, &about)) == 0 && about.f_type == NFS_SUPER_MAGIC);
}

int storage_flags(int amode)
{
    if (amode & MPI_MODE_RDONLY)
        return O_RDONLY;
    return amode & MPI_MODE_WRONLY ? O_WRONLY : O_RDWR;
}

int storage_open(const char *path, int flags, int permissions, int *descriptor)
{
    /* open() would take a directory for reading, and would wait for the other end of a pipe. */
    struct stat about;
    if (stat(path, &about) == 0) {
        if (S_ISDIR(about.st_mode))
            return EISDIR;
        if (S_ISFIFO(about.st_mode) || S_ISSOCK(about.st_mode))
            return ESPIPE;
    }
    *descriptor = (int)TEMP_FAILURE_RETRY(open(path, flags | O_CLOEXEC | O_NOCTTY, permissions));
    return *descriptor < 0 ? errno : 0;
}

int storage_read(int descriptor, void *data, int64_t size, int64_t offset, int64_t *moved)
{
    for (int64_t done = 0; done < size;) {
        const ssize_t got =
            TEMP_FAILURE_RETRY(pread(descriptor, (char *)data + done, size - done, offset + done));
        if (got <= 0)
            return got < 0 ? errno : 0;
        done += got;
        *moved += got;
    }
    return 0;
}

int storage_write(int descriptor, const void *data, int64_t size, int64_t offset, int64_t *moved)
{
    /* A short write tells no cause. The one after it does. */
    for (int64_t done = 0; done < size;) {
        const ssize_t put =
            TEMP_FAILURE_RETRY(pwrite(descriptor, (const char *)data + done, size - done, offset + done));
        if (put <= 0)
            return put < 0 ? errno : EIO;
        done += put;
        *moved += put;
    }
    return 0;
}

int storage_size(int descriptor, int64_t *size)
{
    *size = lseek(descriptor, 0, SEEK_END); /* unlike fstat, also right for a block device */
    return *size < 0 ? errno : 0;
}

int storage_sync(int descriptor)
{
    /* EINVAL is the answer of a device that holds nothing back. */
    return TEMP_FAILURE_RETRY(fdatasync(descriptor)) == 0 || errno == EINVAL ? 0 : errno;
}

static int set_lock(const StorageLock *lock, int command, short type)
{
    struct flock range = {.l_type = type,
                          .l_whence = SEEK_SET,
                          .l_start = lock->range.low,
                          .l_len = lock->range.high - lock->range.low};
    return TEMP_FAILURE_RETRY(fcntl(lock->holder, command, &range)) == 0 ? 0 : errno;
}

/* The kernel's locks belong to an open file description, so each holder opens one of its own. */
int storage_lock(int descriptor, FileRange range, bool writing, bool among_threads, StorageLock *lock)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    lock->range = range;
    lock->holder =
        (int)TEMP_FAILURE_RETRY(open(path, (writing ? O_WRONLY : O_RDONLY) | O_CLOEXEC | O_NOCTTY));
    /* A file that was created with the mode 0444, say, can be written but not opened again. */
    if (lock->holder < 0 && !among_threads)
        lock->holder = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (lock->holder < 0)
        return errno;
    const int number = set_lock(lock, F_OFD_SETLKW, writing ? F_WRLCK : F_RDLCK);
    if (number) {
        close(lock->holder);
        lock->holder = -1;
    }
    return number;
}

void storage_unlock(const StorageLock *lock)
{
    if (lock->holder < 0)
        return;
    /* Closing is not enough: a child that was forked meanwhile shares the description. */
    set_lock(lock, F_OFD_SETLK, F_UNLCK);
    close(lock->holder);
}
