/* What the library does while the program is outside it: what that costs when nothing comes, and what it
 * gains for a rank that waits. */
#include "callbacks.h"

#include <glob.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONG_BYTES = 1 << 20, LONG_RECEIVES = 16, SHORT_BYTES = 64, STEPS_PER_LOOK = 10000 };

/* Steps of a chain of multiplications, which touches no memory. Returns the steps a second. */
static double compute_for(double seconds)
{
    static volatile uint64_t kept = 1;
    const double start = now();
    double elapsed, steps = 0;
    do {
        uint64_t value = kept;
        for (int i = 0; i < STEPS_PER_LOOK; i++)
            value = value * value + 1;
        kept = value;
        steps += STEPS_PER_LOOK;
    } while ((elapsed = now() - start) < seconds);
    return steps / elapsed;
}

static double other_threads_seconds(void)
{
    return seconds_of(CLOCK_PROCESS_CPUTIME_ID) - seconds_of(CLOCK_THREAD_CPUTIME_ID);
}

/* With nothing pending */

static bool read_line(const char *folder, const char *file, char *line, int room)
{
    char path[128];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    FILE *stream = fopen(path, "r");
    if (!stream)
        return false;
    const bool read = fgets(line, room, stream);
    fclose(stream);
    return read;
}

/* The processor time of Strand's helper thread, or NAN. */
static double helper_seconds(void)
{
    double seconds = NAN;
    glob_t threads;
    if (glob("/proc/self/task/*", 0, NULL, &threads) != 0)
        return seconds;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char line[128];
        if (read_line(threads.gl_pathv[i], "comm", line, sizeof line) &&
            strcmp(line, "strand-helper\n") == 0 &&
            read_line(threads.gl_pathv[i], "schedstat", line, sizeof line))
            seconds = 1e-9 * strtod(line, NULL);
    }
    globfree(&threads);
    return seconds;
}

/* Messages have just been exchanged, so whatever they set going is counted. */
void measure_idle(void)
{
    char *buffer = allocate(LONG_BYTES, 1);
    for (int bytes = 1; bytes <= LONG_BYTES; bytes *= 4)
        MPI_Sendrecv_replace(buffer, bytes, MPI_BYTE, job.peer, 0, job.peer, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
    free(buffer);
    double helper = -helper_seconds(), others = -other_threads_seconds(), elapsed = -now();
    compute_for(1e-3 * job.milliseconds);
    helper += helper_seconds();
    others += other_threads_seconds();
    elapsed += now();
    if (!isnan(helper))
        report("helper thread", 100 * helper / elapsed, "% of a core");
    report("all other threads", 100 * fmax(others, 0) / elapsed, "% of a core");
}

/* Beside pending receives. A machine's speed drifts by more than the effect, so the cases take turns in short
 * slices, and each slice is compared with the one of its round that had nothing pending. That one comes
 * first, after a time in which the library's timers run out. */

/* The true median of 31 values is between the 10th least and the 10th greatest, 19 times in 20. */
enum { ROUNDS = 31, OUTLIERS = 9, SETTLING_MILLISECONDS = 120 };

typedef struct {
    const char *name;
    int receives, bytes;
    bool callbacks;
    double rates[ROUNDS], others_seconds;
} Case;

#if HAS_CALLBACKS
static int ignore(int error, void *argument)
{
    (void)argument;
    return error;
}

static MPI_Request attach_callbacks(int count, MPI_Request *requests)
{
    const MPI_Request continuations = continuations_start(0);
    for (int i = 0; i < count; i++)
        MPIX_Continue(&requests[i], ignore, NULL, 0, MPI_STATUS_IGNORE, continuations);
    return continuations;
}
#endif

static void run_slice(Case *pending, int round, char *buffer, MPI_Request *requests)
{
    for (int i = 0; i < pending->receives; i++)
        MPI_Irecv(buffer + (size_t)i * pending->bytes, pending->bytes, MPI_BYTE, job.peer, i, MPI_COMM_WORLD,
                  &requests[i]);
#if HAS_CALLBACKS
    MPI_Request continuations =
        pending->callbacks ? attach_callbacks(pending->receives, requests) : MPI_REQUEST_NULL;
#endif
    MPI_Barrier(MPI_COMM_WORLD);
    pending->others_seconds -= other_threads_seconds();
    pending->rates[round] = compute_for(1e-3 * job.milliseconds / ROUNDS);
    pending->others_seconds += other_threads_seconds();
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < pending->receives; i++)
        MPI_Cancel(&requests[i]);
#if HAS_CALLBACKS
    if (pending->callbacks)
        continuations_finish(&continuations);
#endif
    MPI_Waitall(pending->receives, requests, MPI_STATUSES_IGNORE);
}

