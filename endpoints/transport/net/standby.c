/* A thread that keeps the workers answering while a post waits for its target.
 *
 * PSM connects inside the first send, and waits inside any for room at the target, polling nothing but its
 * own context meanwhile. If the helper threads of two processes wait so, each for a worker that only the
 * other would poll, neither goes on. This thread posts nothing and waits for no lock, so it ends that. A
 * process with one worker does not need it. PSM's own receive thread does the same, but sites turn that off.
 */
#include "endpoints/base/thread.h"
#include "endpoints/base/ulimits.h"
#include "endpoints/transport/net/worker.h"

#include <time.h>

enum { PERIOD_NANOSECONDS = 10000000, STACK_BYTES = 1 << 20 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_t thread;
static _Atomic bool running;

static void *standby_main(UNUSED void *argument)
{
    while (running) {
        nanosleep(&(struct timespec){0, PERIOD_NANOSECONDS}, NULL);
        for (WorkerSet open = atomic_load(&net_open_workers); open; open &= open - 1) {
            Worker *worker = &workers[__builtin_ctzll(open)];
            if (!lock_try(&worker->lock, LOCK_WORKER))
                continue;
            while (worker_buffer_completions_locked(worker))
                continue;
            lock_release(&worker->lock);
        }
    }
    return NULL;
}

Result standby_start(void)
{
    pthread_mutex_lock(&mutex);
    int error = 0;
    if (!atomic_exchange(&running, true))
        running = !(error = thread_start(&thread, THREAD_PREFIX "standby", standby_main, STACK_BYTES));
    pthread_mutex_unlock(&mutex);
    return error ? result_fail("a thread cannot be started: %s", ulimit_strerror(error)) : RESULT_OK;
}

void standby_stop(void)
{
    if (atomic_exchange(&running, false))
        pthread_join(thread, NULL);
}
