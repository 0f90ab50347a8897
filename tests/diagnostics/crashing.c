/* Ranks that crash, for scenes.py. The first argument says how, and the second which rank, or "all". */
#include "locks/compiler.h"
#include "tests/support/test.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int *volatile nowhere;
static void (*volatile no_function)(void);
static void (*replaced)(int);
static volatile int returns;

static inline __attribute__((always_inline)) void set_cell(volatile int *cell)
{
    *cell = 1; /* store */
}

static __attribute__((noinline)) void *relax_grid(void *unused)
{
    set_cell(nowhere); /* inlined */
    return unused;
}

static __attribute__((noinline)) void recurse(volatile char *above) /* NOLINT(misc-no-recursion): it has to */
{
    volatile char frame[512] = {above[0]};
    if (!returns)
        recurse(frame);
    returns += frame[0];
}

static void say_own(UNUSED int number)
{
    UNUSED const ssize_t written = write(STDOUT_FILENO, "own handler\n", 12);
    _exit(9);
}

static void call_replaced(int number)
{
    replaced(number);
    exit(9); /* NOLINT(bugprone-signal-handler,cert-sig30-c): programs do */
}

static void crash(const char *how)
{
    pthread_t thread;
    if (strcmp(how, "abort") == 0) {
        abort();
    } else if (strcmp(how, "call") == 0) {
        no_function(); /* call */
    } else if (strcmp(how, "overflow") == 0) {
        recurse(&(char){0});
    } else if (strcmp(how, "buffer") == 0) {
        char data[8];
        MPI_Pack((void *)64, 8, MPI_BYTE, data, 8, &(int){0}, MPI_COMM_WORLD); /* buffer */
    } else if (strcmp(how, "thread") == 0) {
        CHECK_EQUAL(pthread_create(&thread, NULL, relax_grid, NULL), 0);
        pthread_join(thread, NULL);
    } else if (strcmp(how, "child") == 0) {
        int status;
        if (fork() == 0)
            relax_grid(NULL);
        CHECK(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
    } else {
        printf("unfinished line");
        relax_grid(NULL); /* relax */
    }
    returns++;
}

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 3);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (strcmp(argv[1], "handled") == 0)
        signal(SIGSEGV, say_own);
    test_start(MPI_THREAD_FUNNELED);
    if (strcmp(argv[1], "chained") == 0)
        replaced = signal(SIGSEGV, call_replaced);
    MPI_Barrier(MPI_COMM_WORLD);
    if (strcmp(argv[2], "all") == 0 || strtol(argv[2], NULL, 10) == world_rank)
        crash(argv[1]);
    return test_finish();
}
