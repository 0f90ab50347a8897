/* Ways in which two ranks may end. The job succeeds in each, and no message is lost. */
#include "tests/init/sessions.h"

enum { WORDS = 100000, LATE_MICROSECONDS = 50000 };

static void quick_exit_after_finalize(void)
{
    test_start(MPI_THREAD_SINGLE);
    _exit(test_finish());
}

static void finalize_now(void)
{
    CHECK_EQUAL(MPI_Barrier(MPI_COMM_WORLD), MPI_SUCCESS);
    test_finish();
}

/* Rank 0's handler runs after the library's own, and rank 1's before it. */
static void finalize_in_exit_handler(void)
{
    const char *rank = getenv("PMI_RANK");
    const bool early = rank && strcmp(rank, "0") == 0;
    if (early)
        atexit(finalize_now);
    test_start(MPI_THREAD_SINGLE);
    if (!early)
        atexit(finalize_now);
}

/* The sender frees its requests, closes its only session and leaves while the receiver still sleeps. */
static void late_receiver(void)
{
    static int words[WORDS];
    Opened opened = session_open("mpi://WORLD", "late");
    if (opened.rank == 1)
        usleep(LATE_MICROSECONDS);
    for (int count = 1; count <= WORDS; count *= 10) {
        MPI_Request request;
        if (opened.rank == 0) {
            words[count - 1] = count;
            MPI_Isend(words, count, MPI_INT, 1, count, opened.comm, &request);
            MPI_Request_free(&request);
        } else {
            MPI_Recv(words, count, MPI_INT, 0, count, opened.comm, MPI_STATUS_IGNORE);
            CHECK_EQUAL(words[count - 1], count);
        }
    }
    session_close(&opened);
}

static void one_rank_keeps_a_session(void)
{
    test_start(MPI_THREAD_SINGLE);
    if (world_rank == 0) {
        Opened opened = session_open("mpi://SELF", "kept");
        test_finish();
        session_close(&opened);
    } else {
        test_finish();
        usleep(LATE_MICROSECONDS);
    }
}

static void one_rank_starts_a_session(void)
{
    test_start(MPI_THREAD_SINGLE);
    test_finish();
    if (world_rank == 0) {
        usleep(LATE_MICROSECONDS);
        session_use("mpi://SELF", "later", 3);
    }
}

/* The process ends with its last thread, so none of the library's may be left. */
static void thread_exit_after_finalize(void)
{
    test_start(MPI_THREAD_SINGLE);
    finalize_now();
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } endings[] = {{"quick_exit", quick_exit_after_finalize},  {"thread_exit", thread_exit_after_finalize},
                   {"exit_handler", finalize_in_exit_handler}, {"late_receiver", late_receiver},
                   {"kept_session", one_rank_keeps_a_session}, {"later_session", one_rank_starts_a_session}};
    CHECK_EQUAL(argc, 2);
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        if (strcmp(argv[1], endings[i].name) == 0) {
            endings[i].run();
            return 0;
        }
    }
    return 1;
}
