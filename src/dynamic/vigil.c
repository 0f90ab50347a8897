/* A sleeping thread for each connection to another job. Whichever of that job's ranks fails, its launcher
 * kills its root, which closes the socket. These threads take no lock and never touch the list. */
#include "src/dynamic/vigil.h"

#include "endpoints/base/memory.h"
#include "locks/lock.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct Vigil {
    struct Vigil *next;
    uint64_t context;
    int fd, remote_size;
    pthread_t thread;
    _Atomic bool over; /* either side has said farewell */
} Vigil;

static Lock lock;
static Vigil *vigils;

static void *watch(void *argument)
{
    Vigil *vigil = argument;
    char farewell;
    if (recv(vigil->fd, &farewell, 1, 0) != 1 && !vigil->over)
        result_fatal("a connected job (a group of %d) has ended without disconnecting or finalising",
                     vigil->remote_size);
    vigil->over = true;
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
    Vigil *ending = NULL;
    lock_acquire(&lock, LOCK_LEAF);
    for (Vigil **link = &vigils, *vigil; (vigil = *link);) {
        if (all || vigil->over || vigil->context == context) {
            *link = vigil->next;
            vigil->next = ending;
            ending = vigil;
        } else {
            link = &vigil->next;
        }
    }
    lock_release(&lock);
    for (Vigil *next; ending; ending = next) {
        next = ending->next;
        ending->over = true;
        say_farewell(ending->fd);
        pthread_join(ending->thread, NULL);
        close(ending->fd);
        free(ending);
    }
}

static bool start_thread(Vigil *vigil)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pthread_create(&vigil->thread, NULL, watch, vigil) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

void vigil_keep(int fd, const Comm *comm)
{
    end_some(false, 0);
    fcntl(fd, F_SETFL, 0);
    Vigil *vigil = memory_alloc_or_wait(sizeof *vigil);
    *vigil = (Vigil){.context = comm->lanes[LANE_USER].id, .fd = fd, .remote_size = comm->remote_size};
    if (!start_thread(vigil)) {
        /* The connection works all the same; only a death on the other side would go unnoticed. */
        say_farewell(fd);
        close(fd);
        free(vigil);
        return;
    }
    lock_acquire(&lock, LOCK_LEAF);
    vigil->next = vigils;
    vigils = vigil;
    lock_release(&lock);
}

void vigil_end(uint64_t context)
{
    end_some(false, context);
}

void vigils_end(void)
{
    end_some(true, 0);
}
