/* The file thread and its queue. The thread starts with the first access that needs it. Accesses may end in
 * any order, since a call first waits for those that conflict with its own. */
#include "src/io/background.h"

#include "endpoints/base/config.h"
#include "endpoints/base/thread.h"
#include "endpoints/progress/wait.h"
#include "src/core/settings.h"

#include <time.h>

enum { STACK_BYTES = 2 << 20 };

/* Between tries of a range lock, which by itself asks the kernel ever more seldom. */
enum { PAUSE_NANOSECONDS = 200000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t arrival = PTHREAD_COND_INITIALIZER;
static List queue, begun;              /* the oldest first; in any order */
static ListLink **tail = &queue.first; /* where the next one goes */
static _Atomic uint64_t started_count;
static pthread_t thread;
static enum { ABSENT, RUNNING, STOPPING } life;

/* Is woken whenever an access ends. */
static Topic topic_of_ends(void)
{
    return topic_of_key((uintptr_t)&queue);
}

static void begin_locked(Background *work)
{
    if (tail == &work->link.next)
        tail = work->link.from;
    list_remove(&work->link);
    list_push(&begun, &work->link);
    work->queued = false;
}

/* The operation ends first, so a request is complete once its file has been synced. The count keeps the file
 * open. */
static void end(Background *work)
{
    File *file = work->access->file;
    if (work->error && work->access->writing)
        atomic_compare_exchange_strong(&file->unreported, &(int){MPI_SUCCESS}, work->error);
    pthread_mutex_lock(&mutex);
    list_remove(&work->link);
    operation_finish(work->operation, RESULT_OK);
    file->in_background--;
    pthread_mutex_unlock(&mutex);
    progress_wake(topic_of_ends());
}

static void carry_out(Background *work)
{
    Independent independent;
    independent_start(&independent, work->access);
    while (!independent_try(&independent, &work->bytes))
        nanosleep(&(struct timespec){0, PAUSE_NANOSECONDS}, NULL);
    work->error = independent.error;
    end(work);
}

/* NULL if the thread is to end. */
static Background *take_next(void)
{
    pthread_mutex_lock(&mutex);
    while (!queue.first && life == RUNNING)
        pthread_cond_wait(&arrival, &mutex);
    Background *work = queue.first ? CONTAINER_OF(queue.first, Background, link) : NULL;
    if (work)
        begin_locked(work);
    else
        life = ABSENT;
    pthread_mutex_unlock(&mutex);
    return work;
}

static void *serve(UNUSED void *argument)
{
    for (Background *work; (work = take_next());)
        carry_out(work);
    return NULL;
}

bool background_suits(const Access *access)
{
    return access->size >= setting_io_background_bytes &&
           (endpoints_config.threaded || !access_calls_user(access));
}

bool background_start(Background *work)
{
    lock_enable();
    pthread_mutex_lock(&mutex);
    if (life == ABSENT && thread_start(&thread, THREAD_PREFIX "file", serve, STACK_BYTES) == 0)
        life = RUNNING;
    const bool started = work->queued = life == RUNNING;
    if (started) {
        work->access->file->in_background++;
        work->number = started_count++;
        work->link = (ListLink){.from = tail};
        *tail = &work->link;
        tail = &work->link.next;
    }
    pthread_mutex_unlock(&mutex);
    pthread_cond_signal(&arrival);
    return started;
}

void background_hasten(Background *work)
{
    pthread_mutex_lock(&mutex);
    const bool queued = work->queued;
    if (queued)
        begin_locked(work);
    pthread_mutex_unlock(&mutex);
    if (!queued)
        return;
    work->error = independent_access(work->access, &work->bytes);
    end(work);
}

int background_take_error(const Background *work)
{
    if (work->error)
        atomic_compare_exchange_strong(&work->access->file->unreported, &(int){work->error}, MPI_SUCCESS);
    return work->error;
}

static bool has_to_follow(const Access *later, const Access *earlier)
{
    return later->file == earlier->file && (later->writing || earlier->writing) &&
           later->position < earlier->position + earlier->size &&
           earlier->position < later->position + later->size;
}

static bool has_to_follow_any_locked(const Access *later, uint64_t number, const List *list)
{
    for (ListLink *link = list->first; link; link = link->next) {
        const Background *work = CONTAINER_OF(link, Background, link);
        if (work->number < number && has_to_follow(later, work->access))
            return true;
    }
    return false;
}

static bool has_to_wait(const Access *later, uint64_t number)
{
    pthread_mutex_lock(&mutex);
    const bool waits =
        has_to_follow_any_locked(later, number, &begun) || has_to_follow_any_locked(later, number, &queue);
    pthread_mutex_unlock(&mutex);
    return waits;
}

void background_await_conflicts(const Access *access)
{
    if (LIKELY(!access->file->in_background))
        return;
    const uint64_t number = started_count;
    Waiter waiter = waiter_start(topic_of_ends());
    while (has_to_wait(access, number))
        waiter_step(&waiter);
    waiter_finish(&waiter);
}

void background_await_file(File *file)
{
    background_await_conflicts(&(Access){.file = file, .writing = true, .size = INT64_MAX});
}

void background_stop(void)
{
    pthread_mutex_lock(&mutex);
    const bool ran = life == RUNNING;
    const pthread_t ending = thread;
    if (ran)
        life = STOPPING;
    pthread_mutex_unlock(&mutex);
    pthread_cond_signal(&arrival);
    if (ran)
        pthread_join(ending, NULL);
}
