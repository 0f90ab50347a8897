/* A monitor is a sleeping thread, one for each connection to another job. Whichever of that job's ranks
 * fails, its launcher kills its root, which closes the socket. These threads take no lock and never touch the
 * list. */
#include "src/dynamic/liveness.h"

#include "endpoints/base/memory.h"
#include "locks/lock.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct Monitor {
    struct Monitor *next;
    uint64_t context;
    int fd, remote_size;
    pthread_t thread;
    _Atomic bool over; /* either side has said farewell */
} Monitor;

static Lock lock;
static Monitor *monitors;

static void *watch(void *argument)
{
    Monitor *monitor = argument;
    char farewell;
    if (recv(monitor->fd, &farewell, 1, 0) != 1 && !monitor->over)
        result_fatal("a connected job (a group of %d) has ended without disconnecting or finalising",
                     monitor->remote_size);
    monitor->over = true;
    return NULL;
}

static void say_farewell(int fd)
{
    send(fd, "", 1, MSG_NOSIGNAL);
    shutdown(fd, SHUT_RDWR);
}

/* Ends those that are over already, and those of `context`, or all. */
static void end_some(bool all, uint64_t context)
{
    Monitor *ending = NULL;
    lock_acquire(&lock, LOCK_LEAF);
    for (Monitor **link = &monitors, *monitor; (monitor = *link);) {
        if (all || monitor->over || monitor->context == context) {
            *link = monitor->next;
            monitor->next = ending;
            ending = monitor;
        } else {
            link = &monitor->next;
        }
    }
    lock_release(&lock);
    for (Monitor *next; ending; ending = next) {
        next = ending->next;
        ending->over = true;
        say_farewell(ending->fd);
        pthread_join(ending->thread, NULL);
        close(ending->fd);
        free(ending);
    }
}

static bool start_thread(Monitor *monitor)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pthread_create(&monitor->thread, NULL, watch, monitor) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

void liveness_watch(int fd, const Comm *comm)
{
    end_some(false, 0);
    fcntl(fd, F_SETFL, 0);
    Monitor *monitor = memory_alloc_or_wait(sizeof *monitor);
    *monitor =
        (Monitor){.context = comm->contexts[PURPOSE_USER].id, .fd = fd, .remote_size = comm->remote_size};
    if (!start_thread(monitor)) {
        /* The connection works all the same; only a death on the other side would go unnoticed. */
        say_farewell(fd);
        close(fd);
        free(monitor);
        return;
    }
    lock_acquire(&lock, LOCK_LEAF);
    monitor->next = monitors;
    monitors = monitor;
    lock_release(&lock);
}

void liveness_unwatch(uint64_t context)
{
    end_some(false, context);
}

void liveness_unwatch_all(void)
{
    end_some(true, 0);
}
