/* The insides of the network layer.
 *
 * A worker is the access to the network of one endpoint, or of several that share it. Two kinds of thread
 * enter it. Senders hold a channel's lock, perhaps inside a handler, so they may post and read completions
 * but never handle them. The holder of the poll lock handles them, with the worker's own lock released. No
 * thread holds two workers' own locks. */
#pragma once

#include "endpoints/base/map.h"
#include "endpoints/transport/net/frame.h"

typedef struct {
    WorkRequest *first, *last;
} Queue;

static inline void queue_push(Queue *queue, WorkRequest *work)
{
    work->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = work;
    queue->last = work;
}

static inline WorkRequest *queue_pop(Queue *queue)
{
    WorkRequest *work = queue->first;
    if (work)
        queue->first = work->next;
    return work;
}

/* A process that this one has exchanged frames with. It stays until net_stop, or until its peer is
 * forgotten. */
typedef struct Contact {
    /* Fixed. */
    int number;
    Card card;

    struct Contact *next, *previous; /* see contact.c */

    const Address *_Atomic addresses[WORKERS_MAX]; /* of its workers, as they become known */
    _Atomic WorkerSet asked;                       /* the workers that it has been asked for */
    _Atomic bool heard;                            /* since the last round of the watch */
    _Atomic bool departed;                         /* it has said goodbye */
    _Atomic bool excused;                          /* see net_excuse_peer */
    _Atomic bool left;               /* it needs nothing more of this process, until a packet next passes */
    _Atomic uint32_t read, receipts; /* the count in its last receipt, and how many have come */
    _Atomic bool lost_data;          /* a failure that no goodbye excuses */
    char *_Atomic failure;           /* the first that the network reported */

    _Atomic uint64_t looked_at; /* these two are contact_has_ended's */
    _Atomic unsigned looks;

    /* The helper thread's. */
    unsigned silent_rounds;
    uint64_t failed_at;
} Contact;

/* The way from a worker to a worker of a contact. */
typedef struct Connection {
    /* Fixed. */
    Contact *contact; /* NULL in the connection that holds a worker's receives */
    unsigned remote;
    WorkRequest witness;

    /* Guarded by the worker's lock. */
    Destination destination;
    bool connected;
    bool proven; /* see greeting.c */
    uint64_t greeting_due;
    uint64_t keep_alive_due; /* see rma.c */
    uint64_t frames;         /* of packets, that it has been given */
    unsigned in_flight;
    unsigned stuck_rounds; /* of the watch, since a work request last left the backlog */
    uint64_t posts;        /* for net_refuse_every */
    Queue backlog;
    size_t held_bytes;               /* of frames, in the backlog or in flight */
    struct Connection *next_waiting; /* of those with a backlog */
} Connection;

/* A transfer that is cut into work requests. It is one allocation with them. */
typedef struct Task {
    Operation *operation; /* to end with the last piece, or NULL */
    Result result;
    bool may_fail;   /* its caller has another way, so a failure is not the contact's */
    void *old_value; /* where an atomic operation's goes, or NULL */
    Contact *contact;
    struct Ledger *ledger; /* of a one-sided task; else NULL */
    size_t remaining;
    WorkRequest pieces[];
} Task;

/* A frame's memory. The frame itself is at `work.data`. */
typedef struct {
    WorkRequest work;
    uint64_t bytes[];
} Frame;

typedef struct {
    WorkRequest *first;
    unsigned count;
} FramePool;

/* A worker's one-sided pieces. Each target's are in a Ledger (rma.c). */
typedef struct {
    unsigned ledgers;
    uint64_t in_flight;
    uint64_t reads;          /* pieces of large messages, which have no ledger */
    struct Ledger *counting; /* the one that has counted pieces in flight, if any has */
    uint64_t counted_released, counted_finished;
    Queue behind_counted;
    NetRmaCounts counts;
} OneSided;

typedef struct Worker {
    OWN_LINE_PAIR Lock lock;

    /* Fixed once it is open. */
    unsigned index;
    ContextSet *contexts;
    CqRing *ring;          /* filled under the worker's lock, emptied under the poll lock */
    WorkRequest buffers;   /* never posted: the memory and the registration of all the next */
    WorkRequest *receives; /* of frames */
    Address *address;

    /* Guarded by the worker's lock. */
    Map connections;
    Connection arrivals;
    Connection *waiting;
    FramePool pools[2];
    bool pools_used;    /* since the last tidying */
    size_t freed_bytes; /* of frames, less those that were made since */
    size_t unsent;      /* work requests other than receives that have not completed */
    bool ring_filled;
    OneSided one_sided;
    size_t bulk_receives; /* pieces */

    /* A stack of the channels that may hold a frame back. The helper thread reads it at each tick. */
    OWN_LINE struct NetChannel *_Atomic batching;

    /* Guarded by the poll lock. */
    OWN_LINE Lock poll_lock;
    Map inlets;                       /* that have brought frames here */
    struct NetInlet *_Atomic put_off; /* those whose next packet has to be delivered again */
} Worker;

/* Fixed between net_start and net_stop, but for the name, which net_join sets. */
typedef struct {
    const Driver *driver; /* NULL unless started */
    Abilities abilities;
    Card card;
    ProcessName name;
    char passed_over[256]; /* why a better provider is not in use, or empty */
    _Atomic bool joined;
} Network;

extern Network network;
extern Worker workers[WORKERS_MAX];

static inline uint64_t worker_pair_key(int peer, unsigned remote)
{
    return (uint64_t)peer * WORKERS_MAX + remote;
}

