/* More large messages in flight, both ways at once, than a network's queues have room for. */
#include "tests/p2p/pattern.h"

enum { MESSAGES = 12000, SIZE = 1200 };

static unsigned char received[MESSAGES][SIZE];
static MPI_Request requests[2 * MESSAGES];

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    const int other = 1 - world_rank;
    unsigned char *sent = pattern_new(world_rank, SIZE);
    for (int i = 0; i < MESSAGES; i++)
        MPI_Irecv(received[i], SIZE, MPI_BYTE, other, 0, MPI_COMM_WORLD, &requests[i]);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < MESSAGES; i++)
        MPI_Isend(sent, SIZE, MPI_BYTE, other, 0, MPI_COMM_WORLD, &requests[MESSAGES + i]);
    MPI_Waitall(2 * MESSAGES, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MESSAGES; i++)
        CHECK(pattern_holds(received[i], other, SIZE));
    free(sent);
    return test_finish();
}
