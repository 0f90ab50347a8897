/* 100,000 communicators are alive at once at under 2 KB each, also after use, and freeing gives that back. */
#include "tests/support/test.h"

#include <malloc.h>

enum { COMMS = 100000, BATCH = 500, BYTES_EACH = 2000 };

static MPI_Comm comms[COMMS];

static long heap_in_use(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return (long)(heap.uordblks + heap.hblkhd);
}

static long resident(void)
{
    char line[128], *rest;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(line, sizeof line, file));
    fclose(file);
    CHECK(strtol(line, &rest, 10) > 0);
    return strtol(rest, NULL, 10) * sysconf(_SC_PAGESIZE);
}

/* In batches, so that ranks which share a core do not take turns for each communicator. */
static void make_and_use(int first)
{
    static MPI_Request requests[3 * BATCH];
    static int sent[BATCH], received[BATCH];
    for (int i = 0; i < BATCH; i++)
        MPI_Comm_idup(MPI_COMM_WORLD, &comms[first + i], &requests[i]);
    MPI_Waitall(BATCH, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < BATCH; i++) {
        sent[i] = first + i;
        MPI_Irecv(&received[i], 1, MPI_INT, MPI_ANY_SOURCE, 0, comms[first + i], &requests[i]);
    }
    for (int i = BATCH - 1; i >= 0; i--) {
        MPI_Isend(&sent[i], 1, MPI_INT, (world_rank + 1) % world_size, 0, comms[first + i],
                  &requests[BATCH + i]);
        MPI_Ibarrier(comms[first + i], &requests[2 * BATCH + i]);
    }
    MPI_Waitall(3 * BATCH, requests, MPI_STATUSES_IGNORE);
    CHECK(memcmp(sent, received, sizeof sent) == 0);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    const long heap_before = heap_in_use(), resident_before = resident();
    for (int first = 0; first < COMMS; first += BATCH)
        make_and_use(first);
    const long heap = heap_in_use() - heap_before, memory = resident() - resident_before;
    printf("%ld bytes of heap and %ld resident for each communicator\n", heap / COMMS, memory / COMMS);
    CHECK(heap < (long)COMMS * BYTES_EACH);
    CHECK(memory < (long)COMMS * BYTES_EACH);
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_free(&comms[i]);
    CHECK(heap_in_use() - heap_before < heap / 10);
    return test_finish();
}
