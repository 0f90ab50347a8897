/* The calls that are allowed at any time work from several threads at once: before MPI_Init, while it runs,
 * under MPI_THREAD_SINGLE while the main thread frees communicators, and after MPI_Finalize. */
#include "tests/support/test.h"

enum { THREADS = 3, ROUNDS = 250, HELD = 64 };

static MPI_Info shared;

static void ignore(MPI_Session *session, int *code, ...)
{
    (void)session;
    (void)code;
}

static void convert_handles(void)
{
    MPI_Info infos[HELD];
    MPI_Errhandler handler;
    int integers[HELD];
    MPI_Session_create_errhandler(ignore, &handler);
    for (int i = 0; i < HELD; i++) {
        MPI_Info_create(&infos[i]);
        integers[i] = MPI_Info_toint(infos[i]);
    }
    CHECK(MPI_Errhandler_fromint(MPI_Errhandler_toint(handler)) == handler);
    for (int i = 0; i < HELD; i++) {
        CHECK(MPI_Info_fromint(integers[i]) == infos[i]);
        MPI_Info_free(&infos[i]);
    }
    MPI_Errhandler_free(&handler);
}

static void share_info(int thread)
{
    const char key[] = {(char)('a' + thread), 0};
    int length, flag;
    MPI_Info copy;
    MPI_Info_set(shared, key, "value");
    MPI_Info_dup(shared, &copy);
    MPI_Info_get_valuelen(copy, key, &length, &flag);
    CHECK(flag && length == 5);
    MPI_Info_delete(shared, key);
    MPI_Info_free(&copy);
}

static void add_errors(void)
{
    char text[MPI_MAX_ERROR_STRING];
    int error_class, code, found;
    MPI_Add_error_class(&error_class);
    MPI_Add_error_code(error_class, &code);
    MPI_Add_error_string(code, "mine");
    MPI_Error_class(code, &found);
    MPI_Error_string(code, text, &(int){0});
    CHECK(found == error_class && strcmp(text, "mine") == 0);
    MPI_Remove_error_string(code);
    MPI_Remove_error_code(code);
    MPI_Remove_error_class(error_class);
}

static void use_tools(void)
{
    unsigned long long counts[64];
    MPI_Count value[8];
    MPI_T_cvar_handle setting;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle variable;
    MPI_T_event_registration registration;
    int index, count;
    CHECK_EQUAL(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &(int){0}), MPI_SUCCESS);
    CHECK_EQUAL(MPI_T_cvar_get_index("STRAND_STREAK", &index), MPI_SUCCESS);
    MPI_T_cvar_handle_alloc(index, NULL, &setting, &count);
    MPI_T_cvar_read(setting, value);
    const int written = MPI_T_cvar_write(setting, value);
    CHECK(written == MPI_SUCCESS || written == MPI_T_ERR_CVAR_SET_NEVER);
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle_alloc(session, 0, NULL, &variable, &count);
    CHECK_EQUAL(MPI_T_pvar_read(session, variable, counts), MPI_SUCCESS);
    MPI_T_pvar_session_free(&session);
    MPI_T_event_handle_alloc(0, NULL, MPI_INFO_NULL, &registration);
    CHECK_EQUAL(MPI_T_event_handle_free(registration, NULL, NULL), MPI_SUCCESS);
    MPI_T_finalize();
}

static void ask_about_the_library(void)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int initialized, finalized;
    MPI_Info info;
    MPI_Finalized(&finalized);
    MPI_Initialized(&initialized);
    CHECK(initialized || !finalized);
    MPI_Get_library_version(text, &(int){0});
    MPI_Info_create_env(0, NULL, &info);
    MPI_Info_free(&info);
    MPI_Info_dup(MPI_INFO_ENV, &info);
    MPI_Info_free(&info);
}

static void work(int thread)
{
    for (int round = 0; round < ROUNDS; round++) {
        convert_handles();
        share_info(thread);
        add_errors();
        use_tools();
        ask_about_the_library();
    }
}

static void live_meanwhile(int thread)
{
    if (thread) {
        work(thread);
        return;
    }
    test_start(MPI_THREAD_SINGLE);
    for (int round = 0; round < 10 * ROUNDS; round++) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        CHECK(MPI_Comm_fromint(MPI_Comm_toint(comm)) == comm);
        MPI_Comm_free(&comm);
    }
    test_finish();
}

int main(void)
{
    MPI_Info_create(&shared);
    test_threads(THREADS, work);
    test_threads(THREADS, live_meanwhile);
    test_threads(THREADS, work);
    return MPI_Info_free(&shared);
}
