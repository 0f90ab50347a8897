/* Messages among participants. A broadcast or an allgather takes a number of rounds that is logarithmic in
 * theirs. */
#include "src/comm/participants.h"

#include "endpoints/base/memory.h"
#include "src/core/runtime.h"

#include <limits.h>

/* A blocking constructor's tag has this bit, the code of its call, and the low bits of its turn. */
enum { TAG_BLOCKING = 1 << 30, TAG_TURNS = TAG_BLOCKING >> COMM_CALL_CODE_BITS };

Context groups_context;
ConstructorHooks constructor_hooks;

bool peer_precedes(int peer, int other)
{
    const ProcessName a = peer_name(peer), b = peer_name(other);
    return a.job != b.job ? a.job < b.job : a.rank < b.rank;
}

Participants participants_of_group(Context *context, ParticipantKind kind, int tag, const RankMap *map)
{
    return (Participants){.context = context,
                          .kind = kind,
                          .tag = tag,
                          .maps = {map},
                          .size = map->size,
                          .index = rank_map_rank(map, peer_self)};
}

Participants participants_of_comm_nonblocking(Comm *comm)
{
    const unsigned turn = atomic_fetch_add_explicit(&comm->creations, 1, memory_order_relaxed);
    const RankMap *local = comm_local_map(comm);
    Participants participants = participants_of_group(&comm->contexts[PURPOSE_SERVICE], PARTICIPANTS_WHOLE,
                                                      (int)(turn % TAG_BLOCKING), local);
    participants.call.number = turn + 1;
    if (comm->inter) {
        const bool second = peer_precedes(comm_peer(comm, 0), rank_map_peer(local, 0));
        participants.maps[second] = local;
        participants.maps[!second] = &comm->remote;
        participants.size += comm->remote_size;
        participants.index += second ? comm->remote_size : 0;
    }
    return participants;
}

Participants participants_of_comm(Comm *comm)
{
    Participants participants = participants_of_comm_nonblocking(comm);
    const uint16_t code = atomic_load_explicit(&comm->call_code, memory_order_relaxed);
    participants.tag = TAG_BLOCKING + code * TAG_TURNS + participants.tag % TAG_TURNS;
    participants.call.code = code;
    participants.refuser = comm;
    constructor_hooks.enter(&participants);
    return participants;
}

int participants_peer_at(const Participants *participants, int64_t distance)
{
    const int index = (int)((participants->index + distance + participants->size) % participants->size);
    const int first_size = participants->maps[0]->size;
    return index < first_size ? rank_map_peer(participants->maps[0], index)
                              : rank_map_peer(participants->maps[1], index - first_size);
}

/* Stands for the process and not for its place, since overlapping sets of participants may use one context
 * and one tag. */
static int source_of(const Participants *participants, int peer)
{
    const ProcessName name = peer_name(peer);
    return (int)((name.job + (uint64_t)name.rank + ((uint64_t)participants->kind << 29)) & INT_MAX);
}

void participants_start_send(const Participants *participants, Transfer *transfer, int to, Buffer buffer)
{
    const int source = source_of(participants, peer_self);
    if (participants->context == &groups_context) /* the members of a communicator have all started */
        runtime_await_peer(to);
    operation_start_for(&transfer->operation, participants->parent);
    transfer_send_or_wait(transfer, participants->context, to, source, participants->tag, buffer,
                          SEND_STARTED);
}

void participants_start_receive(const Participants *participants, Transfer *transfer, int from, Buffer buffer)
{
    for (unsigned attempts = 0;
         transfer_receive_for(participants->parent, transfer, participants->context,
                              source_of(participants, from), participants->tag, buffer);)
        memory_wait(&attempts);
}

int participants_refusal(const Participants *participants)
{
    return participants->refuser ? constructor_hooks.refusal(participants) : MPI_SUCCESS;
}

void participants_wait(const Participants *participants, Transfer *transfer, int peer)
{
    if (operation_done(&transfer->operation))
        return;
    if (participants->refuser && !constructor_hooks.wait(participants, &transfer->operation, peer))
        transfer_cancel(transfer);
    operation_wait(&transfer->operation);
}

void participants_exchange(const Participants *participants, int to, Buffer sent, int from, Buffer received)
{
    if (participants_refusal(participants))
        return;
    Transfer send, receive;
    if (from >= 0)
        participants_start_receive(participants, &receive, from, received);
    if (to >= 0) {
        participants_start_send(participants, &send, to, sent);
        participants_wait(participants, &send, to);
    }
    if (from >= 0)
        participants_wait(participants, &receive, from);
}

void participants_bcast(const Participants *participants, void *data, size_t size, int root)
{
    const Buffer buffer = buffer_of_bytes(data, size);
    const int64_t place = ((int64_t)participants->index - root + participants->size) % participants->size;
    for (int64_t informed = 1; informed < participants->size; informed *= 2) {
        if (place < informed && place + informed < participants->size)
            participants_exchange(participants, participants_peer_at(participants, informed), buffer, -1,
                                  buffer);
        else if (place >= informed && place < 2 * informed)
            participants_exchange(participants, -1, buffer, participants_peer_at(participants, -informed),
                                  buffer);
    }
}

/* Bruck's method: a member holds the blocks from its own on, and doubles them each round. Starting at its own
 * place in twice the room leaves only those that went past the end to be moved to the front. */
void *participants_allgather(const Participants *participants, const void *own, size_t size)
{
    char *blocks = memory_alloc_or_wait(((size_t)participants->size + participants->index) * size);
    char *start = memcpy(blocks + participants->index * size, own, size);
    for (int64_t held = 1; held < participants->size; held *= 2) {
        const size_t bytes = size_min(held, participants->size - held) * size;
        participants_exchange(participants, participants_peer_at(participants, -held),
                              buffer_of_bytes(start, bytes), participants_peer_at(participants, held),
                              buffer_of_bytes(start + held * size, bytes));
    }
    memcpy(blocks, blocks + participants->size * size, participants->index * size);
    if (participants_refusal(participants))
        for (int member = 0; member < participants->size; member++)
            memcpy(blocks + member * size, own, size);
    return blocks;
}
