/* The transport between nodes. An endpoint reaches the network through a worker, which has network contexts,
 * a completion queue and locks of its own, and opens on first use. Endpoints share workers past
 * STRAND_NET_CONTEXTS, and where the network refuses another. Faults that no operation can return end the job
 * with result_fatal, naming the peer. */
#pragma once

#include "endpoints/transport/packet.h"

enum { NET_CARD_MAX = 4200, WORKERS_MAX = 64 };

typedef uint64_t WorkerSet; /* bit i stands for worker i */

extern const Transport net_transport;

extern _Atomic WorkerSet net_open_workers;
extern unsigned net_worker_limit;
extern _Atomic uint8_t net_endpoint_workers[ENDPOINTS_MAX];

/* An open worker i belongs to endpoint i, and polling any endpoint that shares it serves it. The answer
 * changes only from a worker that would not open to one that is open. */
static inline unsigned net_worker_of(unsigned endpoint)
{
    return atomic_load_explicit(&net_endpoint_workers[endpoint], memory_order_relaxed);
}

/* Loads a driver's library and opens worker 0, on the best provider where that works. Does nothing the second
 * time. */
struct Driver;
Result net_start(const struct Driver *driver, bool loopback_only);

/* Called once this process has its name: from now on packets may be delivered. */
void net_join(void);
void net_stop(void);

/* Makes this process and a peer on the network watch each other, as their first message would. */
void net_watch_peer(Peer *peer);

/* An excused peer may leave without its goodbye getting here. A stranger is excused while it is not tied. */
void net_excuse_peer(int number);
void net_recall_peer(int number);

/* After a barrier of the job: each of its ranks is excused until a packet next passes either way. With
 * `all_read` no receipt is needed for what has been sent to them. */
void net_excuse_job(bool all_read);

/* While this process rests it needs no peer, and so takes neither silence nor a failure for a loss. */
void net_rest(bool resting);

/* Whether everything that was committed has left this process. Turning true wakes no sleeper. */
bool net_drained(void);

/* For tests: refuses every Nth work request of each connection, as FI_EAGAIN would. 0 and 1 refuse none. */
void net_refuse_every(uint64_t period);
