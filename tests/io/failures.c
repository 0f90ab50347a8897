/* Bad arguments and failing storage give the right class, in every rank concerned, and never a hang. */
#include "tests/io/files.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static int data[1000];
static MPI_Status status;

static int try_open(MPI_Comm comm, const char *name, int amode)
{
    MPI_File file;
    const int error = MPI_File_open(comm, name, amode, MPI_INFO_NULL, &file);
    CHECK(file == MPI_FILE_NULL);
    return error;
}

static void opens_fail_in_all_ranks(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_File file = open_world("present", SCRATCH);
    char long_name[1000] = "";
    memset(long_name, 'n', sizeof long_name - 1);
    CHECK_ERROR(try_open(world, "missing", MPI_MODE_RDWR), MPI_ERR_NO_SUCH_FILE, "'missing'");
    CHECK_ERROR(try_open(world, "no/folder", SCRATCH), MPI_ERR_NO_SUCH_FILE, "'no/folder'");
    CHECK_ERROR(try_open(world, "present", SCRATCH | MPI_MODE_EXCL), MPI_ERR_FILE_EXISTS, "'present'");
    CHECK_ERROR(try_open(world, ".", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE, "directory");
    CHECK_ERROR(try_open(world, long_name, SCRATCH), MPI_ERR_BAD_FILE, "too long");
    CHECK_ERROR(try_open(world, NULL, SCRATCH), MPI_ERR_BAD_FILE, "NULL");
    CHECK_ERROR(try_open(world, "x", MPI_MODE_CREATE), MPI_ERR_AMODE, "exactly one");
    CHECK_ERROR(try_open(world, "x", MPI_MODE_CREATE | MPI_MODE_RDONLY), MPI_ERR_AMODE, "RDONLY");
    CHECK_ERROR(try_open(world, "x", SCRATCH | MPI_MODE_SEQUENTIAL), MPI_ERR_AMODE, "SEQUENTIAL");
    CHECK_ERROR(try_open(world, "present", world_rank ? MPI_MODE_RDONLY : MPI_MODE_RDWR), MPI_ERR_NOT_SAME,
                "amode");
    CHECK_ERROR(try_open(world, world_rank == 2 ? "missing" : "present", MPI_MODE_RDONLY),
                MPI_ERR_NO_SUCH_FILE, world_rank == 2 ? "'missing'" : "rank 2");
    CHECK_ERROR(try_open(MPI_COMM_NULL, "x", SCRATCH), MPI_ERR_COMM, "");
    CHECK_ERROR(MPI_File_delete("missing", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE, "'missing'");
    OK(MPI_File_close(&file));
    CHECK_ERROR(MPI_File_close(&file), MPI_ERR_FILE, "MPI_FILE_NULL");
    if (world_rank == 0) {
        CHECK(mkfifo("pipe", 0600) == 0);
        CHECK_ERROR(try_open(MPI_COMM_SELF, "pipe", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE, "'pipe'");
        OK(MPI_File_delete("pipe", MPI_INFO_NULL));
    }
}

/* Root passes every check of permissions, unless it gives up its capabilities. */
static void drop_capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[2] = {0};
    CHECK(syscall(SYS_capset, &header, none) == 0);
}

static void modes_and_permissions_are_enforced(void)
{
    MPI_File file = open_world("guarded", MPI_MODE_CREATE | MPI_MODE_WRONLY);
    CHECK_ERROR(MPI_File_read(file, data, 1, MPI_INT, &status), MPI_ERR_ACCESS, "WRONLY");
    OK(MPI_File_close(&file));
    file = open_world("guarded", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
    CHECK_ERROR(MPI_File_write_all(file, data, 1, MPI_INT, &status), MPI_ERR_READ_ONLY, "RDONLY");
    CHECK_ERROR(MPI_File_set_size(file, 0), MPI_ERR_READ_ONLY, "RDONLY");
    CHECK(chmod("guarded", 0400) == 0);
    CHECK_ERROR(try_open(MPI_COMM_SELF, "guarded", MPI_MODE_RDWR), MPI_ERR_ACCESS, "Permission denied");
    OK(MPI_File_close(&file));
}

static void all_ranks_may_fill_a_new_read_only_file(void)
{
    MPI_Info info;
    MPI_File file;
    struct stat about;
    MPI_Info_create(&info);
    MPI_Info_set(info, "file_perm", "0400");
    OK(MPI_File_open(MPI_COMM_WORLD, "archive", SCRATCH, info, &file));
    CHECK(stat("archive", &about) == 0 && (about.st_mode & 0777) == 0400);
    OK(MPI_File_set_atomicity(file, true));
    OK(MPI_File_write_ordered(file, data, 1, MPI_INT, &status));
    OK(MPI_File_close(&file));
    MPI_Info_free(&info);
}

static int try_view(MPI_File file, int first, int second)
{
    MPI_Datatype type;
    MPI_Type_create_indexed_block(2, 2, (int[]){first, second}, MPI_INT, &type);
    MPI_Type_commit(&type);
    const int error = MPI_File_set_view(file, 0, MPI_INT, type, "native", MPI_INFO_NULL);
    MPI_Type_free(&type);
    return error;
}

static void bad_arguments_change_nothing(void)
{
    MPI_File file = open_world("arguments", SCRATCH);
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    OK(MPI_File_seek(file, 5, MPI_SEEK_SET));
    CHECK_ERROR(try_view(file, -2, 2), MPI_ERR_IO, "negative");
    CHECK_ERROR(try_view(file, 4, 0), MPI_ERR_IO, "decrease");
    CHECK_ERROR(try_view(file, 0, world_rank == 1 ? 1 : 2), MPI_ERR_IO,
                world_rank == 1 ? "overlaps" : "rank 1");
    CHECK_ERROR(MPI_File_set_view(file, -1, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_ARG, "disp");
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL), MPI_ERR_TYPE,
                "multiple");
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "nativ", MPI_INFO_NULL),
                MPI_ERR_UNSUPPORTED_DATAREP, "'nativ'");
    CHECK_ERROR(MPI_File_write(file, data, -1, MPI_INT, &status), MPI_ERR_COUNT, "-1");
    CHECK_ERROR(MPI_File_write(file, data, 1, MPI_DATATYPE_NULL, &status), MPI_ERR_TYPE, "");
    CHECK_ERROR(MPI_File_write(file, NULL, 1, MPI_INT, &status), MPI_ERR_BUFFER, "");
    CHECK_ERROR(MPI_File_write(file, data, 3, MPI_BYTE, &status), MPI_ERR_TYPE, "etype");
    CHECK_ERROR(MPI_File_write_at(file, -1, data, 1, MPI_INT, &status), MPI_ERR_ARG, "negative");
    CHECK_ERROR(MPI_File_write_at(file, INT64_MAX / 4 - 2, data, 9, MPI_INT, &status), MPI_ERR_ARG,
                "largest");
    CHECK_ERROR(MPI_File_iwrite_all(file, data, 1, MPI_INT, NULL), MPI_ERR_ARG, "request");
    CHECK_ERROR(MPI_File_write_all_end(file, data, &status), MPI_ERR_IO, "no split");
    CHECK_ERROR(MPI_File_get_size(file, NULL), MPI_ERR_ARG, "size");
    CHECK_ERROR(MPI_File_set_size(file, -1), MPI_ERR_ARG, "negative");
    CHECK_ERROR(MPI_File_set_size(file, world_rank), MPI_ERR_NOT_SAME, "size");
    CHECK_ERROR(MPI_File_set_atomicity(file, world_rank), MPI_ERR_NOT_SAME, "flag");
    CHECK_ERROR(MPI_File_seek_shared(file, world_rank, MPI_SEEK_SET), MPI_ERR_NOT_SAME, "offset");
    CHECK_EQUAL(position_of(file), 5);
    CHECK_EQUAL(size_of(file), 0);

    OK(MPI_File_write_all_begin(file, data, 1, MPI_INT));
    CHECK_ERROR(MPI_File_read_all_begin(file, data, 1, MPI_INT), MPI_ERR_IO, "not been ended");
    CHECK_ERROR(MPI_File_read_all_end(file, data, &status), MPI_ERR_IO, "no split");
    CHECK_ERROR(MPI_File_close(&file), MPI_ERR_IO, "not ended");
    CHECK(file == MPI_FILE_NULL);
}

