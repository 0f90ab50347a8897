/* Receives, sends and send-receives are cancelled from anywhere in a long queue, and the rest keep their
 * order.
 */
#include "tests/support/test.h"

#include <pthread.h>

enum { COUNT = 3000, TAG_QUEUE = 1, TAG_STEP };

static MPI_Request requests[COUNT];
static int values[COUNT];

static bool is_cancelled(MPI_Request *request)
{
    MPI_Status status;
    int flag;
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &flag);
    return flag;
}

/* All but every third, in a scattered order that includes the first and the last. */
static void cancel_most(void)
{
    for (int step = 0; step < COUNT; step++) {
        const int i = step * 1237 % COUNT;
        if (i % 3 != 1)
            MPI_Cancel(&requests[i]);
    }
    for (int i = 0; i < COUNT; i++)
        CHECK(i % 3 == 1 || is_cancelled(&requests[i]));
}

static void test_receives(int source, int tag)
{
    for (int i = 0; world_rank == 0 && i < COUNT; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, source, tag, MPI_COMM_WORLD, &requests[i]);
    if (world_rank == 0) {
        cancel_most();
        MPI_Irecv(&values[0], 1, MPI_INT, source, tag, MPI_COMM_WORLD, &requests[0]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 1; i <= COUNT + 1; i += 3) {
        if (world_rank == 1) {
            MPI_Ssend(&i, 1, MPI_INT, 0, TAG_QUEUE, MPI_COMM_WORLD);
            continue;
        }
        const int place = i < COUNT ? i : 0;
        for (int done = 0; !done;)
            MPI_Request_get_status(requests[place], &done, MPI_STATUS_IGNORE);
        MPI_Cancel(&requests[place]);
        CHECK(!is_cancelled(&requests[place]));
        CHECK_EQUAL(values[place], i);
    }
}

static void test_sends(void)
{
    for (int i = 0; world_rank == 0 && i < COUNT; i++) {
        values[i] = i;
        MPI_Issend(&values[i], 1, MPI_INT, 1, TAG_QUEUE, MPI_COMM_WORLD, &requests[i]);
    }
    if (world_rank == 0)
        cancel_most();
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 1; world_rank == 1 && i < COUNT; i += 3) {
        MPI_Recv(&values[0], 1, MPI_INT, 0, TAG_QUEUE, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(values[0], i);
    }
    if (world_rank == 0)
        MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
}

static void test_send_receive(void)
{
    enum { LONG = 1 << 20 };
    char *out = test_alloc(LONG);
    int found;
    MPI_Isendrecv(out, LONG, MPI_BYTE, 1 - world_rank, TAG_QUEUE, values, 1, MPI_INT, 1 - world_rank,
                  TAG_STEP, MPI_COMM_WORLD, requests);
    MPI_Cancel(requests);
    CHECK(is_cancelled(requests));
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
    free(out);
}

static void *cancel_request(void *request)
{
    MPI_Cancel(request);
    return NULL;
}

/* The wait may free the request as soon as its receive is cancelled, while MPI_Cancel has yet to return. */
static void test_send_receive_from_other_thread(void)
{
    for (int round = 0; round < 30; round++) {
        pthread_t thread;
        MPI_Isendrecv(NULL, 0, MPI_BYTE, MPI_PROC_NULL, TAG_QUEUE, values, 1, MPI_INT, 1 - world_rank,
                      TAG_STEP, MPI_COMM_WORLD, &requests[0]);
        requests[1] = requests[0];
        CHECK_EQUAL(pthread_create(&thread, NULL, cancel_request, &requests[1]), 0);
        CHECK(is_cancelled(&requests[0]));
        pthread_join(thread, NULL);
    }
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    test_receives(1, TAG_QUEUE);
    test_receives(MPI_ANY_SOURCE, MPI_ANY_TAG);
    test_sends();
    test_send_receive();
    test_send_receive_from_other_thread();
    return test_finish();
}
