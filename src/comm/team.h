/* The processes that make a communicator together, and the few ways in which they talk. The collectives of
 * src/coll/ cannot serve: a team may be a bare group, or both sides of an intercommunicator.
 *
 * Each operation sends at most one message from any process to any other, so operations that follow one
 * another may share a tag. Nothing here fails: it waits for memory. Call with no lock held. */
#pragma once

#include "src/comm/comm.h"

/* Each has its own space of tags. */
typedef enum { TEAM_WHOLE, TEAM_SUBGROUP, TEAM_LEADERS } TeamKind;

typedef struct {
    Context *context;
    TeamKind kind;
    int tag;
    const RankMap *maps[2]; /* the members are those of the first, and then those of the second, if any */
    int size, index;
} Team;

/* For processes with no communicator in common. */
extern Context team_open_context;

/* All processes of a communicator. Every call takes the communicator's next turn. */
Team team_of_comm(Comm *comm);
Team team_of_group(Context *context, TeamKind kind, int tag, const RankMap *map);

/* Whether one peer comes before another, in an order that all processes share. */
bool peer_precedes(int peer, int other);

/* Sends to one peer and receives from another; either may be -1. The peers need not be members. */
void team_exchange(const Team *team, int to, Buffer sent, int from, Buffer received);
void team_bcast(const Team *team, void *data, size_t size, int root);

/* Returns `size` bytes of each member, to be freed. */
void *team_allgather(const Team *team, const void *own, size_t size);

/* A poll of a team gives every member the bitwise OR of all votes. */
typedef struct {
    CommId id;
    uint64_t flags;
} Vote;

static inline void vote_add(Vote *vote, const Vote *other)
{
    vote->id.context |= other->id.context;
    vote->id.local_context |= other->id.local_context;
    vote->id.base |= other->id.base;
    vote->flags |= other->flags;
}

typedef struct {
    Team team;
    Vote vote, heard;
    int64_t distance;
    bool exchanging;
    Transfer send, receive;
} Ballot;

void ballot_start(Ballot *ballot, const Team *team, Vote vote);

/* Never waits. After HOOK_FINISHED, ballot->vote is the outcome. */
HookState ballot_advance(Ballot *ballot);

Vote team_vote(const Team *team, Vote vote);
