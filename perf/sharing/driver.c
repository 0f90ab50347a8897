/* Runs one pattern with 64 threads, the main thread among them: a warm-up, and then a recording.
 *
 * The threads of a rank meet after every round. With fewer cores than threads, a shared line would otherwise
 * change hands only once in a time slice. This file is not instrumented, so the meeting is not recorded. */
#include "perf/sharing/patterns.h"
#include "perf/sharing/recorder.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Rounds. Each is a multiple of 6, the period of the patterns whose rounds differ. */
enum { FIRST_USE_ROUNDS = 96, BYSTANDER_ROUNDS = 24, WARM_UP_ROUNDS = 384, HALF_ROUNDS = 72 };

enum { POLL_NANOSECONDS = 4000000, RELEASE_TAG = THREADS * NEIGHBOURS /* above every face's */ };

enum { ASLEEP_NANOSECONDS = 50000000 /* longer than the timed sleeps that come before a lasting one */ };

/* What every second thread does after its first rounds. */
typedef enum { BUSY, IDLE, WAITING } Bystanders;

typedef struct {
    pthread_t thread;
    MPI_Comm own_comm; /* on which nothing is ever sent */
    long operations;
} Thread;

static const Pattern *pattern;
static Bystanders bystanders;
static Worker workers[THREADS];
static Thread threads[THREADS];
static int thread_count, busy_count;
static sem_t recording_over;

/* The last to come sets the recorder. The others poll now and then: a message for a thread that is still in
 * its round may have arrived at their endpoints, and the audit's settings put off the sweep that would find
 * it.
 */
