/* The calls that are allowed at any time work from several threads at once: before MPI_Init, while it runs,
 * under MPI_THREAD_SINGLE while the main thread frees communicators, and after MPI_Finalize. */
#include "tests/support/test.h"

enum { THREADS = 3, ROUNDS = 1000, HELD = 64 };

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

static void work(int thread)
{
    for (int round = 0; round < ROUNDS; round++) {
        convert_handles();
        share_info(thread);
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
