/* Opening, closing, sizes, hints, seeks and error handlers. */
#include "tests/io/files.h"

#include <sys/stat.h>

static void check_hint(MPI_File file, const char *key, const char *wanted)
{
    MPI_Info info;
    char value[64];
    int length = sizeof value, found;
    OK(MPI_File_get_info(file, &info));
    MPI_Info_get_string(info, key, &length, value, &found);
    CHECK(found && strcmp(value, wanted) == 0);
    MPI_Info_free(&info);
}

static void a_file_remembers_how_it_was_opened(void)
{
    MPI_Info info;
    MPI_File file;
    MPI_Comm reversed;
    MPI_Info_create(&info);
    MPI_Info_set(info, "file_perm", " 600 ");
    MPI_Info_set(info, "cb_nodes", "2");
    MPI_Info_set(info, "no such hint", "1");
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank, &reversed);
    OK(MPI_File_open(reversed, "ufs:a 100%s name", SCRATCH | MPI_MODE_EXCL, info, &file));
    MPI_Comm_free(&reversed);
    MPI_Info_free(&info);

    struct stat about;
    CHECK(stat("a 100%s name", &about) == 0);
    CHECK_EQUAL(about.st_mode & 0777, 0600);
    int amode, rank;
    MPI_Group group;
    OK(MPI_File_get_amode(file, &amode));
    CHECK_EQUAL(amode, SCRATCH | MPI_MODE_EXCL);
    OK(MPI_File_get_group(file, &group));
    MPI_Group_rank(group, &rank);
    CHECK_EQUAL(rank, world_size - 1 - world_rank);
    MPI_Group_free(&group);
    CHECK(MPI_File_fromint(MPI_File_toint(file)) == file);

    set_hint(file, "collective_buffering", " FALSE");
    set_hint(file, "cb_buffer_size", "65536");
    set_hint(file, "cb_nodes", "many");
    check_hint(file, "collective_buffering", "false");
    check_hint(file, "cb_buffer_size", "65536");
    check_hint(file, "cb_nodes", "2");
    check_hint(file, "filename", "ufs:a 100%s name");

    CHECK(chdir("..") == 0);
    OK(MPI_File_close(&file));
    CHECK(chdir(folder) == 0);
    CHECK(file == MPI_FILE_NULL);
    CHECK(access("a 100%s name", F_OK) != 0);
}

static void sizes_change_for_all_ranks(void)
{
    MPI_File file = open_world("sizes", SCRATCH);
    const struct {
        int (*change)(MPI_File, MPI_Offset);
        MPI_Offset size, result;
    } steps[] = {{MPI_File_preallocate, 0, 0},
                 {MPI_File_preallocate, 100, 100},
                 {MPI_File_preallocate, 10, 100},
                 {MPI_File_set_size, 7, 7},
                 {MPI_File_set_size, 1LL << 33, 1LL << 33}};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        OK(steps[i].change(file, steps[i].size));
        CHECK_EQUAL(size_of(file), steps[i].result);
    }
    OK(MPI_File_sync(file));
    OK(MPI_File_close(&file));
}

static void append_and_sequential_modes_start_where_they_should(void)
{
    char text[16] = "", datarep[MPI_MAX_DATAREP_STRING];
    const char letter = (char)('a' + world_rank);
    MPI_File file = open_world("log", MPI_MODE_CREATE | MPI_MODE_WRONLY);
    OK(MPI_File_write_ordered(file, &letter, 1, MPI_CHAR, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));

    file = open_world("log", MPI_MODE_WRONLY | MPI_MODE_APPEND);
    CHECK_EQUAL(position_of(file), world_size);
    OK(MPI_File_write_ordered(file, "XY", world_rank, MPI_CHAR, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
    read_raw("log", text, sizeof text - 1);
    CHECK(strcmp(text, "abcXXY") == 0);

    MPI_Offset disp;
    MPI_Datatype etype, filetype;
    file = open_world("log", MPI_MODE_RDONLY | MPI_MODE_SEQUENTIAL);
    if (world_rank == 1)
        OK(MPI_File_read_shared(file, text, 2, MPI_CHAR, MPI_STATUS_IGNORE));
    OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_CHAR, MPI_CHAR, "NATIVE", MPI_INFO_NULL));
    OK(MPI_File_get_view(file, &disp, &etype, &filetype, datarep));
    CHECK(disp == 2 && etype == MPI_CHAR && filetype == MPI_CHAR && strcmp(datarep, "native") == 0);
    OK(MPI_File_read_ordered(file, text, 1, MPI_CHAR, MPI_STATUS_IGNORE));
    CHECK_EQUAL(text[0], "cXX"[world_rank]);
    CHECK_ERROR(MPI_File_read(file, text, 1, MPI_CHAR, MPI_STATUS_IGNORE), MPI_ERR_UNSUPPORTED_OPERATION,
                "SEQUENTIAL");
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL), MPI_ERR_ARG,
                "sequential");
    OK(MPI_File_close(&file));
    if (world_rank == 0)
        OK(MPI_File_delete("log", MPI_INFO_NULL));
}

