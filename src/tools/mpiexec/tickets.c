/* The protocol is in src/launcher/ticket.h. Anybody can write to the socket, and the rank's secret is all
 * that counts, since a wrapper may have changed the user. A request is one datagram, so none can hold mpiexec
 * up. */
#include "src/tools/mpiexec/tickets.h"

#include "endpoints/base/enclosure.h"
#include "src/launcher/ticket.h"
#include "src/tools/mpiexec/server.h"

#include <sys/stat.h>

/* Past the numbers that scripts use for their own files, and that a launcher inside the rank would pass. */
enum { FIRST_NUMBER = 60 };

static uint64_t address_name;

static int open_socket(Rank *rank)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return -1;
    server_detach(rank);
    server_attach(rank, pair[0]);
    return pair[1];
}

/* One more reader of the same pipe. Closing that for a new one would kill the rank's earlier program. */
static int reopen_lifeline(const Rank *rank)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", rank->lifeline);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static Rank *holder_of(const Ticket *ticket)
{
    const Job *job = job_with_id(ticket->fields[TICKET_JOB]);
    const uint64_t number = ticket->fields[TICKET_RANK];
    Rank *rank = job && number < (uint64_t)job->size ? &job->ranks[number] : NULL;
    return rank && rank->pid && rank->secret == ticket->fields[TICKET_SECRET] ? rank : NULL;
}

static void answer(Rank *rank, const Enclosure *request)
{
    const bool in_use = rank->stage == RANK_INITIALISED && rank->socket.fd >= 0 &&
                        rank->client != request->pid && kill(rank->client, 0) == 0;
    if (in_use) {
        enclosure_send(request->descriptor, &(char){TICKET_IN_USE}, 1, NO_DESCRIPTOR, MSG_DONTWAIT);
        return;
    }
    server_drain(rank);
    rank->greeter = 0; /* after exec, a new program has the old one's pid */
    const int ends[] = {open_socket(rank), reopen_lifeline(rank)};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        enclosure_send(request->descriptor, &(char){TICKET_GRANTED}, 1, ends[i], MSG_DONTWAIT);
        close(ends[i]);
    }
}

static void take_request(Watch *watch)
{
    Ticket ticket;
    Enclosure request;
    const bool whole = enclosure_receive(watch->fd, &ticket, sizeof ticket, &request) == sizeof ticket;
    if (request.descriptor == NO_DESCRIPTOR)
        return;
    Rank *rank = whole ? holder_of(&ticket) : NULL;
    if (rank)
        answer(rank, &request);
    close(request.descriptor);
}

/* Without this socket, only the ranks that need it fail. */
static void start_listening(void)
{
    static Watch listener = {.readable = take_request};
    if (address_name || getentropy(&address_name, sizeof address_name) != 0)
        return;
    struct sockaddr_un address;
    const socklen_t size = ticket_address(address_name, &address);
    listener.fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    setsockopt(listener.fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    if (bind(listener.fd, (struct sockaddr *)&address, size) == 0)
        watch_add(&listener);
}

static int move_up(int fd)
{
    const int moved = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_NUMBER);
    if (moved < 0)
        return fd;
    close(fd);
    return moved;
}

bool tickets_connect(Rank *rank, Connections *ends)
{
    start_listening();
    int lifeline[2];
    if (getentropy(&rank->secret, sizeof rank->secret) != 0 || (ends->socket = open_socket(rank)) < 0 ||
        pipe2(lifeline, O_CLOEXEC) != 0)
        return false;
    rank->lifeline = lifeline[1];
    ends->socket = move_up(ends->socket);
    ends->lifeline = move_up(lifeline[0]);
    return true;
}

static uint64_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

void tickets_describe(const Rank *rank, const Connections *ends, Words *environment)
{
    const Ticket ticket = {{[TICKET_FD] = ends->socket,
                            [TICKET_RANK] = rank->number,
                            [TICKET_SIZE] = rank->job->size,
                            [TICKET_SOCKET_INODE] = inode_of(ends->socket),
                            [TICKET_LIFELINE_INODE] = inode_of(ends->lifeline),
                            [TICKET_ADDRESS] = address_name,
                            [TICKET_JOB] = rank->job->id,
                            [TICKET_SECRET] = rank->secret}};
    char text[TICKET_TEXT_MAX];
    ticket_format(&ticket, text);
    words_set(environment, TICKET_VARIABLE, "%s", text);
    words_set(environment, "PMI_RANK", "%d", rank->number);
    words_set(environment, "PMI_SIZE", "%d", rank->job->size);
    words_set(environment, "PMI_FD", "%d", ends->socket);
    words_set(environment, "MPIEXEC_LIFELINE", "%d", ends->lifeline);
    words_set(environment, "MPIEXEC_PID", "%d", getpid());
}
