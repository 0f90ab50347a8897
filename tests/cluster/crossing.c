/* The helper threads of two ranks each make a first send to a worker of the other that no thread is polling.
 * On PSM such a send waits for its target, and gives up after ten seconds. */
#include "endpoints/transport/net/worker.h"
#include "tests/support/test.h"

enum { PAUSE_MICROSECONDS = 50000 };

static Contact *other;
static _Atomic bool sent;

/* The pause lets the other helper thread get here too. */
static PacketOutcome send_to_idle_worker(UNUSED Inlet *inlet, UNUSED const void *body, UNUSED size_t size)
{
    usleep(PAUSE_MICROSECONDS);
    Connection *connection = worker_connection(&workers[0], other, 1);
    lock_acquire(&workers[0].lock, LOCK_WORKER);
    control_send_locked(&workers[0], connection, CONTROL_WELCOME, 0);
    lock_release(&workers[0].lock);
    sent = true;
    return PACKET_HANDLED;
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    other = contact_of_peer(peer_get(1 - world_rank));
    packet_register(PACKET_FIRST_NET, send_to_idle_worker);
    contact_ask_for_worker(other, 1);
    while (!other->addresses[1])
        usleep(1000);
    MPI_Barrier(MPI_COMM_WORLD);
    usleep(PAUSE_MICROSECONDS); /* so that the other rank has left MPI */
    packet_send_or_wait(channel_of_or_wait(other->number, 0), PACKET_FIRST_NET, &(uint64_t){0},
                        sizeof(uint64_t), NULL, 0, 0, PACKET_NOW);
    while (!sent)
        usleep(1000);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(!other->failure);
    return test_finish();
}
