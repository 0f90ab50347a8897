/* A child disconnects and leaves with no goodbye on the network, as if that had been lost. Its parent goes on
 * for longer than STRAND_NET_TIMEOUT=2. */
#include "tests/support/test.h"

int main(int argc, char **argv)
{
    MPI_Comm other;
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_get_parent(&other);
    const bool child = other != MPI_COMM_NULL;
    CHECK_EQUAL(argc, 1);
    if (!child)
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                       MPI_ERRCODES_IGNORE);
    CHECK_EQUAL(MPI_Comm_disconnect(&other), MPI_SUCCESS);
    if (child)
        _exit(test_finish());
    sleep(4);
    return test_finish();
}
