/* The processes that this one talks to. A peer's number is its rank for the processes of this job; those
 * of other jobs follow, in the order that this process met them. Peers are made on first use and stay. */
#pragma once

#include "endpoints/endpoints.h"
#include "locks/lock.h"

enum { PEERS_FOREIGN_MAX = 1 << 20, PEER_DESCRIPTION_MAX = CARD_MAX + 32 };

/* The same in every process. */
typedef struct {
    uint64_t job;
    int rank;
} ProcessName;

typedef struct Channel Channel;

typedef struct Peer {
    /* Fixed once the peer is reached. */
    uint64_t endpoint_magic; /* for remainders by endpoint_count */
    unsigned endpoint_count;
    bool local; /* reached through shared memory, as this process itself always is */
    int number;
    ProcessName name;
    struct ShmPeer *shm;
    char *card;
    const char *net_card; /* the part of the card that net_card() wrote there, or "" */

    void *_Atomic net; /* the network layer's */
    Lock lock;         /* for reaching it and opening channels */
    Channel *_Atomic channels[ENDPOINTS_MAX];
} Peer;

extern Peer *_Atomic *peers_reached;
extern int peer_self; /* this process's number, which is its rank in the job */

Peer *peer_reach(int number);

/* The peer, with its card read and its memory mapped. Ends the job if it cannot be reached. */
static ALWAYS_INLINE Peer *peer_get(int number)
{
    Peer *peer = atomic_load_explicit(&peers_reached[number], memory_order_acquire);
    return LIKELY(peer) ? peer : peer_reach(number);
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

/* Parts of endpoints_start and endpoints_join. */
Result peers_start(void);
void peers_join(uint64_t job);
