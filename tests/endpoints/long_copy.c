/* Each value of STRAND_LONG_COPY takes its own way, and all give the same data, even while the sender is
 * outside MPI. The test stands in for the two system calls of cross-memory copies, to count their bytes. */
#include "endpoints/helper.h"
#include "tests/endpoints/copying.h"
#include "tests/p2p/outside.h"

#include <sys/syscall.h>
#include <sys/uio.h>

enum { STAGED_BELOW = 512 << 10, LARGEST = (3 << 20) + 5, SHIFTS = 64, GUARD = 0xa5, ATTEMPTS = 100 };

static _Atomic int64_t bytes_across;
static unsigned char *source, *room;
static int other, serial;

static ssize_t counted(long result)
{
    bytes_across += result > 0 ? result : 0;
    return result;
}

__attribute__((visibility("default"))) ssize_t
process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count, const struct iovec *remote,
                 unsigned long remote_count, unsigned long flags)
{
    return counted(syscall(SYS_process_vm_readv, pid, local, local_count, remote, remote_count, flags));
}

__attribute__((visibility("default"))) ssize_t
process_vm_writev(pid_t pid, const struct iovec *local, unsigned long local_count, const struct iovec *remote,
                  unsigned long remote_count, unsigned long flags)
{
    return counted(syscall(SYS_process_vm_writev, pid, local, local_count, remote, remote_count, flags));
}

/* Messages differ in where they start in the one pattern. */
static const unsigned char *payload_of(int sender)
{
    return source + (2 * serial + sender) % SHIFTS;
}

static MPI_Request start_send(int size)
{
    MPI_Request request;
    CHECK_EQUAL(MPI_Isend(payload_of(world_rank), size, MPI_BYTE, other, 0, MPI_COMM_WORLD, &request),
                MPI_SUCCESS);
    return request;
}

static MPI_Request start_receive(int size)
{
    MPI_Request request;
    memset(room, GUARD, (size_t)size + 1);
    CHECK_EQUAL(MPI_Irecv(room, size + 1, MPI_BYTE, other, 0, MPI_COMM_WORLD, &request), MPI_SUCCESS);
    return request;
}

static void finish_send(MPI_Request request)
{
    CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
}

static void finish_receive(MPI_Request request, int size)
{
    MPI_Status status;
    CHECK_EQUAL(MPI_Wait(&request, &status), MPI_SUCCESS);
    CHECK(status_is(&status, other, 0, size));
    CHECK(memcmp(room, payload_of(other), (size_t)size) == 0 && room[size] == GUARD);
}

static void one_way(int size)
{
    if (world_rank == 0)
        finish_send(start_send(size));
    else
        finish_receive(start_receive(size), size);
}

static void both_ways(int size)
{
    MPI_Request receive = start_receive(size), send = start_send(size);
    finish_receive(receive, size);
    finish_send(send);
}

static void sender_outside(int size)
{
    if (world_rank == 0) {
        MPI_Request send = start_send(size);
        outside_wait();
        finish_send(send);
    } else {
        finish_receive(start_receive(size), size);
        outside_release_other();
    }
}

/* The receiver answers and leaves, so it does not take an offer back however late the sender is. */
static void receiver_outside(int size)
{
    if (world_rank == 0) {
        finish_send(start_send(size));
        outside_release_other();
    } else {
        MPI_Probe(other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Request receive = start_receive(size);
        outside_wait();
        finish_receive(receive, size);
    }
}

/* Returns the bytes that both ranks copied across. */
static int64_t run(void (*traffic)(int size), int size)
{
    serial++;
    traffic(size);
    int64_t bytes = atomic_exchange(&bytes_across, 0);
    MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    return bytes;
}

/* A receiver that loses its core as it makes the offer may still take it back. */
static void check_staging(int size)
{
    for (int attempt = 0; run(receiver_outside, size) != 0; attempt++)
        CHECK(attempt < ATTEMPTS);
}

int main(void)
{
    static const int sizes[] = {16 << 10, 40001, 64 << 10, 200003, STAGED_BELOW - 1, STAGED_BELOW, LARGEST};
    if (!start_copying())
        return test_finish() + TEST_SKIPPED;
    const char *way = getenv("STRAND_LONG_COPY");
    CHECK(way);
    helper_stop(); /* it would take up offers for a sender that is outside */
    other = 1 - world_rank;
    source = pattern_new(1, LARGEST + SHIFTS);
    room = test_alloc(LARGEST + 1);
    outside_start();
    for (const int *size = sizes; size < sizes + COUNT_OF(sizes); size++) {
        const bool across = *size >= STAGED_BELOW || strcmp(way, "single") == 0;
        /* Enough for auto to try both ways. */
        for (int repeat = 0; repeat < (*size < STAGED_BELOW ? 6 : 1); repeat++) {
            CHECK(run(one_way, *size) >= (across ? *size : 0));
            CHECK(run(both_ways, *size) >= (across ? 2 * *size : 0));
            CHECK(run(sender_outside, *size) >= *size);
        }
        if (*size < STAGED_BELOW && strcmp(way, "staged") == 0)
            check_staging(*size);
    }
    free(source);
    free(room);
    return test_finish();
}
