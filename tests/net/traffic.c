/* Messages over a network: order across sizes, floods, batches, workers opened on demand, and redirects. */
#include "endpoints/base/settings.h"
#include "endpoints/endpoints.h"
#include "endpoints/transport/net/service.h"
#include "endpoints/transport/net/worker.h"
#include "tests/support/test.h"

#include <dlfcn.h>
#include <netinet/in.h>
#include <signal.h>

enum { THREADS = 6, FLOOD = 1500, FLOOD_BYTES = 600, MIXED = 60, LARGEST = 300000 };

static const WorkerSet ALL_WORKERS = UINT64_MAX;

static int next, previous;
static pthread_barrier_t together;

static unsigned char pattern(int message, size_t i)
{
    return (unsigned char)(message * 31 + (int)(i % 251));
}

static void the_provider_is_the_one_asked_for(void)
{
    const NetProvider used = net_provider_in_use();
    const char *asked = getenv("FI_PROVIDER");
    CHECK_EQUAL(used.is_ucx, setting_transport == TRANSPORT_UCX);
    if (!asked || used.is_ucx) {
        CHECK(*used.name);
    } else if (!strcmp(asked, "tcp")) {
        CHECK(!strcmp(used.name, "tcp") || !strcmp(used.name, "net"));
        CHECK(!used.scalable);
    } else {
        CHECK(!strncmp(used.name, asked, strlen(asked)));
        CHECK_EQUAL(used.scalable, !strcmp(asked, "sockets"));
    }
}

static bool is_strands(void (*handler)(int))
{
    Dl_info its, ours;
    return dladdr((void *)handler, &its) && dladdr((void *)PMPI_Init, &ours) &&
           its.dli_fbase == ours.dli_fbase;
}

static void the_library_leaves_signals_and_environment_alone(void)
{
    const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGABRT, SIGILL};
    for (unsigned i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction action;
        CHECK_EQUAL(sigaction(signals[i], NULL, &action), 0);
        CHECK(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN || is_strands(action.sa_handler));
    }
    CHECK(!getenv("IPATH_NO_BACKTRACE") && !getenv("UCX_ERROR_SIGNALS"));
}

static void a_job_on_one_host_stays_on_loopback(void)
{
    if (network.abilities.fast || network.abilities.posts_block) /* a card, or PSM: neither has a loopback */
        return;
    int found = 0;
    for (int descriptor = 3; descriptor < 1024; descriptor++) {
        struct sockaddr_in address = {0};
        socklen_t size = sizeof address;
        if (getsockname(descriptor, (struct sockaddr *)&address, &size) != 0 || !address.sin_port)
            continue;
        CHECK(address.sin_family != AF_INET6);
        if (address.sin_family == AF_INET) {
            CHECK_EQUAL(ntohl(address.sin_addr.s_addr), INADDR_LOOPBACK);
            found++;
        }
    }
    CHECK(found > 0);
}

static void only_worker_zero_is_open_at_first(void)
{
    CHECK_EQUAL(atomic_load(&net_open_workers), 1);
    MPI_Barrier(MPI_COMM_WORLD);
}

static size_t mixed_size(int message)
{
    const size_t sizes[] = {0, 1, 8, 63, 65, 1000, 8100, 8200, 20000, 32768, 32769, 5, LARGEST};
    return sizes[message % (int)COUNT_OF(sizes)];
}

