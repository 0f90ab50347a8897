/* Every way to send meets every way to receive, at sizes around each threshold, posted early and late. */
#include "tests/p2p/pattern.h"

enum { TAG = 5, TAG_GO = 6, SEND_WAYS = 18, READY_WAYS = 6, RECEIVE_WAYS = 10, POSTING_WAYS = 4, GUARD = 8 };

static const int sizes[] = {0, 1, 8, 32, 33, 64, 65, 480, 481, 4096, 32768, 32769, 70001, 300000};
static int other;

#define WORLD MPI_COMM_WORLD

static void run_persistent(MPI_Request *request)
{
    MPI_Start(request);
    MPI_Wait(request, MPI_STATUS_IGNORE);
    CHECK(*request != MPI_REQUEST_NULL);
    MPI_Request_free(request);
}

/* The last READY_WAYS need their receive posted. */
static void send_in_way(int way, const void *data, int size)
{
    static int (*const blocking[])(const void *, int, MPI_Datatype, int, int,
                                   MPI_Comm) = {MPI_Send, MPI_Ssend, MPI_Rsend};
    static int (*const blocking_c[])(const void *, MPI_Count, MPI_Datatype, int, int,
                                     MPI_Comm) = {MPI_Send_c, MPI_Ssend_c, MPI_Rsend_c};
    static int (*const later[])(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *) = {
        MPI_Isend, MPI_Issend, MPI_Irsend, MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init};
    static int (*const later_c[])(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm,
                                  MPI_Request *) = {MPI_Isend_c,     MPI_Issend_c,     MPI_Irsend_c,
                                                    MPI_Send_init_c, MPI_Ssend_init_c, MPI_Rsend_init_c};
    const int mode = way / 6, form = way % 6 / 2, large = way % 2;
    MPI_Request request = MPI_REQUEST_NULL;
    if (form == 0 && large)
        blocking_c[mode](data, size, MPI_BYTE, other, TAG, WORLD);
    else if (form == 0)
        blocking[mode](data, size, MPI_BYTE, other, TAG, WORLD);
    else if (large)
        later_c[mode + 3 * (form - 1)](data, size, MPI_BYTE, other, TAG, WORLD, &request);
    else
        later[mode + 3 * (form - 1)](data, size, MPI_BYTE, other, TAG, WORLD, &request);
    if (form == 2)
        run_persistent(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void let_sender_go(void)
{
    MPI_Send(NULL, 0, MPI_BYTE, other, TAG_GO, WORLD);
}

static int receive_posted(int way, void *data, int room, MPI_Status *status)
{
    MPI_Request request;
    if (way == 0)
        MPI_Irecv(data, room, MPI_BYTE, other, TAG, WORLD, &request);
    else if (way == 1)
        MPI_Irecv_c(data, room, MPI_BYTE, MPI_ANY_SOURCE, TAG, WORLD, &request);
    else if (way == 2)
        MPI_Recv_init(data, room, MPI_BYTE, other, TAG, WORLD, &request);
    else
        MPI_Recv_init_c(data, room, MPI_BYTE, other, TAG, WORLD, &request);
    if (way >= 2)
        MPI_Startall(1, &request);
    let_sender_go();
    const int result = MPI_Wait(&request, status);
    if (way >= 2)
        MPI_Request_free(&request);
    return result;
}

static int receive_probed(int way, void *data, int room, int size, MPI_Status *status)
{
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Request request;
    let_sender_go();
    for (int found = 0; !found;) {
        found = 1;
        if (way == 0)
            MPI_Probe(other, TAG, WORLD, status);
        else if (way == 1)
            MPI_Iprobe(MPI_ANY_SOURCE, TAG, WORLD, &found, status);
        else if (way % 2)
            MPI_Improbe(other, TAG, WORLD, &found, &message, status);
        else
            MPI_Mprobe(other, TAG, WORLD, &message, status);
    }
    CHECK(status_is(status, other, TAG, size));
    switch (way) {
    case 0:
        return MPI_Recv(data, room, MPI_BYTE, other, TAG, WORLD, status);
    case 1:
        return MPI_Recv_c(data, room, MPI_BYTE, other, TAG, WORLD, status);
    case 2:
        return MPI_Mrecv(data, room, MPI_BYTE, &message, status);
    case 3:
        return MPI_Mrecv_c(data, room, MPI_BYTE, &message, status);
    case 4:
        MPI_Imrecv(data, room, MPI_BYTE, &message, &request);
        break;
    default:
        MPI_Imrecv_c(data, room, MPI_BYTE, &message, &request);
    }
    CHECK(message == MPI_MESSAGE_NULL);
    return MPI_Wait(&request, status);
}

static void transfer(unsigned serial, int send_way, int receive_way, int size, int room)
{
    unsigned char *data = world_rank == 0 ? pattern_new(serial, size) : test_alloc(room + GUARD);
    MPI_Status status;
    if (world_rank == 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, other, TAG_GO, WORLD, MPI_STATUS_IGNORE);
        send_in_way(send_way, data, size);
    } else {
        const int stored = size < room ? size : room;
        const int result = receive_way < POSTING_WAYS
                               ? receive_posted(receive_way, data, room, &status)
                               : receive_probed(receive_way - POSTING_WAYS, data, room, size, &status);
        if (room < size)
            CHECK_ERROR(result, MPI_ERR_TRUNCATE, "truncated");
        else
            CHECK_EQUAL(result, MPI_SUCCESS);
        CHECK(status_is(&status, other, TAG, stored) && pattern_holds(data, serial, stored));
        CHECK(memcmp(data + stored, (char[GUARD]){0}, GUARD) == 0);
    }
    free(data);
}

static void all_pairs(void)
{
    uint64_t random = test_seed();
    unsigned serial = 0;
    for (int send_way = 0; send_way < SEND_WAYS; send_way++) {
        const int ways = send_way < SEND_WAYS - READY_WAYS ? RECEIVE_WAYS : POSTING_WAYS;
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
            const int rooms[] = {sizes[i], sizes[i] + 100, sizes[i] / 2, 0};
            const int room = rooms[test_random(&random, 4)];
            transfer(serial++, send_way, (int)(i + send_way) % ways, sizes[i], room);
        }
    }
}

