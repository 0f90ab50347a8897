/* Messages within a team. All three operations take a number of rounds that is logarithmic in its size. */
#include "src/comm/team.h"

#include "endpoints/base/memory.h"

#include <limits.h>

Context team_open_context;

bool peer_precedes(int peer, int other)
{
    const ProcessName a = peer_name(peer), b = peer_name(other);
    return a.job != b.job ? a.job < b.job : a.rank < b.rank;
}

Team team_of_group(Context *context, TeamKind kind, int tag, const RankMap *map)
{
    return (Team){context, kind, tag, {map, NULL}, map->size, rank_map_rank(map, peer_self)};
}

Team team_of_comm(Comm *comm)
{
    const int turn = (int)(atomic_fetch_add_explicit(&comm->creations, 1, memory_order_relaxed) & INT_MAX);
    const RankMap *local = comm_local_map(comm);
    Team team = team_of_group(&comm->lanes[LANE_SERVICE], TEAM_WHOLE, turn, local);
    if (comm->inter) {
        const bool second = peer_precedes(comm_peer(comm, 0), rank_map_peer(local, 0));
        team.maps[second] = local;
        team.maps[!second] = &comm->remote;
        team.size += comm->remote_size;
        team.index += second ? comm->remote_size : 0;
    }
    return team;
}

/* The peer that is `distance` places from this process, going round. */
static int peer_at(const Team *team, int64_t distance)
{
    const int index = (int)((team->index + distance + team->size) % team->size);
    const int first_size = team->maps[0]->size;
    return index < first_size ? rank_map_peer(team->maps[0], index)
                              : rank_map_peer(team->maps[1], index - first_size);
}

/* Stands for the process and not for its place, since overlapping teams may use one context and one tag. */
static int source_of(const Team *team, int peer)
{
    const ProcessName name = peer_name(peer);
    return (int)((name.job + (uint64_t)name.rank + ((uint64_t)team->kind << 29)) & INT_MAX);
}

static void start_send(const Team *team, Transfer *transfer, int to, Buffer buffer)
{
    const int source = source_of(team, peer_self);
    for (unsigned attempts = 0;
         transfer_send(transfer, team->context, to, source, team->tag, buffer, SEND_NOW);)
        memory_wait(&attempts);
}

static void start_receive(const Team *team, Transfer *transfer, int from, Buffer buffer)
{
    for (unsigned attempts = 0;
         transfer_receive(transfer, team->context, source_of(team, from), team->tag, buffer);)
        memory_wait(&attempts);
}

void team_exchange(const Team *team, int to, Buffer sent, int from, Buffer received)
{
    Transfer send, receive;
    if (from >= 0)
        start_receive(team, &receive, from, received);
    if (to >= 0) {
        start_send(team, &send, to, sent);
        completion_wait(&send.completion);
    }
    if (from >= 0)
        completion_wait(&receive.completion);
}

void team_bcast(const Team *team, void *data, size_t size, int root)
{
    const Buffer buffer = buffer_of_bytes(data, size);
    const int64_t place = ((int64_t)team->index - root + team->size) % team->size;
    for (int64_t informed = 1; informed < team->size; informed *= 2) {
        if (place < informed && place + informed < team->size)
            team_exchange(team, peer_at(team, informed), buffer, -1, buffer);
        else if (place >= informed && place < 2 * informed)
            team_exchange(team, -1, buffer, peer_at(team, -informed), buffer);
    }
}

/* Bruck's method: a member holds the blocks from its own on, and doubles them each round. Starting at its own
 * place in twice the room leaves only those that went past the end to be moved to the front. */
void *team_allgather(const Team *team, const void *own, size_t size)
{
    char *blocks = memory_alloc_or_wait(((size_t)team->size + team->index) * size);
    char *start = memcpy(blocks + team->index * size, own, size);
    for (int64_t held = 1; held < team->size; held *= 2) {
        const size_t bytes = size_min(held, team->size - held) * size;
        team_exchange(team, peer_at(team, -held), buffer_of_bytes(start, bytes), peer_at(team, held),
                      buffer_of_bytes(start + held * size, bytes));
    }
    memcpy(blocks, blocks + team->size * size, team->index * size);
    return blocks;
}

void ballot_start(Ballot *ballot, const Team *team, Vote vote)
{
    ballot->team = *team;
    ballot->vote = vote;
    ballot->distance = 1;
    ballot->exchanging = false;
}

/* Dissemination. It may bring a vote twice, which does not change an OR. */
HookState ballot_advance(Ballot *ballot)
{
    const Team *team = &ballot->team;
    HookState state = HOOK_IDLE;
    for (; ballot->distance < team->size; ballot->distance *= 2) {
        if (!ballot->exchanging) {
            start_receive(team, &ballot->receive, peer_at(team, -ballot->distance),
                          buffer_of_bytes(&ballot->heard, sizeof(Vote)));
            start_send(team, &ballot->send, peer_at(team, ballot->distance),
                       buffer_of_bytes(&ballot->vote, sizeof(Vote)));
            ballot->exchanging = true;
            state = HOOK_ADVANCED;
        }
        if (!completion_done(&ballot->send.completion) || !completion_done(&ballot->receive.completion))
            return state;
        vote_add(&ballot->vote, &ballot->heard);
        ballot->exchanging = false;
    }
    return HOOK_FINISHED;
}

Vote team_vote(const Team *team, Vote vote)
{
    Ballot ballot;
    ballot_start(&ballot, team, vote);
    while (ballot_advance(&ballot) != HOOK_FINISHED) {
        completion_wait(&ballot.send.completion);
        completion_wait(&ballot.receive.completion);
    }
    return ballot.vote;
}