static void exchange_mixed_sizes(int tag)
{
    MPI_Request sends[MIXED];
    unsigned char *out[MIXED], *in = test_alloc(LARGEST);
    for (int m = 0; m < MIXED; m++) {
        out[m] = test_alloc(mixed_size(m));
        for (size_t i = 0; i < mixed_size(m); i++)
            out[m][i] = pattern(m + tag, i);
        MPI_Isend(out[m], (int)mixed_size(m), MPI_BYTE, next, tag, MPI_COMM_WORLD, &sends[m]);
    }
    for (int m = 0, count; m < MIXED; m++) {
        MPI_Status status;
        MPI_Recv(in, LARGEST, MPI_BYTE, previous, tag, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_BYTE, &count);
        CHECK_EQUAL(count, mixed_size(m));
        for (size_t i = 0; i < mixed_size(m); i++)
            CHECK_EQUAL(in[i], pattern(m + tag, i));
    }
    MPI_Waitall(MIXED, sends, MPI_STATUSES_IGNORE);
    for (int m = 0; m < MIXED; m++)
        free(out[m]);
    free(in);
    pthread_barrier_wait(&together); /* so that no thread inherits an endpoint */
}

/* Six workers are more than one of the scalable endpoints of `sockets` holds. */
static void threads_get_workers_of_their_own_and_keep_order(void)
{
    pthread_barrier_init(&together, NULL, THREADS);
    test_threads(THREADS, exchange_mixed_sizes);
    CHECK(endpoint_count >= size_min(THREADS, endpoint_limit));
    CHECK_EQUAL(__builtin_popcountll(atomic_load(&net_open_workers)),
                size_min(endpoint_count, net_worker_limit));
}

static void ranks_that_only_send_do_not_block_each_other(void)
{
    static int out[FLOOD][FLOOD_BYTES / sizeof(int)], in[FLOOD_BYTES / sizeof(int)];
    static MPI_Request sends[FLOOD];
    for (int i = 0; i < FLOOD; i++) {
        out[i][0] = i;
        MPI_Isend(out[i], i % 2 ? 4 : FLOOD_BYTES, MPI_BYTE, next, 7, MPI_COMM_WORLD, &sends[i]);
    }
    for (int i = 0; i < FLOOD; i++) {
        MPI_Recv(in, FLOOD_BYTES, MPI_BYTE, previous, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(in[0], i);
    }
    MPI_Waitall(FLOOD, sends, MPI_STATUSES_IGNORE);
}

/* To those workers of the peers. */
static uint64_t frames_sent(WorkerSet to)
{
    uint64_t sum = 0;
    for (Worker *worker = workers; worker < workers + net_worker_limit; worker++) {
        lock_acquire(&worker->lock, LOCK_WORKER);
        for (uint32_t i = 0; i < worker->connections.capacity; i++) {
            const Connection *connection = worker->connections.slots[i].value;
            sum += connection && to >> connection->remote & 1 ? connection->frames : 0;
        }
        lock_release(&worker->lock);
    }
    return sum;
}

/* Ends once both ranks have seen a frame of theirs go to another worker than the first. */
static void *exchange_until_redirected(UNUSED void *argument)
{
    CHECK(net_worker_of(endpoint_of_thread()) != 0);
    const uint64_t before = frames_sent(ALL_WORKERS << 1);
    for (int here = 0, there = 0; !here || !there;) {
        here = frames_sent(ALL_WORKERS << 1) > before;
        MPI_Sendrecv(&here, 1, MPI_INT, next, 9, &there, 1, MPI_INT, previous, 9, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    }
    return NULL;
}

static void a_channel_is_redirected_to_the_receiving_thread(void)
{
    pthread_t thread;
    CHECK_EQUAL(pthread_create(&thread, NULL, exchange_until_redirected, NULL), 0);
    pthread_join(thread, NULL);
}

/* The synchronous ones are answered, and the answers share frames too. */
static void nonblocking_sends_share_frames(void)
{
    enum { BURST = 200 };
    int values[BURST] = {0};
    MPI_Request requests[BURST];
    for (int i = 0; i < BURST && world_rank == 1; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &requests[i]);
    const uint64_t before = frames_sent(ALL_WORKERS);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < BURST && world_rank == 0; i++)
        MPI_Issend(&values[i], 1, MPI_INT, 1, 1, MPI_COMM_WORLD, &requests[i]);
    MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE);
    CHECK(frames_sent(ALL_WORKERS) - before < BURST * 3 / 4 || network.abilities.fast);
}

