/* Each live thread has an endpoint of its own, up to STRAND_ENDPOINTS, and gives it back when it exits. */
#include "endpoints/base/settings.h"
#include "tests/endpoints/inside.h"

enum { LIVE_THREADS = 256, SHORT_THREADS = 2000, AT_A_TIME = 4, STACK_BYTES = 1 << 20 };

static unsigned endpoints[LIVE_THREADS];
static pthread_barrier_t all_alive;

static unsigned endpoints_for(unsigned threads)
{
    return setting_endpoints && setting_endpoints < threads ? (unsigned)setting_endpoints : threads;
}

static void exchange(int rank, int tag)
{
    int value = -1;
    MPI_Sendrecv(&tag, 1, MPI_INT, rank, tag, &value, 1, MPI_INT, rank, tag, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    CHECK_EQUAL(value, tag);
}

static void live_briefly(int thread)
{
    CHECK_EQUAL(thread_endpoint, ENDPOINT_NONE);
    exchange(world_rank, thread);
    CHECK(thread_endpoint <= AT_A_TIME);
}

static void test_short_threads(int count)
{
    for (int started = 0; started < count; started += AT_A_TIME)
        test_threads(AT_A_TIME, live_briefly);
}

static void *live_long(void *place)
{
    exchange(1 - world_rank, AT_A_TIME + (int)((unsigned *)place - endpoints));
    *(unsigned *)place = thread_endpoint;
    pthread_barrier_wait(&all_alive);
    return NULL;
}

static void run_live_threads(void)
{
    pthread_t threads[LIVE_THREADS];
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, STACK_BYTES);
    pthread_barrier_init(&all_alive, NULL, LIVE_THREADS);
    for (int i = 0; i < LIVE_THREADS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], &small_stack, live_long, &endpoints[i]), 0);
    for (int i = 0; i < LIVE_THREADS; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&all_alive);
    pthread_attr_destroy(&small_stack);
}

/* Threads past the limit are spread evenly. Each message leaves from the endpoint of its thread. */
static void test_live_threads(void)
{
    const unsigned expected = endpoints_for(LIVE_THREADS + 1), least = (LIVE_THREADS + 1) / expected;
    uint64_t before[ENDPOINTS_MAX] = {0};
    unsigned users[ENDPOINTS_MAX] = {0};
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++)
        before[endpoint] = endpoint_counter(endpoint, COUNTER_MESSAGES_SENT);
    run_live_threads();
    CHECK_EQUAL(endpoint_count, expected);
    CHECK_EQUAL(endpoints_ran_out(), expected <= LIVE_THREADS);
    for (int i = 0; i < LIVE_THREADS; i++)
        users[endpoints[i]]++;
    for (unsigned endpoint = 0; endpoint < expected; endpoint++) {
        CHECK_EQUAL(endpoint_counter(endpoint, COUNTER_MESSAGES_SENT) - before[endpoint], users[endpoint]);
        const unsigned with_main = users[endpoint] + (endpoint == thread_endpoint);
        CHECK(with_main == least || with_main == least + 1);
    }
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQUAL(thread_endpoint, 0);
    test_short_threads(SHORT_THREADS);
    CHECK(endpoint_count <= endpoints_for(AT_A_TIME + 1));
    MPI_Barrier(MPI_COMM_WORLD);
    test_live_threads();
    test_short_threads(AT_A_TIME);
    return test_finish();
}
