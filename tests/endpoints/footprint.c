/* Resources follow threads, not tags or communicators. One thread has one endpoint, one channel to each peer
 * and one from it, and on a network one worker with one connection to each peer. */
#include "endpoints/transport/net/worker.h"
#include "tests/endpoints/inside.h"

enum { COMMS = 5, TAGS = 1000, TAG_STRIDE = 7, LARGE = 100000, LARGE_EVERY = 100 };

static void exchange_with_all(MPI_Comm comm)
{
    static char out[LARGE], in[TAGS / LARGE_EVERY][LARGE];
    static MPI_Request requests[TAGS][2];
    for (int distance = 1; distance < world_size; distance++) {
        const int to = (world_rank + distance) % world_size;
        const int from = (world_rank + world_size - distance) % world_size;
        for (int i = 0; i < TAGS; i++) {
            const int size = i % LARGE_EVERY ? 0 : LARGE;
            MPI_Irecv(in[i / LARGE_EVERY], size, MPI_BYTE, from, i * TAG_STRIDE, comm, &requests[i][0]);
            MPI_Isend(out, size, MPI_BYTE, to, i * TAG_STRIDE, comm, &requests[i][1]);
        }
        MPI_Waitall(2 * TAGS, &requests[0][0], MPI_STATUSES_IGNORE);
    }
    MPI_Barrier(comm);
}

static void check_one_channel_each_way(int rank)
{
    unsigned channels = 0, inlets = 0;
    for (const Channel *channel = peer_get(rank)->all_channels; channel; channel = channel->next)
        channels++;
    for (const Inlet *inlet = peer_inlets[rank]; inlet; inlet = inlet->next)
        inlets++;
    CHECK_EQUAL(channels, 1);
    CHECK_EQUAL(inlets, 1);
}

static void check_one_worker(unsigned remote_peers)
{
    CHECK_EQUAL(net_open_workers, remote_peers ? 1 : 0);
    unsigned connections = 0;
    lock_acquire(&workers[0].lock, LOCK_WORKER);
    for (uint32_t i = 0; i < workers[0].connections.capacity; i++) {
        const Connection *connection = workers[0].connections.slots[i].value;
        connections += connection && connection->contact->number != world_rank;
    }
    lock_release(&workers[0].lock);
    CHECK_EQUAL(connections, remote_peers);
}

int main(void)
{
    MPI_Comm comms[COMMS];
    test_start(MPI_THREAD_MULTIPLE);
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int i = 0; i < COMMS; i++)
        exchange_with_all(comms[i]);

    CHECK_EQUAL(endpoint_count, 1);
    unsigned remote_peers = 0;
    for (int rank = 0; rank < world_size; rank++) {
        if (rank != world_rank)
            check_one_channel_each_way(rank);
        remote_peers += !peer_get(rank)->local;
    }
    check_one_worker(remote_peers);
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_free(&comms[i]);
    return test_finish();
}
