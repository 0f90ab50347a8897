/* Windows as objects: their making, shared memory, attributes, hints and handlers, and arguments that are
 * wrong. */
#include "tests/rma/windows.h"

static void *attribute(MPI_Win win, int keyval)
{
    void *value;
    int found = 0;
    CHECK_EQUAL(MPI_Win_get_attr(win, keyval, &value, &found), MPI_SUCCESS);
    CHECK(found);
    return value;
}

static void check_attributes(MPI_Win win, void *base, MPI_Aint size, int disp_unit, int flavor)
{
    CHECK(attribute(win, MPI_WIN_BASE) == base);
    CHECK_EQUAL(*(MPI_Aint *)attribute(win, MPI_WIN_SIZE), size);
    CHECK_EQUAL(*(int *)attribute(win, MPI_WIN_DISP_UNIT), disp_unit);
    CHECK_EQUAL(*(int *)attribute(win, MPI_WIN_CREATE_FLAVOR), flavor);
    CHECK_EQUAL(*(int *)attribute(win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
}

/* Rank r has r integers, and counts in units of r + 1 bytes. */
static void contiguous_parts(void)
{
    int *own, *part, unit;
    MPI_Aint size, large_unit;
    MPI_Win win;
    MPI_Win_allocate_shared(world_rank * 4, world_rank + 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &win);
    check_attributes(win, own, world_rank * 4, world_rank + 1, MPI_WIN_FLAVOR_SHARED);
    MPI_Win_fence(0, win);
    for (int i = 0; i < world_rank; i++)
        own[i] = world_rank;
    MPI_Win_fence(0, win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &size, &unit, &part);
    CHECK(size == 4 && unit == 2 && part[0] == 1 && part[1] == 2 && part[2] == 2);
    int *third;
    MPI_Win_shared_query_c(win, 2, &size, &large_unit, &third);
    CHECK(size == 8 && large_unit == 3 && third == part + 1);
    MPI_Win_fence(0, win);
    if (world_rank == 0)
        MPI_Put("x", 1, MPI_CHAR, 2, 2, 1, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    CHECK_EQUAL(((char *)third)[6], 'x');
    MPI_Win_free(&win);
}

static void other_flavors(void)
{
    char *own, *part, bytes[8];
    int unit;
    MPI_Aint size;
    MPI_Win win;
    MPI_Info info = info_with("alloc_shared_noncontig", " True ");
    MPI_Win_allocate_shared_c(world_rank, 1, info, MPI_COMM_WORLD, &own, &win);
    CHECK_EQUAL((uintptr_t)own % 4096, 0);
    MPI_Win_shared_query(win, 0, &size, &unit, &part);
    CHECK(size == 0 && !part);
    MPI_Win_free(&win);
    MPI_Info_free(&info);

    MPI_Win_allocate_c(10, 2, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &win);
    check_attributes(win, own, 10, 2, MPI_WIN_FLAVOR_ALLOCATE);
    *own = (char)world_rank;
    MPI_Win_fence(0, win);
    MPI_Win_shared_query(win, 2, &size, &unit, &part);
    CHECK(size == 10 && *part == 2);
    MPI_Win_free(&win);

    MPI_Win_create_c(bytes, 8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    check_attributes(win, bytes, 8, 4, MPI_WIN_FLAVOR_CREATE);
    MPI_Win_shared_query(win, 1, &size, &unit, &part);
    CHECK(world_rank == 1 ? size == 8 && part == bytes : size == 0 && !part);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Win_attach(win, bytes, 8), MPI_ERR_RMA_FLAVOR, "dynamic");
    MPI_Win_free(&win);

    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    check_attributes(win, MPI_BOTTOM, 0, 1, MPI_WIN_FLAVOR_DYNAMIC);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Win_shared_query(win, 0, &size, &unit, &part), MPI_ERR_RMA_FLAVOR, "dynamic");
    CHECK_EQUAL(MPI_Win_attach(win, bytes + 2, 4), MPI_SUCCESS);
    CHECK_ERROR(MPI_Win_attach(win, bytes, 3), MPI_ERR_RMA_ATTACH, "overlap");
    CHECK_ERROR(MPI_Win_attach(win, bytes + 5, 3), MPI_ERR_RMA_ATTACH, "overlap");
    CHECK_ERROR(MPI_Win_attach(win, bytes, -1), MPI_ERR_SIZE, "-1");
    CHECK_EQUAL(MPI_Win_attach(win, bytes + 3, 0), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Win_detach(win, bytes + 3), MPI_SUCCESS);
    CHECK_ERROR(MPI_Win_detach(win, bytes + 3), MPI_ERR_BASE, "no attached memory");
    MPI_Win_free(&win);
}

static void check_hint(MPI_Win win, const char *key, const char *wanted)
{
    char value[MPI_MAX_INFO_VAL] = "(none)";
    int found;
    MPI_Info info;
    MPI_Win_get_info(win, &info);
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &found);
    MPI_Info_free(&info);
    CHECK(!strcmp(value, wanted));
}

static void hints(void)
{
    static const struct {
        const char *key, *initial, *given, *reported;
        bool changes;
    } rows[] = {{"no_locks", "false", " TRUE", "true", true},
                {"accumulate_ordering", "rar,raw,war,waw", "WAW , rar", "rar,waw", true},
                {"accumulate_ordering", "rar,raw,war,waw", "None ", "none", true},
                {"accumulate_ordering", "rar,raw,war,waw", "rar,wow", "rar,raw,war,waw", true},
                {"accumulate_ops", "same_op_no_op", "Same_Op", "same_op", true},
                {"same_size", "false", "true", "true", true},
                {"same_disp_unit", "false", "true", "true", true},
                {"alloc_shared_noncontig", "false", "true", "true", false},
                {"alloc_shm", "true", "false", "false", false},
                {"mpi_accumulate_granularity", "0", " 4096 ", "4096", false},
                {"mpi_accumulate_granularity", "0", "-3", "0", false},
                {"unknown", "(none)", "true", "(none)", true}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        void *base;
        MPI_Win win;
        MPI_Info info = info_with(rows[i].key, rows[i].given);
        MPI_Win_allocate(8, 1, info, MPI_COMM_SELF, &base, &win);
        check_hint(win, rows[i].key, rows[i].reported);
        MPI_Win_free(&win);
        MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_SELF, &base, &win);
        check_hint(win, rows[i].key, rows[i].initial);
        MPI_Win_set_info(win, info);
        check_hint(win, rows[i].key, rows[i].changes ? rows[i].reported : rows[i].initial);
        MPI_Win_free(&win);
        MPI_Info_free(&info);
    }
}

