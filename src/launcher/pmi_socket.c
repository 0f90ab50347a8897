/* Our mpiexec hands out a new socket for a ticket. Other launchers do not, but the wrapper usually still has
 * the old one, and the kernel can copy it from there. */
#include "src/launcher/pmi_socket.h"

#include "endpoints/base/enclosure.h"
#include "src/launcher/ancestors.h"
#include "src/launcher/ticket.h"
#include "src/launcher/wire.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* -1 if it is not one. */
static int number_in(const char *variable)
{
    int number;
    return pmi_number(getenv(variable), 0, INT_MAX, &number) ? number : -1;
}

static bool read_ticket(Ticket *ticket)
{
    return ticket_parse(getenv(TICKET_VARIABLE), ticket) &&
           ticket->fields[TICKET_FD] == (uint64_t)number_in("PMI_FD") &&
           ticket->fields[TICKET_RANK] == (uint64_t)number_in("PMI_RANK") &&
           ticket->fields[TICKET_SIZE] == (uint64_t)number_in("PMI_SIZE");
}

bool pmi_socket_is_from_mpiexec(void)
{
    return read_ticket(&(Ticket){0});
}

static bool is_file(int fd, mode_t type, uint64_t inode)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (status.st_mode & S_IFMT) == type && status.st_ino == inode;
}

/* Hydra's proxy has the rank's variables only by chance, when a rank of another job has started it. */
static bool is_in_rank(int pid)
{
    return ancestor_shares_variable(pid, "PMI_FD") && ancestor_shares_variable(pid, "PMI_RANK") &&
           !ancestor_is_called(pid, "hydra_");
}

static int maker_of(int fd)
{
    struct ucred maker = {0};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){sizeof maker});
    return maker.pid;
}

/* Launchers pass one end of a pair, whose other end has no name. */
static bool is_the_launchers(int fd)
{
    Ticket ticket;
    if (read_ticket(&ticket))
        return is_file(fd, S_IFSOCK, ticket.fields[TICKET_SOCKET_INODE]);
    struct sockaddr_un peer = {0};
    socklen_t size = sizeof peer;
    return getpeername(fd, (struct sockaddr *)&peer, &size) == 0 && peer.sun_family == AF_UNIX &&
           size == sizeof peer.sun_family && !is_in_rank(maker_of(fd));
}

static int copy_from(int pid, int number)
{
    const int process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process < 0)
        return -1;
    const int fd = (int)syscall(SYS_pidfd_getfd, process, number, 0);
    close(process);
    return fd;
}

/* `number` itself, a copy of a wrapper's descriptor, or -1. */
static int find_original(int number)
{
    if (is_the_launchers(number))
        return number;
    for (int pid = getppid(); pid > 0 && !ancestor_is_called(pid, "hydra_"); pid = ancestor_parent(pid)) {
        const int fd = is_in_rank(pid) ? copy_from(pid, number) : -1;
        if (fd < 0)
            continue;
        if (is_the_launchers(fd))
            return fd;
        close(fd);
    }
    return -1;
}

int pmi_socket_maker(void)
{
    const int number = number_in("PMI_FD"), fd = find_original(number), maker = maker_of(fd);
    if (fd >= 0 && fd != number)
        close(fd);
    return maker;
}

/* Our mpiexec holds the other end of this pipe and never writes, so the only signal that the pipe can raise
 * is for mpiexec's death. Unlike a parent-death signal, it also reaches a rank under a wrapper script. */
static bool hold_lifeline(int fd)
{
    return fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 && fcntl(fd, F_SETOWN, getpid()) == 0 &&
           fcntl(fd, F_SETSIG, SIGKILL) == 0 && fcntl(fd, F_SETFL, O_ASYNC) == 0;
}

static bool hold_inherited_lifeline(void)
{
    Ticket ticket;
    const int fd = number_in("MPIEXEC_LIFELINE");
    return ticket_parse(getenv(TICKET_VARIABLE), &ticket) &&
           is_file(fd, S_IFIFO, ticket.fields[TICKET_LIFELINE_INODE]) && hold_lifeline(fd);
}

/* Returns the socket on which the answer comes, or -1. */
static int send_ticket(Ticket *ticket)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
        return -1;
    struct sockaddr_un address;
    const socklen_t size = ticket_address(ticket->fields[TICKET_ADDRESS], &address);
    const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, size) == 0)
        enclosure_send(fd, ticket, sizeof *ticket, pair[1], 0);
    close(fd);
    close(pair[1]);
    return pair[0];
}

/* Sets *fd only if the ticket is granted. */
static TicketAnswer present(Ticket *ticket, int *fd)
{
    const int answers = send_ticket(ticket);
    char answer = TICKET_UNKNOWN;
    Enclosure socket, lifeline;
    enclosure_receive(answers, &answer, 1, &socket);
    enclosure_receive(answers, &answer, 1, &lifeline);
    close(answers);
    if (answer == TICKET_GRANTED) {
        *fd = socket.descriptor;
        hold_lifeline(lifeline.descriptor);
    }
    return (TicketAnswer)answer;
}

static bool has_hung_up(int fd)
{
    return poll(&(struct pollfd){.fd = fd}, 1, 0) > 0;
}

Result pmi_socket_take(int *fd)
{
    const int number = number_in("PMI_FD");
    Ticket ticket;
    *fd = -1;
    if (read_ticket(&ticket)) {
        /* mpiexec has closed the inherited socket if an earlier program of this rank asked for a new one. */
        const bool intact = is_the_launchers(number) && !has_hung_up(number) && hold_inherited_lifeline();
        if (!intact && present(&ticket, fd) == TICKET_IN_USE)
            return result_fail("another process is still using MPI as rank %d", number_in("PMI_RANK"));
    } else {
        hold_inherited_lifeline(); /* a wrapper may have moved the socket, and set PMI_FD to match */
    }
    if (*fd < 0 && (*fd = find_original(number)) < 0)
        return result_fail("PMI_FD is '%.20s', which is not an open socket to the launcher, and none can be "
                           "had; a wrapper has "
                           "to leave it open (in Python, with close_fds=False). To run as a world of one, "
                           "unset PMI_FD and PMI_SIZE",
                           getenv("PMI_FD"));
    if (has_hung_up(*fd))
        return result_fail(
            "the launcher has closed its connection; Hydra and Slurm do so after a rank's first MPI program");
    fcntl(*fd, F_SETFD, FD_CLOEXEC);
    return RESULT_OK;
}
