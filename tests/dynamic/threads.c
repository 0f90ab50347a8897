/* Threads spawn, duplicate, send and disconnect at the same time, each in a session of its own, while earlier
 * workers are being forgotten. */
#include "tests/init/sessions.h"

enum { THREADS = 3 };

static const char *program;
static int rounds;

static void exchange(MPI_Comm inter, int mark)
{
    MPI_Comm copy;
    int got;
    MPI_Comm_dup(inter, &copy);
    MPI_Sendrecv(&mark, 1, MPI_INT, 0, 0, &got, 1, MPI_INT, 0, MPI_ANY_TAG, copy, MPI_STATUS_IGNORE);
    CHECK_EQUAL(got, 1 - mark);
    MPI_Comm_free(&copy);
    MPI_Comm_disconnect(&inter);
}

static void manage(int thread)
{
    const char stringtag[] = {(char)('a' + thread), '\0'};
    for (int round = 0; round < rounds; round++) {
        Opened alone = session_open("mpi://SELF", stringtag);
        MPI_Comm inter;
        MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, alone.comm, &inter, MPI_ERRCODES_IGNORE);
        exchange(inter, 0);
        session_close(&alone);
    }
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        MPI_Comm parent;
        test_start(MPI_THREAD_SINGLE);
        MPI_Comm_get_parent(&parent);
        exchange(parent, 1);
        return test_finish();
    }
    program = argv[0];
    rounds = (int)strtol(argv[1], NULL, 10);
    test_threads(THREADS, manage);
    return 0;
}
