/* Buffered sends from rank 0 to rank 1, through the buffers of the process, a communicator and a session. */
#include "tests/support/test.h"

#include <limits.h>

/* Too large to leave before its receive is posted. */
enum { LARGE = 30000, LARGE_BYTES = LARGE * sizeof(int), ROOM = LARGE_BYTES + MPI_BSEND_OVERHEAD };
enum { THREADS = 4, TAG_GO = 99 };

static void fill(int *data, int count, int salt)
{
    for (int i = 0; i < count; i++)
        data[i] = salt + i;
}

static int try_send(int count, int tag, int salt, MPI_Comm comm)
{
    int *data = test_alloc((size_t)count * sizeof *data);
    fill(data, count, salt);
    const int error = MPI_Bsend(data, count, MPI_INT, 1, tag, comm);
    fill(data, count, -1);
    free(data);
    return error;
}

static void receive(int count, int tag, int salt, MPI_Comm comm)
{
    int *data = test_alloc((size_t)count * sizeof *data), got;
    MPI_Status status;
    CHECK_EQUAL(MPI_Recv(data, count, MPI_INT, 0, tag, comm, &status), MPI_SUCCESS);
    MPI_Get_count(&status, MPI_INT, &got);
    CHECK_EQUAL(got, count);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(data[i], salt + i);
    free(data);
}

/* The send has to return before the receive is posted. */
static void pass(int count, int salt, MPI_Comm comm)
{
    if (world_rank == 0)
        CHECK_EQUAL(try_send(count, 0, salt, comm), MPI_SUCCESS);
    MPI_Barrier(comm);
    if (world_rank == 1)
        receive(count, 0, salt, comm);
}