static void seeks_count_etypes_of_the_view(void)
{
    MPI_File file = open_world("seeks", SCRATCH);
    MPI_Datatype pairs, etype, filetype;
    MPI_Offset disp;
    char datarep[MPI_MAX_DATAREP_STRING];
    int size;
    /* Ints at 10, 14, 30, 34, 38, 42, 58, 62, 66 ... */
    MPI_Type_vector(2, 2, 5, MPI_INT, &pairs);
    set_view(file, 10, MPI_INT, pairs, "internal");
    OK(MPI_File_get_view(file, &disp, &etype, &filetype, datarep));
    MPI_Type_size(filetype, &size);
    CHECK(disp == 10 && etype == MPI_INT && size == 16 && strcmp(datarep, "internal") == 0);
    MPI_Type_free(&filetype);

    const MPI_Offset ends[][2] = {{0, 0}, {10, 0}, {11, 1}, {18, 2}, {30, 2}, {31, 3}, {46, 6}, {59, 7}};
    for (size_t i = 0; i < sizeof ends / sizeof *ends; i++) {
        OK(MPI_File_set_size(file, ends[i][0]));
        OK(MPI_File_seek(file, 0, MPI_SEEK_END));
        CHECK_EQUAL(position_of(file), ends[i][1]);
        OK(MPI_File_seek_shared(file, 1, MPI_SEEK_END));
        CHECK_EQUAL(shared_position_of(file), ends[i][1] + 1);
    }
    OK(MPI_File_seek(file, -3, MPI_SEEK_CUR));
    CHECK_ERROR(MPI_File_seek(file, -5, MPI_SEEK_CUR), MPI_ERR_ARG, "-1");
    CHECK_EQUAL(position_of(file), 4);
    OK(MPI_File_seek_shared(file, -2, MPI_SEEK_CUR));
    CHECK_EQUAL(shared_position_of(file), 6);

    /* A walk to this offset would never end. */
    OK(MPI_File_get_byte_offset(file, (1LL << 52) + 2, &disp));
    CHECK_EQUAL(disp, 10 + (1LL << 50) * 28 + 20);
    OK(MPI_File_close(&file));
}

static void a_new_view_rewinds_the_shared_pointer_whoever_moved_it(void)
{
    MPI_File file = open_world("rewound", SCRATCH);
    for (int mover = 0; mover <= world_size; mover++) {
        if (world_rank == mover)
            OK(MPI_File_write_shared(file, "ab", 2, MPI_CHAR, MPI_STATUS_IGNORE));
        OK(MPI_File_set_view(file, 0, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL));
        CHECK_EQUAL(shared_position_of(file), 0);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    OK(MPI_File_close(&file));
}

/* As HDF5 does. */
static int close_at_finalize(MPI_Comm comm, int key, void *file, void *state)
{
    CHECK(comm == MPI_COMM_SELF && key != MPI_KEYVAL_INVALID && !state);
    OK(MPI_File_write_ordered(*(MPI_File *)file, "a", 1, MPI_CHAR, MPI_STATUS_IGNORE));
    OK(MPI_File_close(file));
    return MPI_SUCCESS;
}

static void files_may_be_open_when_finalize_starts(MPI_File *late)
{
    static MPI_File forgotten;
    int key;
    *late = open_world("/dev/null", MPI_MODE_WRONLY);
    forgotten = open_world("/dev/null", MPI_MODE_WRONLY);
    OK(MPI_File_write_shared(forgotten, "a", 1, MPI_CHAR, MPI_STATUS_IGNORE));
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close_at_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, late);
    MPI_Comm_free_keyval(&key);
}

static MPI_File handled_file;
static int handled_class;

static void note_error(MPI_File *file, int *code, ...)
{
    handled_file = *file;
    MPI_Error_class(*code, &handled_class);
    if (handled_class == MPI_ERR_ARG)
        *code = MPI_SUCCESS;
}

static void files_inherit_the_handler_of_the_null_file(void)
{
    MPI_Errhandler handler, found;
    MPI_File file;
    OK(MPI_File_get_errhandler(MPI_FILE_NULL, &found));
    CHECK(found == MPI_ERRORS_RETURN);
    OK(MPI_File_create_errhandler(note_error, &handler));
    OK(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
    MPI_File_open(MPI_COMM_WORLD, "missing", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    CHECK(handled_file == MPI_FILE_NULL && handled_class == MPI_ERR_NO_SUCH_FILE);

    file = open_world("handled", SCRATCH);
    OK(MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN));
    OK(MPI_File_get_errhandler(file, &found));
    CHECK(found == handler);
    MPI_Errhandler_free(&found);
    MPI_Errhandler_free(&handler);
    OK(MPI_File_seek(file, 0, -1)); /* the handler has cleared the code */
    CHECK(handled_file == file && handled_class == MPI_ERR_ARG);
    OK(MPI_File_call_errhandler(file, MPI_ERR_QUOTA));
    CHECK_EQUAL(handled_class, MPI_ERR_QUOTA);
    OK(MPI_File_close(&file));
}

int main(void)
{
    files_start(MPI_THREAD_SINGLE);
    CHECK_EQUAL(world_size, 3);
    a_file_remembers_how_it_was_opened();
    sizes_change_for_all_ranks();
    append_and_sequential_modes_start_where_they_should();
    seeks_count_etypes_of_the_view();
    a_new_view_rewinds_the_shared_pointer_whoever_moved_it();
    files_inherit_the_handler_of_the_null_file();
    MPI_File late;
    files_may_be_open_when_finalize_starts(&late);
    const int status = files_finish();
    CHECK(late == MPI_FILE_NULL);
    return status;
}
