/* Pending buffered messages, flushes and partitioned requests cost other calls nothing, and give their memory
 * back as they end. All messages are from the process to itself. */
#include "endpoints/progress/operation.h"
#include "tests/support/test.h"

#include <malloc.h>
#include <time.h>

enum { MANY = 3000, LARGE = 1 << 16 };

static char data[LARGE], room[LARGE];
static MPI_Request requests[2 * MANY];

/* After a few polls, there is no operation left that each poll has to call. Polls do nothing while the helper
 * thread is in the operations. */
static void check_all_parked(void)
{
    for (int i = 0; i < 100; i += !operations_are_running(endpoint_of_thread()))
        MPI_Iprobe(0, 1, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
    CHECK(!operations_can_advance(endpoint_of_thread()));
}

/* Under a sanitizer this stays 0. */
static long heap_bytes(void)
{
    const struct mallinfo2 info = mallinfo2();
    return (long)(info.uordblks + info.hblkhd);
}

static void receive(int tag)
{
    MPI_Recv(room, LARGE, MPI_BYTE, 0, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static bool is_complete(MPI_Request request)
{
    int flag;
    MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE);
    return flag;
}

/* The oldest message stays pending, and no later call is about the buffer. */
static void burst(void)
{
    enum { BURST = 200 };
    const long before = heap_bytes();
    for (int i = 0; i < BURST; i++)
        MPI_Bsend(data, LARGE, MPI_BYTE, 0, i > 0, MPI_COMM_SELF);
    for (int i = 1; i < BURST; i++)
        receive(1);
    check_all_parked();
    CHECK(heap_bytes() - before < BURST * LARGE / 4);
    receive(0);
}

/* Freeing a communicator does not wait for a message in the process's buffer, or in its own automatic one. */
static void freed_communicator(bool own_buffer)
{
    MPI_Comm comm;
    MPI_Request receiving;
    MPI_Message message;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    if (own_buffer)
        MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0);
    room[LARGE - 1] = 0;
    data[LARGE - 1] = 7;
    MPI_Bsend(data, LARGE, MPI_BYTE, 0, 0, comm);
    data[LARGE - 1] = 0;
    MPI_Mprobe(0, 0, comm, &message, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    MPI_Imrecv(room, LARGE, MPI_BYTE, &message, &receiving);
    MPI_Buffer_flush();
    MPI_Wait(&receiving, MPI_STATUS_IGNORE);
    CHECK_EQUAL(room[LARGE - 1], 7);
}

/* Each flush waits for the messages before it and for no other, in whatever order they leave. */
static void flushes(void)
{
    for (int i = 0; i < 6; i++) {
        MPI_Bsend(data, LARGE, MPI_BYTE, 0, i, MPI_COMM_SELF);
        for (int j = 0; j < MANY / 6; j++)
            MPI_Buffer_iflush(&requests[6 * j + i]);
    }
    check_all_parked();
    static const int order[] = {2, 5, 1, 0, 4, 3}, ended[] = {0, 0, 0, 3, 3, 6};
    for (int step = 0; step < 6; step++) {
        receive(order[step]);
        check_all_parked();
        for (int i = 0; i < MANY; i++)
            CHECK_EQUAL(is_complete(requests[i]), i % 6 < ended[step]);
    }
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
}

/* The requests wait first for their match, then for their partitions to be marked. */
static void partitioned(void)
{
    static int sent[MANY][2], got[MANY][2];
    MPI_Request *receives = requests, *sends = requests + MANY;
    for (int i = 0; i < MANY; i++)
        MPI_Precv_init(got[i], 2, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &receives[i]);
    MPI_Startall(MANY, receives);
    check_all_parked();
    for (int i = 0; i < MANY; i++)
        MPI_Psend_init(sent[i], 2, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &sends[i]);
    MPI_Startall(MANY, sends);
    for (int partition = 0; partition < 2; partition++) {
        check_all_parked();
        for (int i = 0; i < MANY; i++) {
            sent[i][partition ^ i % 2] = i + 1;
            MPI_Pready(partition ^ i % 2, sends[i]);
        }
    }
    MPI_Waitall(2 * MANY, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MANY; i++)
        CHECK(got[i][0] == i + 1 && got[i][1] == i + 1);
    for (int i = 0; i < 2 * MANY; i++)
        MPI_Request_free(&requests[i]);
}

/* Returns the thread's processor time for making and freeing so many receives that nothing matches. */
static double free_unmatched(MPI_Comm comm, int count)
{
    struct timespec start, end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (int i = 0; i < count; i++) {
        MPI_Precv_init(room, 1, 1, MPI_BYTE, 0, 0, comm, MPI_INFO_NULL, requests);
        MPI_Request_free(requests);
    }
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    return (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) * 1e-9;
}

/* A scan of those before would make the last ones hundreds of times dearer. */
static void unmatched(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    const double first = free_unmatched(comm, 100);
    free_unmatched(comm, 5 * MANY);
    bool cheap = false;
    for (int i = 0; i < 5 && !cheap; i++)
        cheap = free_unmatched(comm, 100) <= 20 * first;
    CHECK(cheap);
    MPI_Comm_free(&comm);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    burst();
    freed_communicator(false);
    freed_communicator(true);
    flushes();
    partitioned();
    unmatched();
    return test_finish();
}