static _Atomic uint64_t numbers_received;

static PacketOutcome on_number(UNUSED Inlet *inlet, const void *body, UNUSED size_t size)
{
    CHECK_EQUAL(*(const uint64_t *)body, atomic_fetch_add(&numbers_received, 1));
    return PACKET_HANDLED;
}

/* No message takes this channel, so it stays between the two workers 0. */
static void send_number(uint64_t number)
{
    packet_send_or_wait(channel_for_answers(peer_get(next), 1), PACKET_FIRST_NET + 1, &number, sizeof number,
                        NULL, 0, 0, PACKET_NOW);
    batches_flush(&workers[0]);
}

/* Like a handler, rank 0 holds its worker's poll lock as it sends, so it cannot handle the answers. */
static void a_sender_sets_completions_aside_in_order(void)
{
    uint64_t sent = 0, expected;
    packet_register(PACKET_FIRST_NET + 1, on_number);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        lock_acquire(&workers[0].poll_lock, LOCK_POLL);
        const uint64_t before = endpoint_counter(0, COUNTER_BUFFERED);
        while (endpoint_counter(0, COUNTER_BUFFERED) < before + 2) {
            send_number(sent++);
            usleep(20);
        }
        lock_release(&workers[0].poll_lock);
    } else {
        while (!atomic_load(&numbers_received))
            usleep(100);
        while (sent < 6)
            send_number(sent++);
    }
    MPI_Sendrecv(&sent, 1, MPI_UINT64_T, next, 0, &expected, 1, MPI_UINT64_T, previous, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    while (atomic_load(&numbers_received) < expected)
        usleep(100);
}

static _Atomic bool answered;

static PacketOutcome on_answer(UNUSED Inlet *inlet, UNUSED const void *body, UNUSED size_t size)
{
    atomic_store(&answered, true);
    return PACKET_HANDLED;
}

/* Rank 0 makes no call between its last send and the answer, which only its helper thread can take in. */
static void a_batch_leaves_without_another_call(void)
{
    int values[5] = {1, 2, 3, 4, 5};
    MPI_Request sends[COUNT_OF(values)];
    packet_register(PACKET_FIRST_NET, on_answer);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        usleep(30000); /* so that the helper thread has to be woken */
        for (unsigned i = 0; i < COUNT_OF(values); i++)
            MPI_Isend(&values[i], 1, MPI_INT, world_size - 1, 8, MPI_COMM_WORLD, &sends[i]);
        while (!atomic_load(&answered))
            usleep(1000);
        MPI_Waitall(COUNT_OF(values), sends, MPI_STATUSES_IGNORE);
    } else if (world_rank == world_size - 1) {
        for (int i = 0, value; i < (int)COUNT_OF(values); i++) {
            MPI_Recv(&value, 1, MPI_INT, 0, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_EQUAL(value, values[i]);
        }
        packet_send_or_wait(channel_of_or_wait(0, 0), PACKET_FIRST_NET, values, sizeof values, NULL, 0, 0,
                            PACKET_NOW);
    }
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    next = (world_rank + 1) % world_size;
    previous = (world_rank + world_size - 1) % world_size;
    the_provider_is_the_one_asked_for();
    the_library_leaves_signals_and_environment_alone();
    only_worker_zero_is_open_at_first();
    a_channel_is_redirected_to_the_receiving_thread();
    threads_get_workers_of_their_own_and_keep_order();
    a_job_on_one_host_stays_on_loopback();
    ranks_that_only_send_do_not_block_each_other();
    nonblocking_sends_share_frames();
    a_sender_sets_completions_aside_in_order();
    a_batch_leaves_without_another_call();
    CHECK_EQUAL(net_rejected_frames(), 0);
    return test_finish();
}
