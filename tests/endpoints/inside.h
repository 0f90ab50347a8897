/* What several of these tests read from the library's insides. */
#pragma once

#include "endpoints/endpoints.h"
#include "endpoints/protocol/mailbox.h"
#include "endpoints/transport/packet.h"
#include "src/comm/comm.h"
#include "tests/support/test.h"

static inline uint64_t counter_total(Counter counter)
{
    uint64_t total = 0;
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++)
        total += endpoint_counter(endpoint, counter);
    return total;
}

static inline uint64_t context_id_of(MPI_Comm handle)
{
    Comm *comm;
    CHECK_EQUAL(comm_check(handle, &comm), MPI_SUCCESS);
    return comm->contexts[PURPOSE_USER].id;
}

/* The endpoint that owns a key, as a member of the communicator's mailbox. Release its matcher's lock. */
static inline const Member *owner_lock(MPI_Comm comm, int source, int tag)
{
    const BinKey key = bin_key(context_id_of(comm), source, tag);
    Matcher *own = &matchers[endpoint_of_thread()];
    lock_acquire(&own->lock, LOCK_MATCHER);
    const Member *owner = mailbox_enter_to_look(own, key);
    CHECK(owner);
    return owner;
}

/* The endpoint that serves the channel from an endpoint of a peer. */
static inline unsigned server_of_channel(int peer, unsigned id)
{
    const Inlet *inlet = peer_inlets[peer];
    while (inlet && inlet->id != id)
        inlet = inlet->next;
    CHECK(inlet);
    return inlet_endpoint(inlet);
}
