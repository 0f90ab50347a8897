/* Views: their checks, the way between positions and offsets, and the calls that set and query them. */
#include "src/io/view.h"

#include "src/coll/coll.h"
#include "src/io/guard.h"

View view_default(void)
{
    Datatype *byte = datatype_predefined(MPI_BYTE);
    return (View){0, byte, byte, &representation_native, byte, 1, true};
}

void view_clear(View *view)
{
    object_release(&view->etype->object);
    object_release(&view->filetype->object);
    object_release(&view->tile->object);
    *view = view_default();
}

int view_check_reach(const View *view, int64_t position, int64_t size)
{
    const Datatype *tile = view->tile;
    const __int128 tiles = tile->size ? ((__int128)position + size) / tile->size : 0;
    const __int128 end = view->displacement + tiles * tile->extent + tile->true_lb + tile->true_extent;
    if (position < 0 || size > INT64_MAX - position || end > INT64_MAX)
        return error_new(MPI_ERR_ARG, "%lld bytes at offset %lld of the view reach past the largest file",
                         (long long)size, (long long)(position / view->etype_size));
    return MPI_SUCCESS;
}

int view_position(const View *view, MPI_Offset etypes, int64_t *position)
{
    if (etypes < 0)
        return error_new(MPI_ERR_ARG, "the offset is %lld, which is negative", (long long)etypes);
    if (__builtin_mul_overflow(etypes, view->etype_size, position))
        return error_new(MPI_ERR_ARG, "the offset is %lld, which is past the largest file",
                         (long long)etypes);
    return view_check_reach(view, *position, 0);
}

int64_t view_mean_piece(const View *view)
{
    const int64_t runs = datatype_run_count(view->tile);
    return runs > 0 && view->tile->size > runs ? view->tile->size / runs : 1;
}

bool view_has_pieces_below(const View *view, int64_t size)
{
    return !view->tile->dense && view->tile->size > 0 && view_mean_piece(view) < size;
}

int64_t view_offset(const View *view, int64_t position)
{
    return view->displacement + (view->tile->size ? datatype_displacement(view->tile, position) : 0);
}

FileRange view_range(const View *view, int64_t position, int64_t size)
{
    const int64_t last = position + size - 1;
    if (view->ascending)
        return (FileRange){view_offset(view, position), view_offset(view, last) + 1};
    const Datatype *tile = view->tile;
    const int64_t start = view->displacement + tile->true_lb;
    return (FileRange){start + position / tile->size * tile->extent,
                       start + last / tile->size * tile->extent + tile->true_extent};
}

int64_t view_search(const View *view, int64_t first, int64_t last, int64_t offset)
{
    while (first < last) {
        const int64_t middle = first + (last - first) / 2;
        if (view_offset(view, middle) < offset)
            first = middle + 1;
        else
            last = middle;
    }
    return first;
}

int view_end(const View *view, int64_t file_size, int64_t *position)
{
    const Datatype *tile = view->tile;
    const int64_t covered = file_size - view->displacement - tile->true_lb;
    *position = 0;
    if (tile->size == 0 || covered <= 0)
        return MPI_SUCCESS;
    int64_t last;
    if (__builtin_mul_overflow((covered - 1) / tile->extent + 1, tile->size, &last))
        last = INT64_MAX;
    const int error = view_check_reach(view, last, 0);
    if (!error)
        *position = (int64_t)size_round_up(view_search(view, 0, last, file_size), view->etype_size);
    return error;
}

static bool starts_never_fall(const Datatype *type)
{
    RunCursor cursor;
    int64_t previous = type->true_lb;
    datatype_runs_start(&cursor, type, 0, type->size);
    for (Run run; datatype_runs_next(&cursor, &run); previous = run.displacement)
        if (run.displacement < previous)
            return false;
    return true;
}

