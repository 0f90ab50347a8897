/* Opening, closing and deleting files. An open succeeds in all ranks or in none. */
#include "src/io/file.h"

#include "endpoints/base/memory.h"
#include "src/coll/coll.h"
#include "src/coll/state.h"
#include "src/core/call.h"
#include "src/core/request.h"
#include "src/core/runtime.h"
#include "src/core/settings.h"
#include "src/dynamic/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    MODES_OF_ACCESS = MPI_MODE_RDONLY | MPI_MODE_RDWR | MPI_MODE_WRONLY,
    MODES_OF_FILES = MODES_OF_ACCESS | MPI_MODE_APPEND | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE |
                     MPI_MODE_EXCL | MPI_MODE_SEQUENTIAL | MPI_MODE_UNIQUE_OPEN
};

static int check_amode(int amode)
{
    const char *fault = NULL;
    if (amode & ~MODES_OF_FILES)
        fault = "has bits that are no mode of a file";
    else if (__builtin_popcount(amode & MODES_OF_ACCESS) != 1)
        fault = "needs exactly one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY";
    else if ((amode & MPI_MODE_RDONLY) && (amode & (MPI_MODE_CREATE | MPI_MODE_EXCL)))
        fault = "joins MPI_MODE_RDONLY to MPI_MODE_CREATE or MPI_MODE_EXCL";
    else if ((amode & MPI_MODE_RDWR) && (amode & MPI_MODE_SEQUENTIAL))
        fault = "joins MPI_MODE_RDWR to MPI_MODE_SEQUENTIAL";
    return fault ? error_new(MPI_ERR_AMODE, "amode is %d, which %s", amode, fault) : MPI_SUCCESS;
}

static int check_name(const char *name)
{
    if (!name || !*name)
        return error_new(MPI_ERR_BAD_FILE, "filename is %s", name ? "empty" : "NULL");
    return MPI_SUCCESS;
}

/* Ignoring a mistyped value would give the file more readers than were meant. */
static int read_permissions(const Info *info, int *permissions)
{
    char text[MPI_MAX_INFO_VAL + 1], *end;
    *permissions = 0666;
    if (!info_get(info, "file_perm", text, sizeof text))
        return MPI_SUCCESS;
    const long value = strtol(text, &end, 8);
    if (end == text || end[strspn(end, " \t\r\n")] || value < 0 || value > 07777)
        return error_new(MPI_ERR_INFO_VALUE, "file_perm is '%.64s', which is not an octal mode such as 0644",
                         text);
    *permissions = (int)value;
    return MPI_SUCCESS;
}

static void file_destroy(Object *object)
{
    File *file = (File *)object;
    errhandler_slot_clear(&file->errhandler);
    free(file->name);
    free(file);
}

/* Gives up all but what a request needs in order to raise an error. */
static void file_abandon(File *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    if (file->directory >= 0)
        close(file->directory);
    view_clear(&file->view);
    connection_close(file->comm);
    file->comm = NULL;
    object_release(&file->object);
}

static int file_new(const char *name, int amode, const Info *info, File **result)
{
    File *file = memory_lines(sizeof *file);
    char *copy = memory_copy_text(name);
    if (!file || !copy) {
        free(file);
        free(copy);
        return error_no_memory();
    }
    object_init(&file->object, OBJECT_FILE, file_destroy);
    file->name = copy;
    file->descriptor = file->directory = -1;
    file->amode = amode;
    file->view = view_default();
    file->split = MPI_REQUEST_NULL;
    hints_init(&file->hints);
    hints_take(&file->hints, info);
    file_inherit_errhandler(file);
    *result = file;
    return MPI_SUCCESS;
}

