/* A request is one datagram, so no caller can hold the thread up. It brings a socket for the answer, whose
 * other end shows the caller when the owner has dropped the request or ended. */
#include "endpoints/transport/shm/door.h"

#include "endpoints/base/enclosure.h"
#include "endpoints/base/map.h"
#include "endpoints/base/thread.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71 /* Linux 5.14 */
#endif

enum { STACK_BYTES = 64 * 1024, ATTEMPTS = 100, PAUSE_MICROSECONDS = 2000 };

typedef struct {
    uint64_t secret;
    int64_t descriptor;
} Request;

/* Fixed while the door is open. */
static Door own;
static uint64_t own_secret;
static int own_socket = -1;

/* The mutex is a plain one, since the library's locks may be off. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Map offered; /* by descriptor */
static _Atomic bool serving;
static pthread_t thread;

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
}

static uint32_t network_of(int socket)
{
    uint64_t cookie = 0;
    getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){sizeof cookie});
    return (uint32_t)cookie;
}

static socklen_t address_of(const Door *door, struct sockaddr_un *address)
{
    const char *folder = door->place == DOOR_IN_DEV_SHM ? "/dev/shm"
                         : door->place == DOOR_IN_TMP   ? "/tmp"
                                                        : "";
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    const int length =
        snprintf(address->sun_path, sizeof address->sun_path, "%s/strand-%016" PRIx64, folder, door->name);
    if (!*folder)
        address->sun_path[0] = '\0';
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + (size_t)length);
}

static void answer(const Request *request, int socket)
{
    pthread_mutex_lock(&mutex);
    const bool granted = request->secret == own_secret && map_find(&offered, (uint64_t)request->descriptor);
    enclosure_send(socket, &(char){0}, 1, granted ? (int)request->descriptor : NO_DESCRIPTOR, MSG_DONTWAIT);
    pthread_mutex_unlock(&mutex);
}

static void *serve(UNUSED void *argument)
{
    for (ssize_t got = 0; serving && (got >= 0 || errno == ENOMEM);) {
        Request request;
        Enclosure enclosure;
        got = enclosure_receive(own_socket, &request, sizeof request, &enclosure);
        if (enclosure.descriptor == NO_DESCRIPTOR)
            continue;
        if (got == sizeof request)
            answer(&request, enclosure.descriptor);
        close(enclosure.descriptor);
    }
    return NULL;
}

/* A child that outlived this process would keep a door open at which nobody answers. */
static void close_in_child(void)
{
    if (own_socket >= 0)
        close(own_socket);
    own_socket = -1;
}

static bool bind_at(DoorPlace place)
{
    struct sockaddr_un address;
    own.place = place;
    const socklen_t size = address_of(&own, &address);
    return bind(own_socket, (struct sockaddr *)&address, size) == 0;
}

Door door_open(uint64_t secret, int launcher_socket)
{
    own_secret = secret;
    if (getentropy(&own.name, sizeof own.name) != 0 || (own_socket = new_socket()) < 0)
        return own;
    pthread_atfork(NULL, NULL, close_in_child);
    own.network = network_of(own_socket);
    const uint32_t launcher = network_of(launcher_socket);
    const bool apart = launcher && launcher != own.network && fchmod(own_socket, 0600) == 0;
    if (!(apart && (bind_at(DOOR_IN_DEV_SHM) || bind_at(DOOR_IN_TMP))) && !bind_at(DOOR_ABSTRACT)) {
        own.place = DOOR_NONE;
        door_close();
    }
    return own;
}

int door_serve(void)
{
    int error = 0;
    pthread_mutex_lock(&mutex);
    if (own_socket >= 0 && !atomic_exchange(&serving, true) &&
        (error = thread_start(&thread, THREAD_PREFIX "door", serve, STACK_BYTES)))
        serving = false;
    pthread_mutex_unlock(&mutex);
    return error;
}

