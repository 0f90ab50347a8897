/* On NFS, every system call that uses a file's data or size is made under a lock. Elsewhere only writes that
 * may sieve are. This program's functions stand in for the C library's: they play the file system's type, and
 * follow the locks.
 */
#include "tests/io/files.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#define VISIBLE __attribute__((visibility("default")))

enum { COUNT = 200 };

static bool mounted, refusing, name_cached_as_absent;
static _Thread_local bool watching;
static _Thread_local struct flock held = {.l_type = F_UNLCK};
static int locked_calls, unlocked_calls;

VISIBLE int fstatfs(int fildes, struct statfs *buf)
{
    const int result = (int)syscall(SYS_fstatfs, fildes, buf);
    buf->f_type = mounted ? NFS_SUPER_MAGIC : EXT4_SUPER_MAGIC;
    return result;
}

VISIBLE int fcntl(int fd, int cmd, ...)
{
    va_list arguments;
    va_start(arguments, cmd);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (cmd == F_OFD_SETLK && refusing) {
        errno = ENOLCK;
        return -1;
    }
    const int result = (int)syscall(SYS_fcntl, fd, cmd, argument);
    if (cmd == F_OFD_SETLK && result == 0)
        held = *(struct flock *)argument;
    return result;
}

VISIBLE int open(const char *file, int oflag, ...)
{
    va_list arguments;
    va_start(arguments, oflag);
    const mode_t mode = oflag & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    errno = EACCES;
    if (strcmp(file, "grown") == 0 && (oflag & O_ACCMODE) == O_RDWR)
        return -1;
    errno = ENOENT;
    if (name_cached_as_absent && strcmp(file, "new") == 0 && !(oflag & O_CREAT))
        return -1;
    return (int)syscall(SYS_openat, AT_FDCWD, file, oflag, mode);
}

static void note(int descriptor, bool writing, off_t offset, size_t size)
{
    struct stat about;
    if (!watching || fstat(descriptor, &about) != 0 || about.st_nlink == 0) /* shared memory has no name */
        return;
    const bool covered = offset >= held.l_start && offset + (off_t)size <= held.l_start + held.l_len;
    if (covered && (held.l_type == F_WRLCK || (held.l_type == F_RDLCK && !writing)))
        locked_calls++;
    else
        unlocked_calls++;
}

VISIBLE ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    note(fd, false, offset, nbytes);
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
}

VISIBLE ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    note(fd, true, offset, n);
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}

VISIBLE off_t lseek(int fd, off_t offset, int whence)
{
    note(fd, false, 0, 0);
    return syscall(SYS_lseek, fd, offset, whence);
}

VISIBLE int ftruncate(int fd, off_t length)
{
    note(fd, true, 0, length);
    return (int)syscall(SYS_ftruncate, fd, length);
}

/* As the C library's, on a server that cannot allocate: it has to read what the file has. */
VISIBLE int posix_fallocate(int fd, off_t offset, off_t len)
{
    char byte;
    const off_t size = lseek(fd, 0, SEEK_END);
    if (offset < size && pread(fd, &byte, 1, offset) < 0)
        return errno;
    return offset + len <= size || pwrite(fd, "", 1, offset + len - 1) == 1 ? 0 : errno;
}

static void use_in_every_way(const char *name, bool nfs)
{
    int values[COUNT], back[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = i * world_size + world_rank;
    MPI_File file = open_world(name, SCRATCH);
    set_hint(file, "cb_buffer_size", "500");
    locked_calls = unlocked_calls = 0;
    watching = true;
    OK(MPI_File_write_ordered(file, values, 3, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_read_at(file, 1, back, 3, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_set_size(file, 0));
    CHECK(nfs || locked_calls == 0);
    set_cyclic_view(file, MPI_INT, "native");
    OK(MPI_File_write_at(file, 0, values, COUNT, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_write_at_all(file, 0, values, COUNT, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_read_at_all(file, 0, back, COUNT, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(memcmp(values, back, sizeof back) == 0);
    OK(MPI_File_read_at(file, 0, back, COUNT, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(memcmp(values, back, sizeof back) == 0);
    CHECK_EQUAL(size_of(file), world_size * (MPI_Offset)sizeof values);
    OK(MPI_File_seek(file, 0, MPI_SEEK_END));
    OK(MPI_File_preallocate(file, 2 * world_size * (MPI_Offset)sizeof values));
    OK(MPI_File_write_all_begin(file, values, COUNT, MPI_INT));
    OK(MPI_File_write_all_end(file, values, MPI_STATUS_IGNORE));
    MPI_File reader = open_world(name, MPI_MODE_RDONLY | MPI_MODE_APPEND);
    CHECK_EQUAL(position_of(reader), size_of(file));
    OK(MPI_File_read_shared(reader, back, 1, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&reader));
    watching = false;
    CHECK_EQUAL(unlocked_calls == 0, nfs);
    CHECK(locked_calls > 0);
    CHECK_EQUAL(held.l_type, F_UNLCK);
    OK(MPI_File_close(&file));
}

static void without_its_lock_nothing_is_written(void)
{
    int values[COUNT] = {0};
    MPI_File file = open_world("nfs:refused", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE);
    set_cyclic_view(file, MPI_INT, "native");
    refusing = true;
    CHECK_ERROR(MPI_File_write(file, values, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_IO, "NFS");
    CHECK_ERROR(MPI_File_write_all(file, values, COUNT, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_IO, "locks");
    refusing = false;
    CHECK_EQUAL(size_of(file), 0);
    OK(MPI_File_close(&file));
}

static void a_file_that_cannot_be_read_can_be_preallocated(void)
{
    MPI_File file = open_world("grown", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE);
    OK(MPI_File_write_ordered(file, &world_rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_preallocate(file, 10000));
    CHECK_EQUAL(size_of(file), 10000);
    OK(MPI_File_close(&file));
}

static void a_new_file_is_found_by_clients_that_knew_it_absent(void)
{
    name_cached_as_absent = true;
    MPI_File file = open_world("new", SCRATCH | MPI_MODE_EXCL);
    name_cached_as_absent = false;
    OK(MPI_File_write_ordered(file, &world_rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQUAL(size_of(file), world_size * sizeof(int));
    OK(MPI_File_close(&file));
}

int main(void)
{
    files_start(MPI_THREAD_SINGLE);
    use_in_every_way("local", false);
    use_in_every_way("nfs:named", true);
    use_in_every_way("NFS:named", true);
    without_its_lock_nothing_is_written();
    mounted = world_rank == 1;
    use_in_every_way("mounted in one rank", true);
    mounted = true;
    use_in_every_way("mounted", true);
    a_file_that_cannot_be_read_can_be_preallocated();
    a_new_file_is_found_by_clients_that_knew_it_absent();
    return files_finish();
}
