/* Moving and querying the individual and the shared file pointer. Both hold positions of the view. */
#include "src/io/file.h"

#include "src/core/call.h"

static int check_seek(const File *file, int whence)
{
    if (whence != MPI_SEEK_SET && whence != MPI_SEEK_CUR && whence != MPI_SEEK_END)
        return error_new(MPI_ERR_ARG, "whence is %d, which is not MPI_SEEK_SET, _CUR or _END", whence);
    return file_check_seekable(file);
}

/* Where a seek leads from `current`. */
static int find_target(File *file, MPI_Offset offset, int whence, int64_t current, int64_t *target)
{
    int64_t from = whence == MPI_SEEK_CUR ? current : 0, size = 0, etypes;
    if (whence == MPI_SEEK_END) {
        int error = file_size(file, &size);
        if (!error)
            error = view_end(&file->view, size, &from);
        if (error)
            return error;
    }
    if (__builtin_add_overflow(from / file->view.etype_size, offset, &etypes))
        return error_new(MPI_ERR_ARG, "offset is %lld, which leads past the largest file", (long long)offset);
    return view_position(&file->view, etypes, target);
}

static int seek(File *file, MPI_Offset offset, int whence)
{
    int error = check_seek(file, whence);
    int64_t current = atomic_load(&file->position), target = 0;
    while (!error) {
        error = find_target(file, offset, whence, current, &target);
        if (!error && atomic_compare_exchange_weak(&file->position, &current, target))
            break;
    }
    return error;
}

int PMPI_File_seek(MPI_File fh, MPI_Offset offset, int whence)
{
    File *file;
    const int error = file_check(fh, &file);
    return file_raise(file, error ? error : seek(file, offset, whence), __func__);
}
MPI_ALIAS(MPI_File_seek);

int PMPI_File_get_position(MPI_File fh, MPI_Offset *offset)
{
    File *file;
    int error = file_check_query(fh, &file, offset, "offset");
    if (!error)
        error = file_check_seekable(file);
    if (!error)
        *offset = atomic_load(&file->position) / file->view.etype_size;
    return file_raise(file, error, __func__);
}
MPI_ALIAS(MPI_File_get_position);

int file_set_shared_pointer(File *file, int64_t position, int error)
{
    if (!error && file->comm->rank == 0)
        error = shared_pointer_set(&file->shared, position);
    return file_agree(file->comm, error);
}

static int seek_shared(File *file, MPI_Offset offset, int whence)
{
    int error = file_agree_same(file->comm, check_seek(file, whence), "whence", whence);
    if (!error)
        error = file_agree_same(file->comm, MPI_SUCCESS, "offset", offset);
    if (error)
        return error;
    int64_t current = 0, target = 0;
    if (file->comm->rank == 0) {
        error = shared_pointer_add(&file->shared, 0, &current);
        if (!error)
            error = find_target(file, offset, whence, current, &target);
    }
    return file_set_shared_pointer(file, target, error);
}

int PMPI_File_seek_shared(MPI_File fh, MPI_Offset offset, int whence)
{
    File *file;
    const int error = file_enter_collective(fh, &file, __func__);
    return file_raise(file, error ? error : seek_shared(file, offset, whence), __func__);
}
MPI_ALIAS(MPI_File_seek_shared);

int PMPI_File_get_position_shared(MPI_File fh, MPI_Offset *offset)
{
    File *file;
    int64_t position;
    int error = file_check_query(fh, &file, offset, "offset");
    if (!error) {
        call_note(__func__, file_describe, file);
        progress_poll_in_passing();
        error = shared_pointer_add(&file->shared, 0, &position);
    }
    if (!error)
        *offset = position / file->view.etype_size;
    return file_raise(file, error, __func__);
}
MPI_ALIAS(MPI_File_get_position_shared);
