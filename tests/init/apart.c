/* Ranks that start and end at different times, or in different ways. They tell each other by files in the
 * working directory, so a call that waits for more than it may, hangs. The argument names the scene; there
 * are 3 ranks. */
#include "tests/init/sessions.h"

#include <fcntl.h>

enum { LAST = 2, MESSAGES = 200, WORDS = 5000 };

static int rank;

static void tell(const char *name)
{
    const int fd = open(name, O_CREAT | O_WRONLY, 0600);
    CHECK(fd >= 0);
    close(fd);
}

static void await(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(2000);
}

/* Ranks 0 and 1 work with each other and alone, in two sessions after another. */
static void use_without_last(void)
{
    for (int round = 0; round < 2; round++) {
        session_use("mpi://SELF", "alone", 3);
        MPI_Session session;
        MPI_Group world, pair;
        MPI_Comm comm;
        int sum;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
        MPI_Group_excl(world, 1, (int[]){LAST}, &pair);
        MPI_Comm_create_from_group(pair, "pair", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        MPI_Allreduce(&(int){rank + 1}, &sum, 1, MPI_INT, MPI_SUM, comm);
        CHECK_EQUAL(sum, 3);
        MPI_Comm_disconnect(&comm);
        MPI_Group_free(&pair);
        MPI_Group_free(&world);
        MPI_Session_finalize(&session);
    }
}

static void late(void)
{
    if (rank == 0) {
        session_use("mpi://SELF", "first", 1);
        tell("first");
    }
    await(rank == LAST ? "paired" : "first");
    if (rank != LAST)
        use_without_last();
    if (rank == 1)
        tell("paired");
    session_use("mpi://WORLD", "all", 2);
}

static void tell_of_exit(void)
{
    tell(rank == 0 ? "gone0" : "gone1");
}

/* The handler runs after the library's own. */
static void pair_leaves_first(void)
{
    if (rank == LAST) {
        await("gone0");
        await("gone1");
    } else {
        atexit(tell_of_exit);
        use_without_last();
    }
}

static void last_comes_afterwards(void)
{
    pair_leaves_first();
    if (rank == LAST)
        session_use("mpi://SELF", "afterwards", 1);
}

static void last_is_gone(void)
{
    if (rank != LAST)
        use_without_last();
}

static void last_is_gone_and_needed(void)
{
    if (rank != LAST)
        session_use("mpi://WORLD", "in vain", 1);
}

/* Rank 0 needs the others' sessions before it calls MPI_Init, which they call first. */
static void orders(void)
{
    if (rank != 0)
        test_start(MPI_THREAD_SINGLE);
    Opened opened = session_open("mpi://WORLD", "orders");
    if (rank == 0)
        test_start(MPI_THREAD_SINGLE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_disconnect(&opened.comm);
    if (rank == 1)
        MPI_Session_finalize(&opened.session);
    test_finish();
    if (rank != 1)
        MPI_Session_finalize(&opened.session);
    if (rank == LAST)
        session_use("mpi://SELF", "afterwards", 1);
}

/* One of rank 0's threads waits in MPI_Init for ranks that wait for the session of its other thread. */
static void in_thread(int thread)
{
    if (thread == 0) {
        test_start(MPI_THREAD_MULTIPLE);
        await("used");
        test_finish();
    } else {
        usleep(50000);
        session_use("mpi://SELF", "beside", 1);
        tell("used");
    }
}

static void beside_init(void)
{
    if (rank == 0) {
        test_threads(2, in_thread);
    } else {
        await("used");
        test_start(MPI_THREAD_SINGLE);
        test_finish();
    }
}

static void world_of_some(void)
{
    if (rank != 0)
        test_start(MPI_THREAD_SINGLE);
    session_use("mpi://WORLD", "all", 1);
    if (rank != 0)
        test_finish();
}

/* The sender runs no exit handler, and its receiver has yet to look at its messages. */
static void quick_exit_after_session(void)
{
    static int words[WORDS];
    Opened opened = session_open("mpi://WORLD", "quick");
    if (rank == 1)
        usleep(200000);
    for (int i = 0; i < MESSAGES && rank != LAST; i++) {
        words[0] = rank == 0 ? i : -1;
        if (rank == 0)
            MPI_Send(words, WORDS, MPI_INT, 1, 0, opened.comm);
        else
            MPI_Recv(words, WORDS, MPI_INT, 0, 0, opened.comm, MPI_STATUS_IGNORE);
        CHECK_EQUAL(words[0], i);
    }
    session_close(&opened);
    _exit(0);
}

/* Rank 0 runs no exit handler, and the others go on working for long enough to be killed for that. */
static void quick_exit_after_finalize(void)
{
    test_start(MPI_THREAD_SINGLE);
    if (rank == LAST) {
        usleep(100000);
        tell("ending");
    }
    test_finish();
    if (rank == 0) {
        CHECK(access("ending", F_OK) == 0);
        tell("left");
    } else {
        await("left");
        usleep(200000);
        printf("rank %d has finished\n", rank);
        fflush(stdout);
    }
    _exit(0);
}

/* Ranks that have never talked need the launcher again after MPI_Finalize. */
static void sessions_after_finalize(void)
{
    test_start(MPI_THREAD_SINGLE);
    test_finish();
    session_use("mpi://WORLD", "after", 2);
    if (rank == 0)
        _exit(0);
}

/* Rank 0 tells rank 1 that it may send freely again when that one has finalised, and reads no more. */
static void finalized_and_waiting(void)
{
    enum { BACKLOG = 600 };
    setenv("STRAND_UNEXPECTED_BYTES", "65536", 1);
    Opened opened = session_open("mpi://WORLD", "waiting");
    if (rank == 0) {
        tell("away");
        await("sent");
        while (access("finalized1", F_OK) != 0)
            MPI_Iprobe(1, 1, opened.comm, &(int){0}, MPI_STATUS_IGNORE);
        for (int i = 0, got; i < BACKLOG; i++) {
            MPI_Recv(&got, 1, MPI_INT, 1, 0, opened.comm, MPI_STATUS_IGNORE);
            CHECK_EQUAL(got, i);
        }
    } else if (rank == 1) {
        await("away");
        for (int i = 0; i < BACKLOG; i++)
            MPI_Send(&i, 1, MPI_INT, 0, 0, opened.comm);
        tell("sent");
    }
    session_close(&opened);
    if (rank != LAST)
        tell(rank == 0 ? "finalized0" : "finalized1");
    await("finalized0");
    session_use("mpi://WORLD", "again", 1);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {{"late", late},
                  {"absent", pair_leaves_first},
                  {"afterwards", last_comes_afterwards},
                  {"gone", last_is_gone},
                  {"needed", last_is_gone_and_needed},
                  {"orders", orders},
                  {"beside_init", beside_init},
                  {"world_of_some", world_of_some},
                  {"waiting", finalized_and_waiting},
                  {"finalized", quick_exit_after_finalize},
                  {"resumed", sessions_after_finalize},
                  {"quick_exit", quick_exit_after_session}};
    const char *place = getenv("PMI_RANK") ? getenv("PMI_RANK") : getenv("PMIX_RANK");
    CHECK(argc == 2 && place);
    rank = (int)strtol(place, NULL, 10);
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].run();
            return 0;
        }
    }
    return 1;
}
