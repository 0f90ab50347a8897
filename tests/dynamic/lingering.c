/* A child that has disconnected keeps its connections open until its parent has got through
 * MPI_Comm_disconnect too, since closing them could discard what the parent has yet to read. */
#include "locks/compiler.h"
#include "tests/support/test.h"

#include <signal.h>

static int child_process;
static bool child_was_there;

static int hold_up(UNUSED MPI_Comm comm, UNUSED int key, UNUSED void *value, UNUSED void *state)
{
    usleep(500000);
    child_was_there = kill(child_process, 0) == 0;
    return MPI_SUCCESS;
}

int main(UNUSED int argc, char **argv)
{
    MPI_Comm other;
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_get_parent(&other);
    const bool child = other != MPI_COMM_NULL;
    if (child) {
        MPI_Send(&(int){getpid()}, 1, MPI_INT, 0, 0, other);
    } else {
        int key;
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                       MPI_ERRCODES_IGNORE);
        MPI_Recv(&child_process, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, hold_up, &key, NULL);
        MPI_Comm_set_attr(other, key, NULL);
        MPI_Comm_free_keyval(&key);
    }
    CHECK_EQUAL(MPI_Comm_disconnect(&other), MPI_SUCCESS);
    CHECK(child || child_was_there);
    return test_finish();
}
