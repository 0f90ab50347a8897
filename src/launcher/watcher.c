/* The mutex guards all of the state, and is held while `ready` runs. It is a plain one, since the library's
 * locks may be off. Events name descriptors, so one that is on its way cannot lead to freed memory. */
#include "src/launcher/watcher.h"

#include "endpoints/base/map.h"
#include "endpoints/base/thread.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { STACK_BYTES = 1 << 20 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Map all; /* by descriptor */
static bool running;
static int events, stop; /* fixed while it runs */
static pthread_t thread;

static void *run(UNUSED void *argument)
{
    for (;;) {
        struct epoll_event event;
        if (epoll_wait(events, &event, 1, -1) != 1)
            continue;
        if (event.data.fd == stop)
            return NULL;
        pthread_mutex_lock(&mutex);
        Watched *watched = map_find(&all, (uint64_t)event.data.fd);
        if (watched)
            watched->ready(watched);
        pthread_mutex_unlock(&mutex);
    }
}

static void close_descriptors(void)
{
    if (events >= 0)
        close(events);
    if (stop >= 0)
        close(stop);
}

static bool start_locked(void)
{
    events = epoll_create1(EPOLL_CLOEXEC);
    stop = eventfd(0, EFD_CLOEXEC);
    running = epoll_ctl(events, EPOLL_CTL_ADD, stop, &(struct epoll_event){EPOLLIN, {.fd = stop}}) == 0 &&
              thread_start(&thread, THREAD_PREFIX "watcher", run, STACK_BYTES) == 0;
    if (!running)
        close_descriptors();
    return running;
}

bool watcher_add(Watched *watched, short wanted)
{
    struct epoll_event event = {(uint32_t)wanted | EPOLLONESHOT, {.fd = watched->fd}};
    pthread_mutex_lock(&mutex);
    bool added = (running || start_locked()) && map_put(&all, (uint64_t)watched->fd, watched);
    if (added && epoll_ctl(events, EPOLL_CTL_ADD, watched->fd, &event) != 0) {
        map_remove(&all, (uint64_t)watched->fd);
        added = false;
    }
    pthread_mutex_unlock(&mutex);
    return added;
}

void watcher_remove(const Watched *watched)
{
    pthread_mutex_lock(&mutex);
    if (map_remove(&all, (uint64_t)watched->fd))
        epoll_ctl(events, EPOLL_CTL_DEL, watched->fd, NULL);
    pthread_mutex_unlock(&mutex);
}

void watcher_stop(void)
{
    pthread_mutex_lock(&mutex);
    const bool ran = running;
    running = false;
    map_clear(&all);
    pthread_mutex_unlock(&mutex);
    if (!ran)
        return;
    eventfd_write(stop, 1);
    pthread_join(thread, NULL);
    close_descriptors();
}