/* The class is the one that programs have come to expect of other libraries. */
static int check_displacements(const Datatype *type, const char *argument, bool writable)
{
    if (type->size == 0)
        return MPI_SUCCESS;
    if (type->true_lb < 0)
        return error_new(MPI_ERR_IO, "%s has the negative displacement %lld", argument,
                         (long long)type->true_lb);
    if (!datatype_ascending(type) && !starts_never_fall(type))
        return error_new(MPI_ERR_IO, "the displacements of %s decrease", argument);
    if (writable && !datatype_ascending(type))
        return error_new(MPI_ERR_IO, "%s overlaps itself, and the file is open for writing", argument);
    return MPI_SUCCESS;
}

static int check_tile(const Datatype *tile, const Datatype *etype, bool writable)
{
    if (etype->size == 0)
        return error_new(MPI_ERR_TYPE, "etype has no data");
    if (tile->size % etype->size != 0)
        return error_new(MPI_ERR_TYPE, "filetype has %lld bytes, which is no multiple of the %lld of etype",
                         (long long)tile->size, (long long)etype->size);
    if (tile->size > 0 && tile->extent <= 0)
        return error_new(MPI_ERR_TYPE, "filetype has the extent %lld, so it cannot tile a file",
                         (long long)tile->extent);
    const int error = check_displacements(etype, "etype", writable);
    return error ? error : check_displacements(tile, "filetype", writable);
}

/* Fills in the types of a default view that has its representation. The caller clears it after an error. */
static int view_take_types(View *view, MPI_Datatype etype_handle, MPI_Datatype filetype_handle, bool writable)
{
    Datatype *etype, *filetype, *tile, *stored_etype;
    int error = datatype_check_committed(etype_handle, "etype", &etype);
    if (!error)
        error = datatype_check_committed(filetype_handle, "filetype", &filetype);
    if (!error)
        error = representation_type(view->representation, filetype, &tile);
    if (error)
        return error;
    object_retain(&etype->object);
    object_retain(&filetype->object);
    view->etype = etype;
    view->filetype = filetype;
    view->tile = tile;
    view->ascending = datatype_ascending(tile) && tile->true_extent <= tile->extent;

    error = representation_type(view->representation, etype, &stored_etype);
    if (error)
        return error;
    view->etype_size = stored_etype->size;
    error = check_tile(tile, stored_etype, writable);
    object_release(&stored_etype->object);
    return error;
}

/* Collective for a sequential file, whose view starts where the shared pointer stands. */
static int find_displacement(File *file, MPI_Offset disp, int64_t *displacement)
{
    *displacement = disp;
    if (!(file->amode & MPI_MODE_SEQUENTIAL))
        return disp >= 0 ? MPI_SUCCESS
                         : error_new(MPI_ERR_ARG,
                                     "disp is %lld; it may not be negative, nor MPI_DISPLACEMENT_CURRENT "
                                     "without MPI_MODE_SEQUENTIAL",
                                     (long long)disp);
    int64_t position = 0;
    int error = coll_barrier(file->comm);
    if (!error && disp != MPI_DISPLACEMENT_CURRENT)
        error =
            error_new(MPI_ERR_ARG, "disp is %lld, but a sequential file takes only MPI_DISPLACEMENT_CURRENT",
                      (long long)disp);
    if (!error)
        error = shared_pointer_add(&file->shared, 0, &position);
    if (!error)
        error = view_check_reach(&file->view, position, 0);
    if (!error)
        *displacement = view_offset(&file->view, position);
    return error;
}

/* Collective. Resets the shared pointer, and makes *sieving whether any rank wants to sieve and all can.
 *
 * Libraries such as HDF5 set a view for every access, so this usually takes only one reduction. */
static int agree_on_view(File *file, int error, bool *sieving)
{
    enum { MOVED, SIEVING, UNABLE, VETOING, FLAGS };
    bool any[FLAGS] = {[MOVED] = atomic_load(&file->shared.moved),
                       [SIEVING] = *sieving,
                       [UNABLE] = !file->has_locks || !file->readable,
                       [VETOING] = atomic_load(&file->veto.state) != VETO_NONE};
    error = file_agree_any(file->comm, error, any, FLAGS);
    if (error)
        return error;
    *sieving = any[SIEVING] && !any[UNABLE];
    if (*sieving)
        veto_lift(&file->veto);
    if (any[MOVED])
        return file_set_shared_pointer(file, 0, MPI_SUCCESS);
    /* No rank is to find a veto that another has yet to lift. */
    return *sieving && any[VETOING] ? coll_barrier(file->comm) : MPI_SUCCESS;
}

