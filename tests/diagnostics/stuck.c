/* Programs that hang, for scenes.py. The argument names one. It finds source lines by their comments. */
#include "locks/compiler.h"
#include "tests/support/test.h"

#include <mpi-ext.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { LONG_COUNT = 1 << 16, THREADS = 3 };

static int value, next, previous;

static void wrong_tag(void)
{
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, previous, 7, MPI_COMM_WORLD, &request);
    MPI_Send(&world_rank, 1, MPI_INT, next, 8, MPI_COMM_WORLD);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE); /* test */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void slow_probe(void)
{
    for (int found = 0; !found && world_rank == 1; usleep(300000))
        MPI_Iprobe(0, 4, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE); /* probe */
    while (true)
        pause();
}

/* The tests find nothing for longer than the time-out, but messages go on. */
static void busy(void)
{
    for (int step = 0, found; step < 30; step++) {
        MPI_Request requests[2];
        MPI_Iprobe(MPI_ANY_SOURCE, 4, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Irecv(&value, 1, MPI_INT, world_rank, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(&step, 1, MPI_INT, world_rank, 0, MPI_COMM_WORLD, &requests[1]);
        for (int done = 0; !done;)
            MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
        usleep(50000);
    }
} /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker): the tests have completed them */

static __attribute__((noinline)) void oversleep(void)
{
    while (true) {
        sleep(1000); /* sleep */
        puts("woken");
        fflush(stdout);
    }
}

static void absent(void)
{
    if (world_rank == world_size - 1)
        oversleep();                                                          /* caller */
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* allreduce */
}

static __attribute__((noinline)) void compute(void)
{
    for (volatile unsigned step = 0;; step++)
        continue;
}

/* Rank 1 has done its part of the gather, and rank 2 never comes. */
static void passed(void)
{
    int all[3];
    if (world_rank == 2)
        compute();
    MPI_Gather(&value, 1, MPI_INT, all, 1, MPI_INT, 0, MPI_COMM_WORLD);
    oversleep();
}

static void ring(void)
{
    static double data[LONG_COUNT];
    MPI_Send(data, LONG_COUNT, MPI_DOUBLE, next, 5, MPI_COMM_WORLD); /* send */
}

static void pairs(void)
{
    MPI_Recv(&value, 1, MPI_INT, world_rank ^ 1, world_rank, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void named_each(void)
{
    MPI_Comm comm;
    char name[32];
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    snprintf(name, sizeof name, "comm-of-%d", world_rank);
    MPI_Comm_set_name(comm, name);
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
}

static void finalize_early(void)
{
    if (world_rank == 1)
        MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void other_kinds(void)
{
    MPI_Comm half, copy;
    MPI_Request request;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &half);
    if (world_rank == 0) {
        MPI_Comm_dup(half, &copy);
    } else if (world_rank == 1) {
        MPI_Ibarrier(half, &request);
        MPI_Wait(&request,
                 MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker): it has begun */
    } else {
        MPI_Recv(&value, 1, MPI_INT, 0, 3, half, MPI_STATUS_IGNORE);
    }
}

static void *receive_own_tag(void *tag)
{
    int got;
    MPI_Recv(&got, 1, MPI_INT, next, (int)(intptr_t)tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

static void threads(void)
{
    pthread_t all[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_create(&all[i], NULL, receive_own_tag, (void *)i), 0);
    pthread_join(all[0], NULL); /* join */
}

static void listening(void)
{
    pthread_t listener;
    CHECK_EQUAL(pthread_create(&listener, NULL, receive_own_tag, NULL), 0);
    compute();
}

static void say_woken(UNUSED int number)
{
    UNUSED const ssize_t written = write(STDOUT_FILENO, "woken\n", 6);
}

/* Nothing ends these calls. */
static void undisturbed(void)
{
    struct epoll_event event;
    signal(SIGCHLD, say_woken);
    signal(SIGURG, say_woken);
    for (const int events = epoll_create1(0); world_rank == 0; say_woken(0))
        epoll_wait(events, &event, 1, -1);
    oversleep();
}

static int use_and_free_comm(UNUSED MPI_Win window, UNUSED int key, UNUSED void *attribute,
                             UNUSED void *state)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Barrier(comm);
    return MPI_Comm_free(&comm);
}

static void after_callback(void)
{
    MPI_Win window;
    int key;
    MPI_Win_create(&value, sizeof value, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, use_and_free_comm, &key, NULL);
    MPI_Win_set_attr(window, key, NULL);
    if (world_rank == 1)
        oversleep();
    MPI_Win_free(&window);
}

static void second_session(void)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Finalize();
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "stuck", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    if (world_rank == 1)
        oversleep();
    MPI_Barrier(comm);
}

static void mismatch(void)
{
    if (world_rank == 1)
        MPI_Barrier(MPI_COMM_WORLD);
    else
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static int never_called(int error, UNUSED void *data)
{
    return error;
}

static void continuation(void)
{
    MPI_Request continuations, request;
    MPIX_Continue_init(0, 0, MPI_INFO_NULL, &continuations);
    MPI_Irecv(&value, 1, MPI_INT, previous, 6, MPI_COMM_WORLD, &request);
    MPIX_Continue(&request, never_called, NULL, 0, MPI_STATUS_IGNORE, continuations);
    MPI_Wait(&continuations, MPI_STATUS_IGNORE);
}

static void stopped(void)
{
    if (world_rank == 0)
        raise(SIGSTOP);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void say_checkpoint(UNUSED int number)
{
    UNUSED const ssize_t written = write(STDOUT_FILENO, "checkpoint\n", 11);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {{"wrong_tag", wrong_tag},
                  {"slow_probe", slow_probe},
                  {"busy", busy},
                  {"absent", absent},
                  {"passed", passed},
                  {"ring", ring},
                  {"pairs", pairs},
                  {"named_each", named_each},
                  {"finalize_early", finalize_early},
                  {"other_kinds", other_kinds},
                  {"threads", threads},
                  {"listening", listening},
                  {"undisturbed", undisturbed},
                  {"after_callback", after_callback},
                  {"second_session", second_session},
                  {"mismatch", mismatch},
                  {"continuation", continuation},
                  {"stopped", stopped},
                  {"checkpoint", absent}};
    CHECK_EQUAL(argc, 2);
    size_t scene = 0;
    while (strcmp(scenes[scene].name, argv[1]) != 0)
        CHECK(++scene < COUNT_OF(scenes));
    test_start(scenes[scene].run == threads || scenes[scene].run == listening ? MPI_THREAD_MULTIPLE
                                                                              : MPI_THREAD_SINGLE);
    next = (world_rank + 1) % world_size;
    previous = (world_rank + world_size - 1) % world_size;
    if (world_rank == 0 && strcmp(argv[1], "checkpoint") == 0)
        signal(SIGUSR1, say_checkpoint);
    printf("ready %d %d\n", world_rank, getpid());
    fflush(stdout);
    scenes[scene].run();
    return MPI_Finalize();
}
