/* Ends or reports while another thread keeps the locks of stdout, stderr and a file, all with text in their
 * buffers, and a third is stuck in fflush(NULL). The argument says how. */
#include "locks/compiler.h"
#include "tests/support/test.h"

#include <fcntl.h>
#include <semaphore.h>
#include <sys/syscall.h>

static sem_t held;

static void *hold(void *file)
{
    flockfile(stdout);
    flockfile(stderr);
    flockfile(file);
    sem_post(&held);
    for (;;)
        pause();
    return NULL;
}

static void *flush_all(UNUSED void *argument)
{
    fflush(NULL);
    return NULL;
}

/* Standard output becomes a pipe that is full, and that nobody reads. */
static void block_output(void)
{
    int ends[2];
    CHECK(pipe2(ends, O_NONBLOCK) == 0 && dup2(ends[1], STDOUT_FILENO) == STDOUT_FILENO);
    while (write(STDOUT_FILENO, (char[4096]){0}, 4096) > 0)
        continue;
    fcntl(STDOUT_FILENO, F_SETFL, 0);
}

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 2);
    test_start(MPI_THREAD_MULTIPLE);
    FILE *kept = fopen("kept", "w"), *log = fopen("log", "w");
    CHECK(kept && log);
    fputs("logged", log);
    printf("printed");
    pthread_t thread;
    sem_init(&held, 0, 0);
    pthread_create(&thread, NULL, hold, kept);
    pthread_detach(thread);
    sem_wait(&held);
    if (strcmp(argv[1], "flushing") == 0) {
        pthread_create(&thread, NULL, flush_all, NULL);
        pthread_detach(thread);
        usleep(50000);
    }
    if (strcmp(argv[1], "unread") == 0)
        block_output();
    if (strcmp(argv[1], "error") == 0)
        MPI_Send(NULL, 0, MPI_INT, 7, 0, MPI_COMM_WORLD);
    if (strcmp(argv[1], "wait") == 0)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (strcmp(argv[1], "finalize") == 0)
        syscall(SYS_exit_group, MPI_Finalize()); /* ThreadSanitizer's _exit flushes the streams */
    return MPI_Abort(MPI_COMM_WORLD, 3);
}
