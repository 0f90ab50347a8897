/* Proves a connection before anything that matters is trusted to it.
 *
 * When two endpoints connect to each other at the same time, libfabric's TCP provider sometimes keeps the
 * connection that the other side has just closed, and what is sent first is lost. That cannot happen once a
 * frame has arrived. So a route holds its operations, and sends greetings until one comes or is answered. */
#include "endpoints/base/clock.h"
#include "endpoints/net/port.h"

enum { REPEAT_NANOSECONDS = 20000000 };

void greeting_send_locked(Port *port, Route *route, bool lose_first)
{
    const uint64_t now = clock_nanoseconds();
    if (now < route->greeting_due)
        return;
    const bool lost = lose_first && !route->greeting_due;
    Frame *frame = lost ? NULL : control_frame_locked(port, CONTROL_GREETING, port->index);
    if (lost || (frame && port_try_greeting_locked(port, route, frame)))
        route->greeting_due = now + REPEAT_NANOSECONDS;
}

void greeting_receive(Port *port, Contact *contact, unsigned remote, bool answer)
{
    lock_acquire(&port->lock, LOCK_PORT);
    Route *route = port_route_locked(port, contact, remote);
    route->proven = true;
    if (answer)
        control_send_locked(port, route, CONTROL_WELCOME, port->index);
    lock_release(&port->lock);
}
