/* Whichever of a job's ranks fails, its launcher kills them all. So it is enough to watch one. */
#include "src/dynamic/liveness.h"

#include "endpoints/base/memory.h"
#include "endpoints/departure.h"
#include "endpoints/transport/net/net.h"
#include "src/launcher/watcher.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

struct Monitor {
    Watched watched;
    int remote_size;
};

typedef struct {
    int watches;
    bool missed; /* at the last look */
} Neighbour;

static Lock lock;
static Map neighbours; /* by number */

static void hear(Watched *watched)
{
    char farewell;
    const ssize_t got = recv(watched->fd, &farewell, 1, MSG_DONTWAIT | MSG_PEEK);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        result_fatal("a connected job (a group of %d) has ended without disconnecting or finalising",
                     CONTAINER_OF(watched, Monitor, watched)->remote_size);
}

static void say_farewell(Monitor *monitor)
{
    send(monitor->watched.fd, "", 1, MSG_NOSIGNAL);
    shutdown(monitor->watched.fd, SHUT_RDWR);
    close(monitor->watched.fd);
    free(monitor);
}

Monitor *liveness_watch_socket(int fd, int remote_size)
{
    Monitor *monitor = memory_alloc_or_wait(sizeof *monitor);
    *monitor = (Monitor){{fd, hear}, remote_size};
    if (watcher_add(&monitor->watched, POLLIN))
        return monitor;
    say_farewell(monitor);
    return NULL;
}

void liveness_unwatch_socket(Monitor *monitor)
{
    if (!monitor)
        return;
    watcher_remove(&monitor->watched);
    say_farewell(monitor);
}

/* A neighbour may leave in order while this process is outside MPI with the end of their connection still
 * unread. By the second look it has been read. */
static bool look_at_neighbours(void)
{
    lock_acquire(&lock, LOCK_OUTER);
    for (uint32_t i = 0; i < neighbours.capacity; i++) {
        Neighbour *neighbour = neighbours.slots[i].value;
        const int peer = (int)neighbours.slots[i].key;
        if (!neighbour || !departure_has_happened(peer))
            continue;
        if (neighbour->missed)
            result_fatal(
                "a connected job (of whose rank %d this process knows) has ended without disconnecting "
                "or finalising",
                peer_name(peer).rank);
        neighbour->missed = true;
    }
    const bool any = neighbours.count > 0;
    lock_release(&lock);
    return any;
}

void liveness_watch_peer(int number)
{
    Peer *peer = peer_find(number);
    if (peer && !peer->local && poll_network())
        net_watch_peer(peer);
    if (!peer || !peer->local)
        return;
    progress_add_tidier(look_at_neighbours);
    lock_acquire(&lock, LOCK_OUTER);
    Neighbour *neighbour = map_find(&neighbours, (uint64_t)number);
    if (!neighbour)
        map_put_or_wait(&neighbours, (uint64_t)number, neighbour = memory_lines_or_wait(sizeof *neighbour));
    neighbour->watches++;
    lock_release(&lock);
}

void liveness_unwatch_peer(int number)
{
    lock_acquire(&lock, LOCK_OUTER);
    Neighbour *neighbour = map_find(&neighbours, (uint64_t)number);
    if (neighbour && --neighbour->watches == 0)
        free(map_remove(&neighbours, (uint64_t)number));
    lock_release(&lock);
}
