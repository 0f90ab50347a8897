/* ThreadSanitizer finds a thread that uses a buffer while MPI has it, and says nothing of the bytes
 * beside. */
#include "tests/checkers/transfers.h"

#include <sched.h>
#include <stdatomic.h>

static atomic_int reports;

/* The run time calls these. It would report only the first race at an address, or between two places. */
__attribute__((no_sanitize("thread"))) void __tsan_on_report(const void *report)
{
    (void)report;
    atomic_fetch_add_explicit(&reports, 1, memory_order_relaxed);
}

const char *__tsan_default_options(void)
{
    return "exitcode=0:suppress_equal_stacks=0:suppress_equal_addresses=0:symbolize=0:log_path=stdout";
}

static struct {
    int way;
    Payload payload;
    volatile int64_t *place;
    bool writes, first;
} trial;

/* It orders nothing, as far as ThreadSanitizer knows. */
static atomic_int turn;

static void await_turn(int wanted)
{
    while (atomic_load_explicit(&turn, memory_order_relaxed) != wanted)
        sched_yield();
}

static void take_part(int thread)
{
    const int place = thread == trial.first ? 0 : 1;
    await_turn(place);
    if (thread == 0)
        ways[trial.way].move(trial.payload);
    else if (trial.writes)
        *trial.place = 1;
    else
        (void)*trial.place;
    atomic_store_explicit(&turn, place + 1, memory_order_relaxed);
}

/* Each takes new memory, since clang's run time may stop watching bytes after a report. */
static void expect(bool race, int index, bool writes, bool first)
{
    trial.payload.data = test_alloc((2 * (size_t)trial.payload.count + 1) * sizeof(int64_t));
    trial.place = &trial.payload.data[index];
    trial.writes = writes;
    trial.first = first;
    turn = reports = 0;
    test_threads(2, take_part);
    if ((reports > 0) != race) {
        fprintf(stderr, "rank %d: %d reports for a %s of element %d, with %d moved by %s\n", world_rank,
                reports, writes ? "write" : "read", index, trial.payload.count, ways[trial.way].name);
        _exit(1);
    }
    free(trial.payload.data);
}

static void check_transfer(int way, Payload payload, int stride)
{
    trial.way = way;
    trial.payload = payload;
    const int last = (payload.count - 1) * stride;
    const bool named = ways[way].one_sided_rank != 1 - world_rank;
    expect(false, last + 1, true, true);
    expect(named && world_rank == 1, 0, false, true);
    expect(named, last, true, stride == 1);
}

static int64_t shared_buffer, counter;

/* Each of these receives orders its thread after the other's earlier send. */
static void receive_into_shared_buffer(int thread)
{
    await_turn(thread);
    MPI_Sendrecv(&thread, 1, MPI_INT, 1 - world_rank, 0, &shared_buffer, 2, MPI_INT, 1 - world_rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    atomic_store_explicit(&turn, thread + 1, memory_order_relaxed);
}

/* Neither thread receives the other's message. */
static void count_between_own_messages(int thread)
{
    await_turn(thread);
    for (int i = 0; i < 2; i++) {
        if (i == thread)
            counter++;
        MPI_Sendrecv(NULL, 0, MPI_INT, 0, thread, NULL, 0, MPI_INT, 0, thread, MPI_COMM_SELF,
                     MPI_STATUS_IGNORE);
    }
    atomic_store_explicit(&turn, thread + 1, memory_order_relaxed);
}

static void expect_race_in(void (*body)(int thread))
{
    turn = reports = 0;
    test_threads(2, body);
    CHECK(reports > 0);
}

int main(void)
{
    CHECK(freopen("/dev/null", "w", stdout));
    test_start(MPI_THREAD_MULTIPLE);
    for_each_transfer(check_transfer);
    expect_race_in(receive_into_shared_buffer);
    expect_race_in(count_between_own_messages);
    return test_finish();
}
