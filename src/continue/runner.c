#include "src/continue/runner.h"

#include "endpoints/base/thread.h"
#include "endpoints/base/ulimits.h"
#include "endpoints/progress/endpoint.h"
#include "src/core/api.h"

#include <errno.h>
#include <time.h>

enum { RUNNERS_MAX = 64, STACK_BYTES = 8 << 20, STUCK_NANOSECONDS = 10000000 };

/* The mutex guards all this. What is atomic may be read without it. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_t threads[RUNNERS_MAX];
static RunnerJob *job;
static unsigned count, working;
static const void *lead;      /* the runner that works and is not known to be stuck */
static bool stopping, timing; /* an idle runner is timing the lead */
static struct {
    OWN_LINE _Atomic bool wanted;
    _Atomic uint64_t steps;
} work;

/* Returns whether no callback has begun for a while, though some are ready. */
static bool finds_stuck_locked(void)
{
    const uint64_t steps = work.steps;
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += (until.tv_nsec + STUCK_NANOSECONDS) / 1000000000;
    until.tv_nsec = (until.tv_nsec + STUCK_NANOSECONDS) % 1000000000;
    timing = true;
    const int outcome = pthread_cond_clockwait(&changed, &mutex, CLOCK_MONOTONIC, &until);
    timing = false;
    return outcome == ETIMEDOUT && work.wanted && steps == work.steps;
}

static void work_locked(void)
{
    work.wanted = false;
    working++;
    lead = &thread_token;
    pthread_mutex_unlock(&mutex);
    const bool worked = job();
    pthread_mutex_lock(&mutex);
    working--;
    if (lead == &thread_token)
        lead = NULL;
    if (worked)
        work.wanted = true;
}

static void *runner_main(UNUSED void *argument)
{
    pthread_mutex_lock(&mutex);
    while (!stopping) {
        if (!work.wanted || (lead && timing))
            pthread_cond_wait(&changed, &mutex);
        else if (!lead || finds_stuck_locked())
            work_locked();
    }
    pthread_mutex_unlock(&mutex);
    return NULL;
}

static int add_runner_locked(void)
{
    const int error = thread_start(&threads[count], THREAD_PREFIX "runner", runner_main, STACK_BYTES);
    count += !error;
    return error;
}

int runners_start(RunnerJob *given)
{
    pthread_mutex_lock(&mutex);
    if (!job)
        job = given;
    const int error = count ? 0 : add_runner_locked();
    pthread_mutex_unlock(&mutex);
    return error ? error_new(MPI_ERR_OTHER, "the thread for callbacks cannot be started: %s",
                             ulimit_strerror(error))
                 : MPI_SUCCESS;
}

/* Without a further thread, the callbacks wait for those that are there. */
void runners_wake(void)
{
    if (work.wanted)
        return;
    pthread_mutex_lock(&mutex);
    work.wanted = true;
    if (working && working == count && count < RUNNERS_MAX && !stopping)
        add_runner_locked();
    const bool signal = !lead || !timing;
    pthread_mutex_unlock(&mutex);
    if (signal)
        pthread_cond_signal(&changed);
}

void runners_note_step(void)
{
    work.steps++;
}

void runners_stop(void)
{
    pthread_mutex_lock(&mutex);
    stopping = true;
    pthread_cond_broadcast(&changed);
    while (count) {
        const pthread_t thread = threads[--count];
        pthread_mutex_unlock(&mutex);
        if (!pthread_equal(thread, pthread_self()))
            pthread_join(thread, NULL);
        pthread_mutex_lock(&mutex);
    }
    stopping = false;
    work.wanted = false;
    pthread_mutex_unlock(&mutex);
}
