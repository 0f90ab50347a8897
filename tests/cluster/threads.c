/* Two threads a rank exchange small and large messages with every other rank, by wildcard receives, and rank
 * 0 prints each rank's host. With the argument "forever", ranks print "ready RANK PID" after one round, and
 * go on. With "silent" they print that and wait, having sent nothing. */
#include "tests/support/test.h"

enum { THREADS = 2, ROUNDS = 4, SMALL = 2, LARGE = 1 << 17, RANKS_MAX = 8 };

static bool forever;
static MPI_Comm comms[THREADS];

static void exchange(int thread, int round, int *sent, int *got)
{
    const int count = round % 2 ? SMALL : LARGE;
    for (int i = 0; i < count; i++)
        sent[i] = (world_rank * THREADS + thread) * LARGE + i + round;
    MPI_Request requests[RANKS_MAX];
    for (int step = 1; step < world_size; step++)
        MPI_Isend(sent, count, MPI_INT, (world_rank + step) % world_size, round, comms[thread],
                  &requests[step]);
    unsigned heard = 1U << world_rank;
    for (int step = 1; step < world_size; step++) {
        MPI_Status status;
        MPI_Recv(got, count, MPI_INT, MPI_ANY_SOURCE, round, comms[thread], &status);
        heard |= 1U << status.MPI_SOURCE;
        for (int i = 0; i < count; i++)
            CHECK_EQUAL(got[i], (status.MPI_SOURCE * THREADS + thread) * LARGE + i + round);
    }
    CHECK_EQUAL(heard, (1U << world_size) - 1);
    MPI_Waitall(world_size - 1, requests + 1, MPI_STATUSES_IGNORE);
}

static void say_ready(void)
{
    printf("ready %d %d\n", world_rank, getpid());
    fflush(stdout);
}

static void run(int thread)
{
    int *sent = test_alloc(LARGE * sizeof(int)), *got = test_alloc(LARGE * sizeof(int));
    for (int round = 0; forever || round < ROUNDS; round++) {
        exchange(thread, round, sent, got);
        if (forever && round == 0 && thread == 0)
            say_ready();
    }
    free(sent);
    free(got);
}

static void print_places(void)
{
    MPI_Comm node;
    int neighbours, length, *program, found;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &neighbours);
    MPI_Comm_free(&node);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &found);
    char host[MPI_MAX_PROCESSOR_NAME], own[400], all[RANKS_MAX][sizeof own];
    MPI_Get_processor_name(host, &length);
    snprintf(own, sizeof own, "%s, one of %d, program %d", host, neighbours, found ? *program : -1);
    MPI_Gather(own, sizeof own, MPI_CHAR, all, sizeof own, MPI_CHAR, 0, MPI_COMM_WORLD);
    for (int rank = 0; world_rank == 0 && rank < world_size; rank++)
        printf("rank %d on %s\n", rank, all[rank]);
}

int main(int argc, char **argv)
{
    forever = argc > 1 && strcmp(argv[1], "forever") == 0;
    test_start(MPI_THREAD_MULTIPLE);
    CHECK(world_size <= RANKS_MAX);
    if (argc > 1 && strcmp(argv[1], "silent") == 0) {
        say_ready();
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    test_threads(THREADS, run);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&comms[i]);
    print_places();
    return test_finish();
}
