/* Which handler an error reaches, how long handlers live, and predefined and added classes and codes. */
#include "tests/support/test.h"

static struct {
    const void *handle;
    int code, calls;
} heard;

static void hear(const void *handle, int code)
{
    heard.handle = handle;
    heard.code = code;
    heard.calls++;
}

static void check_heard(const void *handle, int code)
{
    CHECK_EQUAL(heard.calls, 1);
    CHECK(heard.handle == handle && heard.code == code && code != MPI_SUCCESS);
    heard.calls = 0;
}

/* A handler may call MPI, so none of the library's locks may be held. */
static void on_comm(MPI_Comm *comm, int *code, ...)
{
    MPI_Errhandler own;
    CHECK_EQUAL(MPI_Comm_get_errhandler(*comm, &own), MPI_SUCCESS);
    MPI_Errhandler_free(&own);
    CHECK_EQUAL(MPI_Barrier(*comm), MPI_SUCCESS);
    hear(*comm, *code);
}

static void on_session(MPI_Session *session, int *code, ...)
{
    hear(*session, *code);
}

static void on_win(MPI_Win *win, int *code, ...)
{
    hear(*win, *code);
}

static void on_file(MPI_File *file, int *code, ...)
{
    hear(*file, *code);
}

static void test_communicators(void)
{
    MPI_Errhandler handler, found;
    MPI_Comm parent, child;
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &found);
    CHECK(found == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&found);
    CHECK(found == MPI_ERRHANDLER_NULL);

    MPI_Comm_create_errhandler(on_comm, &handler);
    MPI_Comm_dup(MPI_COMM_WORLD, &parent);
    MPI_Comm_set_errhandler(parent, handler);
    MPI_Comm_split(parent, 0, 0, &child);
    MPI_Comm_get_errhandler(child, &found);
    CHECK(found == handler);
    MPI_Errhandler_free(&found);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&parent);
    check_heard(child, MPI_Send(NULL, 0, MPI_INT, 7, 0, child));
    CHECK_ERROR(heard.code, MPI_ERR_RANK, "MPI_Send: MPI_ERR_RANK: ");
    CHECK_EQUAL(MPI_Comm_call_errhandler(child, MPI_ERR_IO), MPI_SUCCESS);
    check_heard(child, MPI_ERR_IO);
    MPI_Comm_free(&child);
}

static void reclassify(MPI_Comm *comm, int *code, ...)
{
    hear(*comm, *code);
    *code = MPI_ERR_IO;
}

static void test_handler_changes_the_code(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(reclassify, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
    CHECK_EQUAL(MPI_Comm_rank(MPI_COMM_WORLD, NULL), MPI_ERR_IO);
    CHECK_ERROR(heard.code, MPI_ERR_ARG, "rank is NULL");
    check_heard(MPI_COMM_WORLD, heard.code);
}

static void test_errors_without_an_object(void)
{
    MPI_Errhandler handler;
    int size;
    MPI_Comm_create_errhandler(on_comm, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    check_heard(MPI_COMM_WORLD, MPI_Group_size(MPI_GROUP_NULL, &size));
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    check_heard(MPI_COMM_SELF, MPI_Comm_size(MPI_COMM_NULL, &size));
    MPI_Errhandler_free(&handler);
    test_return_errors();
}

static void test_other_kinds(void)
{
    MPI_Errhandler handler, found;
    MPI_Session session;
    MPI_Group group;
    MPI_Session_create_errhandler(on_session, &handler);
    check_heard(MPI_SESSION_NULL, MPI_Session_init(MPI_INFO_NULL, handler, NULL));
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ABORT, &session);
    MPI_Session_get_errhandler(session, &found);
    CHECK(found == MPI_ERRORS_ABORT);
    MPI_Session_set_errhandler(session, handler);
    CHECK_ERROR(MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler), MPI_ERR_ERRHANDLER, "made for sessions");
    MPI_Errhandler_free(&handler);
    check_heard(session, MPI_Group_from_session_pset(session, "nowhere", &group));
    CHECK_EQUAL(MPI_Session_call_errhandler(session, MPI_ERR_OTHER), MPI_SUCCESS);
    check_heard(session, MPI_ERR_OTHER);
    MPI_Session_finalize(&session);

    MPI_Win win;
    MPI_Win_create_errhandler(on_win, &handler);
    MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, MPI_COMM_SELF, &win);
    MPI_Win_set_errhandler(win, handler);
    MPI_Win_get_errhandler(win, &found);
    CHECK(found == handler);
    MPI_Errhandler_free(&found);
    MPI_Win_call_errhandler(win, MPI_ERR_OTHER);
    check_heard(win, MPI_ERR_OTHER);
    MPI_Errhandler_free(&handler);
    check_heard(win, MPI_Win_unlock(0, win));
    MPI_Win_free(&win);

    MPI_File_create_errhandler(on_file, &handler);
    MPI_File_get_errhandler(MPI_FILE_NULL, &found);
    CHECK(found == MPI_ERRORS_RETURN);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_File_call_errhandler(MPI_FILE_NULL, MPI_ERR_OTHER);
    check_heard(MPI_FILE_NULL, MPI_ERR_OTHER);
    MPI_Errhandler_free(&handler);
    check_heard(MPI_FILE_NULL, MPI_File_delete(NULL, MPI_INFO_NULL));
    CHECK_ERROR(MPI_Errhandler_free(&handler), MPI_ERR_ERRHANDLER, "MPI_ERRHANDLER_NULL");
    CHECK_ERROR(MPI_Comm_create_errhandler(NULL, &handler), MPI_ERR_ARG, "is NULL");
}

