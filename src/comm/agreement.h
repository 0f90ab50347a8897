/* An agreement gives every participant the bitwise OR of all their votes. */
#pragma once

#include "src/comm/participants.h"

/* What a process contributes, and the outcome. */
typedef struct {
    CommId id;
    uint64_t flags;
} Vote;

static inline void vote_add(Vote *vote, const Vote *other)
{
    vote->id.context |= other->id.context;
    vote->id.local_context |= other->id.local_context;
    vote->flags |= other->flags;
}

typedef struct {
    Participants participants;
    Vote vote, heard;
    int64_t distance;
    bool exchanging;
    Transfer send, receive;
} Agreement;

void agreement_start(Agreement *agreement, const Participants *participants, Vote vote);

/* Never waits. After ADVANCE_FINISHED, agreement->vote is the outcome. If the participants have a parent,
 * this serves as that operation's continuation, and parks it between rounds. */
Advance agreement_advance(Agreement *agreement);

Vote agreement_reach(const Participants *participants, Vote vote);