static int set_view(File *file, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype,
                    const char *datarep, MPI_Info info_handle)
{
    View view = view_default();
    const Representation *representation = &representation_native;
    Info *info = NULL;
    int error = find_displacement(file, disp, &view.displacement);
    if (!error)
        error = info_check(info_handle, &info);
    if (!error)
        error = representation_find(datarep, &representation);
    if (!error) {
        view.representation = representation;
        error = view_take_types(&view, etype, filetype, !(file->amode & MPI_MODE_RDONLY));
    }
    if (!error)
        error = view_check_reach(&view, 0, 0);
    bool sieving = !error && guard_wants_sieve(file, &view, info);
    error = agree_on_view(file, error, &sieving);
    if (error) {
        view_clear(&view);
        return error;
    }
    view_clear(&file->view);
    file->view = view;
    file->sieving = sieving;
    atomic_store(&file->position, 0);
    atomic_store(&file->shared.moved, false);
    hints_take(&file->hints, info);
    return MPI_SUCCESS;
}

int PMPI_File_set_view(MPI_File fh, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype,
                       const char *datarep, MPI_Info info)
{
    PIN_UNTIL_RETURN(etype, filetype, info);
    File *file;
    int error = file_enter_collective(fh, &file, __func__);
    if (!error)
        error = set_view(file, disp, etype, filetype, datarep, info);
    return file_raise(file, error, __func__);
}
MPI_ALIAS(MPI_File_set_view);

int PMPI_File_get_view(MPI_File fh, MPI_Offset *disp, MPI_Datatype *etype, MPI_Datatype *filetype,
                       char *datarep)
{
    File *file;
    int error = file_check_query(fh, &file, disp, "disp");
    if (!error && (!etype || !filetype))
        error = error_null(etype ? "filetype" : "etype");
    if (!error && !datarep)
        error = error_null("datarep");
    if (error)
        return file_raise(file, error, __func__);
    const char *name = representation_name(file->view.representation);
    *disp = file->view.displacement;
    *etype = datatype_share(file->view.etype);
    *filetype = datatype_share(file->view.filetype);
    memcpy(datarep, name, strlen(name) + 1);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_File_get_view);

int PMPI_File_get_byte_offset(MPI_File fh, MPI_Offset offset, MPI_Offset *disp)
{
    File *file;
    int64_t position;
    int error = file_check_query(fh, &file, disp, "disp");
    if (!error)
        error = view_position(&file->view, offset, &position);
    if (!error)
        *disp = view_offset(&file->view, position);
    return file_raise(file, error, __func__);
}
MPI_ALIAS(MPI_File_get_byte_offset);

static int get_type_extent(MPI_File fh, MPI_Datatype datatype, int64_t *extent, const char *function)
{
    PIN_UNTIL_RETURN(datatype);
    File *file;
    Datatype *type, *stored;
    int error = file_check_query(fh, &file, extent, "extent");
    if (!error)
        error = datatype_check(datatype, "datatype", &type);
    if (!error)
        error = representation_type(file->view.representation, type, &stored);
    if (error)
        return file_raise(file, error, function);
    *extent = stored->extent;
    object_release(&stored->object);
    return MPI_SUCCESS;
}

int PMPI_File_get_type_extent(MPI_File fh, MPI_Datatype datatype, MPI_Aint *extent)
{
    return get_type_extent(fh, datatype, extent, __func__);
}
MPI_ALIAS(MPI_File_get_type_extent);

int PMPI_File_get_type_extent_c(MPI_File fh, MPI_Datatype datatype, MPI_Count *extent)
{
    return get_type_extent(fh, datatype, extent, __func__);
}
MPI_ALIAS(MPI_File_get_type_extent_c);