static void send_in_every_form(MPI_Datatype spaced)
{
    int data[] = {0, -1, 1};
    MPI_Request requests[4];
    MPI_Bsend_c(data, 1, spaced, 1, 0, MPI_COMM_WORLD);
    MPI_Ibsend(data, 1, spaced, 1, 1, MPI_COMM_WORLD, &requests[0]);
    MPI_Ibsend_c(data, 1, spaced, 1, 2, MPI_COMM_WORLD, &requests[1]);
    MPI_Bsend_init(data, 1, spaced, 1, 3, MPI_COMM_WORLD, &requests[2]);
    MPI_Bsend_init_c(data, 1, spaced, 1, 4, MPI_COMM_WORLD, &requests[3]);
    for (int round = 0; round < 2; round++, data[0]++, data[2]++) {
        MPI_Start(&requests[2]);
        MPI_Start(&requests[3]);
        CHECK_EQUAL(MPI_Waitall(4, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    }
    MPI_Request_free(&requests[2]);
    MPI_Request_free(&requests[3]);
}

static void forms(void)
{
    static char memory[7 * (8 + MPI_BSEND_OVERHEAD)];
    void *address;
    MPI_Count size;
    MPI_Datatype spaced;
    MPI_Type_vector(2, 1, 2, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    MPI_Buffer_attach_c(memory, sizeof memory);
    if (world_rank == 0)
        send_in_every_form(spaced);
    for (int i = 0; world_rank == 1 && i < 7; i++)
        receive(2, MPI_ANY_TAG, i >= 5, MPI_COMM_WORLD);
    MPI_Buffer_detach_c(&address, &size);
    CHECK(address == memory && size == sizeof memory);
    MPI_Type_free(&spaced);
}

/* Room comes back in whatever order messages are received, and a flush waits only for earlier ones. */
static void room_is_reused(void)
{
    char *memory = test_alloc(2 * ROOM + 1);
    void *address;
    int size, done;
    MPI_Request flush;
    MPI_Buffer_attach(memory + 1, 2 * ROOM);
    if (world_rank == 0) {
        CHECK_EQUAL(try_send(LARGE, 1, 100, MPI_COMM_WORLD), MPI_SUCCESS);
        MPI_Buffer_iflush(&flush);
        for (int i = 0; i < 5; i++) {
            CHECK_EQUAL(try_send(LARGE - i, 2, i, MPI_COMM_WORLD), MPI_SUCCESS);
            MPI_Barrier(MPI_COMM_WORLD);
            MPI_Barrier(MPI_COMM_WORLD);
        }
        CHECK_EQUAL(try_send(LARGE, 3, 200, MPI_COMM_WORLD), MPI_SUCCESS);
        CHECK_ERROR(try_send(LARGE, 4, 0, MPI_COMM_WORLD), MPI_ERR_BUFFER, "not yet received");
        MPI_Test(&flush, &done, MPI_STATUS_IGNORE);
        CHECK(!done);
        MPI_Send(NULL, 0, MPI_INT, 1, TAG_GO, MPI_COMM_WORLD);
        CHECK_EQUAL(MPI_Wait(&flush, MPI_STATUS_IGNORE), MPI_SUCCESS);
        MPI_Send(NULL, 0, MPI_INT, 1, TAG_GO, MPI_COMM_WORLD);
        CHECK_EQUAL(MPI_Buffer_flush(), MPI_SUCCESS);
        memset(memory, 0, 2 * ROOM + 1);
    } else {
        for (int i = 0; i < 5; i++) {
            MPI_Barrier(MPI_COMM_WORLD);
            receive(LARGE - i, 2, i, MPI_COMM_WORLD);
            MPI_Barrier(MPI_COMM_WORLD);
        }
        receive(0, TAG_GO, 0, MPI_COMM_WORLD);
        receive(LARGE, 1, 100, MPI_COMM_WORLD);
        receive(0, TAG_GO, 0, MPI_COMM_WORLD);
        receive(LARGE, 3, 200, MPI_COMM_WORLD);
    }
    MPI_Buffer_detach(&address, &size);
    CHECK(address == memory + 1 && size == 2 * ROOM);
    free(memory);
}

static void communicator_buffers(void)
{
    static char memory[ROOM];
    void *address;
    int size;
    MPI_Count large_size;
    MPI_Comm comm;
    MPI_Request flush;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_attach_buffer(comm, memory, ROOM);
    CHECK_ERROR(try_send(1, 0, 0, MPI_COMM_WORLD), MPI_ERR_BUFFER, "no buffer is attached");
    pass(LARGE, 1, comm);
    CHECK_EQUAL(MPI_Comm_flush_buffer(comm), MPI_SUCCESS);
    memset(memory, 0, ROOM);
    pass(LARGE, 2, comm);
    MPI_Comm_iflush_buffer(comm, &flush);
    CHECK_EQUAL(MPI_Wait(&flush, MPI_STATUS_IGNORE), MPI_SUCCESS);
    memset(memory, 0, ROOM);
    MPI_Comm_detach_buffer_c(comm, &address, &large_size);
    CHECK(address == memory && large_size == ROOM);

    MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0);
    pass(10 * LARGE, 3, comm);
    MPI_Comm_detach_buffer(comm, &address, &size);
    CHECK(address == MPI_BUFFER_AUTOMATIC);

    MPI_Comm_attach_buffer_c(comm, memory, ROOM);
    pass(LARGE, 4, comm);
    MPI_Comm_free(&comm);
    memset(memory, 0, ROOM);
}

static void session_buffers(void)
{
    static char memory[ROOM];
    void *address;
    int size;
    MPI_Count large_size;
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Request flush;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "buffered", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    MPI_Group_free(&group);
    MPI_Session_attach_buffer(session, memory, ROOM);
    CHECK_ERROR(MPI_Session_attach_buffer(session, memory, ROOM), MPI_ERR_BUFFER, "already attached");
    pass(LARGE, 1, comm);
    CHECK_EQUAL(MPI_Session_flush_buffer(session), MPI_SUCCESS);
    memset(memory, 0, ROOM);
    pass(LARGE, 2, comm);
    MPI_Session_iflush_buffer(session, &flush);
    CHECK_EQUAL(MPI_Wait(&flush, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Session_detach_buffer(session, &address, &size);
    CHECK(address == memory && size == ROOM);
    MPI_Session_attach_buffer_c(session, memory, ROOM - 1);
    MPI_Session_detach_buffer_c(session, &address, &large_size);
    CHECK(address == memory && large_size == ROOM - 1);

    MPI_Session_attach_buffer(session, memory, ROOM);
    pass(LARGE, 3, comm);
    MPI_Comm_free(&comm);
    CHECK_EQUAL(MPI_Session_finalize(&session), MPI_SUCCESS);
    memset(memory, 0, ROOM);
}

static void bad_arguments(void)
{
    char memory[8] = {0};
    void *address;
    int size;
    MPI_Count large_size;
    CHECK_EQUAL(MPI_Bsend(memory, 8, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD), MPI_SUCCESS);
    CHECK_ERROR(MPI_Bsend(memory, 8, MPI_BYTE, 2, 0, MPI_COMM_WORLD), MPI_ERR_RANK, "2");
    CHECK_ERROR(MPI_Ibsend(memory, 8, MPI_BYTE, 1, 0, MPI_COMM_WORLD, NULL), MPI_ERR_ARG, "request is NULL");
    CHECK_ERROR(MPI_Buffer_attach(memory, -1), MPI_ERR_ARG, "size is -1");
    CHECK_ERROR(MPI_Buffer_attach(NULL, 8), MPI_ERR_BUFFER, "buffer is NULL");
    CHECK_ERROR(MPI_Comm_attach_buffer(MPI_COMM_NULL, memory, 8), MPI_ERR_COMM, "MPI_COMM_NULL");
    CHECK_ERROR(MPI_Session_flush_buffer(MPI_SESSION_NULL), MPI_ERR_SESSION, "MPI_SESSION_NULL");
    MPI_Buffer_attach(memory, 8);
    CHECK_ERROR(try_send(3, 0, 0, MPI_COMM_WORLD), MPI_ERR_BUFFER, "has 12 bytes");
    CHECK_ERROR(MPI_Buffer_detach(NULL, &size), MPI_ERR_ARG, "buffer_addr is NULL");
    MPI_Buffer_detach(&address, &size);
    MPI_Buffer_attach_c(memory, INT_MAX + 1LL);
    CHECK_ERROR(MPI_Buffer_detach(&address, &size), MPI_ERR_VALUE_TOO_LARGE, "_c form");
    MPI_Buffer_detach_c(&address, &large_size);
    CHECK(address == memory && large_size == INT_MAX + 1LL);
}

/* Each thread has at most two messages in the buffer that all share. */
static void stream(int thread)
{
    uint64_t seed = (uint64_t)thread;
    for (int i = 0; i < 40; i++) {
        const int count = (int)test_random(&seed, i % 4 ? 100 : LARGE);
        if (world_rank == 0)
            CHECK_EQUAL(try_send(count, thread, i, MPI_COMM_WORLD), MPI_SUCCESS);
        else
            receive(count, thread, i, MPI_COMM_WORLD);
        if (i % 2 && world_rank == 0)
            MPI_Recv(NULL, 0, MPI_INT, 1, thread, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        else if (i % 2)
            MPI_Send(NULL, 0, MPI_INT, 0, thread, MPI_COMM_WORLD);
    }
}

int main(void)
{
    static char memory[2 * THREADS * ROOM];
    test_start(MPI_THREAD_MULTIPLE);
    test_return_errors();
    forms();
    room_is_reused();
    communicator_buffers();
    session_buffers();
    bad_arguments();
    MPI_Buffer_attach(memory, sizeof memory);
    test_threads(THREADS, stream);
    pass(LARGE, 5, MPI_COMM_WORLD); /* MPI_Finalize sends it */
    return test_finish();
}
