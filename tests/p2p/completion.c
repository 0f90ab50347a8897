/* The Wait, Test and Request_get_status families, cancelling, and freeing what is still in use. */
#include "tests/p2p/pattern.h"

enum { COUNT = 4, LARGE = 100000 };

#define WORLD MPI_COMM_WORLD

static int values[COUNT];
static MPI_Request requests[COUNT + 1];
static MPI_Status statuses[COUNT + 1];

static void post_all(void)
{
    for (int i = 0; i < COUNT; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[i]);
    requests[COUNT] = MPI_REQUEST_NULL;
}

/* A synchronous send returns only after the receive has its data. */
static void satisfy(int index)
{
    MPI_Ssend(&(int){100 + index}, 1, MPI_INT, 0, index, MPI_COMM_SELF);
}

static void nothing_is_done_yet(void)
{
    int flag, index, count, indices[COUNT + 1];
    CHECK(!MPI_Test(&requests[0], &flag, statuses) && !flag);
    CHECK(!MPI_Request_get_status(requests[0], &flag, statuses) && !flag);
    CHECK(!MPI_Testany(COUNT + 1, requests, &index, &flag, statuses) && !flag && index == MPI_UNDEFINED);
    CHECK(!MPI_Request_get_status_any(COUNT + 1, requests, &index, &flag, statuses) && !flag);
    CHECK(!MPI_Testsome(COUNT + 1, requests, &count, indices, statuses) && count == 0);
    CHECK(!MPI_Request_get_status_some(COUNT + 1, requests, &count, indices, statuses) && count == 0);
}

static void families(void)
{
    int flag, index, count, indices[COUNT + 1];
    post_all();
    nothing_is_done_yet();
    satisfy(2);
    CHECK(!MPI_Testall(COUNT + 1, requests, &flag, statuses) && !flag && requests[2] != MPI_REQUEST_NULL);
    CHECK(!MPI_Request_get_status_any(COUNT + 1, requests, &index, &flag, statuses) && flag && index == 2);
    CHECK(!MPI_Waitany(COUNT + 1, requests, &index, statuses) && index == 2 && values[2] == 102);
    CHECK(requests[2] == MPI_REQUEST_NULL && status_is(statuses, 0, 2, sizeof(int)));
    satisfy(1);
    satisfy(3);
    CHECK(!MPI_Request_get_status_some(COUNT + 1, requests, &count, indices, statuses) && count == 2);
    CHECK(!MPI_Waitsome(COUNT + 1, requests, &count, indices, statuses) && count == 2);
    CHECK(indices[0] == 1 && indices[1] == 3 && statuses[1].MPI_TAG == 3);
    satisfy(0);
    CHECK(!MPI_Request_get_status_all(COUNT + 1, requests, &flag, statuses) && flag);
    CHECK(!MPI_Testall(COUNT + 1, requests, &flag, statuses) && flag && requests[0] == MPI_REQUEST_NULL);
    CHECK(status_is(&statuses[1], MPI_ANY_SOURCE, MPI_ANY_TAG, 0));

    CHECK(!MPI_Waitany(COUNT + 1, requests, &index, statuses) && index == MPI_UNDEFINED);
    CHECK(!MPI_Testany(COUNT + 1, requests, &index, &flag, statuses) && flag && index == MPI_UNDEFINED);
    CHECK(!MPI_Waitsome(COUNT + 1, requests, &count, indices, statuses) && count == MPI_UNDEFINED);
}

static void error_in_status(void)
{
    post_all();
    for (int i = 0; i < COUNT; i++)
        MPI_Send((int[2]){1, 2}, i == 1 ? 2 : 1, MPI_INT, 0, i, MPI_COMM_SELF);
    CHECK_EQUAL(MPI_Waitall(COUNT, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK_ERROR(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE, "8 bytes");
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[3].MPI_ERROR == MPI_SUCCESS);
}

static int cancel_and_wait(MPI_Request *request)
{
    int cancelled;
    MPI_Cancel(request);
    MPI_Wait(request, statuses);
    MPI_Test_cancelled(statuses, &cancelled);
    return cancelled;
}

/* A cancel that races with the message has one outcome: it is received by that request or by the next. */
static void cancel_races_with_arrival(void)
{
    for (int round = 0; round < 200; round++) {
        int value = world_rank == 0 ? round : -1;
        MPI_Barrier(WORLD);
        if (world_rank == 0) {
            MPI_Send(&value, 1, MPI_INT, 1, 9, WORLD);
            continue;
        }
        MPI_Irecv(&value, 1, MPI_INT, 0, round % 2 ? MPI_ANY_TAG : 9, WORLD, requests);
        for (int polls = round % 20; polls; polls--)
            MPI_Request_get_status(requests[0], &(int){0}, MPI_STATUS_IGNORE);
        if (cancel_and_wait(requests)) {
            CHECK_EQUAL(value, -1);
            MPI_Recv(&value, 1, MPI_INT, 0, 9, WORLD, MPI_STATUS_IGNORE);
        }
        CHECK_EQUAL(value, round);
    }
}

static void cancelled_send_is_never_received(void)
{
    int found;
    if (world_rank == 0) {
        MPI_Issend(values, 1, MPI_INT, 1, 11, WORLD, requests);
        CHECK(cancel_and_wait(requests));
    }
    MPI_Barrier(WORLD);
    MPI_Iprobe(0, 11, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
}

static void operations_outlive_their_handles(void)
{
    unsigned char *data = world_rank == 0 ? pattern_new(3, LARGE) : test_alloc(LARGE);
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Type_create_hindexed_block(2, LARGE / 2, (MPI_Aint[]){LARGE / 2, 0}, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    if (world_rank == 0) {
        MPI_Isend(data, 1, type, 1, 0, comm, requests);
        MPI_Request_free(requests);
    } else {
        MPI_Irecv(data, 1, type, 0, 0, comm, requests);
    }
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    CHECK(pattern_holds(data, 3, LARGE));
    free(data);
}

/* MPI_Finalize has to see a freed send through. */
static void freed_send_before_finalize(void)
{
    static char data[LARGE];
    if (world_rank == 0) {
        data[LARGE - 1] = 42;
        MPI_Isend(data, LARGE, MPI_BYTE, 1, 12, WORLD, requests);
        MPI_Request_free(requests);
    } else {
        usleep(20000);
        MPI_Recv(data, LARGE, MPI_BYTE, 0, 12, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(data[LARGE - 1], 42);
    }
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    test_return_errors();
    families();
    error_in_status();
    cancel_races_with_arrival();
    cancelled_send_is_never_received();
    operations_outlive_their_handles();
    freed_send_before_finalize();
    return test_finish();
}
