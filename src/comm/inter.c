/* Making and merging intercommunicators. At first only the two leaders know of each other, so they trade
 * rosters of their groups and pass them on. Any thread may enter. */
#include "endpoints/base/memory.h"
#include "src/comm/create.h"
#include "src/core/runtime.h"

/* One side of an intercommunicator in the making. */
typedef struct {
    Participants participants;
    int leader;
    Heritage heritage;
    const Info *hints;

    /* The leader's. */
    int error; /* in the arguments that only it gives */
    Participants bridge;
    int other_leader; /* a peer */
} Side;

typedef struct {
    int error_class; /* of the leader's arguments */
    int size;
    uint64_t job; /* of the first process */
    bool mixed;   /* others are of other jobs */
} Roster;

/* Within one job a rank says everything. Otherwise some process may have yet to meet one of the other group.
 */
static bool need_descriptions(const Roster *own, const Roster *other)
{
    return own->mixed || other->mixed || own->job != other->job;
}

static Roster roster_of(const RankMap *map)
{
    Roster roster;
    memset(&roster, 0, sizeof roster); /* its padding is sent */
    roster.size = map->size;
    roster.job = peer_name(rank_map_peer(map, 0)).job;
    for (int rank = 1; rank < map->size; rank++)
        roster.mixed |= peer_name(rank_map_peer(map, rank)).job != roster.job;
    return roster;
}

/* One after another, each with its terminator. One that fails is empty, and the other side's import then
 * fails the vote. */
static char *descriptions_write(const RankMap *map, size_t *size)
{
    char *all = NULL;
    size_t capacity = *size = 0;
    for (int rank = 0; rank < map->size; rank++) {
        if (capacity - *size < PEER_DESCRIPTION_MAX)
            all = memory_resize_or_wait(all, capacity = 2 * *size + PEER_DESCRIPTION_MAX);
        const int peer = rank_map_peer(map, rank);
        runtime_await_peer(peer);
        if (peer_describe(peer, all + *size) != RESULT_OK)
            all[*size] = '\0';
        *size += strlen(all + *size) + 1;
    }
    return all;
}

static int descriptions_read(const char *next, int count, int *peers)
{
    int error = MPI_SUCCESS;
    for (int rank = 0; rank < count && !error; rank++, next += strlen(next) + 1)
        error = error_from(peer_import(next, &peers[rank]));
    return error;
}

static int check_disjoint(const RankMap *local, const int *peers, int count)
{
    for (int rank = 0; rank < count; rank++)
        if (rank_map_rank(local, peers[rank]) >= 0)
            return error_new(MPI_ERR_COMM, "rank %d of the remote group is in the local group too", rank);
    return MPI_SUCCESS;
}

static Draft draft_of_peers(Heritage heritage, const RankMap *local, const int *peers, int count)
{
    RankMap remote;
    if (!rank_map_from_peers(&remote, peers, count))
        return draft_failed(error_no_memory());
    const Draft draft = draft_new(heritage, local, &remote);
    rank_map_clear(&remote);
    return draft;
}

int comm_from_remote_peers(Comm *local, const int *peers, int count, CommId id, Comm **result)
{
    return draft_open(draft_of_peers(heritage_of(local), &local->remote, peers, count), id, result);
}

static bool is_leader(const Side *side)
{
    return side->participants.index == side->leader;
}

/* The leader gives `own` to the other one, and the whole side gets what that one gave. */
static void trade(const Side *side, const void *own, size_t own_size, void *other, size_t other_size)
{
    if (is_leader(side) && !side->error)
        participants_exchange(&side->bridge, side->other_leader, buffer_of_bytes(own, own_size),
                              side->other_leader, buffer_of_bytes(other, other_size));
    participants_bcast(&side->participants, other, other_size, side->leader);
}

static void trade_ranks(const Side *side, int *peers, int count)
{
    const RankMap *local = side->participants.maps[0];
    int *own = is_leader(side) ? memory_alloc_or_wait(local->size * sizeof *own) : NULL;
    for (int rank = 0; own && rank < local->size; rank++)
        own[rank] = rank_map_peer(local, rank);
    trade(side, own, local->size * sizeof *own, peers, count * sizeof *peers);
    free(own);
}

static int trade_descriptions(const Side *side, int *peers, int count)
{
    size_t own_size = 0, other_size = 0;
    char *own = is_leader(side) ? descriptions_write(side->participants.maps[0], &own_size) : NULL;
    trade(side, &own_size, sizeof own_size, &other_size, sizeof other_size);
    char *other = memory_alloc_or_wait(other_size);
    trade(side, own, own_size, other, other_size);
    const int error = descriptions_read(other, count, peers);
    free(own);
    free(other);
    return error;
}

static Draft draft_of_rosters(const Side *side, const Roster *own, const Roster *other)
{
    const RankMap *local = side->participants.maps[0];
    int *peers = memory_alloc_or_wait(other->size * sizeof *peers), error = MPI_SUCCESS;
    if (need_descriptions(own, other))
        error = trade_descriptions(side, peers, other->size);
    else
        trade_ranks(side, peers, other->size);
    if (!error)
        error = check_disjoint(local, peers, other->size);
    const Draft draft =
        error ? draft_failed(error) : draft_of_peers(side->heritage, local, peers, other->size);
    free(peers);
    return draft;
}

