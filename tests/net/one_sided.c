/* The network's own puts, gets and atomic operations. Rank 1 is the target, and stays out of the library. */
#include "endpoints/transport/net/providers.h"
#include "endpoints/transport/net/rma.h"
#include "endpoints/transport/net/service.h"
#include "tests/support/test.h"

enum { THREADS = 3, ROUNDS = 20, SLICE = 10000 };

static struct {
    unsigned char slices[THREADS][SLICE];
    uint64_t sum;
    int32_t swapped;
} registered;

static NetTarget *target;
static _Atomic bool origin_finished;

/* Each flush races with the other threads' operations. */
static void put_flush_and_read_back(int thread)
{
    unsigned char out[SLICE], in[SLICE];
    for (int round = 1; round <= ROUNDS; round++) {
        memset(out, round + thread, sizeof out);
        CHECK_EQUAL(net_put(target, (size_t)thread * SLICE, out, 8, NULL), RESULT_OK);
        CHECK_EQUAL(net_put(target, (size_t)thread * SLICE + 8, out, SLICE - 8, NULL), RESULT_OK);
        net_rma_flush(target);

        /* Another worker's connection, so that nothing but the flush orders the get. */
        const unsigned own = endpoint_of_thread();
        Operation got;
        operation_start(&got);
        thread_endpoint = (own + 1) % endpoint_count;
        CHECK_EQUAL(net_get(target, (size_t)thread * SLICE, in, SLICE, round % 2 ? &got : NULL), RESULT_OK);
        thread_endpoint = own;
        if (round % 2)
            operation_wait(&got);
        else
            net_rma_flush(target);
        CHECK(!memcmp(in, out, SLICE));
    }
}

static void flushes_cover_earlier_operations(void)
{
    test_threads(THREADS, put_flush_and_read_back);
    const NetRmaCounts counts = net_rma_counts();
    CHECK_EQUAL(counts.counted + counts.reported, THREADS * ROUNDS * 3);
    if (!net_abilities()->registers) /* or it depends on what is injected */
        CHECK_EQUAL(counts.counted, net_provider_in_use().is_ucx ? 0 : THREADS * ROUNDS * 5 / 2);
}

static void a_target_without_a_descriptor_is_kept_polling(void)
{
    const bool needed = net_abilities()->lacks_descriptor && !net_abilities()->offloads_atomics;
    CHECK(needed || strcmp(net_provider_in_use().name, "sockets") != 0);
    char byte;
    for (int i = 0; i < 3; i++) {
        usleep(2000); /* longer than from one keep-alive to the next */
        const uint64_t before = net_rma_counts().keep_alives;
        CHECK_EQUAL(net_get(target, 0, &byte, 1, NULL), RESULT_OK);
        net_rma_flush(target);
        CHECK_EQUAL(net_rma_counts().keep_alives - before, needed);
    }
}

static void accesses_outside_the_region_are_refused(void)
{
    char byte[2] = {0};
    CHECK_EQUAL(net_put(target, sizeof registered - 1, byte, 2, NULL), RESULT_FAILED);
    CHECK(strstr(result_cause(), "outside a region"));
    CHECK_EQUAL(net_get(target, SIZE_MAX, byte, 2, NULL), RESULT_FAILED);
    NetTarget *none;
    CHECK_EQUAL(net_target_open(peer_get(1), &(NetKey){0}, &none), RESULT_UNSUPPORTED);
}

static void add_ones(UNUSED int thread)
{
    const uint64_t one = 1;
    for (int i = 0; i < ROUNDS; i++) {
        const NetAtomic add = {NET_UINT64, NET_SUM, .operand = &one};
        CHECK_EQUAL(net_atomic(target, offsetof(typeof(registered), sum), &add, NULL), RESULT_OK);
    }
}

static void atomics_work_or_are_refused(void)
{
    uint64_t sum = 0;
    const NetAtomic read = {NET_UINT64, NET_READ, .result = &sum};
    const bool works = net_atomic_works(NET_UINT64, NET_SUM);
    const NetProvider provider = net_provider_in_use();
    CHECK_EQUAL(works, !strstr(provider.name, "verbs") && !provider.is_ucx &&
                           strcmp(provider.name, "tcp") != 0 && strcmp(provider.name, "net") != 0);
    if (!works) {
        CHECK_EQUAL(net_atomic(target, 0, &read, NULL), RESULT_UNSUPPORTED);
        return;
    }
    test_threads(THREADS, add_ones);
    net_rma_flush(target);
    CHECK_EQUAL(net_atomic(target, offsetof(typeof(registered), sum), &read, NULL), RESULT_OK);
    net_rma_flush(target);
    CHECK_EQUAL(sum, THREADS * ROUNDS);

    CHECK(net_atomic_works(NET_INT32, NET_COMPARE_SWAP));
    const int32_t zero = 0, wanted = -7;
    for (int32_t old, i = 0; i < 2; i++) {
        const NetAtomic swap = {NET_INT32, NET_COMPARE_SWAP, &wanted, &zero, &old};
        CHECK_EQUAL(net_atomic(target, offsetof(typeof(registered), swapped), &swap, NULL), RESULT_OK);
        net_rma_flush(target);
        CHECK_EQUAL(old, i ? wanted : 0);
    }
    CHECK(net_rma_counts().atomics > THREADS * ROUNDS);
}

static PacketOutcome on_finished(UNUSED Inlet *inlet, UNUSED const void *body, UNUSED size_t size)
{
    atomic_store(&origin_finished, true);
    return PACKET_HANDLED;
}

static void be_the_target(void)
{
    NetRegion *region;
    NetKey key;
    packet_register(PACKET_FIRST_NET, on_finished);
    CHECK_EQUAL(net_region_open(&registered, sizeof registered, &region, &key), RESULT_OK);
    MPI_Send(&key, sizeof key, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    while (!atomic_load(&origin_finished))
        usleep(1000);
    for (int thread = 0; thread < THREADS; thread++)
        CHECK_EQUAL(registered.slices[thread][SLICE - 1], ROUNDS + thread);
    net_region_close(region);
}

static void be_the_origin(void)
{
    NetKey key;
    MPI_Recv(&key, sizeof key, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQUAL(net_target_open(peer_get(1), &key, &target), RESULT_OK);
    flushes_cover_earlier_operations();
    a_target_without_a_descriptor_is_kept_polling();
    accesses_outside_the_region_are_refused();
    atomics_work_or_are_refused();
    net_target_close(target);
    packet_send_or_wait(channel_of_or_wait(1, 0), PACKET_FIRST_NET, &key, 8, NULL, 0, 0, PACKET_NOW);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    if (world_rank == 0)
        be_the_origin();
    else
        be_the_target();
    return test_finish();
}
