/* A manager that meets one worker after another keeps nothing of those that have ended. It never sleeps in a
 * wait of its own. The argument is how many it counts over. It is run with malloc's thread cache off, which
 * would count as memory in use. */
#include "endpoints/transport/stranger.h"
#include "tests/support/descriptors.h"
#include "tests/support/test.h"

#include <malloc.h>

enum { WARM_UP = 3, HEAP_BYTES_PER_WORKER = 200, HEAP_BYTES_SLACK = 16384, PATIENCE_SECONDS = 20 };

/* So many communicators bring the library's tables to the size that they keep. */
enum { WARM_UP_COMMS = 1000 };

typedef struct {
    long descriptors, mappings, heap;
} Usage;

static Usage usage(void)
{
    Usage found = {.heap = (long)mallinfo2().uordblks};
    found.descriptors = test_count_descriptors();
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    for (char line[512]; fgets(line, sizeof line, maps);)
        found.mappings += strstr(line, "memfd:") != NULL;
    fclose(maps);
    return found;
}

static void meet(MPI_Comm inter, bool worker)
{
    static char unread[2000];
    MPI_Comm merged;
    int sum;
    MPI_Intercomm_merge(inter, worker, &merged);
    MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, merged);
    CHECK_EQUAL(sum, 2);
    if (worker) /* nobody receives it */
        MPI_Send(unread, sizeof unread, MPI_BYTE, 0, 0, inter);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&inter);
}

/* Every third leaves without a goodbye. */
static void meet_workers(const char *program, int count)
{
    for (int i = 0; i < count; i++) {
        MPI_Comm inter;
        MPI_Comm_spawn(program, (char *[]){i % 3 ? "orderly" : "quick", NULL}, 1, MPI_INFO_NULL, 0,
                       MPI_COMM_SELF, &inter, MPI_ERRCODES_IGNORE);
        meet(inter, false);
    }
}

static void poll_for(double seconds)
{
    for (const double end = MPI_Wtime() + seconds; MPI_Wtime() < end; usleep(100))
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &(int){0}, MPI_STATUS_IGNORE);
}

static void poll_until_all_are_forgotten(void)
{
    for (int left = 1, looks = 0; left; looks++) {
        CHECK(looks < 20 * PATIENCE_SECONDS);
        poll_for(0.05);
        int *numbers = strangers_hold_all(&left);
        for (int i = 0; i < left; i++)
            stranger_drop(numbers[i]);
        free(numbers);
        left += stranger_queue_length();
    }
}

int main(int argc, char **argv)
{
    MPI_Comm parent;
    CHECK_EQUAL(argc, 2);
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        meet(parent, true);
        test_finish();
        if (strcmp(argv[1], "quick") == 0)
            _exit(0);
        return 0;
    }
    const int count = (int)strtol(argv[1], NULL, 10);
    meet_workers(argv[0], WARM_UP);
    for (int i = 0; i < WARM_UP_COMMS; i++) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, NULL, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
        MPI_Comm_free(&comm);
    }
    poll_until_all_are_forgotten();
    poll_for(0.2);
    const Usage before = usage();
    meet_workers(argv[0], count);
    Usage after;
    bool level = false;
    for (int looks = 0; !level && looks < 10 * PATIENCE_SECONDS; looks++) {
        poll_for(0.1);
        after = usage();
        level = after.descriptors <= before.descriptors + WATCHER_DESCRIPTORS &&
                after.mappings <= before.mappings &&
                after.heap <= before.heap + HEAP_BYTES_SLACK + (long)count * HEAP_BYTES_PER_WORKER;
    }
    fprintf(stderr, "over %d workers: %+ld descriptors, %+ld mappings, %+ld bytes\n", count,
            after.descriptors - before.descriptors, after.mappings - before.mappings,
            after.heap - before.heap);
    CHECK(level);
    return test_finish();
}
