/* A receiver that works through messages whose senders were made to wait does not pay a round trip, or a
 * frame, for each. */
#include "endpoints/protocol/rendezvous.h"
#include "tests/endpoints/inside.h"
#include "tests/p2p/pattern.h"

enum { MESSAGES = 2000, TAG_STEP = MESSAGES, LARGE = 1000, SMALL = 200 };

typedef enum { ONE_TAG, TAGS_FORWARDS, TAGS_BACKWARDS, PROBED, ALL_POSTED, ORDERS } Order;

static PacketHandler *handle_cts, *handle_fetch;
static _Atomic int round_trips, fetches;
static MPI_Request requests[MESSAGES];
static unsigned char data[MESSAGES][LARGE];

static PacketOutcome count_cts(Inlet *inlet, const void *body, size_t size)
{
    round_trips++;
    return handle_cts(inlet, body, size);
}

static PacketOutcome count_fetch(Inlet *inlet, const void *body, size_t size)
{
    fetches++;
    return handle_fetch(inlet, body, size);
}

static int tag_of(Order order, int i)
{
    return order == ONE_TAG ? 0 : i;
}

static void send_all(Order order, int size)
{
    round_trips = fetches = 0;
    for (int i = 0; i < MESSAGES; i++) {
        for (int byte = 0; byte < size; byte++)
            data[i][byte] = pattern_byte(i, byte);
        MPI_Isend(data[i], size, MPI_BYTE, 1, tag_of(order, i), MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Send(NULL, 0, MPI_BYTE, 1, TAG_STEP, MPI_COMM_WORLD);
    MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    if (size == SMALL)
        CHECK_EQUAL(round_trips + fetches, 0);
    else if (order == ALL_POSTED)
        CHECK(round_trips + fetches < MESSAGES * 7 / 4); /* not every payload travels twice */
    else
        CHECK(round_trips > 0 && round_trips < MESSAGES / 10);
}

static void receive_all(Order order, int size)
{
    memset(data, 0, sizeof data);
    MPI_Recv(NULL, 0, MPI_BYTE, 0, TAG_STEP, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int step = 0; step < MESSAGES; step++) {
        const int i = order == TAGS_BACKWARDS ? MESSAGES - 1 - step : step;
        MPI_Message message;
        if (order == PROBED) {
            MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
            MPI_Imrecv(data[i], size, MPI_BYTE, &message, &requests[i]);
        } else {
            MPI_Irecv(data[i], size, MPI_BYTE, 0, tag_of(order, i), MPI_COMM_WORLD, &requests[i]);
        }
        if (order != ALL_POSTED)
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    }
    MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MESSAGES; i++)
        for (int byte = 0; byte < size; byte++)
            CHECK_EQUAL(data[i][byte], pattern_byte(i, byte));
    CHECK_EQUAL(matchers[0].fetched, 0);
}

/* Messages that stay unreceived keep the sender throttled. */
static void fill_or_empty(MPI_Comm comm, bool filling)
{
    enum { FILLERS = 40, FILLER = 32768 };
    static char filler[FILLER];
    static MPI_Request sends[FILLERS];
    for (int i = 0; i < FILLERS; i++) {
        if (world_rank == 0 && filling)
            MPI_Isend(filler, FILLER, MPI_BYTE, 1, 0, comm, &sends[i]);
        else if (world_rank == 1 && !filling)
            MPI_Recv(filler, FILLER, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
    }
    if (world_rank == 0 && !filling)
        MPI_Waitall(FILLERS, sends, MPI_STATUSES_IGNORE);
    MPI_Barrier(comm);
    MPI_Barrier(comm);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    handle_cts = packet_handlers[PACKET_CTS];
    handle_fetch = packet_handlers[PACKET_FETCH];
    packet_register(PACKET_CTS, count_cts);
    packet_register(PACKET_FETCH, count_fetch);
    MPI_Comm other;
    MPI_Comm_dup(MPI_COMM_WORLD, &other);
    fill_or_empty(other, true);
    for (Order order = ONE_TAG; order < ORDERS; order++)
        (world_rank == 0 ? send_all : receive_all)(order, LARGE);
    (world_rank == 0 ? send_all : receive_all)(ONE_TAG, SMALL);
    fill_or_empty(other, false);
    MPI_Comm_free(&other);
    return test_finish();
}
