/* Proves a connection before anything that matters is trusted to it.
 *
 * When two workers connect to each other at the same time, libfabric's TCP provider sometimes keeps the
 * socket that the other side has just closed, and what is sent first is lost. That cannot happen once a
 * frame has arrived. So a connection holds its work requests, and sends greetings until one comes or is
 * answered. */
#include "endpoints/base/clock.h"
#include "endpoints/transport/net/worker.h"

enum { REPEAT_NANOSECONDS = 20000000 };

void greeting_send_locked(Worker *worker, Connection *connection, bool lose_first)
{
    const uint64_t now = clock_nanoseconds();
    if (now < connection->greeting_due)
        return;
    const bool lost = lose_first && !connection->greeting_due;
    Frame *frame = lost ? NULL : control_frame_locked(worker, CONTROL_GREETING, worker->index);
    if (lost || (frame && worker_try_greeting_locked(worker, connection, frame)))
        connection->greeting_due = now + REPEAT_NANOSECONDS;
}

void greeting_receive(Worker *worker, Contact *contact, unsigned remote, bool answer)
{
    lock_acquire(&worker->lock, LOCK_WORKER);
    Connection *connection = worker_connection_locked(worker, contact, remote);
    connection->proven = true;
    if (answer)
        control_send_locked(worker, connection, CONTROL_WELCOME, worker->index);
    lock_release(&worker->lock);
}
