/* The open ports of this process, and the greeting on a new connection.
 *
 * A name is "strand/ADDRESS/NUMBER/SECRET", where ADDRESS may be "local". The caller proves itself with the
 * first half of the secret and the port answers with the second, so neither side tells a stranger anything.
 * The caller then confirms, since it may have given up while it stood in the listener's queue. */
#include "src/dynamic/port.h"

#include "endpoints/base/hash.h"
#include "endpoints/base/map.h"
#include "endpoints/base/memory.h"
#include "locks/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/un.h>
#include <unistd.h>

enum { HALF = 32, CALLERS_MAX = 16 };

_Static_assert(CALLERS_MAX + 1 <= EXTERNAL_WAIT_DESCRIPTORS_MAX,
               "one wait covers the callers and the listener");

typedef struct {
    char address[64], number[20], secret[2 * HALF + 1];
    struct sockaddr_storage place;
    socklen_t place_size;
} PortName;

typedef struct Port {
    int fd;
    char name[PORT_NAME_MAX];
} Port;

static Lock lock;
static Map ports; /* by the hash of the secret */

static bool locate(PortName *port)
{
    if (strcmp(port->address, "local") == 0) {
        struct sockaddr_un place = {.sun_family = AF_UNIX};
        const int length = sprintf(place.sun_path + 1, "strand-port-%s", port->number);
        memcpy(&port->place, &place, sizeof place);
        port->place_size = offsetof(struct sockaddr_un, sun_path) + 1 + length;
        return true;
    }
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    if (getaddrinfo(port->address, port->number, &hints, &found) != 0)
        return false;
    memcpy(&port->place, found->ai_addr, port->place_size = found->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

/* Spaces around a name are ignored: people pass names through files and terminals. */
static Result parse(const char *name, PortName *port)
{
    int end = 0;
    if (sscanf(name, " strand/%63[^/]/%19[0-9a-f]/%64[0-9a-f] %n", port->address, port->number, port->secret,
               &end) != 3 ||
        name[end] || strlen(port->secret) != sizeof port->secret - 1 || !locate(port))
        return result_fail("port_name is '%.60s', which MPI_Open_port did not make", name);
    return RESULT_OK;
}

static bool random_hex(char *text, size_t digits)
{
    if (getrandom(text, digits, 0) != (ssize_t)digits)
        return false;
    for (size_t i = 0; i < digits; i++)
        text[i] = "0123456789abcdef"[text[i] & 15];
    text[digits] = '\0';
    return true;
}

static int new_socket(const PortName *port)
{
    const int fd = socket(port->place.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && port->place.ss_family != AF_UNIX) {
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    }
    return fd;
}

static Result start_listening(PortName *port, int *fd)
{
    struct sockaddr *place = (struct sockaddr *)&port->place;
    if ((*fd = new_socket(port)) < 0)
        return result_fail("cannot make a socket: %s", strerror(errno));
    if (bind(*fd, place, port->place_size) != 0 || listen(*fd, SOMAXCONN) != 0) {
        const Result result = result_fail("cannot listen on %s: %s", port->address, strerror(errno));
        close(*fd);
        return result;
    }
    if (place->sa_family != AF_UNIX && getsockname(*fd, place, &port->place_size) == 0)
        getnameinfo(place, port->place_size, NULL, 0, port->number, sizeof port->number, NI_NUMERICSERV);
    return RESULT_OK;
}

Result port_listen(const char *address, int number, char name[PORT_NAME_MAX])
{
    PortName parts;
    if (!random_hex(parts.secret, sizeof parts.secret - 1) || !random_hex(parts.number, 16))
        return result_fail("cannot get random numbers: %s", strerror(errno));
    snprintf(parts.address, sizeof parts.address, "%.63s", address ? address : "local");
    if (address)
        snprintf(parts.number, sizeof parts.number, "%d", number);
    if (!locate(&parts))
        return result_fail("'%s' is not a numeric IP address", parts.address);

    Port *port = memory_alloc(sizeof *port);
    const Result result = port ? start_listening(&parts, &port->fd) : RESULT_NO_MEMORY;
    if (result != RESULT_OK) {
        free(port);
        return result;
    }
    snprintf(port->name, sizeof port->name, "strand/%s/%s/%s", parts.address, parts.number, parts.secret);
    memcpy(name, port->name, strlen(port->name) + 1);
    lock_acquire(&lock, LOCK_LEAF);
    map_put_or_wait(&ports, hash_text(parts.secret), port);
    lock_release(&lock);
    return RESULT_OK;
}

static Port *find_locked(const PortName *name)
{
    Port *port = map_find(&ports, hash_text(name->secret));
    return port && strcmp(strrchr(port->name, '/') + 1, name->secret) == 0 ? port : NULL;
}

static Result not_open(const PortName *name)
{
    return result_fail("port %s/%s is not open in this process", name->address, name->number);
}

static void destroy(Port *port)
{
    shutdown(port->fd, SHUT_RDWR); /* a thread in accept has a copy of the descriptor */
    close(port->fd);
    free(port);
}

Result port_withdraw(const char *name)
{
    PortName parts;
    const Result result = parse(name, &parts);
    if (result != RESULT_OK)
        return result;
    lock_acquire(&lock, LOCK_LEAF);
    Port *port = find_locked(&parts);
    if (port)
        map_remove(&ports, hash_text(parts.secret));
    lock_release(&lock);
    if (!port)
        return not_open(&parts);
    destroy(port);
    return RESULT_OK;
}

void ports_close(void)
{
    lock_acquire(&lock, LOCK_LEAF);
    Map open = ports;
    ports = (Map){0};
    lock_release(&lock);
    for (uint32_t i = 0; i < open.capacity; i++)
        if (open.slots[i].value)
            destroy(open.slots[i].value);
    map_clear(&open);
}

/* Fails if the port has been closed. Otherwise *fd, if it is -1, becomes a copy of the listener. */
static Result hold_listener(const PortName *name, int *fd)
{
    lock_acquire(&lock, LOCK_LEAF);
    const Port *port = find_locked(name);
    if (port && *fd < 0)
        *fd = fcntl(port->fd, F_DUPFD_CLOEXEC, 0);
    lock_release(&lock);
    if (!port)
        return not_open(name);
    return *fd < 0 ? result_fail("cannot use the port: %s", strerror(errno)) : RESULT_OK;
}

/* Takes the same time wherever the two differ. */
static bool same_half(const char *a, const char *b)
{
    unsigned difference = 0;
    for (int i = 0; i < HALF; i++)
        difference |= (unsigned char)(a[i] ^ b[i]);
    return difference == 0;
}

/* Connections that have yet to prove themselves. A silent one holds up no other, and is pushed out in time.
 */
typedef struct {
    struct pollfd fds[CALLERS_MAX + 1]; /* the last is the listener */
    char said[CALLERS_MAX][HALF];
    size_t heard[CALLERS_MAX];
    unsigned arrivals;
} Callers;

static void dismiss(Callers *callers, unsigned index)
{
    if (callers->fds[index].fd >= 0)
        close(callers->fds[index].fd);
    callers->fds[index].fd = -1;
}

static bool hear(Callers *callers, unsigned index, const PortName *name, ExternalWait *wait)
{
    const int fd = callers->fds[index].fd;
    size_t *heard = &callers->heard[index];
    const ssize_t got = recv(fd, callers->said[index] + *heard, HALF - *heard, 0);
    if (got < 0 ? errno == EAGAIN || errno == EINTR : got > 0 && (*heard += got) < HALF)
        return false;
    char confirmation;
    if (got > 0 && !same_half(callers->said[index], name->secret))
        send(fd, (char[HALF]){0}, HALF, MSG_NOSIGNAL);
    else if (got > 0 && socket_swap(fd, name->secret + HALF, HALF, &confirmation, 1, wait) == RESULT_OK)
        return true;
    dismiss(callers, index);
    return false;
}

/* RESULT_RETRY if nobody has proved themselves yet. */
static Result admit(Callers *callers, const PortName *name, ExternalWait *wait, int *fd)
{
    const int arrived = accept4(callers->fds[CALLERS_MAX].fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (arrived < 0 && (errno == EMFILE || errno == ENFILE))
        return result_fail("cannot accept: %s", strerror(errno));
    if (arrived >= 0) {
        const unsigned index = callers->arrivals++ % CALLERS_MAX;
        dismiss(callers, index);
        callers->fds[index].fd = arrived;
        callers->heard[index] = 0;
    }
    for (unsigned i = 0; i < CALLERS_MAX; i++) {
        if (callers->fds[i].fd >= 0 && hear(callers, i, name, wait)) {
            *fd = callers->fds[i].fd;
            callers->fds[i].fd = -1;
            return RESULT_OK;
        }
    }
    return RESULT_RETRY;
}

Result port_accept(const char *name, int64_t seconds, Result (*check)(void *), void *argument, int *fd)
{
    PortName parts;
    Callers callers = {0};
    for (unsigned i = 0; i <= CALLERS_MAX; i++)
        callers.fds[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    ExternalWait wait = external_wait_within(seconds);

    Result result = parse(name, &parts);
    while (result == RESULT_OK &&
           (result = hold_listener(&parts, &callers.fds[CALLERS_MAX].fd)) == RESULT_OK &&
           (result = admit(&callers, &parts, &wait, fd)) == RESULT_RETRY) {
        if (external_wait_step(&wait, callers.fds, CALLERS_MAX + 1))
            result = check ? check(argument) : RESULT_OK;
        else
            result = result_fail("nobody connected within %lld seconds", (long long)seconds);
    }
    for (unsigned i = 0; i <= CALLERS_MAX; i++)
        dismiss(&callers, i);
    return result;
}

/* RESULT_RETRY if the port's queue is full, or it dropped us unheard, as it does when it admits another. */
static Result call(const PortName *name, int fd, ExternalWait *wait)
{
    int error = connect(fd, (const struct sockaddr *)&name->place, name->place_size) == 0 ? 0 : errno;
    if (error == EINPROGRESS) {
        for (struct pollfd ready = {.fd = fd, .events = POLLOUT}; !ready.revents;)
            if (!external_wait_step(wait, &ready, 1))
                return RESULT_CANCELLED;
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    }
    if (error == EAGAIN)
        return RESULT_RETRY;
    if (error)
        return result_fail(
            "port %s/%s is closed or out of reach: %s%s", name->address, name->number, strerror(error),
            name->place.ss_family == AF_UNIX
                ? " (other hosts reach a port only if it is opened with STRAND_PORT_ADDRESS set)"
                : "");
    char answer[HALF];
    const Result result = socket_swap(fd, name->secret, HALF, answer, HALF, wait);
    if (result != RESULT_OK)
        return result == RESULT_CANCELLED ? result : RESULT_RETRY;
    if (!same_half(answer, name->secret + HALF))
        return result_fail("port %s/%s does not have the secret in port_name", name->address, name->number);
    return socket_swap(fd, "", 1, NULL, 0, wait);
}

Result port_connect(const char *name, int64_t seconds, int *fd)
{
    PortName parts;
    Result result = parse(name, &parts);
    if (result != RESULT_OK)
        return result;
    ExternalWait wait = external_wait_within(seconds);
    do {
        const int attempt = new_socket(&parts);
        if (attempt < 0)
            return result_fail("cannot make a socket: %s", strerror(errno));
        result = call(&parts, attempt, &wait);
        if (result == RESULT_OK) {
            *fd = attempt;
            return RESULT_OK;
        }
        close(attempt);
    } while (result == RESULT_RETRY && external_wait_step(&wait, NULL, 0));
    if (result == RESULT_FAILED)
        return result;
    return result_fail("nobody accepted on port %s/%s within %lld seconds (the info key timeout, or "
                       "STRAND_CONNECT_TIMEOUT)",
                       parts.address, parts.number, (long long)seconds);
}
