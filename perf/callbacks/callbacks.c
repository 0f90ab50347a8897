/* Measures completion callbacks beside MPI_Testsome, and what progress outside MPI gains and costs. It builds
 * with any MPI library: mpicc -O2 -pthread, the C files of this folder, and -lm. */
#include "callbacks.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS_MAX = 1024, POSTED_MAX = 32767 /* the tags that every library has */ };

static const struct {
    const char *name;
    void (*run)(void);
    const char *help;
} measurements[] = {
    {"testsome", measure_testsome, "messages a second into posted receives, which MPI_Testsome finds"},
#if HAS_CALLBACKS
    {"callbacks", measure_own_callbacks,
     "the same with callbacks, and a continuation request for each thread"},
    {"polled", measure_polled_callbacks, "the same, with MPIX_CONT_POLL_ONLY"},
    {"shared", measure_shared_callbacks, "the same, with one continuation request for all threads"},
    {"loop", measure_event_loop, "an event loop's share of a core when idle, and its round trip (2 ranks)"},
#endif
    {"idle", measure_idle, "the library's threads' share of a core with nothing pending"},
    {"beside", measure_beside, "how much slower a compute loop is beside pending receives"},
    {"overlap", measure_overlap, "how long a rank waits for one that computes (2 ranks)"},
};

enum { MEASUREMENTS = sizeof measurements / sizeof *measurements };

Job job = {.threads = 1, .posted = 1000, .burst = 4, .milliseconds = 1000};

void require(bool holds, const char *otherwise)
{
    if (holds)
        return;
    fprintf(stderr, "callbacks: %s\n", otherwise);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

void *allocate(size_t count, size_t size)
{
    const size_t bytes = (count * size / LINE_PAIR + 1) * LINE_PAIR;
    void *block = aligned_alloc(LINE_PAIR, bytes);
    require(block, "out of memory");
    return memset(block, 0, bytes);
}

double seconds_of(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

double now(void)
{
    return seconds_of(CLOCK_MONOTONIC);
}

void pause_for(double seconds)
{
    struct timespec left = {(time_t)seconds, (long)(1e9 * seconds) % 1000000000};
    while (nanosleep(&left, &left) != 0)
        ;
}

static int compare(const void *first, const void *second)
{
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

double sort_for_median(double *values, int count)
{
    qsort(values, count, sizeof *values, compare);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

void report(const char *name, double value, const char *unit)
{
    if (job.rank == 0)
        printf("%-32s %10.3f %s\n", name, value, unit);
}

#if HAS_CALLBACKS
MPI_Request continuations_start(int flags)
{
    MPI_Request request;
    MPIX_Continue_init(flags, 0, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    return request;
}

void continuations_finish(MPI_Request *request)
{
    MPI_Wait(request, MPI_STATUS_IGNORE);
    MPI_Request_free(request);
}
#endif

static _Noreturn void explain(void)
{
    fputs("usage: mpiexec -n 1|2 callbacks [OPTION...] MEASUREMENT\n", stderr);
    for (int i = 0; i < MEASUREMENTS; i++)
        fprintf(stderr, "  %-18s%s\n", measurements[i].name, measurements[i].help);
    fputs("  --milliseconds N  how long each figure is measured (1000)\n"
          "  --posted N        receives that a thread keeps posted (1000)\n"
          "  --multiple        MPI_THREAD_MULTIPLE even with one thread\n"
          "for messages a second:\n"
          "  --threads N       threads of a rank (1)\n"
          "  --burst N         messages that a thread sends before it collects as many (4)\n"
          "  --in-order        each message is for the oldest receive, not for a scattered one\n",
          stderr);
    exit(2);
}

static int number(const char *option, int most)
{
    char *end;
    const long value = strtol(optarg, &end, 10);
    if (*end || value < 1 || value > most) {
        fprintf(stderr, "callbacks: --%s takes a number from 1 to %d, not '%s'\n", option, most, optarg);
        exit(2);
    }
    return (int)value;
}

static void read_options(int argc, char **argv)
{
    static const struct option options[] = {{"threads", required_argument, NULL, 't'},
                                            {"posted", required_argument, NULL, 'p'},
                                            {"burst", required_argument, NULL, 'b'},
                                            {"milliseconds", required_argument, NULL, 's'},
                                            {"in-order", no_argument, NULL, 'o'},
                                            {"multiple", no_argument, NULL, 'm'},
                                            {0}};
    for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (letter == 't')
            job.threads = number("threads", THREADS_MAX);
        else if (letter == 'p')
            job.posted = number("posted", POSTED_MAX);
        else if (letter == 'b')
            job.burst = number("burst", POSTED_MAX);
        else if (letter == 's')
            job.milliseconds = number("milliseconds", 1000000);
        else if (letter == 'o')
            job.in_order = true;
        else if (letter == 'm')
            job.multiple = true;
        else
            explain();
    }
}

int main(int argc, char **argv)
{
    read_options(argc, argv);
    int chosen = 0;
    while (optind == argc - 1 && chosen < MEASUREMENTS &&
           strcmp(argv[optind], measurements[chosen].name) != 0)
        chosen++;
    if (optind != argc - 1 || chosen == MEASUREMENTS)
        explain();

    const int level = job.multiple || job.threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int provided, ranks;
    MPI_Init_thread(NULL, NULL, level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(provided >= level, "the library has no MPI_THREAD_MULTIPLE");
    require(ranks <= 2, "it runs on one rank or two");
    job.peer = ranks - 1 - job.rank;
    measurements[chosen].run();
    return MPI_Finalize();
}