static void one_wrong_rank_does_not_hold_up_the_others(void)
{
    MPI_File file = open_world("partial", SCRATCH);
    const int count = world_rank == 0 ? -1 : 10, wanted = world_rank == 0 ? MPI_ERR_COUNT : MPI_SUCCESS;
    CHECK_ERROR(MPI_File_write_ordered(file, data, count, MPI_INT, &status), wanted, "");
    CHECK_EQUAL(shared_position_of(file), 40 * (world_size - 1));
    set_cyclic_view(file, MPI_INT, "native");
    CHECK_ERROR(MPI_File_write_all(file, data, count, MPI_INT, &status), wanted, "");
    CHECK_EQUAL(count_of(&status, MPI_INT), world_rank == 0 ? 0 : 10);
    OK(MPI_File_close(&file));
}

static void a_full_device_fails_every_form(void)
{
    MPI_File file = open_world("/dev/full", MPI_MODE_WRONLY);
    MPI_Request request;
    CHECK_ERROR(MPI_File_write(file, data, 10, MPI_INT, &status), MPI_ERR_NO_SPACE, "No space");
    CHECK_EQUAL(count_of(&status, MPI_INT), 0);
    CHECK_ERROR(MPI_File_iwrite_shared(file, data, 10, MPI_INT, &request), MPI_ERR_NO_SPACE, "No space");
    CHECK(request == MPI_REQUEST_NULL);
    set_hint(file, "cb_nodes", "1");
    set_cyclic_view(file, MPI_INT, "native");
    CHECK_ERROR(MPI_File_write_all(file, data, 10, MPI_INT, &status), MPI_ERR_NO_SPACE, "No space");
    OK(MPI_File_iwrite_all(file, data, 10, MPI_INT, &request));
    CHECK_ERROR(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE, "No space");
    OK(MPI_File_close(&file));
}

