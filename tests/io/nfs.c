/* On NFS, every system call that uses a file's data or size is made under a lock, and elsewhere none is. This
 * program's functions stand in for the C library's: they play the file system's type, and follow the locks.
 */
#include "tests/io/files.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#define VISIBLE __attribute__((visibility("default")))

enum { COUNT = 200 };

static bool mounted, refusing;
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
    if (cmd == F_OFD_SETLKW && refusing) {
        errno = ENOLCK;
        return -1;
    }
    if (cmd == F_OFD_SETLKW || cmd == F_OFD_SETLK)
        held = *(struct flock *)argument;
    return (int)syscall(SYS_fcntl, fd, cmd, argument);
}

static void note(bool writing, off_t offset, size_t size)
{
    if (!watching)
        return;
    const bool covered = offset >= held.l_start && offset + (off_t)size <= held.l_start + held.l_len;
    if (covered && (held.l_type == F_WRLCK || (held.l_type == F_RDLCK && !writing)))
        locked_calls++;
    else
        unlocked_calls++;
}

VISIBLE ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    note(false, offset, nbytes);
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
}

VISIBLE ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    note(true, offset, n);
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}

VISIBLE off_t lseek(int fd, off_t offset, int whence)
{
    note(false, 0, 0);
    return syscall(SYS_lseek, fd, offset, whence);
}

VISIBLE int ftruncate(int fd, off_t length)
{
    note(true, 0, length);
    return (int)syscall(SYS_ftruncate, fd, length);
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
    set_cyclic_view(file, MPI_INT, "native");
    OK(MPI_File_write_at(file, 0, values, COUNT, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_write_at_all(file, 0, values, COUNT, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_read_at_all(file, 0, back, COUNT, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(memcmp(values, back, sizeof back) == 0);
    OK(MPI_File_read_at(file, 0, back, COUNT, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(memcmp(values, back, sizeof back) == 0);
    CHECK_EQUAL(size_of(file), world_size * (MPI_Offset)sizeof values);
    OK(MPI_File_seek(file, 0, MPI_SEEK_END));
    watching = false;
    CHECK_EQUAL(nfs ? unlocked_calls : locked_calls, 0);
    CHECK(locked_calls + unlocked_calls > COUNT);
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

int main(void)
{
    files_start(MPI_THREAD_SINGLE);
    use_in_every_way("local", false);
    use_in_every_way("nfs:named", true);
    without_its_lock_nothing_is_written();
    mounted = true;
    use_in_every_way("mounted", true);
    return files_finish();
}