static void meet(const Thread *self, int count, RecorderState next)
{
    static atomic_int arrived, meetings;
    const int meeting = meetings;
    if (++arrived == count) {
        arrived = 0;
        recorder_set(next);
        meetings++;
        syscall(SYS_futex, &meetings, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
    }
    while (meetings == meeting) {
        const struct timespec limit = {.tv_nsec = POLL_NANOSECONDS};
        syscall(SYS_futex, &meetings, FUTEX_WAIT_PRIVATE, meeting, &limit, NULL, 0);
        int found;
        if (meetings == meeting)
            MPI_Iprobe(0, 0, self->own_comm, &found, MPI_STATUS_IGNORE);
    }
}

static long run_round(Worker *worker)
{
    const int operations = pattern->round(worker);
    worker->round++;
    return operations;
}

/* The recorder is in state `during` already, and is left in state `after`. */
static long run_rounds(const Thread *self, Worker *worker, int rounds, int count, RecorderState during,
                       RecorderState after)
{
    long operations = 0;
    for (int i = 0; i < rounds; i++) {
        operations += run_round(worker);
        meet(self, count, i + 1 < rounds ? during : after);
    }
    return operations;
}

static void stand_by(const Worker *worker)
{
    if (bystanders == IDLE)
        while (sem_wait(&recording_over) != 0)
            ;
    else
        MPI_Recv(NULL, 0, MPI_BYTE, worker->peer, worker->first_tag + RELEASE_TAG, worker->comm,
                 MPI_STATUS_IGNORE);
}

/* Returns how many bystanders have run since the last call. */
static int count_running_bystanders(void)
{
    static struct timespec used[THREADS];
    int running = 0;
    for (int i = 1; i < thread_count; i += 2) {
        const struct timespec before = used[i];
        clockid_t clock;
        if (pthread_getcpuclockid(threads[i].thread, &clock) != 0 || clock_gettime(clock, &used[i]) != 0)
            abort();
        running += used[i].tv_sec != before.tv_sec || used[i].tv_nsec != before.tv_nsec;
    }
    return running;
}

/* A blocked thread polls for a set time and then goes to sleep, which writes shared lines once. That is no
 * steady state, and a number of rounds does not say when it is over. One sleeper, the fallback waiter, goes
 * on waking. */
static void await_sleeping_bystanders(void)
{
    while (count_running_bystanders() > 1)
        nanosleep(&(struct timespec){.tv_nsec = ASLEEP_NANOSECONDS}, NULL);
}

static void release_bystanders(void)
{
    for (int i = 1; bystanders != BUSY && i < thread_count; i += 2) {
        if (bystanders == IDLE)
            sem_post(&recording_over);
        else
            MPI_Send(NULL, 0, MPI_BYTE, workers[i].peer, workers[i].first_tag + RELEASE_TAG, workers[i].comm);
    }
}

static void *run_thread(void *argument)
{
    Thread *self = argument;
    const int index = (int)(self - threads);
    Worker *worker = &workers[index];
    MPI_Iprobe(0, 0, self->own_comm, &(int){0}, MPI_STATUS_IGNORE); /* gets its endpoint, as a put need not */
    if (pattern->first_user == NEXT_THREAD)
        run_rounds(self, &workers[(index + thread_count - 1) % thread_count], FIRST_USE_ROUNDS, thread_count,
                   RECORDER_OFF, RECORDER_OFF);
    if (bystanders != BUSY) {
        run_rounds(self, worker, BYSTANDER_ROUNDS, thread_count, RECORDER_OFF, RECORDER_OFF);
        if (index % 2) {
            stand_by(worker);
            return NULL;
        }
        if (index == 0)
            await_sleeping_bystanders();
        meet(self, busy_count, RECORDER_OFF);
    }
    run_rounds(self, worker, WARM_UP_ROUNDS, busy_count, RECORDER_OFF, RECORDER_FIRST_HALF);
    self->operations =
        run_rounds(self, worker, HALF_ROUNDS, busy_count, RECORDER_FIRST_HALF, RECORDER_SECOND_HALF);
    self->operations += run_rounds(self, worker, HALF_ROUNDS, busy_count, RECORDER_SECOND_HALF, RECORDER_OFF);
    return NULL;
}

/* Returns the operations that were recorded. */
static long run_threads(void)
{
    for (int round = 0; pattern->first_user == MAIN_THREAD && round < FIRST_USE_ROUNDS; round++)
        for (int i = 0; i < thread_count; i++)
            run_round(&workers[i]);
    for (int i = 1; i < thread_count; i++)
        if (pthread_create(&threads[i].thread, NULL, run_thread, &threads[i]) != 0)
            abort();
    run_thread(&threads[0]);
    MPI_Barrier(MPI_COMM_WORLD); /* so that no rank records another's end */
    release_bystanders();
    long operations = threads[0].operations;
    for (int i = 1; i < thread_count; i++) {
        pthread_join(threads[i].thread, NULL);
        operations += threads[i].operations;
    }
    return operations;
}

static bool read_arguments(int argc, char **argv)
{
    static const char *const names[] = {[BUSY] = "busy", [IDLE] = "idle", [WAITING] = "waiting"};
    if (argc != 4)
        return false;
    pattern = pattern_find(argv[2]);
    while (bystanders < WAITING && strcmp(argv[3], names[bystanders]) != 0)
        bystanders++;
    return pattern && strcmp(argv[3], names[bystanders]) == 0;
}

int main(int argc, char **argv)
{
    if (!read_arguments(argc, argv)) {
        fputs("usage: driver FOLDER PATTERN busy|idle|waiting\n", stderr);
        return 2;
    }
    int provided, rank;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    sem_init(&recording_over, 0, 0);
    thread_count = pattern_open(pattern, workers, THREADS);
    busy_count = bystanders == BUSY ? thread_count : (thread_count + 1) / 2;
    for (int i = 0; i < thread_count; i++)
        MPI_Comm_dup(MPI_COMM_SELF, &threads[i].own_comm);

    const long operations = run_threads();
    if (thread_count > 1)
        recorder_save(argv[1], rank, operations);

    for (int i = 0; i < thread_count; i++)
        MPI_Comm_free(&threads[i].own_comm);
    pattern_close(pattern, workers, thread_count);
    return MPI_Finalize();
}