static void test_predefined_classes(void)
{
    for (int code = MPI_SUCCESS; code <= MPI_ERR_ABI; code++)
        CHECK_ERROR(code, code, code ? "MPI_ERR_" : "MPI_SUCCESS");
    CHECK_ERROR(MPI_T_ERR_MEMORY, MPI_T_ERR_MEMORY, "MPI_T_ERR_MEMORY");
}

/* Long after its message has made room for others, a code still has its class and a true text. */
static void test_old_codes(void)
{
    MPI_Comm made;
    const int code = MPI_Comm_split(MPI_COMM_WORLD, -7, 0, &made);
    for (int i = 0; i < 1000; i++) {
        CHECK_ERROR(MPI_Comm_free(&made), MPI_ERR_COMM, "MPI_Comm_free");
        CHECK_ERROR(code, MPI_ERR_ARG, i < 100 ? "color is -7" : "MPI_ERR_ARG");
    }
}

static int last_used_code(void)
{
    int *value, flag;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &value, &flag);
    CHECK(flag);
    return *value;
}

static void test_added_codes(void)
{
    enum { CODES = 100 };
    int added_class, codes[CODES], of_predefined, found;
    CHECK_EQUAL(last_used_code(), MPI_ERR_LASTCODE);
    MPI_Add_error_class(&added_class);
    CHECK(added_class > MPI_ERR_LASTCODE && last_used_code() == added_class);
    MPI_Add_error_code(MPI_ERR_IO, &of_predefined);
    CHECK_ERROR(of_predefined, MPI_ERR_IO, "");
    for (int i = 0; i < CODES; i++)
        MPI_Add_error_code(added_class, &codes[i]);
    MPI_Add_error_string(codes[0], "replaced");
    MPI_Add_error_string(codes[0], "100%s wrong");
    CHECK_ERROR(codes[0], added_class, "100%s wrong");

    char text[MPI_MAX_ERROR_STRING + 1] = {0};
    memset(text, 'x', MPI_MAX_ERROR_STRING);
    CHECK_ERROR(MPI_Add_error_string(codes[1], text), MPI_ERR_ARG, "the limit is");
    CHECK_ERROR(MPI_Add_error_string(MPI_ERR_IO, "mine"), MPI_ERR_ARG, "not an added class or code");
    CHECK_ERROR(MPI_Add_error_code(codes[0], &found), MPI_ERR_ARG, "not an error class");
    CHECK_ERROR(MPI_Remove_error_class(added_class), MPI_ERR_ARG, "still has codes");
    CHECK_ERROR(MPI_Remove_error_code(codes[0]), MPI_ERR_ARG, "still has a string");
    CHECK_ERROR(MPI_Remove_error_code(added_class), MPI_ERR_ARG, "did not give");
    CHECK_ERROR(MPI_Remove_error_string(codes[1]), MPI_ERR_ARG, "has no string");

    CHECK_EQUAL(MPI_Remove_error_string(codes[0]), MPI_SUCCESS);
    for (int i = 0; i < CODES; i++)
        CHECK_EQUAL(MPI_Remove_error_code(codes[i]), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Remove_error_class(added_class), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Remove_error_code(of_predefined), MPI_SUCCESS);
    CHECK_EQUAL(last_used_code(), MPI_ERR_LASTCODE);
    CHECK_ERROR(MPI_Error_class(added_class, &found), MPI_ERR_ARG, "not an error code");
    CHECK_ERROR(MPI_Error_string(-1, text, &found), MPI_ERR_ARG, "errorcode is -1");
}

int main(void)
{
    test_predefined_classes();
    test_start(MPI_THREAD_MULTIPLE);
    test_communicators();
    test_handler_changes_the_code();
    test_errors_without_an_object();
    test_other_kinds();
    test_old_codes();
    test_added_codes();
    test_finish();
    test_predefined_classes();
    return 0;
}
