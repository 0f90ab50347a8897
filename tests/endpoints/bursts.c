/* What a burst took goes back to the kernel while the program goes on: shared memory past a bound in bytes,
 * unexpected messages, and the bins of many tags. The timer that would also do it is put off. */
#include "tests/endpoints/inside.h"

#include <time.h>

enum { MEBIBYTE = 1 << 20, PAYLOAD = 30000, SENDS = 4000, TAGS = 150000, LEFT_MOST = 48 * MEBIBYTE };

static long resident(const char *field)
{
    char line[128];
    long kibibytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0)
            kibibytes = strtol(line + strlen(field), NULL, 10);
    fclose(status);
    return kibibytes * 1024;
}

static void poll_until_below(const char *field, long most)
{
    for (const time_t deadline = time(NULL) + 30; resident(field) > most;) {
        CHECK(time(NULL) < deadline);
        MPI_Test(&(MPI_Request){MPI_REQUEST_NULL}, &(int){0}, MPI_STATUS_IGNORE);
    }
}

/* A send polls only now and then, so these fill shared memory first and then the heap. */
static void test_payloads(void)
{
    static char payload[PAYLOAD];
    const long heap = resident("RssAnon:");
    for (int i = 0; i < SENDS; i++)
        MPI_Send(payload, PAYLOAD, MPI_BYTE, 0, 0, MPI_COMM_SELF);
    MPI_Sendrecv(NULL, 0, MPI_BYTE, 0, 1, NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    void *above = test_alloc(2 * (size_t)PAYLOAD); /* or free() would shorten the heap by itself */
    CHECK(resident("RssAnon:") > heap + 2L * LEFT_MOST);
    for (int i = 0; i < SENDS; i++)
        MPI_Recv(payload, PAYLOAD, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    poll_until_below("RssAnon:", heap + LEFT_MOST);
    free(above);
}

/* A receiver that is outside MPI leaves them in shared memory. */
static void test_shared_memory(void)
{
    static char payload[PAYLOAD];
    _Atomic int *sent;
    MPI_Win window;
    MPI_Win_allocate_shared(sizeof *sent, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void *)&sent, &window);
    *sent = 0;
    MPI_Win_shared_query(window, 0, &(MPI_Aint){0}, &(int){0}, (void *)&sent);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; world_rank == 0 && i < SENDS; i++)
        MPI_Send(payload, PAYLOAD, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    CHECK(world_rank == 1 || resident("RssShmem:") > 2L * LEFT_MOST);
    *sent += world_rank == 0;
    while (!*sent)
        usleep(1000);
    for (int i = 0; world_rank == 1 && i < SENDS; i++)
        MPI_Recv(payload, PAYLOAD, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    poll_until_below("RssShmem:", LEFT_MOST);
    MPI_Win_free(&window);
}

static void test_bins(void)
{
    for (int tag = 0; tag < TAGS; tag++)
        MPI_Send(NULL, 0, MPI_BYTE, 0, tag, MPI_COMM_SELF);
    MPI_Probe(0, TAGS - 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK(matchers[0].capacity > TAGS && matchers[0].capacity < 2 * TAGS);
    for (int tag = 0; tag < TAGS; tag++)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    for (const time_t deadline = time(NULL) + 30; matchers[0].capacity * sizeof(Bin) >= MATCHER_KEPT_BYTES;) {
        CHECK(time(NULL) < deadline);
        progress_poll(TOPIC_NONE);
    }
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    test_shared_memory();
    if (world_rank == 0)
        test_payloads();
    else
        test_bins();
    return test_finish();
}
