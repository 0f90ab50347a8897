/* A connection ends with two barriers. After the first nobody needs it any more, and each process unties its
 * fate. The second keeps a process from going on, and perhaps dying, while its death would still end the
 * others. A death may now go unpunished, so the second barrier is given up if a process has ended, or after a
 * time.
 *
 * The barriers are a driven operation, since processes have no common order for their connections, and
 * MPI_Comm_free does not wait. A connection is an attachment, and retains its communicator until it has
 * ended. */
#include "src/dynamic/connection.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/memory.h"
#include "endpoints/departure.h"
#include "endpoints/transport/stranger.h"
#include "src/comm/agreement.h"
#include "src/comm/session.h"
#include "src/core/request.h"
#include "src/dynamic/delivery.h"
#include "src/dynamic/fate.h"
#include "src/dynamic/liveness.h"
#include "src/launcher/external_wait.h"

/* In nanoseconds of a wait in the second barrier. */
static const uint64_t SUSPICION = 50000000, PATIENCE = 5000000000;

/* The voter may have another connection open among the same processes. */
enum { VOTE_RELATIVES_OPEN = 1 };

typedef enum { STAGE_OPEN, STAGE_FIRST, STAGE_SECOND, STAGE_GIVEN_UP, STAGE_OVER } Stage;

/* A connection is in the list of its session, and in that of the job of its first stranger. */
enum { LIST_OF_SESSION, LIST_OF_JOB, LISTS };

typedef struct Connection {
    Attachment attachment;

    /* Fixed. */
    Comm *comm;
    uint64_t job;
    Participants participants;
    Monitor *monitor;
    bool outlasts_free;

    /* Guarded by the lock. */
    struct Connection *next[LISTS], **link[LISTS];

    _Atomic Stage stage; /* leaves STAGE_OPEN under the lock */

    /* The operation's. */
    Operation operation;
    Operation alarm; /* a child that wakes it when it has been given up */
    Agreement barrier;
    bool relatives_open, cancelled;
} Connection;

typedef struct {
    Connection *first;
} JobList;

static Lock lock;
static Connection *of_world_model;
static Map job_lists;

static Connection **session_list(Session *session)
{
    return session ? &session->connections : &of_world_model;
}

static void list_locked(Connection *connection)
{
    lock_assert_held(&lock);
    JobList *of_job = map_find(&job_lists, connection->job);
    if (!of_job)
        map_put_or_wait(&job_lists, connection->job, of_job = memory_lines_or_wait(sizeof *of_job));
    Connection **const heads[LISTS] = {session_list(connection->comm->session), &of_job->first};
    for (int list = 0; list < LISTS; list++) {
        connection->link[list] = heads[list];
        if ((connection->next[list] = *heads[list]))
            connection->next[list]->link[list] = &connection->next[list];
        *heads[list] = connection;
    }
}

static void unlist(Connection *connection)
{
    lock_acquire(&lock, LOCK_LEAF);
    for (int list = 0; list < LISTS; list++)
        if ((*connection->link[list] = connection->next[list]))
            connection->next[list]->link[list] = connection->link[list];
    const JobList *of_job = map_find(&job_lists, connection->job);
    if (!of_job->first)
        free(map_remove(&job_lists, connection->job));
    lock_release(&lock);
}

static Connection *connection_of(const Comm *comm)
{
    return attachments_find(&comm->attachments, ATTACHMENT_CONNECTION);
}

/* Ending. */

static void untie(Connection *connection)
{
    liveness_unwatch_socket(connection->monitor);
    fate_part(connection->comm);
}

static void finish(Connection *connection)
{
    Comm *comm = connection->comm;
    unlist(connection);
    for (int i = 0; i < comm_member_count(comm); i++)
        departure_expect(comm_member(comm, i));
    operation_finish(&connection->operation, RESULT_OK);
    comm_release(comm);
}

/* Returns whether its transfers have ended. */
static bool cancel_barrier(Connection *connection)
{
    Transfer *const transfers[] = {&connection->barrier.receive, &connection->barrier.send};
    bool ended = true;
    for (size_t i = 0; i < COUNT_OF(transfers); i++) {
        if (!connection->cancelled && !operation_done(&transfers[i]->operation))
            transfer_cancel(transfers[i]);
        ended &= operation_done(&transfers[i]->operation);
    }
    connection->cancelled = true;
    return ended;
}

