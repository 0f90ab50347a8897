/* The path for RDMA hardware, by what the stand-in counts of it. */
#include "endpoints/endpoints.h"
#include "endpoints/progress/wait.h"
#include "endpoints/transport/net/rma.h"
#include "tests/fabrics/standin/standin.h"
#include "tests/support/test.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { LARGE = 1 << 20, REGISTRATIONS_MAX = 10 };

static char out[LARGE], in[LARGE];
static int other;

static StandinCounts counts(void)
{
    StandinCounts now;
    CHECK(standin_find_counts(&now));
    return now;
}

static bool is_one_of(const char *profiles)
{
    const char *profile = getenv("STANDIN_PROFILE");
    return profile && strstr(profiles, profile);
}

static void exchange(const void *data, int size, int tag)
{
    MPI_Sendrecv(data, size, MPI_BYTE, other, tag, in, size, MPI_BYTE, other, tag, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

static void the_provider_is_opened_as_it_works_best(void)
{
    const StandinCounts now = counts();
    CHECK(now.api_version >= (1 << 16 | 18)); /* or efa emulates RDMA */
    CHECK_EQUAL(now.local_mr, 0);
    CHECK_EQUAL(now.av_count, world_size);
    CHECK_EQUAL(now.queues_with_wait_object, is_one_of("verbs"));
    CHECK_EQUAL(now.multi_receives > 0, !is_one_of("opx")); /* which would overrun such a buffer */
    CHECK_EQUAL(now.receives > 0, is_one_of("opx"));
    CHECK_EQUAL(net_atomic_works(NET_UINT64, NET_SUM), !is_one_of("verbs")); /* where they would spoil keys */
}

static void one_thread_opens_one_endpoint(void)
{
    for (int tag = 0; tag < 20; tag++)
        exchange(out, 8, tag);
    CHECK_EQUAL(counts().domains.peak, 1);
    CHECK_EQUAL(counts().endpoints.peak, 1);
}

/* An empty message takes 64 bytes, and opx injects 16. */
static void small_sends_leave_at_once(void)
{
    enum { BURST = 16 };
    MPI_Request requests[BURST];
    MPI_Barrier(MPI_COMM_WORLD);
    const StandinCounts before = counts();
    for (int i = 0; i < BURST; i++)
        MPI_Isend(out, 0, MPI_BYTE, other, 0, MPI_COMM_WORLD, &requests[i]);
    CHECK_EQUAL(counts().sends - before.sends, BURST);
    CHECK_EQUAL(counts().injects - before.injects, is_one_of("opx") ? 0 : BURST);
    for (int i = 0; i < BURST; i++)
        MPI_Recv(in, 0, MPI_BYTE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE);
}

/* Each rank sends a request and a finish, or a request and an answer to the other's. */
static void a_large_message_is_one_transfer(void)
{
    const bool by_read = is_one_of("cxi verbs");
    memset(out, world_rank + 1, LARGE);
    const StandinCounts before = counts();
    exchange(out, LARGE, 0);
    CHECK(in[0] == other + 1 && in[LARGE - 1] == other + 1);
    CHECK_EQUAL(counts().reads - before.reads, by_read);
    CHECK_EQUAL(counts().tagged_sends - before.tagged_sends, !by_read);
    CHECK_EQUAL(counts().sends - before.sends, 2);
    CHECK_EQUAL(counts().regions.open, before.regions.open);
}

/* The cache of verbs registers for writing, whatever is asked. */
static void memory_that_is_read_only_can_be_sent(void)
{
    void *zeros = mmap(NULL, LARGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(zeros != MAP_FAILED);
    exchange(zeros, LARGE, 0);
    CHECK(in[0] == 0 && in[LARGE - 1] == 0);
    munmap(zeros, LARGE);
}

static void repeated_buffers_are_not_registered_again(void)
{
    const int sizes[] = {1000, 64 << 10, 256 << 10};
    for (unsigned size = 0; size < COUNT_OF(sizes); size++) {
        const uint64_t before = counts().device_registrations;
        for (int i = 0; i < 1000; i++)
            exchange(out, sizes[size], 0);
        const uint64_t made = counts().device_registrations - before;
        printf("%d bytes: %d registrations\n", sizes[size], (int)made);
        CHECK(made <= REGISTRATIONS_MAX);
    }
}

static void small_accesses_are_native_where_the_card_serves_them(void)
{
    int64_t *cells, old, got;
    MPI_Win win;
    MPI_Win_allocate(3 * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &win);
    cells[0] = cells[1] = 0;
    cells[2] = 9;
    MPI_Win_fence(0, win);
    const StandinCounts before = counts();
    MPI_Put(&(int64_t){7}, 1, MPI_INT64_T, other, 0, 1, MPI_INT64_T, win);
    MPI_Get(&got, 1, MPI_INT64_T, other, 2, 1, MPI_INT64_T, win);
    MPI_Fetch_and_op(&(int64_t){5}, &old, MPI_INT64_T, other, 1, MPI_SUM, win);
    MPI_Win_fence(0, win);
    CHECK(cells[0] == 7 && cells[1] == 5 && old == 0 && got == 9);
    CHECK_EQUAL(counts().writes - before.writes, is_one_of("cxi verbs"));
    CHECK_EQUAL(counts().reads - before.reads, is_one_of("cxi"));
    CHECK_EQUAL(counts().atomics - before.atomics, is_one_of("cxi"));
    MPI_Win_free(&win);
}

/* Plays a core for each rank, whatever else runs here. */
static _Atomic bool cores_are_own;

__attribute__((visibility("default"))) int sched_yield(void)
{
    return cores_are_own ? 0 : (int)syscall(SYS_sched_yield);
}

/* A thread that loses its core at a bad moment may still sleep, so one wait of many has to show it. */
static void a_waiter_with_its_own_core_polls_on(void)
{
    int polled_on = endpoints_config.crowded;
    cores_are_own = true;
    for (int trial = 0; !polled_on; trial++) {
        CHECK(trial < 500);
        const uint64_t before = endpoint_counter(0, COUNTER_SLEEPS);
        if (world_rank == 1)
            usleep(30000);
        MPI_Barrier(MPI_COMM_WORLD);
        polled_on = endpoint_counter(0, COUNTER_SLEEPS) == before;
        MPI_Bcast(&polled_on, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    cores_are_own = false;
}

static void tell_once_asleep(int thread)
{
    if (thread == 0) {
        MPI_Recv(in, 1, MPI_BYTE, other, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return;
    }
    while (!progress_has_sleepers())
        usleep(1000);
    usleep(20000);
    MPI_Send(out, 1, MPI_BYTE, other, 1, MPI_COMM_WORLD);
}

/* No watch is running, so nothing but the helper thread's ticks or a descriptor ends these waits. */
static void a_sleeper_is_woken(void)
{
    if (world_rank == 0) {
        test_threads(2, tell_once_asleep);
    } else {
        MPI_Recv(in, 1, MPI_BYTE, other, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        usleep(50000);
        MPI_Send(out, 1, MPI_BYTE, other, 1, MPI_COMM_WORLD);
    }
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    other = 1 - world_rank;
    the_provider_is_opened_as_it_works_best();
    one_thread_opens_one_endpoint();
    small_sends_leave_at_once();
    a_large_message_is_one_transfer();
    repeated_buffers_are_not_registered_again();
    memory_that_is_read_only_can_be_sent();
    small_accesses_are_native_where_the_card_serves_them();
    a_waiter_with_its_own_core_polls_on();
    a_sleeper_is_woken();
    return test_finish();
}
