/* The memory that long or many collectives took goes back to the kernel once they have stopped, and that
 * never harms a collective that comes just then. It needs STRAND_COLL_DIRECT_AFTER=0 and frequent tidying. */
#include "tests/support/test.h"

#include <stdatomic.h>

enum { COMMS = 16, COUNT = 100000, BURST = 3000, MIB = 1 << 20, PATIENCE_SECONDS = 30 };

static int vector[COUNT];

static long status_bytes(const char *key)
{
    char line[256];
    long kibibytes = -1;
    FILE *file = fopen("/proc/self/status", "r");
    CHECK(file);
    while (fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0)
            kibibytes = strtol(line + strlen(key), NULL, 10);
    fclose(file);
    CHECK(kibibytes >= 0);
    return kibibytes * 1024;
}

static void idle_a_moment(void)
{
    usleep(1000);
    for (int i = 0, found; i < 32; i++)
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

static void await_fall(const char *key, long bound)
{
    for (const double start = MPI_Wtime(); status_bytes(key) > bound; idle_a_moment())
        CHECK(MPI_Wtime() - start < PATIENCE_SECONDS);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void use_slices(MPI_Comm comm, int round)
{
    const int root = round / 2 % world_size, factor = round % 2 ? 1 : world_size;
    for (int i = 0; i < COUNT; i++)
        vector[i] = round % 2 && world_rank != root ? -1 : round + i;
    if (round % 2)
        MPI_Bcast(vector, COUNT, MPI_INT, root, comm);
    else
        MPI_Allreduce(MPI_IN_PLACE, vector, COUNT, MPI_INT, MPI_SUM, comm);
    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(vector[i], (round + i) * factor);
}

static void test_slices(void)
{
    MPI_Comm comms[COMMS];
    for (int i = 0; i < COMMS; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        MPI_Barrier(comms[i]);
    }
    const long before = status_bytes("RssShmem:");
    for (int i = 0; i < COMMS; i++)
        use_slices(comms[i], i);
    await_fall("RssShmem:", before + MIB);

    /* The root of a short broadcast may tidy before the others have read it. */
    for (int round = 0; round < 4 * world_size; round++) {
        const int root = round % world_size, count = 5000;
        vector[count / 2] = world_rank == root ? round + 1 : -1;
        if (world_rank != root)
            usleep(10000);
        MPI_Bcast(vector, count, MPI_INT, root, comms[0]);
        CHECK_EQUAL(vector[count / 2], round + 1);
        for (int i = 0; i < 4; i++)
            idle_a_moment();
        use_slices(comms[0], round);
    }
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_free(&comms[i]);
}

static void test_slices_beside_a_tidier(int thread)
{
    static atomic_bool ended;
    if (thread == 0) {
        test_slices();
        ended = true;
    }
    while (!ended)
        idle_a_moment();
}

/* The block that is taken last keeps malloc from shrinking the heap by itself. */
static void test_heap(void)
{
    static MPI_Request requests[BURST];
    const long before = status_bytes("RssAnon:");
    for (int i = 0; i < BURST; i++)
        MPI_Ibarrier(MPI_COMM_WORLD, &requests[i]);
    void *volatile last = test_alloc(100000);
    const long growth = status_bytes("RssAnon:") - before;
    MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE);
    await_fall("RssAnon:", before + growth / 2);
    free(last);
}

int main(int argc, char **argv)
{
    test_start(MPI_THREAD_MULTIPLE);
    if (argc > 1 && strcmp(argv[1], "heap") == 0)
        test_heap();
    else
        test_threads(2, test_slices_beside_a_tidier);
    return test_finish();
}
