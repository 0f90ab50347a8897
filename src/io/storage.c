/* System calls on files, carried through to their end, and the error classes of their failures. */
#include "src/io/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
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

int storage_flags(int amode)
{
    if (amode & MPI_MODE_RDONLY)
        return O_RDONLY;
    return amode & MPI_MODE_WRONLY ? O_WRONLY : O_RDWR;
}

static int open_as(const char *path, int flags, int permissions, int *descriptor)
{
    *descriptor = (int)TEMP_FAILURE_RETRY(open(path, flags | O_CLOEXEC | O_NOCTTY, permissions));
    return *descriptor < 0 ? errno : 0;
}

int storage_open(const char *path, int flags, int permissions, int *descriptor)
{
    /* open() would take a directory for reading, and would wait for the other end of a pipe. */
    struct stat about;
    const mode_t type = stat(path, &about) == 0 ? about.st_mode : S_IFREG;
    if (S_ISDIR(type))
        return EISDIR;
    if (S_ISFIFO(type) || S_ISSOCK(type))
        return ESPIPE;
    if (S_ISREG(type) && (flags & O_ACCMODE) == O_WRONLY &&
        open_as(path, (flags & ~O_ACCMODE) | O_RDWR, permissions, descriptor) == 0)
        return 0;
    return open_as(path, flags, permissions, descriptor);
}

bool storage_is_readable(int descriptor)
{
    return (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_WRONLY;
}

int storage_admit_owner(const char *path, int flags, int descriptor)
{
    struct stat about;
    const int needed = flags == O_WRONLY ? W_OK : R_OK | W_OK;
    if (faccessat(AT_FDCWD, path, needed, AT_EACCESS) == 0 || errno != EACCES ||
        fstat(descriptor, &about) != 0)
        return -1;
    const mode_t mode = about.st_mode & ALLPERMS;
    return fchmod(descriptor, mode | S_IRUSR | S_IWUSR) == 0 ? (int)mode : -1;
}

int storage_restore_mode(int descriptor, int mode)
{
    return mode < 0 || fchmod(descriptor, (mode_t)mode) == 0 ? 0 : errno;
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

int storage_write(int descriptor, const void *data, int64_t size, int64_t offset, int64_t size_limit,
                  int64_t *moved)
{
    /* A short write tells no cause. The one after it does. */
    for (int64_t done = 0; done < size;) {
        if (offset + done >= size_limit)
            return EFBIG;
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

int64_t storage_size_limit(int descriptor)
{
    struct rlimit limit;
    struct stat about;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur > INT64_MAX ||
        fstat(descriptor, &about) != 0 || !S_ISREG(about.st_mode))
        return INT64_MAX;
    return (int64_t)limit.rlim_cur;
}

/* Also gives the present size. */
static int check_growth(int descriptor, int64_t size, int64_t *present)
{
    const int number = storage_size(descriptor, present);
    return !number && size > *present && size > storage_size_limit(descriptor) ? EFBIG : number;
}

int storage_truncate(int descriptor, int64_t size)
{
    int64_t present;
    const int number = check_growth(descriptor, size, &present);
    return number || TEMP_FAILURE_RETRY(ftruncate(descriptor, size)) == 0 ? number : errno;
}

static int allocate_range(int descriptor, int64_t low, int64_t high)
{
    int number = low < high ? EINTR : 0;
    while (number == EINTR)
        number = posix_fallocate(descriptor, low, high - low);
    return number;
}

int storage_allocate(int descriptor, int64_t size)
{
    int64_t present;
    int number = check_growth(descriptor, size, &present);
    if (!number)
        number = allocate_range(descriptor, 0, size);
    /* Where the file system cannot allocate, the C library reads the file to find its holes. Through a
     * descriptor that only writes, it can still fill what is past the end. */
    return number == EBADF ? allocate_range(descriptor, present, size) : number;
}
