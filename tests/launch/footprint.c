/* After an all-to-all exchange, a rank holds under 10 MB and has no file in /dev/shm. The argument is the
 * line of smaps_rollup to judge: Rss, or Pss, which divides each shared page among those that map it. */
#include "tests/support/test.h"

enum { KIB_MAX = 10 * 1000 * 1000 / 1024, COUNT = 16 };

static long kibibytes(const char *measure)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    CHECK(file);
    long found = -1;
    for (char line[256]; fgets(line, sizeof line, file);)
        if (strncmp(line, measure, strlen(measure)) == 0 && line[strlen(measure)] == ':')
            found = strtol(line + strlen(measure) + 1, NULL, 10);
    fclose(file);
    CHECK(found > 0);
    return found;
}

static void check_no_named_memory(void)
{
    FILE *file = fopen("/proc/self/maps", "r");
    CHECK(file);
    for (char line[1024]; fgets(line, sizeof line, file);)
        CHECK(!strstr(line, " /dev/shm/"));
    fclose(file);
}

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 2);
    test_start(MPI_THREAD_MULTIPLE);
    int *sent = test_alloc(sizeof(int) * COUNT * world_size),
        *got = test_alloc(sizeof(int) * COUNT * world_size);
    for (int i = 0; i < COUNT * world_size; i++)
        sent[i] = world_rank * COUNT * world_size + i;
    MPI_Alltoall(sent, COUNT, MPI_INT, got, COUNT, MPI_INT, MPI_COMM_WORLD);
    for (int i = 0; i < COUNT * world_size; i++)
        CHECK_EQUAL(got[i], (i / COUNT * world_size + world_rank) * COUNT + i % COUNT);
    free(sent);
    free(got);

    check_no_named_memory();
    long own = kibibytes(argv[1]), most;
    MPI_Allreduce(&own, &most, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
    if (world_rank == 0)
        printf("%d ranks: the largest %s is %ld KiB\n", world_size, argv[1], most);
    fflush(stdout);
    CHECK(most < KIB_MAX);
    return test_finish();
}
