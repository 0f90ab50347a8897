/* Whoever used a tag or a communicator before, its binding, its bins and the channel that feeds it come to
 * the thread that uses it now, and stay there. No message is lost or overtaken on the way.
 *
 * A stream is a tag or a communicator. The main thread uses them all first; then each thread has one, and
 * they trade. The ranks trade differently, so each thread also gets another partner. */
#include "endpoints/base/settings.h"
#include "endpoints/transport/net/net.h"
#include "tests/endpoints/inside.h"

enum { THREADS = 4, TRADES = 3, BATCH = 32, BATCHES = 4, WINDOWS_MOST = 40, STEADY_WINDOWS = 2 };

typedef struct {
    MPI_Comm comm;
    int tag;
    int messages; /* each way, so far */
} Stream;

static Stream streams[THREADS];
static bool with_wildcard, by_communicator;
static pthread_barrier_t barrier;
static _Atomic int strays;
static int steady_windows;

/* Returns the endpoint of the thread at the other end. */
static unsigned exchange_batch(Stream *stream)
{
    struct {
        int serial, endpoint;
    } out[BATCH], in[BATCH];
    MPI_Request requests[BATCH][2];
    const int source = with_wildcard && !by_communicator ? MPI_ANY_SOURCE : 1 - world_rank;
    const int tag = with_wildcard && by_communicator ? MPI_ANY_TAG : stream->tag;
    for (int i = 0; i < BATCH; i++) {
        out[i].serial = stream->messages + i;
        out[i].endpoint = (int)endpoint_of_thread();
        MPI_Irecv(&in[i], 2, MPI_INT, source, tag, stream->comm, &requests[i][0]);
        MPI_Isend(&out[i], 2, MPI_INT, 1 - world_rank, stream->tag, stream->comm, &requests[i][1]);
    }
    MPI_Waitall(2 * BATCH, &requests[0][0], MPI_STATUSES_IGNORE);
    for (int i = 0; i < BATCH; i++)
        CHECK_EQUAL(in[i].serial, stream->messages++);
    return (unsigned)in[0].endpoint;
}

static bool owns_bins(const Stream *stream)
{
    Matcher *owner = owner_lock(stream->comm, 1 - world_rank, stream->tag)->matcher;
    lock_release(&owner->lock);
    return matcher_endpoint(owner) == thread_endpoint;
}

/* On a network, an inlet is at the worker that its frames come to, so it has moved only if it was redirected.
 */
static bool serves_channel(unsigned id)
{
    const unsigned wanted =
        peer_get(1 - world_rank)->local ? thread_endpoint : net_worker_of(thread_endpoint);
    return server_of_channel(1 - world_rank, id) == wanted;
}

static void run_window(Stream *stream)
{
    for (int batch = 0; batch < BATCHES; batch++) {
        const uint64_t before = endpoint_counter(endpoint_of_thread(), COUNTER_MESSAGES_SENT);
        const unsigned partner = exchange_batch(stream);
        strays += endpoint_counter(thread_endpoint, COUNTER_MESSAGES_SENT) - before != BATCH ||
                  !owns_bins(stream) || !serves_channel(partner);
    }
}

static void judge_window(void)
{
    int found = atomic_exchange(&strays, 0);
    MPI_Allreduce(MPI_IN_PLACE, &found, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    steady_windows = found ? 0 : steady_windows + 1;
}

/* `stream` is NULL for the main thread, which judges between the windows. */
static void run_until_steady(Stream *stream)
{
    for (int window = 0; window == 0 || steady_windows < STEADY_WINDOWS; window++) {
        CHECK(window < WINDOWS_MOST);
        if (stream)
            run_window(stream);
        pthread_barrier_wait(&barrier);
        if (!stream && window == 0)
            steady_windows = 0;
        if (!stream)
            judge_window();
        pthread_barrier_wait(&barrier);
    }
}

static void *work(void *first)
{
    for (int trade = 0; trade < TRADES; trade++)
        run_until_steady(&streams[((Stream *)first - streams + trade * (1 + world_rank)) % THREADS]);
    return NULL;
}

static void test_streams(void)
{
    for (int i = 0; i < THREADS; i++) {
        streams[i] = (Stream){streams[0].comm, by_communicator ? 0 : 100 * i, 0};
        if (by_communicator || i == 0)
            MPI_Comm_dup(MPI_COMM_WORLD, &streams[i].comm);
        for (int batch = 0; batch < BATCHES; batch++)
            exchange_batch(&streams[i]);
    }
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, work, &streams[i]), 0);
    for (int trade = 0; trade < TRADES; trade++)
        run_until_steady(NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < (by_communicator ? THREADS : 1); i++)
        MPI_Comm_free(&streams[i].comm);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int variant = 0; variant < 4; variant++) {
        by_communicator = variant & 1;
        with_wildcard = variant & 2;
        test_streams();
    }
    CHECK_EQUAL(endpoint_count, THREADS + 1);
    CHECK_EQUAL(counter_total(COUNTER_ORDERED), 0);
    if (!peer_get(1 - world_rank)->local)
        CHECK_EQUAL(__builtin_popcountll(net_open_workers),
                    setting_net_contexts ? setting_net_contexts : THREADS + 1);
    return test_finish();
}
