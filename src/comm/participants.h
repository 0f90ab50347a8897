/* The processes that make a communicator together, and the few ways in which they talk. The collectives of
 * src/coll/ cannot serve: they may be a bare group, or both sides of an intercommunicator.
 *
 * Each operation sends at most one message from any process to any other, so operations that follow one
 * another may share a tag. Nothing here fails, except by a refusal: it waits for memory. Call with no lock
 * held. */
#pragma once

#include "src/comm/comm.h"

/* Each has its own space of tags. */
typedef enum { PARTICIPANTS_WHOLE, PARTICIPANTS_SUBGROUP, PARTICIPANTS_LEADERS } ParticipantKind;

/* A blocking constructor. */
typedef struct {
    _Alignas(uint64_t) uint32_t number; /* the communicator's `creations`, with this one */
    uint32_t code;                      /* its `call_code`; 0 if there is no constructor */
} ConstructorCall;

typedef struct {
    Context *context;
    ParticipantKind kind;
    int tag;
    const RankMap *maps[2]; /* the members are those of the first, and then those of the second, if any */
    int size, index;
    Operation *parent; /* of the transfers that are started for them, or NULL */
    Comm *refuser;     /* the communicator, if a mismatch of calls on it ends their waits; or NULL */
    ConstructorCall call;
} Participants;

/* How a blocking constructor finds that others are in another call. They are set at start-up. */
typedef struct {
    void (*enter)(const Participants *participants);
    /* Until the operation is done, or there is a refusal, for which it returns false. */
    bool (*wait)(const Participants *participants, const Operation *operation, int peer);
    int (*refusal)(const Participants *participants);
} ConstructorHooks;

extern ConstructorHooks constructor_hooks;

/* For processes with no communicator in common. */
extern Context groups_context;

/* All processes of a communicator. Every call takes the communicator's next turn. The second is for what
 * the caller does not wait for. */
Participants participants_of_comm(Comm *comm);
Participants participants_of_comm_nonblocking(Comm *comm);
Participants participants_of_group(Context *context, ParticipantKind kind, int tag, const RankMap *map);

/* Whether one peer comes before another, in an order that all processes share. */
bool peer_precedes(int peer, int other);

/* The peer that is `distance` places from this process, going round. */
int participants_peer_at(const Participants *participants, int64_t distance);

void participants_start_send(const Participants *participants, Transfer *transfer, int to, Buffer buffer);
void participants_start_receive(const Participants *participants, Transfer *transfer, int from,
                                Buffer buffer);

/* The error that ends a blocking constructor because some of its processes are in another call, or
 * MPI_SUCCESS. From then on nothing is exchanged, and an allgather gives every member the caller's own
 * bytes. */
int participants_refusal(const Participants *participants);

/* Waits for a transfer with that peer to end. A refusal cancels it. */
void participants_wait(const Participants *participants, Transfer *transfer, int peer);

/* Sends to one peer and receives from another; either may be -1. The peers need not be members. */
void participants_exchange(const Participants *participants, int to, Buffer sent, int from, Buffer received);
void participants_bcast(const Participants *participants, void *data, size_t size, int root);

/* Returns `size` bytes of each member, to be freed. */
void *participants_allgather(const Participants *participants, const void *own, size_t size);
