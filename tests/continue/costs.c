/* Pending callbacks give polls nothing to look at, and a busy stream does not write the descriptor. */
#include "endpoints/progress/operation.h"
#include "tests/continue/counting.h"

enum { PENDING = 100, MESSAGES = 2000 };

static void polls_scan_nothing(MPI_Request continuations)
{
    Seen seen = {0};
    MPI_Request sends[PENDING], receives[PENDING];
    int values[PENDING];
    for (int i = 0; i < PENDING; i++) {
        MPI_Irecv(&values[i], 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &receives[i]);
        attach(&receives[i], &seen, continuations);
        MPI_Issend(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, &sends[i]);
        attach(&sends[i], &seen, continuations);
    }
    CHECK(!tests_complete(&continuations) && !operations_can_advance(thread_endpoint));
    for (int i = 0; i < PENDING; i++) {
        signal_rank(0, 0);
        await_rank(0, 1);
    }
    MPI_Wait(&continuations, MPI_STATUS_IGNORE);
    CHECK_EQUAL(seen.calls, 2 * PENDING);
}

/* By this thread, or 0 if the kernel does not count them. */
static long count_writes(void)
{
    char text[512] = "";
    FILE *file = fopen("/proc/thread-self/io", "r");
    if (file) {
        text[fread(text, 1, sizeof text - 1, file)] = 0;
        fclose(file);
    }
    const char *line = strstr(text, "syscw:");
    return line ? strtol(line + strlen("syscw:"), NULL, 10) : 0;
}

static void tests_write_nothing(MPI_Request continuations)
{
    Seen seen = {0};
    MPIX_Continue_get_fd(continuations, &(int){0});
    receive_then(note_call, &seen, 0, 1, continuations);
    const long before = count_writes();
    for (int i = 0; i < MESSAGES; i++) {
        receive_then(note_call, &seen, 0, 0, continuations);
        signal_rank(0, 0);
        while (seen.calls == i)
            tests_complete(&continuations);
    }
    CHECK(count_writes() - before < MESSAGES / 2);
    signal_rank(0, 1);
    MPI_Wait(&continuations, MPI_STATUS_IGNORE);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Request continuations = started_continuations(0);
    polls_scan_nothing(continuations);
    tests_write_nothing(continuations);
    MPI_Request_free(&continuations);
    return test_finish();
}
