/* Ranks that send each other a few KiB use each other's blocks, keep their order, and leave no block lent.
 * The library's own tidying is put off, so that the counts are exact. */
#include "endpoints/transport/shm/loan.h"
#include "tests/endpoints/inside.h"
#include "tests/p2p/pattern.h"

enum { SIZE = 4096, SIZE_MOST = 12000, BURST_MOST = 150, ROUNDS = 20 };

static int other;
static unsigned sent, received;

static LoanCounts loans(void)
{
    return loans_count(endpoint_of_thread());
}

static void receive_next(int size)
{
    static unsigned char data[SIZE_MOST];
    MPI_Status status;
    MPI_Recv(data, SIZE_MOST, MPI_BYTE, other, 0, MPI_COMM_WORLD, &status);
    CHECK(status_is(&status, other, 0, size));
    CHECK(pattern_holds(data, 2 * received++ + other, size));
}

static unsigned char *next_payload(int size)
{
    return pattern_new(2 * sent++ + world_rank, size);
}

/* Checks how many blocks rank 1 has lent to rank 0 after one more message. */
static void pass_message(int sender, unsigned lent)
{
    if (world_rank == sender) {
        unsigned char *data = next_payload(SIZE);
        MPI_Send(data, SIZE, MPI_BYTE, other, 0, MPI_COMM_WORLD);
        free(data);
    } else {
        receive_next(SIZE);
    }
    CHECK_EQUAL(loans().lent, world_rank == 1 ? lent : 0);
    CHECK_EQUAL(loans().borrowed, world_rank == 0 ? lent : 0);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void one_way_and_then_in_turns(void)
{
    for (int i = 0; i < 4; i++)
        pass_message(0, 0);
    for (int i = 0; i < 4; i++) {
        pass_message(1, 1);
        pass_message(0, 0);
    }
}

/* A burst may be longer than a ledger, and has messages that are too short for a loan. */
static void exchange_burst(uint64_t *seed)
{
    int sizes[2][BURST_MOST];
    unsigned char *payloads[BURST_MOST];
    MPI_Request requests[BURST_MOST];
    const int count = 1 + (int)test_random(seed, BURST_MOST);
    for (int i = 0; i < count; i++) {
        for (int rank = 0; rank < 2; rank++)
            sizes[rank][i] = (int)test_random(seed, test_random(seed, 4) ? SIZE_MOST : 200);
        payloads[i] = next_payload(sizes[world_rank][i]);
        MPI_Isend(payloads[i], sizes[world_rank][i], MPI_BYTE, other, 0, MPI_COMM_WORLD, &requests[i]);
    }
    for (int i = 0; i < count; i++)
        receive_next(sizes[other][i]);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count; i++)
        free(payloads[i]);
}

/* The first tidying finds a borrowed block idle, the second gives it up, and the lender's next takes it back.
 */
static void check_all_return(void)
{
    for (int i = 0; i < 3; i++) {
        MPI_Barrier(MPI_COMM_WORLD);
        loans_tidy();
    }
    CHECK_EQUAL(loans().lent, 0);
    CHECK_EQUAL(loans().borrowed, 0);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(void)
{
    uint64_t seed = test_seed();
    test_start(MPI_THREAD_SINGLE);
    other = 1 - world_rank;
    one_way_and_then_in_turns();
    pass_message(1, 1);
    check_all_return();
    for (int round = 1; round <= ROUNDS; round++) {
        exchange_burst(&seed);
        if (round % (ROUNDS / 2) == 0)
            check_all_return();
    }
    return test_finish();
}