static Advance advance(Operation *operation)
{
    Connection *connection = CONTAINER_OF(operation, Connection, operation);
    if (connection->stage == STAGE_FIRST) {
        if (agreement_advance(&connection->barrier) != ADVANCE_FINISHED)
            return ADVANCE_PARKED;
        connection->relatives_open = connection->barrier.vote.flags & VOTE_RELATIVES_OPEN;
        untie(connection);
        agreement_start(&connection->barrier, &connection->participants, (Vote){0});
        operation_start_for(&connection->alarm, operation);
        connection->stage = STAGE_SECOND;
    }
    Stage found = STAGE_SECOND;
    if (!connection->cancelled && agreement_advance(&connection->barrier) == ADVANCE_FINISHED &&
        atomic_compare_exchange_strong(&connection->stage, &found, STAGE_OVER)) {
        finish(connection);
        return ADVANCE_FINISHED;
    }
    if (!operation_done(&connection->alarm) || !cancel_barrier(connection))
        return ADVANCE_PARKED;
    finish(connection);
    return ADVANCE_FINISHED;
}

/* Does nothing if it has begun. The caller keeps the communicator alive. */
static void begin_ending(Connection *connection, uint64_t vote)
{
    lock_acquire(&lock, LOCK_LEAF);
    const bool open = connection->stage == STAGE_OPEN;
    if (open) {
        operation_start(&connection->operation);
        connection->stage = STAGE_FIRST;
    }
    lock_release(&lock);
    if (!open)
        return;
    agreement_start(&connection->barrier, &connection->participants, (Vote){.flags = vote});
    if (advance(&connection->operation) != ADVANCE_FINISHED)
        operation_drive(&connection->operation, advance);
}

static bool has_lost_a_stranger(const Comm *comm)
{
    for (int i = 0; i < comm_member_count(comm); i++)
        if (peer_is_stranger(comm_member(comm, i)) && departure_has_happened(comm_member(comm, i)))
            return true;
    return false;
}

static void await_end(Connection *connection)
{
    ExternalWait wait = {.operation = &connection->operation};
    for (uint64_t since = 0; !operation_done(&connection->operation);) {
        external_wait_step(&wait, NULL, 0);
        Stage found = STAGE_SECOND;
        if (connection->stage != found)
            continue;
        const uint64_t now = clock_nanoseconds();
        since = since ? since : now;
        if ((now - since > PATIENCE || (now - since > SUSPICION && has_lost_a_stranger(connection->comm))) &&
            atomic_compare_exchange_strong(&connection->stage, &found, STAGE_GIVEN_UP))
            operation_finish(&connection->alarm, RESULT_OK);
    }
}

/* Making. */

static void on_free(Attachment *attachment)
{
    Connection *connection = (Connection *)attachment;
    if (!connection->outlasts_free)
        begin_ending(connection, VOTE_RELATIVES_OPEN);
}

/* The contexts' routes lead to the strangers' channels, so they go before the holds. */
static void on_destroy(Attachment *attachment)
{
    Comm *comm = ((Connection *)attachment)->comm;
    for (int purpose = 0; purpose < PURPOSE_COUNT; purpose++) {
        context_close_sending(&comm->contexts[purpose]);
        if (comm->inter)
            context_close_sending(&comm->local->contexts[purpose]);
    }
    for (int i = 0; i < comm_member_count(comm); i++)
        stranger_drop(comm_member(comm, i));
    free(attachment);
}

static int first_stranger(const Comm *comm)
{
    for (int i = 0; strangers_met() && i < comm_member_count(comm); i++)
        if (peer_is_stranger(comm_member(comm, i)))
            return comm_member(comm, i);
    return -1;
}

void connection_open(Comm *comm)
{
    static const AttachmentType type = {.close = on_free, .destroy = on_destroy};
    const int stranger = first_stranger(comm);
    if (stranger < 0)
        return;
    Connection *connection = memory_lines_or_wait(sizeof *connection);
    connection->attachment.type = &type;
    connection->comm = comm;
    connection->job = peer_name(stranger).job;
    connection->participants = participants_of_comm_nonblocking(comm);
    connection->participants.parent = &connection->operation;
    object_retain(&comm->object);
    for (int i = 0; i < comm_member_count(comm); i++)
        stranger_hold(comm_member(comm, i));
    fate_share(comm);
    attachments_add(&comm->attachments, ATTACHMENT_CONNECTION, &connection->attachment);
    lock_acquire(&lock, LOCK_LEAF);
    list_locked(connection);
    lock_release(&lock);
}

