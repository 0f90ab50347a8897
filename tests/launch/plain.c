/* A rank that does what plain processes do. Its first argument says what:
 * - "killed SIGNAL": prints before and after MPI_Init; then the last rank raises the signal.
 * - "buffered": asks for a full buffer, prints, and is killed.
 * - "chained": has a handler for SIGTERM that calls the one before it, and raises that signal.
 * - "twice": gets SIGTERM, and another in a second thread while its output is being flushed.
 * - "closed": finds that the standard streams, which were closed, still cannot be used.
 * - "session [together]": uses only a session, and with the second word makes a communicator of all ranks.
 * - "nest COMMAND...": runs the command before, during and after its use of MPI. */
#include "tests/support/test.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

static void (*earlier_handler)(int);

static void pass_on(int number)
{
    if (earlier_handler != SIG_DFL)
        earlier_handler(number);
}

static void run(char **command, char **environment)
{
    pid_t child;
    int status;
    CHECK_EQUAL(posix_spawnp(&child, command[0], NULL, NULL, command, environment), 0);
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    CHECK_EQUAL(status, 0);
}

/* `original` is the environment as it was before any library could change it. */
static int nest(char **command, char **original)
{
    run(command, environ);
    run(command, original);
    test_start(MPI_THREAD_SINGLE);
    run(command, original);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("parent of %d\n", world_size);
    test_finish();
    run(command, environ);
    return 0;
}

static void be_killed(int number)
{
    printf("before\n");
    test_start(MPI_THREAD_SINGLE);
    printf("after\n");
    if (world_rank == 0)
        printf("unfinished");
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == world_size - 1)
        raise(number);
    for (;;)
        pause();
}

static void *raise_sigterm(void *argument)
{
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    raise(SIGTERM);
    return argument;
}

static ssize_t write_after_second_signal(void *cookie, const char *text, size_t size)
{
    pthread_create(&(pthread_t){0}, NULL, raise_sigterm, cookie);
    usleep(100000);
    return write(STDOUT_FILENO, text, size);
}

static int use_session(bool together)
{
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    if (together) {
        MPI_Group all;
        MPI_Comm comm;
        MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
        MPI_Comm_create_from_group(all, "plain", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        MPI_Barrier(comm);
        MPI_Comm_free(&comm);
        MPI_Group_free(&all);
    }
    return MPI_Session_finalize(&session);
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    if (strcmp(argv[1], "nest") == 0)
        return nest(argv + 2, argv + argc + 1);
    if (strcmp(argv[1], "session") == 0)
        return use_session(argc > 2);
    if (strcmp(argv[1], "killed") == 0)
        be_killed((int)strtol(argv[2], NULL, 10));
    if (strcmp(argv[1], "buffered") == 0) {
        setvbuf(stdout, NULL, _IOFBF, 0);
        printf("kept\n");
        test_start(MPI_THREAD_SINGLE);
        printf("kept\n");
        raise(SIGKILL);
    }
    test_start(MPI_THREAD_SINGLE);
    if (strcmp(argv[1], "closed") == 0) {
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
            CHECK(write(fd, "x", 1) < 0 && errno == EBADF);
    } else if (strcmp(argv[1], "twice") == 0) {
        stdout = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_after_second_signal});
        printf("unfinished");
        raise(SIGTERM);
    } else {
        earlier_handler = signal(SIGTERM, pass_on);
        raise(SIGTERM);
    }
    return test_finish();
}
