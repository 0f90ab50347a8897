/* Ready partitions travel together, in whatever order they are marked, and those that are held back arrive
 * without their sender. Marks are held only if they come fast, so the sender slows its clock as it marks. */
#include "endpoints/base/clock.h"
#include "tests/endpoints/inside.h"
#include "tests/p2p/outside.h"

#include <sys/syscall.h>
#include <time.h>

/* The last message is not full. */
enum { PARTITIONS = 250, INTS = 5, MESSAGES_LEAST = 4, ROUNDS = 8, UNTOUCHED = -1 };

static int data[PARTITIONS][INTS], order[PARTITIONS], serial;
static MPI_Request request;
static uint64_t seed, sent_before;
static _Thread_local bool clock_slowed;
static uint64_t slow_nanoseconds;

/* Slowed, it gains a nanosecond at each reading. It must not stand still, since a thread that meets the
 * helper thread at a lock waits by it. */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (!clock_slowed || clock != CLOCK_MONOTONIC)
        return (int)syscall(SYS_clock_gettime, clock, time);
    slow_nanoseconds++;
    *time = (struct timespec){(time_t)(slow_nanoseconds / 1000000000), (long)(slow_nanoseconds % 1000000000)};
    return 0;
}

static int value(int partition, int index)
{
    return (serial * PARTITIONS + partition) * INTS + index;
}

static void start_round(bool shuffled)
{
    serial++;
    for (int i = 0; i < PARTITIONS; i++) {
        const int place = shuffled ? (int)test_random(&seed, (uint32_t)i + 1) : i;
        order[i] = order[place];
        order[place] = i;
    }
    memset(data, UNTOUCHED, sizeof data);
    sent_before = counter_total(COUNTER_MESSAGES_SENT);
    MPI_Start(&request);
}

static void fill(int partition)
{
    for (int i = 0; i < INTS; i++)
        data[partition][i] = value(partition, i);
}

static void verify(int partition)
{
    for (int i = 0; i < INTS; i++)
        CHECK_EQUAL(data[partition][i], value(partition, i));
}

/* Returns the messages that this rank sent in the round. */
static uint64_t finish_round(void)
{
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int partition = 0; partition < PARTITIONS; partition++)
        verify(partition);
    return counter_total(COUNTER_MESSAGES_SENT) - sent_before;
}

/* Places [first, end) of the order. */
static void mark_in_burst(int first, int end)
{
    slow_nanoseconds = clock_nanoseconds();
    clock_slowed = true;
    for (int i = first; i < end; i++) {
        fill(order[i]);
        MPI_Pready(order[i], request);
    }
    clock_slowed = false;
}

/* Returns the messages that this rank sent. */
static uint64_t mark_as_range(void)
{
    start_round(false);
    for (int partition = 0; world_rank == 0 && partition < PARTITIONS; partition++)
        fill(partition);
    if (world_rank == 0)
        MPI_Pready_range(0, PARTITIONS - 1, request);
    return finish_round();
}

/* Polls and the helper thread's timer each send what is held by then. */
static void mark_one_by_one(bool shuffled)
{
    start_round(shuffled);
    if (world_rank == 0)
        mark_in_burst(0, PARTITIONS);
    CHECK(finish_round() <= PARTITIONS / 2);
}

static bool has_arrived(int partition)
{
    int flag;
    MPI_Parrived(request, partition, &flag);
    return flag;
}

/* The helper thread's later write follows this read by way of the other rank, which ThreadSanitizer cannot
 * see. */
__attribute__((no_sanitize("thread"), noinline)) static bool is_untouched(int partition)
{
    return data[partition][0] == UNTOUCHED;
}

static void leave_some_held(int marked)
{
    start_round(true);
    if (world_rank == 0) {
        mark_in_burst(0, marked);
        outside_wait();
        mark_in_burst(marked, PARTITIONS);
    } else {
        for (int i = 0; i < marked; i++) {
            while (!has_arrived(order[i]))
                usleep(50);
            verify(order[i]);
        }
        for (int i = marked; i < PARTITIONS; i++)
            CHECK(!has_arrived(order[i]) && is_untouched(order[i]));
        outside_release_other();
    }
    finish_round();
}

/* The receiver holds so much that it asks for payloads to be withheld. */
static void mark_behind_backlog(void)
{
    enum { MESSAGES = 400, BYTES = 60000 };
    static char bytes[BYTES];
    static MPI_Request sends[MESSAGES];
    for (int i = 0; world_rank == 0 && i < MESSAGES; i++)
        MPI_Isend(bytes, BYTES, MPI_BYTE, 1, 1, MPI_COMM_WORLD, &sends[i]);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    leave_some_held(PARTITIONS - 1);
    if (world_rank == 0)
        MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
    for (int i = 0; world_rank == 1 && i < MESSAGES; i++)
        MPI_Recv(bytes, BYTES, MPI_BYTE, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(void)
{
    seed = test_seed();
    test_start(MPI_THREAD_SINGLE);
    outside_start();
    if (world_rank == 0)
        MPI_Psend_init(data, PARTITIONS, INTS, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(data, PARTITIONS, INTS, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    mark_as_range(); /* with the handshake */
    CHECK_EQUAL(mark_as_range(), world_rank == 0 ? MESSAGES_LEAST : 0);
    for (int round = 0; round < ROUNDS; round++)
        mark_one_by_one(round > 0);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Barrier(MPI_COMM_WORLD);
        leave_some_held(3 + 13 * round);
    }
    mark_behind_backlog();
    MPI_Request_free(&request);
    return test_finish();
}
