/* Workers send and finalise without disconnecting. They stay until their manager finalises too, and it gets
 * all their messages. One group frees its communicator first; the last is spawned by two jobs together. */
#include "tests/support/test.h"

#include <signal.h>

enum { MESSAGES = 100, COUNT = 5000, TAGS = 3, WORKERS = 2 };

static int data[COUNT];
static volatile MPI_Comm never_freed; /* kept where LeakSanitizer finds it */

static MPI_Comm spawn(const char *program, char *role, MPI_Comm parents)
{
    MPI_Comm workers;
    MPI_Comm_spawn(program, (char *[]){role, NULL}, WORKERS, MPI_INFO_NULL, 0, parents, &workers,
                   MPI_ERRCODES_IGNORE);
    return workers;
}

static MPI_Comm spawn_together(const char *program, MPI_Comm inter, int high)
{
    MPI_Comm merged;
    MPI_Intercomm_merge(inter, high, &merged);
    MPI_Comm workers = spawn(program, "frees", merged);
    MPI_Comm_free(&merged);
    return workers;
}

static void work(char **argv, MPI_Comm parent)
{
    if (strcmp(argv[1], "spawns") == 0)
        never_freed = spawn_together(argv[0], parent, 1);
    for (int i = 0; i < MESSAGES; i++) {
        data[0] = i;
        data[COUNT - 1] = getpid();
        MPI_Send(data, COUNT, MPI_INT, 0, i % TAGS, parent);
    }
    if (strcmp(argv[1], "frees") == 0)
        MPI_Comm_free(&parent);
}

static void manage(const char *program)
{
    MPI_Comm first = spawn(program, "spawns", MPI_COMM_WORLD);
    MPI_Comm groups[] = {first, spawn_together(program, first, 0)};
    never_freed = groups[1];
    int processes[2 * WORKERS];
    usleep(300000);
    for (int worker = 0; worker < 2 * WORKERS; worker++) {
        for (int i = 0; i < MESSAGES; i++) {
            MPI_Recv(data, COUNT, MPI_INT, worker % WORKERS, i % TAGS, groups[worker / WORKERS],
                     MPI_STATUS_IGNORE);
            CHECK_EQUAL(data[0], i);
        }
        processes[worker] = data[COUNT - 1];
    }
    usleep(500000);
    for (int worker = 0; worker < 2 * WORKERS; worker++)
        CHECK(kill(processes[worker], 0) == 0);
    MPI_Comm_free(&first);
}

int main(int argc, char **argv)
{
    MPI_Comm parent;
    test_start(MPI_THREAD_MULTIPLE);
    MPI_Comm_get_parent(&parent);
    CHECK_EQUAL(argc, parent == MPI_COMM_NULL ? 1 : 2);
    if (parent == MPI_COMM_NULL)
        manage(argv[0]);
    else
        work(argv, parent);
    return test_finish();
}