bool door_pause(void)
{
    if (!atomic_exchange(&serving, false))
        return false;
    struct sockaddr_un address;
    const socklen_t size = address_of(&own, &address);
    /* A full queue wakes the thread as well. If somebody has removed the door's file, nothing does. */
    if (sendto(own_socket, "", 1, MSG_DONTWAIT, (struct sockaddr *)&address, size) == 1 || errno == EAGAIN)
        pthread_join(thread, NULL);
    else
        pthread_detach(thread);
    return true;
}

void door_close(void)
{
    if (own_socket < 0)
        return;
    if (atomic_exchange(&serving, false) && shutdown(own_socket, SHUT_RD) == 0)
        pthread_join(thread, NULL);
    struct sockaddr_un address;
    address_of(&own, &address);
    if (address.sun_path[0])
        unlink(address.sun_path);
    close(own_socket);
    own_socket = -1;
}

bool door_offer(int descriptor)
{
    pthread_mutex_lock(&mutex);
    const bool added = map_put(&offered, (uint64_t)descriptor, &offered);
    pthread_mutex_unlock(&mutex);
    return added;
}

void door_withdraw(int descriptor)
{
    pthread_mutex_lock(&mutex);
    map_remove(&offered, (uint64_t)descriptor);
    pthread_mutex_unlock(&mutex);
}

/* Returns 0 or an errno. */
static int connect_to(const Door *door, int socket)
{
    if (door->place == DOOR_NONE || (door->place == DOOR_ABSTRACT && door->network != network_of(socket)))
        return ENETUNREACH;
    struct sockaddr_un address;
    const socklen_t size = address_of(door, &address);
    if (connect(socket, (struct sockaddr *)&address, size) == 0)
        return 0;
    return errno == ECONNREFUSED || errno == ENOENT ? ESRCH : errno;
}

static int send_request(const Door *door, Request request, int answer_socket)
{
    const int socket = new_socket();
    if (socket < 0)
        return errno;
    int error = connect_to(door, socket);
    if (!error && !enclosure_send(socket, &request, sizeof request, answer_socket, 0))
        error = errno == ECONNREFUSED || errno == EPIPE ? ESRCH : errno;
    close(socket);
    return error;
}

/* ETOOMANYREFS also stands for a request that was dropped: its receiver has ended, or had no descriptor. */
static int ask_once(const Door *door, Request request, Enclosure *enclosure)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    setsockopt(ends[0], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    int error = send_request(door, request, ends[1]);
    close(ends[1]);
    if (!error && enclosure_receive(ends[0], &(char){0}, 1, enclosure) != 1)
        error = ETOOMANYREFS;
    close(ends[0]);
    return error;
}

/* The kernel bounds the descriptors that one user has in flight, so a crowd of callers has to take turns. */
static int ask(const Door *door, Request request, Enclosure *enclosure)
{
    int error;
    for (int attempt = 1; (error = ask_once(door, request, enclosure)) == ETOOMANYREFS && attempt < ATTEMPTS;
         attempt++)
        usleep(PAUSE_MICROSECONDS);
    return error;
}

int door_ask_descriptor(const Door *door, uint64_t secret, int descriptor)
{
    Enclosure enclosure = {NO_DESCRIPTOR, 0, false};
    const int error = ask(door, (Request){secret, descriptor}, &enclosure);
    errno = error ? error : enclosure.lost ? EMFILE : EBADF;
    return enclosure.descriptor;
}

int door_ask_pid(const Door *door, uint64_t secret)
{
    Enclosure enclosure = {NO_DESCRIPTOR, 0, false};
    const int error = ask(door, (Request){secret, NO_DESCRIPTOR}, &enclosure);
    if (enclosure.descriptor != NO_DESCRIPTOR)
        close(enclosure.descriptor);
    return error ? 0 : enclosure.pid;
}

bool door_is_shut(const Door *door)
{
    const int socket = new_socket();
    if (socket < 0)
        return false;
    const bool shut = connect_to(door, socket) == ESRCH;
    close(socket);
    return shut;
}
