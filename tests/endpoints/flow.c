/* A sender that outruns its receiver is slowed, but its envelopes are never withheld. */
#include "tests/endpoints/inside.h"

enum { MESSAGES = 20000, WORDS = 6, TAG_FLOOD = 1, TAG_HALFWAY = 2, TAG_LAST = 3, BURST = 256 };

static long data[MESSAGES][WORDS];
static MPI_Request requests[MESSAGES];
static MPI_Comm worker_comm;
static int worker_sends;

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

/* It neither waits nor tests. Its pauses grow, so that a slow receiver has many seconds in all. */
static void send_until_throttled(UNUSED int thread)
{
    const Channel *channel = channel_of(peer_get(1), endpoint_of_thread());
    for (; !channel->throttled; worker_sends++) {
        CHECK(worker_sends < MESSAGES);
        MPI_Isend(data[0], 1, MPI_LONG, 1, TAG_FLOOD, worker_comm, &requests[worker_sends]);
        if (worker_sends % BURST == 0)
            usleep(20 * worker_sends);
    }
}

/* The receiver's objection arrives at the endpoint of the main thread, which is outside MPI. */
static void test_worker_that_only_sends(void)
{
    MPI_Comm_dup(MPI_COMM_WORLD, &worker_comm);
    if (world_rank == 0) {
        test_threads(1, send_until_throttled);
        MPI_Send(&worker_sends, 1, MPI_INT, 1, TAG_LAST, MPI_COMM_WORLD);
        MPI_Waitall(worker_sends, requests, MPI_STATUSES_IGNORE);
    } else {
        MPI_Recv(&worker_sends, 1, MPI_INT, 0, TAG_LAST, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < worker_sends; i++)
            MPI_Recv(data[0], 1, MPI_LONG, 0, TAG_FLOOD, worker_comm, MPI_STATUS_IGNORE);
    }
    MPI_Comm_free(&worker_comm);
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
    test_worker_that_only_sends();
    return test_finish();
}
