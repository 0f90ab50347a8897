/* A sender that outruns its receiver is slowed, but its envelopes are never withheld. */
#include "tests/support/test.h"

enum { MESSAGES = 20000, WORDS = 6, TAG_FLOOD = 1, TAG_HALFWAY = 2, TAG_LAST = 3 };

static long data[MESSAGES][WORDS];
static MPI_Request requests[MESSAGES];

static void flood(void)
{
    int done;
    for (int i = 0; i < MESSAGES; i++) {
        data[i][WORDS - 1] = i;
        MPI_Isend(data[i], i % 2 ? WORDS : 1, MPI_LONG, 1, TAG_FLOOD, MPI_COMM_WORLD, &requests[i]);
        if (i == MESSAGES / 2) /* by now the receiver has seen enough to object */
            MPI_Ssend(NULL, 0, MPI_BYTE, 1, TAG_HALFWAY, MPI_COMM_WORLD);
    }
    MPI_Testall(MESSAGES, requests, &done, MPI_STATUSES_IGNORE);
    CHECK(!done);
    MPI_Send(NULL, 0, MPI_BYTE, 1, TAG_LAST, MPI_COMM_WORLD);

    /* The receiver's messages have been regrouped for MPI_ANY_TAG, and are no fewer for that. */
    MPI_Request late;
    MPI_Recv(NULL, 0, MPI_BYTE, 1, TAG_FLOOD, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Isend(data[0], 1, MPI_LONG, 1, TAG_FLOOD, MPI_COMM_WORLD, &late);
    MPI_Test(&late, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    MPI_Send(NULL, 0, MPI_BYTE, 1, TAG_LAST, MPI_COMM_WORLD);
    MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    MPI_Wait(&late, MPI_STATUS_IGNORE);
}

static void lag(void)
{
    MPI_Recv(NULL, 0, MPI_BYTE, 0, TAG_HALFWAY, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(NULL, 0, MPI_BYTE, 0, TAG_LAST, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Probe(0, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(NULL, 0, MPI_BYTE, 0, TAG_FLOOD, MPI_COMM_WORLD);
    MPI_Recv(NULL, 0, MPI_BYTE, 0, TAG_LAST, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Recv(data[i], WORDS, MPI_LONG, 0, TAG_FLOOD, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(data[i][WORDS - 1], i % 2 ? i : 0);
    }
    MPI_Recv(data[0], 1, MPI_LONG, 0, TAG_FLOOD, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    (world_rank == 0 ? flood : lag)();

    /* Once the receiver has caught up, small sends need no receive again. */
    MPI_Barrier(MPI_COMM_WORLD);
    for (int round = 0; round < 2; round++)
        MPI_Sendrecv(NULL, 0, MPI_BYTE, 1 - world_rank, TAG_FLOOD, NULL, 0, MPI_BYTE, 1 - world_rank,
                     TAG_FLOOD, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(data[0], 1, MPI_LONG, 1 - world_rank, TAG_FLOOD, MPI_COMM_WORLD);
    MPI_Recv(data[1], 1, MPI_LONG, 1 - world_rank, TAG_FLOOD, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return test_finish();
}
