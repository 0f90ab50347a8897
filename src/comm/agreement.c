/* Agreements, in a number of rounds that is logarithmic in the number of participants. */
#include "src/comm/agreement.h"

void agreement_start(Agreement *agreement, const Participants *participants, Vote vote)
{
    agreement->participants = *participants;
    agreement->vote = vote;
    agreement->distance = 1;
    agreement->exchanging = false;
}

/* Dissemination. It may bring a vote twice, which does not change an OR. */
Advance agreement_advance(Agreement *agreement)
{
    const Participants *participants = &agreement->participants;
    Advance state = ADVANCE_IDLE;
    for (; agreement->distance < participants->size; agreement->distance *= 2) {
        if (!agreement->exchanging) {
            participants_start_receive(participants, &agreement->receive,
                                       participants_peer_at(participants, -agreement->distance),
                                       buffer_of_bytes(&agreement->heard, sizeof(Vote)));
            participants_start_send(participants, &agreement->send,
                                    participants_peer_at(participants, agreement->distance),
                                    buffer_of_bytes(&agreement->vote, sizeof(Vote)));
            agreement->exchanging = true;
            state = ADVANCE_MOVED;
        }
        if (!operation_done(&agreement->send.operation) || !operation_done(&agreement->receive.operation))
            return participants->parent ? ADVANCE_PARKED : state;
        vote_add(&agreement->vote, &agreement->heard);
        agreement->exchanging = false;
    }
    return ADVANCE_FINISHED;
}

Vote agreement_reach(const Participants *participants, Vote vote)
{
    Agreement agreement;
    agreement_start(&agreement, participants, vote);
    while (!participants_refusal(participants) && agreement_advance(&agreement) != ADVANCE_FINISHED) {
        participants_wait(participants, &agreement.send,
                          participants_peer_at(participants, agreement.distance));
        participants_wait(participants, &agreement.receive,
                          participants_peer_at(participants, -agreement.distance));
    }
    return agreement.vote;
}