/* worker_life.c */
Result worker_open(unsigned index);
Worker *worker_get(unsigned endpoint); /* opens the endpoint's, or has it share one */
void worker_close(Worker *worker);

/* worker.c */
Connection *worker_connection(Worker *worker, Contact *contact,
                              unsigned remote); /* takes worker 0's lock too */
Connection *worker_connection_locked(Worker *worker, Contact *contact, unsigned remote);
void worker_submit_locked(Worker *worker, WorkRequest *work); /* on its connection, now or later */
/* `header` gives the kind, and for packets the channel and the sequence number. */
void worker_send_frame_locked(Worker *worker, Connection *connection, Frame *frame, FrameHeader header);
bool worker_try_greeting_locked(Worker *worker, Connection *connection, Frame *frame); /* now or never */
bool worker_buffer_completions_locked(Worker *worker);
bool worker_make_room_locked(Worker *worker);
unsigned net_poll(unsigned endpoint);

/* standby.c */
Result standby_start(void);
void standby_stop(void);

/* frame_pool.c */
void *frame_memory(size_t size);                         /* NULL without memory */
Frame *worker_frame_locked(Worker *worker, size_t size); /* likewise */
void frame_give_back_locked(Worker *worker, WorkRequest *frame);
void frame_destroy(WorkRequest *frame);
void frame_pools_empty(Worker *worker);
bool frame_pools_tidy(void);

/* greeting.c */
void greeting_send_locked(Worker *worker, Connection *connection,
                          bool lose_first); /* if one is due; tests lose some */
void greeting_receive(Worker *worker, Contact *contact, unsigned remote, bool answer);

/* send.c */
extern THREAD_LOCAL const Worker
    *worker_answering; /* what this thread sends there waits for its batches_flush */
Channel *net_open_channel(Peer *peer, unsigned id, unsigned endpoint);
void *net_reserve_locked(Channel *channel, unsigned type, size_t size, unsigned flags);
void net_commit_locked(Channel *channel, unsigned flags);
bool channel_redirect(int number, unsigned id, unsigned remote); /* false if there is no such channel */
bool batches_flush(Worker *worker);
bool channels_are_idle(const Peer *peer); /* no worker has one on its stack */

/* receive.c */
void frame_receive_locked(Worker *worker, const void *bytes, size_t size);
unsigned inlets_resume_locked(Worker *worker); /* returns PollOutcome bits */
/* The workers' poll locks are held. False if one of the peer's inlets still has something to deliver. */
bool inlets_forget_locked(int peer, WorkerSet open);
void inlets_free(void);

/* task.c */
Task *task_create(Contact *contact, WorkRequest whole, size_t piece_bytes, size_t extra);
void task_finish_piece_locked(Worker *worker, WorkRequest *piece, int error);
void task_drop_piece_locked(WorkRequest *piece);
bool task_register_locked(Worker *worker, Task *task); /* frees it if that is refused */

/* bulk.c */
bool net_bulk_receive(Operation *operation, uint32_t tag, uint32_t *place);
bool net_bulk_send(Operation *operation, uint32_t tag, uint32_t place);
Result net_register_source(const Operation *operation, RemoteBuffer *source, void **registration);
void net_deregister_source(void *registration, uint32_t place);
bool net_read(Operation *operation, const RemoteBuffer *source);

/* rma.c */
void regions_deregister_all(void); /* of windows that were never freed, before their worker closes */
void one_sided_finished_locked(Worker *worker, struct Ledger *ledger, uint64_t pieces);
bool one_sided_count_locked(Worker *worker);
void one_sided_read_locked(Worker *worker, WorkRequest *piece);

/* contact.c */
Contact *contact_find(int number);
Contact *contact_of_peer(Peer *peer);
Contact *contact_from_card(const Peer *peer); /* also for a peer whose packets take shared memory */
Contact *contact_of_self(void);
void contact_ask_for_worker(Contact *contact, unsigned remote);
void contact_redirect(Contact *contact, unsigned channel, const Worker *to);
Frame *control_frame_locked(Worker *worker, ControlKind kind, unsigned about); /* NULL without memory */
void control_send_locked(Worker *worker, Connection *connection, ControlKind kind, unsigned about);
void contact_send_control(Contact *contact, ControlKind kind, unsigned about); /* between the workers 0 */
bool contact_receive_control(Worker *worker, int number, const Control *control, size_t size);
void contact_recall(Contact *contact);
COLD _Noreturn void contact_give_up(int number, const char *why, const char *detail);
extern Lock contacts_walk_lock;
extern Contact *_Atomic all_contacts;
void contact_forget_locked(int number);
void contacts_say_goodbye(void);
void contacts_free(void);

/* liveness.c */
void contact_fail(Contact *contact, const char *cause, bool lost_data);
void liveness_fail_unnamed(const char *cause); /* a frame was lost, and the network does not say to whom */
void liveness_review(void);                    /* a failure may no longer be excused */
bool contact_has_ended(Contact *contact);      /* for one that is excused, it also tries to find out */
void liveness_stop(void);

/* departure.c */
void departure_receive(Contact *contact, const Control *control);
bool net_test_receipt(Receipt *receipt);
bool net_has_ended(Peer *peer);
bool net_forget(Peer *peer);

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

/* PSM ends a process that sends to one that has exited, so there an excused contact is left alone. */
static inline bool contact_is_off_limits(const Contact *contact)
{
    return network.abilities.posts_block && atomic_load(&contact->excused);
}

static inline void contact_hear(Contact *contact)
{
    if (!atomic_load_explicit(&contact->heard, memory_order_relaxed))
        atomic_store_explicit(&contact->heard, true, memory_order_relaxed);
}
