/* A thread that exits with sends in flight and receives posted loses nothing: whether another thread waits
 * for its requests, inherits its endpoint, or is blocked on something else that depends on them. */
#include "tests/p2p/pattern.h"

enum { THREADS = 3, MESSAGES = 8, TAG_GO = THREADS, TAG_DONE, TAG_LATER };

static const int sizes[MESSAGES] = {8, 300000, 0, 2000, 8, 40000, 24, 30000};

static unsigned char *buffers[THREADS][MESSAGES];
static MPI_Request requests[THREADS][MESSAGES];
static int sender;

static void start(int thread)
{
    for (int i = 0; i < MESSAGES; i++) {
        const int size = sizes[i];
        void *buffer = buffers[thread][i] =
            world_rank == sender ? pattern_new(thread * MESSAGES + i, size) : test_alloc(size);
        if (world_rank == sender)
            (i % 3 == 1 ? MPI_Issend : MPI_Isend)(buffer, size, MPI_BYTE, 1 - sender, thread, MPI_COMM_WORLD,
                                                  &requests[thread][i]);
        else
            MPI_Irecv(buffer, size, MPI_BYTE, sender, thread, MPI_COMM_WORLD, &requests[thread][i]);
    }
}

static void complete(int thread)
{
    MPI_Waitall(MESSAGES, requests[thread], MPI_STATUSES_IGNORE);
    for (int i = 0; i < MESSAGES; i++) {
        CHECK(pattern_holds(buffers[thread][i], thread * MESSAGES + i, sizes[i]));
        free(buffers[thread][i]);
    }
}

/* One more message with the tag, which has to come behind those of the thread that is gone. */
static void follow_and_complete(int thread)
{
    int value = world_rank == sender ? TAG_LATER : 0;
    if (world_rank == sender)
        MPI_Send(&value, 1, MPI_INT, 1 - sender, thread, MPI_COMM_WORLD);
    else
        MPI_Recv(&value, 1, MPI_INT, sender, thread, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value, TAG_LATER);
    complete(thread);
}

/* Rank 0's threads are gone before rank 1 starts anything. */
static void start_on_both_ranks(void)
{
    if (world_rank == 0) {
        test_threads(THREADS, start);
        MPI_Send(NULL, 0, MPI_BYTE, 1, TAG_GO, MPI_COMM_WORLD);
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, TAG_GO, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        test_threads(THREADS, start);
    }
}

static void test_main_thread_waits(void)
{
    start_on_both_ranks();
    for (int thread = 0; thread < THREADS; thread++)
        follow_and_complete(thread);
}

static void test_heirs_wait(void)
{
    start_on_both_ranks();
    test_threads(THREADS, follow_and_complete);
}

static void test_nobody_waits(void)
{
    start_on_both_ranks();
    if (world_rank == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 1, TAG_DONE, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int thread = 0; thread < THREADS; thread++)
        complete(thread);
    if (world_rank == 1)
        MPI_Send(NULL, 0, MPI_BYTE, 0, TAG_DONE, MPI_COMM_WORLD);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int round = 0; round < 6; round++) {
        sender = round % 2;
        test_nobody_waits();
        test_main_thread_waits();
        test_heirs_wait();
    }
    return test_finish();
}
