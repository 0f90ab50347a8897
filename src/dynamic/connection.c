/* Ending connections. A process that closes its network can take with it what its peers have yet to read.
 * Within a job the launcher's barrier prevents that; between jobs, a barrier on each connection does. It
 * proves that the others have completed their receives, whichever channels those used. */
#include "src/dynamic/connection.h"

#include "endpoints/base/memory.h"
#include "endpoints/transport/net/net.h"
#include "src/coll/coll.h"
#include "src/comm/agreement.h"
#include "src/core/runtime.h"
#include "src/dynamic/liveness.h"
#include "src/dynamic/socket.h"
#include "src/launcher/client.h"

typedef struct Connection {
    Comm *comm; /* retained */
    bool to_parents;

    /* The finalising thread's. */
    struct Connection *next;
    Agreement barrier;
} Connection;

static Lock lock;
static Map connections; /* by key_of */

static uint64_t key_of(const Comm *comm)
{
    return comm->contexts[PURPOSE_USER].id;
}

static bool has_other_jobs(const RankMap *group)
{
    for (int rank = 0; rank < group->size; rank++)
        if (rank_map_peer(group, rank) >= runtime_size())
            return true;
    return false;
}

void connection_add(Comm *comm, bool to_parents)
{
    if (!has_other_jobs(&comm->remote) && !has_other_jobs(comm_local_map(comm)))
        return;
    Connection *connection = memory_alloc_or_wait(sizeof *connection);
    *connection = (Connection){.comm = comm, .to_parents = to_parents};
    object_retain(&comm->object);
    lock_acquire(&lock, LOCK_LEAF);
    map_put_or_wait(&connections, key_of(comm), connection);
    lock_release(&lock);
}

static void connection_free(Connection *connection)
{
    comm_release(connection->comm);
    free(connection);
}

static void excuse_group(const RankMap *group)
{
    for (int rank = 0; rank < group->size; rank++)
        if (rank_map_peer(group, rank) >= runtime_size())
            net_excuse_peer(rank_map_peer(group, rank));
}

/* After the last barrier, whose own messages the network layer sees through. */
static void excuse_other_jobs(const Comm *comm)
{
    endpoints_drain();
    excuse_group(&comm->remote);
    if (comm->inter)
        excuse_group(comm_local_map(comm));
}

static int tell_mpiexec(void)
{
    PmiLink *link = pmi_own_mpiexec();
    PmiReply reply;
    return link ? error_from(
                      pmi_link_call(link, &reply, "strand_disconnect_result", "cmd=strand_disconnect\n"))
                : MPI_SUCCESS;
}

/* Makes a death on one side harmless to the other. No process returns before that holds, since it may die at
 * once. A communicator that was made from this one may still join the jobs, so mpiexec is not told then. */
static int separate(Connection *connection)
{
    Comm *comm = connection->comm;
    const int error = connection->to_parents && comm->creations == 0 ? tell_mpiexec() : MPI_SUCCESS;
    liveness_unwatch(key_of(comm));
    const Participants participants = participants_of_comm(comm);
    agreement_reach(&participants, (Vote){0});
    connection_free(connection);
    return error;
}

int connection_disconnect(Comm *comm)
{
    int error = coll_barrier(comm);
    if (error)
        return error;
    lock_acquire(&lock, LOCK_LEAF);
    Connection *connection = map_remove(&connections, key_of(comm));
    lock_release(&lock);
    if (connection && (error = separate(connection)))
        return error;
    object_retain(&comm->object);
    if (!(error = comm_free(comm)))
        excuse_other_jobs(comm);
    comm_release(comm);
    return error;
}

static Connection *take_connections(bool sessions)
{
    Connection *taken = NULL;
    lock_acquire(&lock, LOCK_LEAF);
    for (uint32_t i = 0; i < connections.capacity; i++) {
        Connection *connection = connections.slots[i].value;
        if (connection && (sessions || !connection->comm->session)) {
            connection->next = taken;
            taken = connection;
        }
    }
    for (const Connection *connection = taken; connection; connection = connection->next)
        map_remove(&connections, key_of(connection->comm));
    if (connections.count == 0)
        map_clear(&connections);
    lock_release(&lock);
    return taken;
}

/* The barriers run side by side: processes have no common order for their connections. */
void connections_finalize(bool sessions)
{
    Connection *pending = take_connections(sessions);
    for (Connection *connection = pending; connection; connection = connection->next) {
        const Participants participants = participants_of_comm(connection->comm);
        agreement_start(&connection->barrier, &participants, (Vote){0});
    }
    for (Patience patience = {0}; pending;) {
        socket_step(&patience, NULL, 0);
        for (Connection **link = &pending, *connection; (connection = *link);) {
            if (agreement_advance(&connection->barrier) != ADVANCE_FINISHED) {
                link = &connection->next;
                continue;
            }
            *link = connection->next;
            liveness_unwatch(key_of(connection->comm));
            excuse_other_jobs(connection->comm);
            connection_free(connection);
        }
    }
}
