/* The program that the scripts launch. Its first argument says what the last rank does while the others wait
 * for it; with none, every rank prints its place in the job. */
#include "tests/support/test.h"

#include <signal.h>

static int attribute(int keyval)
{
    int *value, found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, keyval, &value, &found);
    return found ? *value : -1;
}

static void print_place(void)
{
    int sum;
    MPI_Allreduce(&world_rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQUAL(sum, world_size * (world_size - 1) / 2);
    printf("rank %d of %d, program %d, universe %d\n", world_rank, world_size, attribute(MPI_APPNUM),
           attribute(MPI_UNIVERSE_SIZE));
}

static void hold_up_launcher(void)
{
    const pid_t launcher = getppid();
    kill(launcher, SIGSTOP);
    if (fork() == 0) {
        close_range(0, ~0U, 0); /* the rank's connections end with the rank */
        usleep(200000);
        kill(launcher, SIGCONT);
        _exit(0);
    }
}

/* Rank 0 comes upon messages whose sender has ended, while the launcher is stopped and cannot say so yet. */
static void leave_messages(int status)
{
    static char data[8192];
    for (int i = 0; i < 300; i++)
        MPI_Send(data, sizeof data, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
    hold_up_launcher();
    _exit(status);
}

/* The same with a stream of large messages, in the middle of which SIGALRM kills the sender. */
static _Noreturn void leave_transfer(void)
{
    static char data[16 << 20];
    for (int round = 0;; round++) {
        if (world_rank == 1 && round == 1) {
            hold_up_launcher();
            ualarm(20000, 0);
        }
        if (world_rank == 1)
            MPI_Send(data, sizeof data, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
        else
            MPI_Recv(data, sizeof data, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

/* The launcher finds the output and the request to abort at the same time. */
static void abort_unheard(int code)
{
    hold_up_launcher();
    printf("last words\n");
    MPI_Abort(MPI_COMM_WORLD, code);
}

static void misbehave(const char *action, int number)
{
    if (strcmp(action, "exit") == 0)
        _exit(number);
    if (strcmp(action, "leave-messages") == 0)
        leave_messages(number);
    if (strcmp(action, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, number);
    if (strcmp(action, "abort-unheard") == 0)
        abort_unheard(number);
    if (strcmp(action, "raise") == 0)
        raise(number);
    if (strcmp(action, "send-to") == 0)
        MPI_Send(NULL, 0, MPI_INT, number, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    test_start(MPI_THREAD_SINGLE);
    const int number = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    const bool last = world_rank == world_size - 1;
    if (argc == 1 || strcmp(argv[1], "return") == 0) {
        print_place();
        test_finish();
        return last ? number : 0;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    printf("ready %d %d\n", world_rank, getpid());
    fflush(stdout);
    if (strcmp(argv[1], "leave-transfer") == 0)
        leave_transfer();
    if (last)
        misbehave(argv[1], number);
    else if (strcmp(argv[1], "leave-messages") == 0)
        usleep(100000);
    MPI_Recv(NULL, 0, MPI_INT, world_size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return 1;
}
