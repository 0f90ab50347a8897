/* Threads that send messages of every size round a ring of ranks and access windows, all at once. Each rank
 * then prints what it used, as NAME=NUMBER words after the provider's name. The argument is the number of
 * threads. */
#include "endpoints/transport/net/net.h"
#include "endpoints/transport/net/providers.h"
#include "tests/fabrics/standin/standin.h"
#include "tests/support/test.h"

#include <sys/resource.h>

enum { LARGE = 200000, ROUNDS = 60, LARGE_EVERY = 20 };

static int next, previous;
static pthread_barrier_t together;
static MPI_Win data_win, counter_win;

static void pass_on(char *out, char *in, int size, int thread, int round)
{
    memset(out, round + world_rank, (size_t)size);
    MPI_Sendrecv(out, size, MPI_BYTE, next, thread, in, size, MPI_BYTE, previous, thread, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    CHECK(in[0] == round + previous && !memcmp(in, in + 1, (size_t)size - 1));
}

static void put_and_get(const char *out, char *in, int size, int thread)
{
    MPI_Put(out, size, MPI_BYTE, next, (MPI_Aint)thread * LARGE, size, MPI_BYTE, data_win);
    MPI_Win_flush(next, data_win);
    MPI_Get(in, size, MPI_BYTE, next, (MPI_Aint)thread * LARGE, size, MPI_BYTE, data_win);
    MPI_Win_flush(next, data_win);
    CHECK(!memcmp(in, out, (size_t)size));
    int64_t old;
    MPI_Fetch_and_op(&(int64_t){1}, &old, MPI_INT64_T, 0, 0, MPI_SUM, counter_win);
    MPI_Win_flush(0, counter_win);
}

/* There are enough rounds for each channel to be redirected to its thread's worker. */
static void work(int thread)
{
    static const int sizes[] = {LARGE, 8, 3000, 40000};
    char *out = malloc(LARGE), *in = malloc(LARGE);
    CHECK(out && in);
    for (int round = 0; round < ROUNDS; round++) {
        const bool measured = round % LARGE_EVERY < (int)COUNT_OF(sizes);
        const int size = measured ? sizes[round % LARGE_EVERY] : 8;
        pass_on(out, in, size, thread, round);
        if (measured)
            put_and_get(out, in, size, thread);
    }
    free(out);
    free(in);
    pthread_barrier_wait(&together); /* so that no thread inherits another's endpoint */
}

static void report(void)
{
    StandinCounts counts = {0};
    standin_find_counts(&counts);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    const struct {
        const char *name;
        uint64_t value;
    } facts[] = {{"rank", (uint64_t)world_rank},
                 {"workers", (uint64_t)__builtin_popcountll(net_open_workers)},
                 {"limit", net_worker_limit},
                 {"megabytes", (uint64_t)usage.ru_maxrss / 1024},
                 {"domains", counts.domains.peak},
                 {"refused", counts.domains.refused + counts.endpoints.refused + counts.regions.refused +
                                 counts.registered_bytes.refused},
                 {"writes", counts.writes},
                 {"atomics", counts.atomics},
                 {"card0", counts.card_operations[0]},
                 {"card1", counts.card_operations[1]},
                 {"card2", counts.card_operations[2]}};
    printf("%s", net_provider_in_use().name);
    for (unsigned i = 0; i < COUNT_OF(facts); i++)
        printf(" %s=%llu", facts[i].name, (unsigned long long)facts[i].value);
    printf("\n");
}

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 2);
    const int threads = (int)strtol(argv[1], NULL, 10);
    test_start(MPI_THREAD_MULTIPLE);
    next = (world_rank + 1) % world_size;
    previous = (world_rank + world_size - 1) % world_size;
    char *data;
    int64_t *counter;
    MPI_Win_allocate((MPI_Aint)threads * LARGE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &data, &data_win);
    MPI_Win_allocate(sizeof *counter, sizeof *counter, MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &counter_win);
    *counter = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, data_win);
    MPI_Win_lock_all(0, counter_win);
    pthread_barrier_init(&together, NULL, (unsigned)threads);
    test_threads(threads, work);
    MPI_Win_unlock_all(data_win);
    MPI_Win_unlock_all(counter_win);
    MPI_Win_fence(0, counter_win);
    CHECK_EQUAL(*counter, world_rank ? 0 : world_size * threads * 4 * ROUNDS / LARGE_EVERY);
    MPI_Win_free(&data_win);
    MPI_Win_free(&counter_win);
    report();
    return test_finish();
}
