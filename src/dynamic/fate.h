/* Jobs that share a communicator share their fate: a failure in one ends the others. Any thread may call
 * these, with no lock held. */
#pragma once

#include "src/comm/comm.h"

/* The processes of both groups of a communicator, in an order of this process's own. */
static inline int comm_member_count(const Comm *comm)
{
    return comm->remote_size + (comm->inter ? comm->size : 0);
}

static inline int comm_member(const Comm *comm, int index)
{
    return index < comm->remote_size ? comm_peer(comm, index)
                                     : rank_map_peer(comm_local_map(comm), index - comm->remote_size);
}

/* Tie this process to those of other jobs in the communicator, and undo that. Ties are counted. */
void fate_share(const Comm *comm);
void fate_part(const Comm *comm);
