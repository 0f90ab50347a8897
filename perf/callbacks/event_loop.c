/* An event loop on rank 0, which sleeps in epoll_wait with many receives posted, and echoes what comes. */
#include "callbacks.h"

#if HAS_CALLBACKS
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { TRIPS_MAX = 1 << 16, PAUSE_MICROSECONDS = 2000, STOP = -1 };

typedef struct {
    MPI_Request request;
    int tag, value;
} Slot;

static MPI_Request continuations;
static bool stopped;

static MPIX_Continue_cb_function echo;

static void await(Slot *slot)
{
    MPI_Irecv(&slot->value, 1, MPI_INT, job.peer, slot->tag, MPI_COMM_WORLD, &slot->request);
    MPIX_Continue(&slot->request, echo, slot, MPIX_CONT_DEFER_COMPLETE, MPI_STATUS_IGNORE, continuations);
}

static int echo(int error, void *argument)
{
    Slot *slot = argument;
    if (!stopped) {
        stopped = slot->value == STOP;
        MPI_Send(&slot->value, 1, MPI_INT, job.peer, slot->tag, MPI_COMM_WORLD);
        await(slot);
    }
    return error;
}

/* Runs the loop until the peer says stop. Returns the share of a core that the whole process took. */
static double serve(int poller)
{
    const double start = now(), used = seconds_of(CLOCK_PROCESS_CPUTIME_ID);
    for (stopped = false; !stopped;) {
        struct epoll_event event;
        int done;
        if (epoll_wait(poller, &event, 1, -1) == 1)
            MPI_Test(&continuations, &done, MPI_STATUS_IGNORE);
    }
    return (seconds_of(CLOCK_PROCESS_CPUTIME_ID) - used) / (now() - start);
}

static void run_server(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    const int poller = epoll_create1(0);
    int completions;
    continuations = continuations_start(0);
    MPIX_Continue_get_fd(continuations, &completions);
    require(epoll_ctl(poller, EPOLL_CTL_ADD, completions, &event) == 0, "epoll does not take the descriptor");
    Slot *slots = allocate(job.posted, sizeof *slots);
    for (int tag = 0; tag < job.posted; tag++) {
        slots[tag].tag = tag;
        await(&slots[tag]);
    }
    serve(poller);
    report("idle loop", 100 * serve(poller), "% of a core");
    for (int tag = 0; tag < job.posted; tag++)
        MPI_Cancel(&slots[tag].request);
    continuations_finish(&continuations);
    close(poller);
    free(slots);
}

static double round_trip(int value, int tag)
{
    int echoed;
    const double start = now();
    MPI_Sendrecv(&value, 1, MPI_INT, job.peer, tag, &echoed, 1, MPI_INT, job.peer, tag, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    require(echoed == value, "a wrong echo arrived");
    return now() - start;
}

static double median_trip(double pause)
{
    double *trips = allocate(TRIPS_MAX, sizeof *trips);
    const double end = now() + 1e-3 * job.milliseconds;
    int count = 0;
    do {
        if (pause > 0)
            pause_for(pause);
        trips[count] = round_trip(count, count % job.posted);
    } while (++count < TRIPS_MAX && now() < end);
    const double median = sort_for_median(trips, count);
    free(trips);
    return median;
}

void measure_event_loop(void)
{
    require(job.peer != job.rank, "loop needs two ranks");
    double trips[2] = {0};
    if (job.rank == 0) {
        run_server();
    } else {
        trips[0] = median_trip(0);
        trips[1] = median_trip(1e-6 * PAUSE_MICROSECONDS);
        round_trip(STOP, 0);
        pause_for(1e-3 * job.milliseconds);
        round_trip(STOP, 0);
    }
    MPI_Bcast(trips, 2, MPI_DOUBLE, 1, MPI_COMM_WORLD);
    report("round trip, back to back", 1e6 * trips[0], "microseconds");
    report("round trip, after a pause", 1e6 * trips[1], "microseconds");
}
#endif
