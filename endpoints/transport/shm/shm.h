/* The transport between the processes of a node, and from a process to itself. */
#pragma once

#include "endpoints/transport/transport.h"

extern const Transport shm_transport;

Result shm_start(void);

/* Before the card is given out, and after the threads that a process needs more have started. */
void shm_join(void);

/* Before the card goes to another job. */
Result shm_expect_strangers(void);

/* Processes of different jobs share memory if this is equal: they have the same host, user and process ids.
 */
uint64_t shm_host(void);

/* Tells the peers that this process sends and reads nothing more. */
void shm_stop(void);

/* Tells the peers whether this process rests. One that does reads nothing, and needs nothing that it has been
 * sent. */
void shm_rest(bool resting);

/* For a process that rests. Until it stops resting or ends, a peer that has to ask at its door waits. */
void shm_end_thread(void);

/* While this is set, what an ended process has left unread is dropped, and no reason to end the job. */
void shm_let_peers_leave(bool may_leave);

/* How often a ring has gone to an endpoint. A move is counted before the lock of the old inbox is released.
 */
uint32_t shm_ring_moves(void);