/* Rank 0's part. Returns an errno value. */
static int open_first(File *file, int permissions, Striping hinted)
{
    const char *path = file_system_path(file->name);
    int flags = storage_flags(file->amode);
    if (file->amode & MPI_MODE_CREATE)
        flags |= O_CREAT | (file->amode & MPI_MODE_EXCL ? O_EXCL : 0);
    const bool stripes = (flags & O_CREAT) && (hinted.unit > 0 || hinted.count > 0);
    if (stripes)
        flags |= LUSTRE_OPEN_WITHOUT_LAYOUT;
    /* The program may change its directory before it closes the file. */
    if ((file->amode & MPI_MODE_DELETE_ON_CLOSE) && path[0] != '/') {
        file->directory = open(".", O_PATH | O_CLOEXEC);
        if (file->directory < 0)
            return errno;
    }
    const int number = storage_open(path, flags, permissions, &file->descriptor);
    if (!number)
        file->system = file_system_examine(file->name, file->descriptor, hinted, stripes);
    return number;
}

/* The other ranks' part. An NFS client goes on believing that a name is absent, unless it is told to create
 * it. */
static int open_later(File *file, int permissions)
{
    const char *path = file_system_path(file->name);
    const int flags = storage_flags(file->amode), number = storage_open(path, flags, 0, &file->descriptor);
    if (number != ENOENT || !file->system.nfs || !(file->amode & MPI_MODE_CREATE))
        return number;
    return storage_open(path, flags | O_CREAT, permissions, &file->descriptor);
}

/* What a rank finds out for itself once the file is open. */
static int examine_locally(File *file)
{
    file->system.nfs = file->system.nfs || file_system_is_nfs(file->name, file->descriptor);
    if (!(file->amode & MPI_MODE_RDONLY)) {
        file->readable = storage_is_readable(file->descriptor);
        file->has_locks = file_system_has_locks(file->descriptor);
    }
    const CollState *state = coll_state(file->comm);
    if (!state)
        return error_no_memory();
    file->placement = &state->placement;
    return MPI_SUCCESS;
}

/* Collective. `number` is the errno value of rank 0's open. */
static int follow_first(File *file, int permissions, int number)
{
    struct {
        int64_t number;
        FileSystem system;
    } first = {number, file->system};
    const int failure = coll_bcast_bytes(file->comm, &first, sizeof first, 0);
    if (failure)
        return failure;
    number = (int)first.number;
    file->system = first.system;
    if (number == 0 && file->comm->rank != 0)
        number = open_later(file, permissions);
    const int error = number ? storage_error(number, "open", file->name) : examine_locally(file);
    return file_agree_any(file->comm, error, &file->system.nfs, 1);
}

/* One rank creates the file, so that MPI_MODE_EXCL means something and the file server sees one creation. */
static int open_everywhere(File *file, int permissions, Striping hinted)
{
    const int number = file->comm->rank == 0 ? open_first(file, permissions, hinted) : 0;
    if (!(file->amode & MPI_MODE_CREATE) || file->comm->size == 1)
        return follow_first(file, permissions, number);
    const int mode = file->descriptor < 0 ? -1
                                          : storage_admit_owner(file_system_path(file->name),
                                                                storage_flags(file->amode), file->descriptor);
    const int error = follow_first(file, permissions, number);
    const int restored = storage_restore_mode(file->descriptor, mode);
    return error ? error : file_agree(file->comm, storage_error(restored, "set the mode of", file->name));
}

/* Collective. Moves all pointers to the end of the file, as rank 0 finds it. */
static int start_at_end(File *file)
{
    int64_t size = 0;
    const int error = file->comm->rank == 0 ? file_size(file, &size) : MPI_SUCCESS;
    const int failure = coll_bcast_bytes(file->comm, &size, sizeof size, 0);
    file->position = size;
    return file_set_shared_pointer(file, size, error ? error : failure);
}

