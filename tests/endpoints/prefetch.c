/* Blocks are cleared in advance, change between payloads and ring segments, and are filled through the cache
 * or past it. None of that may alter a message or make one up. */
#include "endpoints/transport/shm/prefetch.h"

#include "endpoints/transport/shm/record.h"
#include "tests/p2p/pattern.h"

enum { ROUNDS = 300, LONGEST = 32768, BURST = 100 };

static void exchange(int size, int misalignment, bool bypass)
{
    unsigned char *out = pattern_new(size, size + misalignment), *in = test_alloc(size);
    MPI_Request request;
    MPI_Irecv(in, size, MPI_BYTE, 1 - world_rank, 0, MPI_COMM_WORLD, &request);
    write_prefetch.bypasses = bypass;
    MPI_Send(out + misalignment, size, MPI_BYTE, 1 - world_rank, 0, MPI_COMM_WORLD);
    if (size >= PREFETCH_LONG_BYTES)
        CHECK_EQUAL(write_prefetch.bypasses, 0);
    while (write_prefetch.lines)
        write_prefetch_step();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(memcmp(in, out + misalignment, size) == 0);
    free(out);
    free(in);
}

static void burst(int first)
{
    for (int value = first; value < first + BURST; value++)
        MPI_Send(&value, 1, MPI_INT, 1 - world_rank, 0, MPI_COMM_WORLD);
    for (int value, i = 0; i < BURST; i++) {
        MPI_Recv(&value, 1, MPI_INT, 1 - world_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, first + i);
    }
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    for (int round = 0; round < ROUNDS; round++) {
        exchange(PREFETCH_LONG_BYTES - 1 + round, round % 67, true);
        exchange(LONGEST - round, round % 67, round % 2);
        exchange(RING_PAGE_LINES * CACHE_LINE - round, 0, false); /* in a block of a segment's size */
        burst(round * BURST);
    }
    int stray;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &stray, MPI_STATUS_IGNORE);
    CHECK(!stray);
    return test_finish();
}
