/* A sender whose shared memory is running out withholds payloads rather than fail. With many late receivers
 * that happens before any one of them has STRAND_UNEXPECTED_BYTES to read; here the memory is small instead.
 */
#include "tests/p2p/pattern.h"

#include <signal.h>

enum { MESSAGES = 1500, SHM_BYTES = 16 << 20 /* as CMakeLists.txt sets it */ };

static MPI_Request requests[MESSAGES];
static sigset_t resume;

static void burst(int size)
{
    unsigned char *data = world_rank == 0 ? pattern_new(size, size) : test_alloc(size);
    int receiver = getpid();
    if (world_rank == 0) {
        MPI_Recv(&receiver, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < MESSAGES; i++)
            MPI_Isend(data, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
        int done;
        MPI_Testall(MESSAGES, requests, &done, MPI_STATUSES_IGNORE);
        CHECK(!done || MESSAGES * size <= SHM_BYTES);
        kill(receiver, SIGUSR1);
        MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    } else {
        MPI_Send(&receiver, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        sigwait(&resume, &(int){0});
        for (int i = 0; i < MESSAGES; i++) {
            data[size - 1]++;
            MPI_Recv(data, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_EQUAL(data[size - 1], pattern_byte(size, size - 1));
        }
    }
    free(data);
}

int main(void)
{
    sigemptyset(&resume);
    sigaddset(&resume, SIGUSR1);
    sigprocmask(SIG_BLOCK, &resume, NULL);
    setenv("STRAND_UNEXPECTED_BYTES", "1G", 1);
    test_start(MPI_THREAD_SINGLE);
    for (int size = 20000; size > 100; size /= 2) /* a block serves one size only */
        burst(size);

    /* Once the receiver has caught up, a small send needs no receive again. */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Send(NULL, 0, MPI_BYTE, 1 - world_rank, 0, MPI_COMM_WORLD);
    MPI_Recv(NULL, 0, MPI_BYTE, 1 - world_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return test_finish();
}