static void exchange(int way, int size)
{
    unsigned char *out = pattern_new(world_rank, size), *in = pattern_new(world_rank, size);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    if (way == 0)
        MPI_Sendrecv(out, size, MPI_BYTE, other, TAG, in, size, MPI_BYTE, other, TAG, WORLD, &status);
    else if (way == 1)
        MPI_Sendrecv_c(out, size, MPI_BYTE, other, TAG, in, size, MPI_BYTE, other, TAG, WORLD, &status);
    else if (way == 2)
        MPI_Sendrecv_replace(in, size, MPI_BYTE, other, TAG, other, TAG, WORLD, &status);
    else if (way == 3)
        MPI_Sendrecv_replace_c(in, size, MPI_BYTE, other, TAG, other, MPI_ANY_TAG, WORLD, &status);
    else if (way == 4)
        MPI_Isendrecv(out, size, MPI_BYTE, other, TAG, in, size, MPI_BYTE, other, TAG, WORLD, &request);
    else if (way == 5)
        MPI_Isendrecv_c(out, size, MPI_BYTE, other, TAG, in, size, MPI_BYTE, other, TAG, WORLD, &request);
    else if (way == 6)
        MPI_Isendrecv_replace(in, size, MPI_BYTE, other, TAG, other, TAG, WORLD, &request);
    else
        MPI_Isendrecv_replace_c(in, size, MPI_BYTE, other, TAG, other, TAG, WORLD, &request);
    if (way >= 4)
        MPI_Wait(&request, &status);
    CHECK(status_is(&status, other, TAG, size) && pattern_holds(in, other, size));
    free(out);
    free(in);
}

static void synchronous_send_waits_for_its_match(void)
{
    MPI_Request request;
    int done = 0;
    if (world_rank == 0)
        MPI_Issend(NULL, 0, MPI_BYTE, other, TAG, WORLD, &request);
    else
        MPI_Probe(other, TAG, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    if (world_rank == 0)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    MPI_Barrier(WORLD);
    if (world_rank == 0)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    else
        MPI_Recv(NULL, 0, MPI_BYTE, other, TAG, WORLD, MPI_STATUS_IGNORE);
}

static void null_process(void)
{
    MPI_Status status;
    MPI_Message message;
    int value = 7;
    CHECK_EQUAL(MPI_Ssend(&value, 1, MPI_INT, MPI_PROC_NULL, TAG, WORLD), MPI_SUCCESS);
    MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, TAG, WORLD, &status);
    CHECK(status_is(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0));
    MPI_Mprobe(MPI_PROC_NULL, TAG, WORLD, &message, &status);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
    CHECK(message == MPI_MESSAGE_NULL && status_is(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0) && value == 7);
}

int main(int argc, char **argv)
{
    test_start(argc > 1 && strcmp(argv[1], "single") == 0 ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE);
    test_return_errors();
    other = 1 - world_rank;
    all_pairs();
    synchronous_send_waits_for_its_match();
    null_process();
    for (int way = 0; way < 16; way++)
        exchange(way % 8, way < 8 ? 8 : 100000);
    return test_finish();
}
