#include "src/diagnostics/note.h"

#include "endpoints/base/clock.h"
#include "endpoints/transport/packet.h"
#include "src/coll/history.h"
#include "src/core/runtime.h"
#include "src/launcher/job_socket.h"
#include "src/launcher/launcher.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The socket is never closed, since a signal handler may be about to use it. */
static int own_socket = -1;
static struct sockaddr_storage own_name;
static socklen_t own_name_size = sizeof own_name;
static _Atomic bool open_now;

static size_t size_of(const Note *note)
{
    const bool queries = note->head.kind == NOTE_ASK_COUNTS || note->head.kind == NOTE_COUNTS;
    return offsetof(Note, state) + (queries                         ? note->head.value * sizeof *note->queries
                                    : note->head.kind == NOTE_STATE ? sizeof note->state
                                                                    : 0);
}

/* From a socket to itself, the kernel limits the bytes in the queue, and not its length. */
static bool queue_here(const void *note, size_t size)
{
    return sendto(own_socket, note, size, MSG_DONTWAIT, (const struct sockaddr *)&own_name, own_name_size) >=
           0;
}

static PacketOutcome pass_on(UNUSED Inlet *inlet, const void *body, size_t size)
{
    if (size > sizeof(Note))
        return PACKET_MALFORMED;
    return !open_now || queue_here(body, size) || errno != EAGAIN ? PACKET_HANDLED : PACKET_LATER;
}

void notes_prepare(void)
{
    packet_register(PACKET_NOTE, pass_on);
}

/* A datagram socket that is connected refuses all senders but its peer. Not by the C library's connect, which
 * ThreadSanitizer takes to race with other threads' use of the socket. */
static bool connect_to(const struct sockaddr_storage *peer)
{
    return syscall(SYS_connect, own_socket, peer, own_name_size) == 0;
}

int notes_open(void)
{
    if (own_socket < 0) {
        if ((own_socket = job_socket_bind(launcher_job.id, JOB_SOCKET_REPORTS, (uint64_t)launcher_job.rank)) <
            0)
            return errno;
        setsockopt(own_socket, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
        getsockname(own_socket, (struct sockaddr *)&own_name, &own_name_size);
    } else if (!connect_to(&(struct sockaddr_storage){.ss_family = AF_UNSPEC})) {
        return errno;
    }
    open_now = true;
    return 0;
}

bool notes_close(void)
{
    const NoteHead nothing = {.kind = NOTE_NOTHING};
    return !atomic_exchange(&open_now, false) ||
           (connect_to(&own_name) && (queue_here(&nothing, sizeof nothing) || errno == EAGAIN));
}

bool notes_are_open(void)
{
    return open_now;
}

void note_wish(Reason reason)
{
    const NoteHead head = {NOTE_WISH, launcher_job.rank, 0, reason, clock_nanoseconds()};
    if (open_now)
        queue_here(&head, sizeof head);
}

static NoteFate send_on_host(int rank, const Note *note, int seconds)
{
    const int fd = job_socket_connect(launcher_job.id, JOB_SOCKET_REPORTS, (uint64_t)rank);
    if (fd < 0)
        return NOTE_UNREACHABLE;
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = seconds}, sizeof(struct timeval));
    ssize_t sent;
    while ((sent = send(fd, note, size_of(note), MSG_NOSIGNAL | (seconds ? 0 : MSG_DONTWAIT))) < 0 &&
           errno == EINTR)
        continue;
    const NoteFate fate = sent >= 0 ? NOTE_SENT : errno == EAGAIN ? NOTE_NO_ROOM : NOTE_UNREACHABLE;
    close(fd);
    return fate;
}

/* A packet for a process that has left would end the job. In the world model all stay until MPI_Finalize's
 * barrier is over. With sessions, only a peer that has been met says when it leaves. */
static bool send_over_network(int rank, const Note *note)
{
    const bool all_present = runtime.world == WORLD_ACTIVE || runtime.world == WORLD_FINALIZING;
    Peer *peer = all_present ? peer_find(rank) : peers_reached[rank];
    Channel *channel = peer && !peer->transport->has_ended(peer) ? channel_of(peer, 0) : NULL;
    return channel &&
           packet_send(channel, PACKET_NOTE, note, size_of(note), NULL, 0, 0, PACKET_URGENT) == RESULT_OK;
}

NoteFate note_send(int rank, Note *note, int seconds)
{
    note->head.from = launcher_job.rank;
    if (!open_now)
        return NOTE_UNREACHABLE;
    if (launcher_node_of(rank) == launcher_node_of(launcher_job.rank))
        return send_on_host(rank, note, seconds);
    return send_over_network(rank, note) ? NOTE_SENT : NOTE_UNREACHABLE;
}

static bool is_rank(int64_t number)
{
    return number >= 0 && number < launcher_job.size;
}

static bool has_text(const char *text, size_t size)
{
    return memchr(text, '\0', size);
}

static bool is_sound_state(const ThreadState *state)
{
    const Awaited *awaited = &state->awaited;
    const Place *place = &state->place;
    bool sound = is_rank(state->rank) && state->activity <= THREAD_ELSEWHERE &&
                 (unsigned)awaited->needed_count <= AWAITED_NEEDED_MAX &&
                 (unsigned)awaited->collective.run_count <= AWAITED_RUNS_MAX &&
                 awaited->collective.form < FORM_KINDS && has_text(awaited->text, sizeof awaited->text) &&
                 has_text(place->call, sizeof place->call) && has_text(place->line, sizeof place->line) &&
                 has_text(place->callers, sizeof place->callers);
    for (int i = 0; sound && i < awaited->needed_count; i++)
        sound = is_rank(awaited->needed[i]);
    for (int i = 0; sound && i < awaited->collective.run_count; i++) {
        const RankRun *run = &awaited->collective.members[i];
        sound = is_rank(run->first) && is_rank(run->count - 1LL) &&
                is_rank(run->first + (run->count - 1LL) * run->stride);
    }
    return sound;
}

/* Any user of the host can send to the socket, and the kernel says who did. */
bool note_receive(Note *note, int milliseconds)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
    struct msghdr message = {.msg_iov = &(struct iovec){note, sizeof *note},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    if (poll(&(struct pollfd){.fd = own_socket, .events = POLLIN}, 1, milliseconds) <= 0)
        return false;
    ssize_t got = recvmsg(own_socket, &message, MSG_DONTWAIT);
    if (got < 0 && (errno == EBADF || errno == ENOTSOCK))
        open_now = false; /* the program has closed it */
    if (got == sizeof(uint64_t)) {
        uint64_t asked_at; /* by mpiexec */
        memcpy(&asked_at, note, sizeof asked_at);
        note->head = (NoteHead){NOTE_WISH, launcher_job.rank, 0, REASON_SIGNAL, asked_at};
        got = sizeof note->head;
    }
    const struct cmsghdr *header = got >= (ssize_t)sizeof note->head ? CMSG_FIRSTHDR(&message) : NULL;
    struct ucred sender;
    if (!header || header->cmsg_type != SCM_CREDENTIALS)
        return false;
    memcpy(&sender, CMSG_DATA(header), sizeof sender);
    return sender.uid == getuid() && (size_t)got == size_of(note) && is_rank(note->head.from) &&
           (note->head.kind != NOTE_STATE || is_sound_state(&note->state));
}
