/* A sender without a job's secrets gets nothing in or out. Rank 0 plays that part on contexts that no worker
 * has, against rank 1 of this same job, over loopback. */
#include "endpoints/transport/net/service.h"
#include "endpoints/transport/net/worker.h"
#include "tests/support/test.h"

enum { SPARE_WORKER = WORKERS_MAX - 1, UNUSED_CHANNEL = ENDPOINTS_MAX - 1, BAD_FRAMES = 3, READ_POLLS = 100 };

typedef struct {
    FrameHeader frame;
    PacketHeader packet;
    uint64_t body;
} Forgery;

static ContextSet *contexts;
static Destination victim;
static _Atomic uint64_t delivered;

static PacketOutcome on_packet(UNUSED Inlet *inlet, const void *body, UNUSED size_t size)
{
    atomic_fetch_add(&delivered, *(const uint64_t *)body);
    return PACKET_HANDLED;
}

static void post(WorkRequest *work)
{
    CqEntry entries[DRIVER_POLL_MAX];
    Result result;
    while ((result = network.driver->post(contexts, &victim, work)) == RESULT_RETRY)
        network.driver->poll(contexts, entries);
    CHECK_EQUAL(result, RESULT_OK);
}

static void send_frame(uint64_t secret, uint64_t body, size_t size)
{
    Forgery forgery = {
        {secret, network.name.job, 0, 0, UNUSED_CHANNEL, FRAME_PACKETS}, {PACKET_FIRST_NET, 8}, body};
    WorkRequest send = {.kind = WORK_FRAME_SEND, .data = &forgery, .size = size};
    post(&send);
    for (CqEntry entries[DRIVER_POLL_MAX]; !network.driver->poll(contexts, entries);)
        continue;
}

/* The last frame differs only in having the secret, which shows that nothing else stopped the others. */
static void frames_without_the_secret_are_rejected(const Card *card)
{
    if (world_rank == 0) {
        send_frame(card->secret ^ 1, 100, sizeof(Forgery));
        send_frame(network.card.secret, 100, sizeof(Forgery));
        send_frame(card->secret, 100, sizeof(FrameHeader) - 1);
        send_frame(card->secret, 1, sizeof(Forgery));
    } else {
        while (!atomic_load(&delivered) || net_rejected_frames() < BAD_FRAMES)
            usleep(1000);
        CHECK_EQUAL(atomic_load(&delivered), 1);
        CHECK_EQUAL(net_rejected_frames(), BAD_FRAMES);
    }
}

/* A provider may answer with an error, or not at all. */
static void a_region_cannot_be_read_with_a_wrong_key(void)
{
    static uint64_t private = 0x5ec2e7, stolen;
    static RemoteRegion remote;
    static WorkRequest get = {.kind = WORK_GET, .data = &stolen, .size = 8, .region = &remote};
    NetRegion *region = NULL;
    NetKey key;
    if (world_rank == 1)
        CHECK_EQUAL(net_region_open(&private, sizeof private, &region, &key), RESULT_OK);
    MPI_Bcast(&key, sizeof key, MPI_BYTE, 1, MPI_COMM_WORLD);
    if (world_rank == 0) {
        memcpy(&remote, &key, sizeof remote);
        remote.key[0] ^= 1;
        post(&get);
        CqEntry entries[DRIVER_POLL_MAX];
        unsigned count = 0;
        for (int i = 0; i < READ_POLLS && !(count = network.driver->poll(contexts, entries)); i++)
            usleep(1000);
        CHECK(!count || entries[0].error);
        CHECK_EQUAL(stolen, 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    net_region_close(region);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    packet_register(PACKET_FIRST_NET, on_packet);
    MPI_Barrier(MPI_COMM_WORLD);
    Card card;
    if (world_rank == 0) {
        Address *own, *other = card_decode(strchr(peer_get(1)->card, '/') + 1, &card);
        CHECK(other);
        CHECK_EQUAL(network.driver->open(SPARE_WORKER, &contexts, &own), RESULT_OK);
        CHECK_EQUAL(network.driver->connect(contexts, other, &victim), RESULT_OK);
        free(own);
        free(other);
    }
    frames_without_the_secret_are_rejected(&card);
    if (strcmp(network.card.provider, "ucx") != 0) /* which checks no keys on TCP */
        a_region_cannot_be_read_with_a_wrong_key();
    MPI_Barrier(MPI_COMM_WORLD);
    if (contexts)
        network.driver->close(contexts);
    return test_finish();
}