static int deletions, handled;

static int count_deletion(MPI_Win win, int keyval, void *value, void *extra)
{
    CHECK(win != MPI_WIN_NULL && keyval != MPI_KEYVAL_INVALID && value == extra);
    deletions++;
    return MPI_SUCCESS;
}

static void note_error(MPI_Win *win, int *code, ...)
{
    CHECK(*win != MPI_WIN_NULL);
    MPI_Error_class(*code, &handled);
}

static void labels_and_handlers(void)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length, keyval, same;
    MPI_Group group, world;
    MPI_Errhandler handler, got;
    Window window = window_open(ALLOCATED, 8);
    MPI_Win win = window.win;
    CHECK(MPI_Win_fromint(MPI_Win_toint(win)) == win);
    MPI_Win_get_name(win, name, &length);
    CHECK_EQUAL(length, 0);
    MPI_Win_set_name(win, "halo");
    MPI_Win_get_name(win, name, &length);
    CHECK(length == 4 && !strcmp(name, "halo"));
    MPI_Win_get_name(MPI_WIN_NULL, name, &length);
    CHECK(!strcmp(name, "MPI_WIN_NULL"));

    MPI_Win_get_group(win, &group);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_compare(group, world, &same);
    CHECK_EQUAL(same, MPI_IDENT);
    MPI_Group_free(&group);
    MPI_Group_free(&world);

    MPI_Win_get_errhandler(win, &got);
    CHECK(got == MPI_ERRORS_ARE_FATAL);
    MPI_Win_create_errhandler(note_error, &handler);
    MPI_Win_set_errhandler(win, handler);
    MPI_Errhandler_free(&handler);
    MPI_Win_call_errhandler(win, MPI_ERR_OTHER);
    CHECK_EQUAL(handled, MPI_ERR_OTHER);
    MPI_Win_complete(win);
    CHECK_EQUAL(handled, MPI_ERR_RMA_SYNC);

    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &keyval, name);
    MPI_Win_set_attr(win, keyval, name);
    CHECK(attribute(win, keyval) == name);
    MPI_Win_delete_attr(win, keyval);
    CHECK_EQUAL(deletions, 1);
    MPI_Win_set_attr(win, keyval, name);
    MPI_Win_free_keyval(&keyval);
    window_close(&window);
    CHECK_EQUAL(deletions, 2);
}

