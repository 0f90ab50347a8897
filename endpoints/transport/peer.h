/* The processes that this one talks to. A peer's number is its rank for the processes of this job; those
 * of other jobs follow, in the order that this process met them. Peers are made on first use. Those of this
 * job stay; stranger.h has the lives of the others. */
#pragma once

#include "endpoints/base/config.h"
#include "endpoints/progress/doorbell.h"
#include "locks/lock.h"

enum { PEERS_FOREIGN_MAX = 1 << 20, PEER_DESCRIPTION_MAX = CARD_MAX + 32 };

/* The same in every process. */
typedef struct {
    uint64_t job;
    int rank;
} ProcessName;

typedef struct Peer {
    /* Fixed once the peer is reached. */
    const struct Transport *transport;
    bool local;          /* reached through shared memory, as this process itself always is */
    bool asymmetric;     /* heavy fences work in both processes */
    Doorbell *doorbells; /* of a local peer of this job */
    int number;
    ProcessName name;
    char *card;

    void *_Atomic state; /* the transport's */
    Lock lock;           /* for opening channels */
    EndpointTable channels, answers;
    struct Channel *_Atomic all_channels; /* linked by `next` */
} Peer;

extern Peer *_Atomic *peers_reached;
extern int peer_self; /* this process's number, which is its rank in the job */

/* By a peer's number, whether or not it has been reached: the inlets of its channels, linked by `next`. */
extern struct Inlet *_Atomic *peer_inlets;

COLD Peer *peer_reach(int number);
COLD _Noreturn void peer_give_up(void);

/* The peer, with its card read and its memory mapped. NULL after result_fail. */
static ALWAYS_INLINE Peer *peer_find(int number)
{
    Peer *peer = atomic_load_explicit(&peers_reached[number], memory_order_acquire);
    return LIKELY(peer) ? peer : peer_reach(number);
}

/* The same for those with nobody to report to. Ends the job if the peer cannot be reached. */
static ALWAYS_INLINE Peer *peer_get(int number)
{
    Peer *peer = peer_find(number);
    if (UNLIKELY(!peer))
        peer_give_up();
    return peer;
}

/* progress_wake in a local peer of this job. */
static ALWAYS_INLINE void peer_wake(const Peer *peer, Topic topic)
{
    park_light_fence(peer->asymmetric);
    if (UNLIKELY(doorbell_is_armed(&peer->doorbells[topic])))
        doorbell_ring(peer->doorbells, topic);
}

ProcessName peer_name(int number);

/* The number for a name, given out if the name is new; -1 if no process can have that name. Packets from
 * the peer can be received from then on, but sending to one of another job needs peer_import. */
int peer_number(ProcessName name);

/* A name and a card as text, which peer_import in any other process turns into a number. */
Result peer_describe(int number, char description[PEER_DESCRIPTION_MAX]);
Result peer_import(const char *description, int *number);

/* Whether peer_get can succeed: false for a process of another job that has not been imported. */
bool peer_has_card(int number);

/* What another process needs to reach this one: printable, with no space, '=' or ';'. It holds secrets. */
void peer_own_card(char card[CARD_MAX]);

/* Address space only: a page takes memory once a peer on it is used. NULL on failure. */
void *peer_sparse_table(size_t size);

/* Parts of endpoints_start and endpoints_join. A peer is reached by the first transport that can. */
enum { TRANSPORTS = 2 };
Result peers_start(const struct Transport *const transports[TRANSPORTS]);
void peers_join(uint64_t job);