static int file_open(Comm *comm, const char *name, int amode, MPI_Info info_handle, MPI_File *handle)
{
    File *file = NULL;
    Info *info = NULL;
    int permissions = 0;
    int own = handle ? check_name(name) : error_null("fh");
    if (!own)
        own = check_amode(amode);
    if (!own)
        own = info_check(info_handle, &info);
    if (!own)
        own = read_permissions(info, &permissions);
    if (!own)
        own = file_new(name, amode, info, &file);
    int error = file_agree_same(comm, own, "amode", amode);
    if (own)
        return own;
    if (!error)
        error = comm_dup(comm, &file->comm);
    if (!error)
        error = open_everywhere(file, permissions, hints_striping(info));
    if (!error)
        error = shared_pointer_open(&file->shared, file->comm);
    if (!error && (amode & MPI_MODE_APPEND))
        error = start_at_end(file);
    if (error) {
        shared_pointer_close(&file->shared);
        file_abandon(file);
        return error;
    }
    *handle = (MPI_File)file;
    return MPI_SUCCESS;
}

int PMPI_File_open(MPI_Comm comm, const char *filename, int amode, MPI_Info info, MPI_File *fh)
{
    PIN_UNTIL_RETURN(comm, info);
    Comm *found;
    if (fh)
        *fh = MPI_FILE_NULL;
    int error = comm_check_intra(comm, &found);
    if (!error) {
        call_note(__func__, comm_describe_collective, found);
        comm_mark_call(found, __func__);
        progress_poll_in_passing(); /* a program may try until another process has made the file */
        error = file_open(found, filename, amode, info, fh);
    }
    return file_raise(NULL, error, __func__);
}
MPI_ALIAS(MPI_File_open);

static int delete_closed(const File *file)
{
    /* Several handles may have been told to delete the same file. */
    int number = 0;
    if (file->comm->rank == 0 && unlinkat(file->directory, file_system_path(file->name), 0) != 0 &&
        errno != ENOENT)
        number = errno;
    return file_agree(file->comm, storage_error(number, "delete", file->name));
}

/* Goes through every step whatever fails, and returns the first error. */
static int file_close(File *file)
{
    enum { CLOSE_SYNC_ON };
    const bool deleting = file->amode & MPI_MODE_DELETE_ON_CLOSE;
    int error = MPI_SUCCESS;
    if (file->split != MPI_REQUEST_NULL) {
        request_wait(&file->split, MPI_STATUS_IGNORE);
        error = error_new(MPI_ERR_IO, "a split collective on '%s' was begun and not ended", file->name);
    }
    const int flushed = !deleting && setting_io_close_sync == CLOSE_SYNC_ON ? file_flush(file) : MPI_SUCCESS;
    error = file_take_unreported(file, flushed ? flushed : error);
    veto_lift(&file->veto);
    /* A network file system may report a lost write only now. */
    if (close(file->descriptor) != 0 && errno != EINTR && !error)
        error = storage_error(errno, "close", file->name);
    file->descriptor = -1;
    error = file_agree(file->comm, error);
    const int freed = shared_pointer_close(&file->shared);
    const int deleted = deleting ? delete_closed(file) : MPI_SUCCESS;
    if (!error)
        error = deleted ? deleted : freed;
    return error;
}

int PMPI_File_close(MPI_File *fh)
{
    File *file = NULL;
    int error = fh ? file_enter_collective(*fh, &file, __func__) : error_null("fh");
    if (error)
        return file_raise(file, error, __func__);
    error = file_raise(file, file_close(file), __func__);
    file_abandon(file);
    *fh = MPI_FILE_NULL;
    return error;
}
MPI_ALIAS(MPI_File_close);

int PMPI_File_delete(const char *filename, MPI_Info info)
{
    Info *hints;
    int error = runtime_check();
    if (!error)
        error = check_name(filename);
    if (!error)
        error = info_check(info, &hints);
    if (!error) {
        error =
            unlink(file_system_path(filename)) == 0 ? MPI_SUCCESS : storage_error(errno, "delete", filename);
        progress_poll_in_passing();
    }
    return file_raise(NULL, error, __func__);
}
MPI_ALIAS(MPI_File_delete);