static void a_short_write_is_an_error(void)
{
    enum { LIMIT = 1 << 30, ROOM = 1200 }; /* the limit also binds the library's shared memory */
    MPI_File file = open_world("short", SCRATCH);
    struct rlimit usual;
    CHECK(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){LIMIT, usual.rlim_max}) == 0);
    CHECK_ERROR(MPI_File_write_at(file, LIMIT - ROOM, data, 1000, MPI_INT, &status), MPI_ERR_NO_SPACE,
                "too large");
    CHECK_EQUAL(count_of(&status, MPI_BYTE), ROOM);
    CHECK_ERROR(MPI_File_set_size(file, LIMIT + 1), MPI_ERR_NO_SPACE, "");
    CHECK_ERROR(MPI_File_preallocate(file, LIMIT + 1), MPI_ERR_NO_SPACE, "");
    set_cyclic_view(file, MPI_INT, "native");
    CHECK_ERROR(MPI_File_write_at_all(file, (LIMIT - ROOM) / 4 / world_size, data, 1000, MPI_INT, &status),
                MPI_ERR_NO_SPACE, "too large");
    CHECK(count_of(&status, MPI_INT) <= ROOM / 4 / world_size + 1);
    CHECK(setrlimit(RLIMIT_FSIZE, &usual) == 0);
    OK(MPI_File_close(&file));
}

int main(void)
{
    drop_capabilities();
    files_start(MPI_THREAD_SINGLE);
    opens_fail_in_all_ranks();
    modes_and_permissions_are_enforced();
    all_ranks_may_fill_a_new_read_only_file();
    bad_arguments_change_nothing();
    one_wrong_rank_does_not_hold_up_the_others();
    a_full_device_fails_every_form();
    a_short_write_is_an_error();
    return files_finish();
}
