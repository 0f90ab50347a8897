/* The insides of the network layer.
 *
 * A port is an endpoint's connection to the network. Two kinds of thread enter it. Senders hold a channel's
 * lock, perhaps inside a handler, so they may post and read completions but never handle them. The holder of
 * the endpoint's lock handles them, with the port's lock released. No thread holds two ports' locks. */
#pragma once

#include "endpoints/base/map.h"
#include "endpoints/net/frame.h"

typedef struct {
    Operation *first, *last;
} Queue;

static inline void queue_push(Queue *queue, Operation *operation)
{
    operation->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = operation;
    queue->last = operation;
}

static inline Operation *queue_pop(Queue *queue)
{
    Operation *operation = queue->first;
    if (operation)
        queue->first = operation->next;
    return operation;
}

/* A process that this one has exchanged frames with. It stays until net_stop. */
typedef struct Contact {
    /* Fixed. */
    int number;
    Card card;
    struct Contact *next;

    const Address *_Atomic addresses[ENDPOINTS_MAX]; /* of its ports, as they become known */
    _Atomic EndpointSet asked;                       /* the ports that it has been asked for */
    _Atomic bool heard;                              /* since the last round of the watch */
    _Atomic bool departed;                           /* it has said goodbye */
    _Atomic bool excused;                            /* see net_excuse_peer */
    _Atomic bool released;                           /* it has excused this process */
    _Atomic bool lost_data;                          /* a failure that no goodbye excuses */
    char *_Atomic failure;                           /* the first that the network reported */

    /* The helper thread's. */
    unsigned silent_rounds;
    uint64_t failed_at;
} Contact;

/* The way from a port to a port of a contact. */
typedef struct Route {
    /* Fixed. */
    Contact *contact; /* NULL in the route that holds a port's receives */
    unsigned remote;
    Operation witness;

    /* Guarded by the port's lock. */
    Destination destination;
    bool connected;
    bool proven; /* see greeting.c */
    uint64_t greeting_due;
    uint64_t keep_alive_due; /* see rma.c */
    uint32_t sequence;
    unsigned in_flight;
    unsigned stuck_rounds; /* of the watch, since an operation last left the backlog */
    uint64_t posts;        /* for net_refuse_every */
    Queue backlog;
    size_t held_bytes;          /* of frames, in the backlog or in flight */
    struct Route *next_waiting; /* of those with a backlog */
} Route;

/* A transfer that is cut into operations. It is one allocation with them. */
typedef struct Task {
    NetDone *done;
    void *argument;
    Contact *contact;
    struct Ledger *ledger; /* of a one-sided task; else NULL */
    size_t remaining;
    Operation pieces[];
} Task;

/* A frame's memory. The frame itself is at `operation.data`. */
typedef struct {
    Operation operation;
    uint64_t bytes[];
} Frame;

typedef struct {
    Operation *first;
    unsigned count;
} FramePool;

/* A port's one-sided pieces. Each target's are in a Ledger (rma.c). */
typedef struct {
    unsigned ledgers;
    uint64_t in_flight;
    struct Ledger *counting; /* the one that has counted pieces in flight, if any has */
    uint64_t counted_released, counted_finished;
    Queue behind_counted;
    NetRmaCounts counts;
} OneSided;

typedef struct Port {
    OWN_LINE Lock lock;

    /* Fixed once it is open. */
    unsigned index;
    Wire *wire;
    CqRing *ring; /* filled under the port's lock, emptied under the endpoint's */
    Frame **buffers;
    Address address;

    /* Guarded by the port's lock. */
    Map routes;
    Route arrivals;
    Route *waiting;
    FramePool pools[2];
    size_t unsent; /* operations other than receives that have not completed */
    bool ring_filled;
    OneSided one_sided;
    _Atomic uint64_t buffered;

    struct NetChannel *_Atomic batching; /* a stack of the channels that may hold a frame back */

    /* Guarded by the endpoint's lock. */
    Map sources;
    size_t bulk_receives; /* pieces */
} Port;

/* Fixed between net_start and net_stop, but for the name, which net_join sets. */
typedef struct {
    const Transport *transport; /* NULL unless started */
    Abilities abilities;
    Card card;
    ProcessName name;
    _Atomic bool joined;
} Network;

extern Network network;
extern Port ports[ENDPOINTS_MAX];

static inline uint64_t port_pair_key(int peer, unsigned remote)
{
    return (uint64_t)peer * ENDPOINTS_MAX + remote;
}

/* port.c */
Result port_open(unsigned index);
Port *port_get(unsigned index); /* opens it, or ends the job */
void port_close(Port *port);
Route *port_route(Port *port, Contact *contact, unsigned remote); /* takes port 0's lock too */
Route *port_route_locked(Port *port, Contact *contact, unsigned remote);
void port_submit_locked(Port *port, Operation *operation); /* on its route, now or later */
Frame *port_frame_locked(Port *port, size_t size);         /* NULL without memory */
void port_send_frame_locked(Port *port, Route *route, Frame *frame, FrameKind kind);
bool port_try_greeting_locked(Port *port, Route *route, Frame *frame); /* now or never */
bool port_make_room_locked(Port *port);

/* greeting.c */
void greeting_send_locked(Port *port, Route *route, bool lose_first); /* if one is due; tests lose some */
void greeting_receive(Port *port, Contact *contact, unsigned remote, bool answer);

/* send.c */
extern THREAD_LOCAL const Port *port_answering; /* what this thread sends there waits for its batches_flush */
bool batches_flush(Port *port);
void channels_free(void);

/* receive.c */
bool frame_receive_locked(Port *port, Endpoint *endpoint, const void *bytes, size_t size);
void sources_free(Port *port);

/* task.c */
Task *task_create(Contact *contact, Operation whole, size_t piece_bytes, size_t extra);
void task_finish_piece_locked(Port *port, Endpoint *endpoint, Operation *piece, int error);
void task_drop_piece_locked(Operation *piece);

/* rma.c */
void one_sided_finished_locked(Port *port, struct Ledger *ledger, uint64_t pieces);
bool one_sided_count_locked(Port *port);
bool task_is_probe(const Task *task);

/* contact.c */
Contact *contact_find(int number);
Contact *contact_of_peer(Peer *peer);
Contact *contact_of_self(void);
void contact_ask_for_port(Contact *contact, unsigned remote);
Frame *control_frame_locked(Port *port, ControlKind kind, unsigned about); /* NULL without memory */
void control_send_locked(Port *port, Route *route, ControlKind kind, unsigned about);
bool contact_receive_control(Port *port, int number, const Control *control);
void contact_fail(Contact *contact, const char *cause, bool lost_data);
void contact_recall(Contact *contact);
bool contacts_have_released(void);
void contacts_say_goodbye(void);
void contacts_free(void);

/* For each frame of packets to or from it. */
static inline void contact_need(Contact *contact)
{
    if (UNLIKELY(atomic_load_explicit(&contact->excused, memory_order_relaxed)))
        contact_recall(contact);
}

/* Whether what is meant for it can be dropped. */
static inline bool contact_is_gone(const Contact *contact)
{
    return atomic_load_explicit(&contact->departed, memory_order_relaxed) ||
           (atomic_load_explicit(&contact->excused, memory_order_relaxed) && atomic_load(&contact->failure));
}

static inline void contact_hear(Contact *contact)
{
    if (!atomic_load_explicit(&contact->heard, memory_order_relaxed))
        atomic_store_explicit(&contact->heard, true, memory_order_relaxed);
}