static void report_case(const Case *pending, const Case *nothing)
{
    double slower[ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        slower[round] = 100 * (nothing->rates[round] / pending->rates[round] - 1);
    const double median = sort_for_median(slower, ROUNDS);
    char unit[128];
    snprintf(unit, sizeof unit, "%% slower (%.2f to %.2f); other threads took %.3f%% of a core",
             slower[OUTLIERS], slower[ROUNDS - 1 - OUTLIERS],
             100 * fmax(pending->others_seconds, 0) / (1e-3 * job.milliseconds));
    report(pending->name, median, unit);
}

void measure_beside(void)
{
    Case cases[] = {{.name = "nothing"},
                    {.name = "nothing again"}, /* shows the noise */
                    {"short receives", job.posted, SHORT_BYTES, .callbacks = false},
                    {"long receives", LONG_RECEIVES, LONG_BYTES, .callbacks = false},
                    {"receives with callbacks", job.posted, SHORT_BYTES, .callbacks = true}};
    enum { CASES = sizeof cases / sizeof *cases - !HAS_CALLBACKS };
    char *buffer = allocate((size_t)LONG_RECEIVES * LONG_BYTES + (size_t)job.posted * SHORT_BYTES, 1);
    MPI_Request *requests = allocate(job.posted + LONG_RECEIVES, sizeof *requests);
    for (int round = 0; round < ROUNDS; round++) {
        compute_for(1e-3 * SETTLING_MILLISECONDS);
        for (int i = 0; i < CASES; i++)
            run_slice(&cases[i], round, buffer, requests);
    }
    for (int i = 1; i < CASES; i++)
        report_case(&cases[i], &cases[0]);
    free(buffer);
    free(requests);
}

/* Rank 0 waits while rank 1, which has started its side, computes */

enum { DOUBLES = 1 << 20, TRIALS = 5 };

typedef struct {
    double *out, *in;
    MPI_Datatype strided;
} Transfer;

static void start_strided(const Transfer *transfer, MPI_Request *request)
{
    if (job.rank == 0)
        MPI_Isend(transfer->out, 1, transfer->strided, 1, 0, MPI_COMM_WORLD, request);
    else
        MPI_Irecv(transfer->in, DOUBLES, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, request);
}

static void start_allreduce(const Transfer *transfer, MPI_Request *request)
{
    MPI_Iallreduce(transfer->out, transfer->in, DOUBLES, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, request);
}

/* Both operations leave 2 i in element i on rank 1. */
static void report_wait(const char *name, void start(const Transfer *, MPI_Request *),
                        const Transfer *transfer, double peer_computes)
{
    double waits[TRIALS];
    for (int trial = 0; trial < TRIALS; trial++) {
        MPI_Request request;
        memset(transfer->in, 0, DOUBLES * sizeof(double));
        MPI_Barrier(MPI_COMM_WORLD);
        waits[trial] = -now();
        start(transfer, &request);
        if (job.rank == 1)
            compute_for(peer_computes);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        waits[trial] += now();
        for (int i = 0; job.rank == 1 && i < DOUBLES; i++)
            require(transfer->in[i] == 2.0 * i, "a wrong value arrived");
    }
    report(name, 1e3 * sort_for_median(waits, TRIALS), "ms");
}

void measure_overlap(void)
{
    require(job.peer != job.rank, "overlap needs two ranks");
    Transfer transfer = {allocate(2 * DOUBLES, sizeof(double)), allocate(DOUBLES, sizeof(double)),
                         MPI_DATATYPE_NULL};
    for (int i = 0; i < 2 * DOUBLES; i++)
        transfer.out[i] = i;
    MPI_Type_vector(DOUBLES, 1, 2, MPI_DOUBLE, &transfer.strided);
    MPI_Type_commit(&transfer.strided);
    const double seconds = 1e-3 * job.milliseconds / TRIALS;
    report("the peer computes for", 1e3 * seconds, "ms");
    report_wait("strided send, peer waits", start_strided, &transfer, 0);
    report_wait("strided send, peer computes", start_strided, &transfer, seconds);
    report_wait("MPI_Iallreduce, peer waits", start_allreduce, &transfer, 0);
    report_wait("MPI_Iallreduce, peer computes", start_allreduce, &transfer, seconds);
    MPI_Type_free(&transfer.strided);
    free(transfer.out);
    free(transfer.in);
}