static int join_sides(Side *side, Comm **result)
{
    if (is_leader(side) && !side->error && rank_map_rank(side->participants.maps[0], side->other_leader) >= 0)
        side->error = error_new(MPI_ERR_RANK, "remote_leader names a process of the local group");
    const Roster own = roster_of(side->participants.maps[0]);
    Roster other = own;
    other.error_class = error_class_of(side->error);
    trade(side, &own, sizeof own, &other, sizeof other);
    if (other.error_class)
        return side->error ? side->error
                           : error_new(other.error_class, "the local leader gave a bad argument");

    Draft draft = draft_of_rosters(side, &own, &other);
    draft_add_hints(&draft, side->hints);
    const bool names = is_leader(side) && peer_precedes(peer_self, side->other_leader);
    Vote outcome = agreement_reach(&side->participants, draft_vote(&draft, names)), others = {0};
    trade(side, &outcome, sizeof outcome, &others, sizeof others);
    vote_add(&outcome, &others);
    return draft_settle(draft, outcome, result);
}

static int check_leader(int leader, const char *argument, int size)
{
    if (leader >= 0 && leader < size)
        return MPI_SUCCESS;
    return error_new(MPI_ERR_RANK, "%s is %d, and there are %d processes", argument, leader, size);
}

static int find_other_leader(Side *side, Context *context, int tag, const RankMap *map, int rank)
{
    const int error = check_leader(rank, "remote_leader", map->size);
    if (!error) {
        side->bridge = (Participants){.context = context, .kind = PARTICIPANTS_LEADERS, .tag = tag};
        side->other_leader = rank_map_peer(map, rank);
    }
    return error;
}

int PMPI_Intercomm_create(MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm, int remote_leader,
                          int tag, MPI_Comm *newintercomm)
{
    PIN_UNTIL_RETURN(local_comm, peer_comm);
    Comm *local, *peers, *made = NULL;
    int error = constructor_enter(local_comm, newintercomm, __func__, &local);
    if (!error)
        error = comm_expect_intra(local);
    if (!error)
        error = check_leader(local_leader, "local_leader", local->size);
    if (error)
        return constructor_leave(local, error, NULL, newintercomm, __func__);

    Side side = {
        .participants = participants_of_comm(local), .leader = local_leader, .heritage = heritage_of(local)};
    side.participants.refuser = NULL; /* the other side would not hear of it */
    if (is_leader(&side)) {
        side.error = comm_check(peer_comm, &peers);
        if (!side.error)
            side.error = creation_tag_check(tag);
        if (!side.error)
            side.error = find_other_leader(&side, &peers->contexts[PURPOSE_SERVICE], tag, &peers->remote,
                                           remote_leader);
    }
    error = join_sides(&side, &made);
    return constructor_leave(local, error, made, newintercomm, __func__);
}
MPI_ALIAS(MPI_Intercomm_create);

int PMPI_Intercomm_create_from_groups(MPI_Group local_group, int local_leader, MPI_Group remote_group,
                                      int remote_leader, const char *stringtag, MPI_Info info,
                                      MPI_Errhandler errhandler, MPI_Comm *newintercomm)
{
    PIN_UNTIL_RETURN(local_group, remote_group, info);
    GroupCall call;
    Comm *made = NULL;
    int error = group_call_enter(&call, local_group, stringtag, info, errhandler, newintercomm, __func__);
    if (error || local_group == MPI_GROUP_EMPTY || remote_group == MPI_GROUP_EMPTY)
        return group_call_leave(&call, error, NULL, newintercomm, __func__);

    Side side = {.participants = call.participants,
                 .leader = local_leader,
                 .heritage = group_call_heritage(&call),
                 .hints = call.hints};
    if (is_leader(&side)) {
        Group *remote;
        side.error = group_check(remote_group, "remote_group", &remote);
        if (!side.error)
            side.error = find_other_leader(&side, &groups_context, call.tag, &remote->map, remote_leader);
    }
    error = check_leader(local_leader, "local_leader", call.group->size);
    if (!error)
        error = join_sides(&side, &made);
    return group_call_leave(&call, error, made, newintercomm, __func__);
}
MPI_ALIAS(MPI_Intercomm_create_from_groups);

static Draft draft_merged(const Comm *parent, const RankMap *low, const RankMap *high)
{
    RankMap map;
    int *peers = memory_alloc(((size_t)low->size + high->size) * sizeof *peers);
    for (int rank = 0; peers && rank < low->size + high->size; rank++)
        peers[rank] = rank < low->size ? rank_map_peer(low, rank) : rank_map_peer(high, rank - low->size);
    const bool made = peers && rank_map_from_peers(&map, peers, low->size + high->size);
    free(peers);
    if (!made)
        return draft_failed(error_no_memory());
    const Draft draft = draft_new(heritage_of(parent), &map, NULL);
    rank_map_clear(&map);
    return draft;
}

static int merge(Comm *parent, bool high, Comm **result)
{
    const Participants participants = participants_of_comm(parent);
    const unsigned side = participants.index >= participants.maps[0]->size;
    /* Two bits for each side: one for "low" and one for "high". */
    const uint64_t said = agreement_reach(&participants, (Vote){.flags = 1U << (2 * side + high)}).flags;
    const uint64_t first = said & 3, second = said >> 2;
    if (first == 3 || second == 3)
        return error_new(MPI_ERR_ARG, "high is not the same in all processes of a group");
    const bool swapped = first > second;
    return draft_agree(draft_merged(parent, participants.maps[swapped], participants.maps[!swapped]),
                       &participants, result);
}

int PMPI_Intercomm_merge(MPI_Comm intercomm, int high, MPI_Comm *newintracomm)
{
    PIN_UNTIL_RETURN(intercomm);
    Comm *parent, *made = NULL;
    int error = constructor_enter(intercomm, newintracomm, __func__, &parent);
    if (!error)
        error = comm_expect_inter(parent);
    if (!error)
        error = merge(parent, high, &made);
    return constructor_leave(parent, error, made, newintracomm, __func__);
}
MPI_ALIAS(MPI_Intercomm_merge);
