/* With no hint or setting, the messages of each of 16 threads use an endpoint of their own. */
#include "endpoints/endpoints.h"
#include "tests/support/test.h"

enum { THREADS = 16, ROUNDS = 50 };

static MPI_Comm comms[THREADS];
static int tag_stride;

/* Each thread has its own number of messages, by which its endpoint can be told from the counters. */
static void converse(int thread)
{
    for (int i = 0, value; i < ROUNDS + thread; i++) {
        MPI_Sendrecv(&i, 1, MPI_INT, 1 - world_rank, thread * tag_stride, &value, 1, MPI_INT, 1 - world_rank,
                     thread * tag_stride, comms[thread], MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, i);
    }
}

static void check_spread(void)
{
    uint64_t before[ENDPOINTS_MAX] = {0};
    MPI_Barrier(MPI_COMM_WORLD);
    for (unsigned i = 0; i < endpoint_count; i++)
        before[i] = endpoint_counter(i, COUNTER_MESSAGES_SENT);
    test_threads(THREADS, converse);
    unsigned seen = 0;
    for (unsigned i = 0; i < endpoint_count; i++) {
        const uint64_t sent = endpoint_counter(i, COUNTER_MESSAGES_SENT) - before[i];
        CHECK(sent == 0 || (sent >= ROUNDS && sent < ROUNDS + THREADS));
        CHECK(endpoint_counter(i, COUNTER_MESSAGES_RECEIVED) >= sent);
        seen |= sent ? 1U << (sent - ROUNDS) : 0;
        CHECK_EQUAL(endpoint_counter(i, COUNTER_ORDERED), 0);
    }
    CHECK_EQUAL(seen, (1 << THREADS) - 1);
}

int main(void)
{
    static const int strides[] = {1, 10, 100, 256, 1000};
    test_start(MPI_THREAD_MULTIPLE);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    check_spread();
    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_free(&comms[i]);
        comms[i] = MPI_COMM_WORLD;
    }
    for (size_t i = 0; i < COUNT_OF(strides); i++) {
        tag_stride = strides[i];
        check_spread();
    }
    return test_finish();
}
