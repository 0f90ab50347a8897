/* Every kind of request reaches its callback once, with its status. */
#include "tests/continue/counting.h"

enum { LONG_COUNT = 100000, ROUNDS = 5 };

static MPI_Request continuations;
static int other, out[2 * LONG_COUNT], in[LONG_COUNT];

static void wait_for_callbacks(void)
{
    CHECK_EQUAL(MPI_Wait(&continuations, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Start(&continuations);
}

static Seen complete(MPI_Request *request)
{
    Seen seen = {0};
    attach(request, &seen, continuations);
    wait_for_callbacks();
    CHECK(seen.calls == 1 && seen.error == seen.status.MPI_ERROR);
    return seen;
}

static void succeeds(MPI_Request *request)
{
    CHECK_EQUAL(complete(request).error, MPI_SUCCESS);
    CHECK(*request == MPI_REQUEST_NULL);
}

static int count_of(const MPI_Status *status)
{
    int count;
    MPI_Get_count(status, MPI_INT, &count);
    return count;
}

/* The communicator and the datatype are freed while the operations are pending. */
static void exchange(int count)
{
    MPI_Comm comm;
    MPI_Datatype strided;
    MPI_Request requests[3] = {[1] = MPI_REQUEST_NULL};
    MPI_Status statuses[3];
    Seen seen = {0};
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Type_vector(count, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    MPI_Isend(out, 1, strided, other, 7, comm, &requests[0]);
    MPI_Irecv(in, LONG_COUNT, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &requests[2]);
    MPIX_Continueall(3, requests, note_call, &seen, 0, statuses, continuations);
    MPI_Type_free(&strided);
    MPI_Comm_free(&comm);
    wait_for_callbacks();
    CHECK(seen.calls == 1 && requests[0] == MPI_REQUEST_NULL && requests[2] == MPI_REQUEST_NULL);
    CHECK(statuses[2].MPI_SOURCE == other && statuses[2].MPI_TAG == 7 && count_of(&statuses[2]) == count);
    CHECK(statuses[1].MPI_TAG == MPI_ANY_TAG && in[count - 1] == 2 * (count - 1));
}

static void others_of_point_to_point(void)
{
    MPI_Request request;
    MPI_Isendrecv(out, 3, MPI_INT, other, 1, in, 9, MPI_INT, other, 1, MPI_COMM_WORLD, &request);
    const Seen seen = complete(&request);
    CHECK_EQUAL(count_of(&seen.status), 3);
    MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
    CHECK_EQUAL(complete(&request).status.MPI_SOURCE, MPI_PROC_NULL);

    MPI_Message message;
    MPI_Comm_attach_buffer(MPI_COMM_WORLD, MPI_BUFFER_AUTOMATIC, 0);
    MPI_Ibsend(out, LONG_COUNT, MPI_INT, other, 2, MPI_COMM_WORLD, &request);
    succeeds(&request);
    MPI_Request flush;
    Seen flushed = {0};
    MPI_Comm_iflush_buffer(MPI_COMM_WORLD, &flush);
    attach(&flush, &flushed, continuations);
    MPI_Mprobe(other, 2, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(in, LONG_COUNT, MPI_INT, &message, &request);
    succeeds(&request);
    CHECK_EQUAL(flushed.calls, 1);
}

static void failed_and_cancelled(void)
{
    MPI_Request request;
    MPI_Irecv(in, 1, MPI_INT, other, 3, MPI_COMM_WORLD, &request);
    MPI_Send(out, 2, MPI_INT, other, 3, MPI_COMM_WORLD);
    CHECK_ERROR(complete(&request).error, MPI_ERR_TRUNCATE, "");

    Seen seen = {0};
    int cancelled;
    MPI_Irecv(in, 1, MPI_INT, other, 4, MPI_COMM_WORLD, &request);
    attach(&request, &seen, continuations);
    MPI_Cancel(&request);
    wait_for_callbacks();
    MPI_Test_cancelled(&seen.status, &cancelled);
    CHECK(seen.calls == 1 && seen.error == MPI_SUCCESS && cancelled && request == MPI_REQUEST_NULL);
}

typedef struct {
    MPI_Request requests[2];
    int count, rounds;
} Cycle;

static int start_round(int error, void *data)
{
    Cycle *cycle = data;
    if (error || cycle->rounds++ == ROUNDS)
        return error;
    MPI_Startall(cycle->count, cycle->requests);
    return MPIX_Continueall(cycle->count, cycle->requests, start_round, cycle, 0, MPI_STATUSES_IGNORE,
                            continuations);
}

static void run_rounds(Cycle *cycle)
{
    MPIX_Continueall(0, NULL, start_round, cycle, 0, MPI_STATUSES_IGNORE, continuations);
    wait_for_callbacks();
    CHECK_EQUAL(cycle->rounds, ROUNDS + 1);
    for (int i = 0; i < cycle->count; i++)
        MPI_Request_free(&cycle->requests[i]);
}

static void persistent(void)
{
    Cycle cycle = {.count = 2};
    MPI_Ssend_init(out, 5, MPI_INT, other, 5, MPI_COMM_WORLD, &cycle.requests[0]);
    MPI_Recv_init(in, 5, MPI_INT, other, 5, MPI_COMM_WORLD, &cycle.requests[1]);
    run_rounds(&cycle);

    cycle = (Cycle){.count = 1};
    MPI_Allreduce_init(out, in, 9, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &cycle.requests[0]);
    run_rounds(&cycle);
    CHECK_EQUAL(in[8], 16);
}

static void partitioned(void)
{
    MPI_Request requests[2];
    MPI_Psend_init(out, 4, 100, MPI_INT, other, 6, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in, 4, 100, MPI_INT, other, 6, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < ROUNDS; round++) {
        Seen seen = {0};
        in[399] = 0;
        MPI_Startall(2, requests);
        MPIX_Continueall(2, requests, note_call, &seen, 0, MPI_STATUSES_IGNORE, continuations);
        MPI_Pready_range(0, 3, requests[0]);
        wait_for_callbacks();
        CHECK(seen.calls == 1 && in[399] == 399);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void collectives(void)
{
    MPI_Request request;
    MPI_Comm copy;
    MPI_Iallreduce(out, in, LONG_COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    succeeds(&request);
    CHECK_EQUAL(in[LONG_COUNT - 1], 2 * (LONG_COUNT - 1));
    MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);
    succeeds(&request);
    MPI_Ibarrier(copy, &request);
    succeeds(&request);
    MPI_Comm_free(&copy);
}

static void one_sided(void)
{
    MPI_Request request;
    MPI_Win window;
    MPI_Win_create(out, sizeof out, sizeof *out, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_lock_all(0, window);
    MPI_Rget(in, 1, MPI_INT, other, 77, 1, MPI_INT, window, &request);
    succeeds(&request);
    CHECK_EQUAL(in[0], 77);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void files(const char *path)
{
    MPI_Request request;
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    const MPI_Offset offset = world_rank * (MPI_Offset)sizeof out;
    MPI_File_iwrite_at_all(file, offset, out, 2 * LONG_COUNT, MPI_INT, &request);
    succeeds(&request);
    MPI_File_iread_at(file, offset, in, LONG_COUNT, MPI_INT, &request);
    const Seen seen = complete(&request);
    CHECK(count_of(&seen.status) == LONG_COUNT && in[LONG_COUNT - 1] == LONG_COUNT - 1);
    MPI_File_close(&file);
}

static int query_generalized(void *state, MPI_Status *status)
{
    status->MPI_TAG = *(int *)state;
    return MPI_SUCCESS;
}

static int free_generalized(void *state)
{
    *(int *)state = 0;
    return MPI_SUCCESS;
}

static void generalized(void)
{
    int state = 42;
    Seen seen = {0};
    MPI_Request request;
    MPI_Grequest_start(query_generalized, free_generalized, NULL, &state, &request);
    attach(&request, &seen, continuations);
    CHECK(!tests_complete(&continuations) && !seen.calls);
    MPI_Grequest_complete(request);
    wait_for_callbacks();
    CHECK(seen.calls == 1 && seen.status.MPI_TAG == 42 && state == 0);
}

static void continuation_request(void)
{
    Seen seen[3] = {0};
    MPI_Request inner = started_continuations(0);
    receive_then(note_call, &seen[0], world_rank, 8, inner);
    receive_then(note_call, &seen[1], world_rank, 8, inner);
    attach(&inner, &seen[2], continuations);
    signal_rank(world_rank, 8);
    while (!seen[0].calls)
        CHECK(!tests_complete(&continuations));
    CHECK_EQUAL(seen[2].calls, 0);
    signal_rank(world_rank, 8);
    wait_for_callbacks();
    CHECK(seen[1].calls == 1 && seen[2].calls == 1);
    CHECK_EQUAL(complete(&inner).error, MPI_SUCCESS);
    MPI_Request_free(&inner);
}

/* These have begun before any continuation request exists. */
static void early_operations(void)
{
    Seen seen = {0};
    MPI_Request requests[2];
    MPI_Issend(out, 1, MPI_INT, other, 9, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(in, 1, MPI_INT, other, 10, MPI_COMM_WORLD, &requests[1]);
    continuations = started_continuations(0);
    MPIX_Continueall(2, requests, note_call, &seen, 0, MPI_STATUSES_IGNORE, continuations);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Recv(&in[1], 1, MPI_INT, other, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(out, 1, MPI_INT, other, 10, MPI_COMM_WORLD);
    wait_for_callbacks();
    CHECK_EQUAL(seen.calls, 1);
}

int main(int argc, char **argv)
{
    start_by_argument(argc, argv);
    other = 1 - world_rank;
    for (int i = 0; i < 2 * LONG_COUNT; i++)
        out[i] = i;
    early_operations();
    exchange(1);
    exchange(LONG_COUNT);
    others_of_point_to_point();
    failed_and_cancelled();
    persistent();
    partitioned();
    collectives();
    one_sided();
    int id = getpid();
    char path[32];
    MPI_Bcast(&id, 1, MPI_INT, 0, MPI_COMM_WORLD);
    snprintf(path, sizeof path, "kinds-%d.tmp", id);
    files(path);
    generalized();
    continuation_request();
    MPI_Request_free(&continuations);
    return test_finish();
}