/* One rank's mistake is every rank's error. */
static void refused_windows(void)
{
    void *base;
    MPI_Win win;
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Info none = MPI_INFO_NULL, private = info_with("alloc_shm", "false");
    const bool wrong = world_rank == 1;
    CHECK_ERROR(MPI_Win_allocate(wrong ? -1 : 8, 1, none, world, &base, &win), MPI_ERR_SIZE,
                wrong ? "-1" : "another");
    CHECK(win == MPI_WIN_NULL);
    CHECK_ERROR(MPI_Win_create(&base, 8, !wrong, none, world, &win), MPI_ERR_DISP,
                wrong ? "disp_unit is 0" : "another");
    CHECK_ERROR(MPI_Win_create(NULL, 8, 1, none, world, &win), MPI_ERR_BASE, "NULL");
    CHECK_ERROR(MPI_Win_allocate(8, 1, none, world, NULL, &win), MPI_ERR_ARG, "baseptr");
    CHECK_ERROR(MPI_Win_create_dynamic(none, MPI_COMM_NULL, &win), MPI_ERR_COMM, "MPI_COMM_NULL");
    CHECK_ERROR(MPI_Win_allocate(wrong ? 1LL << 45 : 8, 1, none, world, &base, &win), MPI_ERR_NO_MEM,
                "no memory");
    CHECK_ERROR(MPI_Win_allocate(wrong ? 1LL << 60 : 8, 1, private, world, &base, &win), MPI_ERR_NO_MEM, "");
    CHECK_ERROR(MPI_Win_allocate_shared(INTPTR_MAX, 1, none, world, &base, &win), MPI_ERR_NO_MEM, "add up");
    CHECK_ERROR(MPI_Win_fence(0, MPI_WIN_NULL), MPI_ERR_WIN, "MPI_WIN_NULL");
    CHECK_ERROR(MPI_Put(&base, 1, MPI_INT, 0, 0, 1, MPI_INT, (MPI_Win)world), MPI_ERR_WIN, "not a window");
    MPI_Info_free(&private);
}

static void refused_accesses(void)
{
    int64_t data[2] = {0};
    const MPI_Datatype type = MPI_INT64_T;
    MPI_Request request;
    Window window = window_open(ALLOCATED, 64);
    MPI_Win win = window.win;
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Win_lock(7, 0, 0, win), MPI_ERR_LOCKTYPE, "7");
    CHECK_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, 3, 0, win), MPI_ERR_RANK, "3");
    CHECK_ERROR(MPI_Win_lock_all(MPI_MODE_NOPUT, win), MPI_ERR_ASSERT, "4096");
    CHECK_ERROR(MPI_Win_post(MPI_GROUP_NULL, 0, win), MPI_ERR_GROUP, "group");
    MPI_Win_lock_all(0, win);
    MPI_Get(data, 1, type, 0, 0, 1, type, win); /* from here on the quick paths see the calls first */
    CHECK_ERROR(MPI_Put(data, -1, type, 0, 0, -1, type, win), MPI_ERR_COUNT, "-1");
    CHECK_ERROR(MPI_Put(NULL, 1, type, 0, 0, 1, type, win), MPI_ERR_BUFFER, "NULL");
    CHECK_ERROR(MPI_Put(data, 1, type, -7, 0, 1, type, win), MPI_ERR_RANK, "-7");
    CHECK_ERROR(MPI_Put(data, 2, type, 0, 0, 1, type, win), MPI_ERR_TRUNCATE, "16 bytes");
    CHECK_ERROR(MPI_Get(data, 1, type, 0, 0, 2, type, win), MPI_ERR_TRUNCATE, "16 bytes");
    CHECK_ERROR(MPI_Get(data, 1, MPI_DATATYPE_NULL, 0, 0, 1, MPI_DATATYPE_NULL, win), MPI_ERR_TYPE, "NULL");
    CHECK_ERROR(MPI_Rput(data, 1, type, 0, 0, 1, type, win, NULL), MPI_ERR_ARG, "request");
    CHECK_ERROR(MPI_Accumulate(data, 1, type, 0, 0, 1, type, MPI_NO_OP, win), MPI_ERR_OP, "MPI_NO_OP");
    CHECK_ERROR(MPI_Accumulate(data, 1, type, 0, 0, 1, type, MPI_MAXLOC, win), MPI_ERR_OP, "MPI_MAXLOC");
    CHECK_ERROR(MPI_Accumulate(data, 1, MPI_DOUBLE, 0, 0, 1, type, MPI_SUM, win), MPI_ERR_TYPE, "MPI_DOUBLE");
    CHECK_ERROR(MPI_Fetch_and_op(data, NULL, type, 0, 0, MPI_SUM, win), MPI_ERR_BUFFER, "NULL");
    CHECK_ERROR(MPI_Compare_and_swap(data, data, data + 1, MPI_DOUBLE, 0, 0, win), MPI_ERR_TYPE,
                "MPI_DOUBLE");
    CHECK_ERROR(MPI_Compare_and_swap(data, NULL, data + 1, type, 0, 0, win), MPI_ERR_ARG, "compare_addr");
    CHECK_EQUAL(MPI_Rget(data, 1, type, MPI_PROC_NULL, 0, 1, type, win, &request), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Win_unlock_all(win);
    window_close(&window);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    CHECK_EQUAL(world_size, 3);
    contiguous_parts();
    other_flavors();
    hints();
    labels_and_handlers();
    test_return_errors();
    refused_windows();
    refused_accesses();
    return test_finish();
}