void connection_confirm(Comm *comm, int fd)
{
    Connection *connection = connection_of(comm);
    if (!connection)
        return;
    connection->outlasts_free = true;
    if (fd >= 0)
        connection->monitor = liveness_watch_socket(fd, comm->remote_size);
    /* More than have come, so that a process which meets many keeps few, however seldom it tidies. */
    departures_collect(2 * comm_member_count(comm));
}

void connection_discard(Comm *comm)
{
    Connection *connection = connection_of(comm);
    if (!connection)
        return;
    operation_start(&connection->operation);
    untie(connection);
    finish(connection);
}

/* Disconnecting. */

static bool is_within(const Comm *part, const Comm *whole)
{
    for (int i = 0; i < comm_member_count(part); i++) {
        const int peer = comm_member(part, i);
        if (rank_map_rank(&whole->remote, peer) < 0 && rank_map_rank(comm_local_map(whole), peer) < 0)
            return false;
    }
    return true;
}

/* Another connection among the processes of `comm`, which is open or else ending. It is retained. */
static Connection *find_relative(const Comm *comm, bool open)
{
    Connection *found = NULL;
    uint64_t last_job = peer_name(peer_self).job;
    lock_acquire(&lock, LOCK_LEAF);
    for (int i = 0; !found && i < comm_member_count(comm); i++) {
        const uint64_t job = peer_name(comm_member(comm, i)).job;
        const JobList *of_job = job == last_job ? NULL : map_find(&job_lists, job);
        last_job = job;
        for (Connection *at = of_job ? of_job->first : NULL; at && !found; at = at->next[LIST_OF_JOB])
            if (at->comm != comm && (at->stage == STAGE_OPEN) == open && is_within(at->comm, comm))
                found = at;
    }
    if (found)
        object_retain(&found->comm->object);
    lock_release(&lock);
    return found;
}

/* Those that were made from it and freed still tie the jobs until their barriers are through. They are waited
 * for if every process has freed all of its own. */
static void end_with_relatives(Connection *connection)
{
    const Comm *comm = connection->comm;
    delivery_await_comm(comm);
    Connection *relative = find_relative(comm, true);
    begin_ending(connection, relative ? VOTE_RELATIVES_OPEN : 0);
    if (relative)
        comm_release(relative->comm);
    await_end(connection);
    while (!connection->relatives_open && (relative = find_relative(comm, false))) {
        await_end(relative);
        comm_release(relative->comm);
    }
}

static bool is_on_comm(const Request *request, const void *comm)
{
    return request->comm == comm;
}

/* A buffered send needs no wait of its own: its receiver enters the barrier only once it has the message. */
int connection_disconnect(Comm *comm)
{
    Connection *connection = connection_of(comm);
    const bool outlasts_free = connection && connection->outlasts_free;
    if (connection)
        connection->outlasts_free = true;
    object_retain(&comm->object);
    const int error = comm_free(comm);
    if (!error)
        requests_drain_where(is_on_comm, comm);
    if (!error && connection) {
        end_with_relatives(connection);
    } else if (!error) {
        const Participants participants = participants_of_comm(comm);
        agreement_reach(&participants, (Vote){0});
    } else if (connection) {
        connection->outlasts_free = outlasts_free;
    }
    comm_release(comm);
    return error;
}

void connection_close(Comm *comm)
{
    if (!comm)
        return;
    Connection *connection = connection_of(comm);
    if (connection)
        connection->outlasts_free = true;
    attachments_close(&comm->attachments);
    if (connection)
        end_with_relatives(connection);
    comm_release(comm);
}

void connections_finalize(Session *session)
{
    lock_acquire(&lock, LOCK_LEAF);
    size_t count = 0;
    for (const Connection *at = *session_list(session); at; at = at->next[LIST_OF_SESSION])
        count++;
    Connection **all = count ? memory_alloc_or_wait(count * sizeof *all) : NULL, *at = *session_list(session);
    for (size_t i = 0; i < count; i++, at = at->next[LIST_OF_SESSION]) {
        object_retain(&at->comm->object);
        all[i] = at;
    }
    lock_release(&lock);
    for (size_t i = 0; i < count; i++)
        begin_ending(all[i], VOTE_RELATIVES_OPEN);
    for (size_t i = 0; i < count; i++) {
        await_end(all[i]);
        comm_release(all[i]->comm);
    }
    free((void *)all);
}
