/* Bad arguments get their class and a message that names them, and leave the library usable. */
#include "tests/support/test.h"

#define WORLD MPI_COMM_WORLD

static int value;

static void bad_envelopes_and_buffers(void)
{
    MPI_Request request;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Datatype uncommitted;
    CHECK_ERROR(MPI_Send(&value, 1, MPI_INT, 2, 0, WORLD), MPI_ERR_RANK, "dest is 2");
    CHECK_ERROR(MPI_Send(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK, "MPI_Send");
    CHECK_ERROR(MPI_Ssend(&value, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG, "MPI_ANY_TAG");
    CHECK_ERROR(MPI_Send(&value, -3, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT, "-3");
    CHECK_ERROR(MPI_Send_c(&value, INT64_MAX, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT, "count");
    CHECK_ERROR(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "NULL");
    CHECK_ERROR(MPI_Send(&value, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE, "MPI_DATATYPE_NULL");
    CHECK_ERROR(MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM, "MPI_COMM_NULL");
    CHECK_ERROR(MPI_Isend(&value, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG, "request");
    CHECK_ERROR(MPI_Irecv(&value, 1, MPI_INT, -77, 0, WORLD, &request), MPI_ERR_RANK, "source is -77");
    CHECK_ERROR(MPI_Recv(&value, 1, MPI_INT, 0, -9, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TAG, "tag is -9");
    CHECK_ERROR(MPI_Iprobe(0, 0, WORLD, NULL, MPI_STATUS_IGNORE), MPI_ERR_ARG, "flag");
    CHECK_ERROR(MPI_Probe(5, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_RANK, "source is 5");
    CHECK_ERROR(MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE), MPI_ERR_REQUEST,
                "MPI_MESSAGE_NULL");
    MPI_Type_contiguous(1, MPI_INT, &uncommitted);
    CHECK_ERROR(MPI_Send(&value, 1, uncommitted, 0, 0, WORLD), MPI_ERR_TYPE, "commit");
    MPI_Type_free(&uncommitted);
}

static void bad_requests(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    CHECK_ERROR(MPI_Request_free(&request), MPI_ERR_REQUEST, "MPI_REQUEST_NULL");
    CHECK_ERROR(MPI_Cancel(&request), MPI_ERR_REQUEST, "MPI_REQUEST_NULL");
    CHECK_ERROR(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE), MPI_ERR_COUNT, "-1");
    CHECK_ERROR(MPI_Wait(NULL, MPI_STATUS_IGNORE), MPI_ERR_ARG, "request");
    CHECK_ERROR(MPI_Test(&request, NULL, MPI_STATUS_IGNORE), MPI_ERR_ARG, "flag");

    MPI_Irecv(&value, 1, MPI_INT, world_rank, 0, WORLD, &request);
    MPI_Request stale = request;
    CHECK_ERROR(MPI_Start(&request), MPI_ERR_REQUEST, "not persistent");
    MPI_Send(&(int){5}, 1, MPI_INT, world_rank, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value, 5); /* and not what a refused send carried */
    CHECK_ERROR(MPI_Wait(&stale, MPI_STATUS_IGNORE), MPI_ERR_REQUEST, "freed");

    MPI_Recv_init(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    MPI_Start(&request);
    CHECK_ERROR(MPI_Start(&request), MPI_ERR_REQUEST, "already active");
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

static void request_listed_twice(void)
{
    MPI_Request requests[2];
    MPI_Irecv(&value, 1, MPI_INT, world_rank, 0, WORLD, &requests[0]);
    requests[1] = requests[0];
    MPI_Send(&(int){6}, 1, MPI_INT, world_rank, 0, WORLD);
    MPI_Status statuses[2];
    CHECK_EQUAL(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK_ERROR(statuses[1].MPI_ERROR, MPI_ERR_REQUEST, "twice");
    CHECK_EQUAL(value, 6);

    for (int i = 0; i < 2; i++)
        MPI_Recv_init(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[i]);
    CHECK(requests[0] != requests[1]);
    for (int i = 0; i < 2; i++)
        MPI_Request_free(&requests[i]);
}

/* The first exchange opens the channel, so that the later calls could take the fast paths. */
static void freed_communicator(void)
{
    MPI_Request request;
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, world_rank, 0, world_rank, 0, comm, MPI_STATUS_IGNORE);
    MPI_Comm stale = comm;
    MPI_Comm_free(&comm);
    CHECK_ERROR(MPI_Send(&value, 1, MPI_INT, world_rank, 0, stale), MPI_ERR_COMM, "freed");
    CHECK_ERROR(MPI_Isend(&value, 1, MPI_INT, world_rank, 0, stale, &request), MPI_ERR_COMM, "freed");
    CHECK_ERROR(MPI_Irecv(&value, 1, MPI_INT, world_rank, 0, stale, &request), MPI_ERR_COMM, "freed");
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    test_return_errors();
    bad_envelopes_and_buffers();
    bad_requests();
    request_listed_twice();
    freed_communicator();
    return test_finish();
}
