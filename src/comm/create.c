/* Intracommunicators from groups and from lists of ranks. Any thread may enter. */
#include "src/comm/create.h"

#include "src/core/call.h"
#include "src/core/runtime.h"

#include <limits.h>
#include <stdio.h>

static Draft draft_of_ranks(const Comm *parent, const int *ranks, int count)
{
    RankMap map;
    if (!rank_map_from_ranks(&map, &parent->remote, ranks, count))
        return draft_failed(error_no_memory());
    const Draft draft = draft_new(heritage_of(parent), &map, NULL);
    rank_map_clear(&map);
    return draft;
}

int comm_create(Comm *parent, const int *ranks, int count, Comm **result)
{
    const Participants participants = participants_of_comm(parent);
    return draft_agree(draft_of_ranks(parent, ranks, count), &participants, result);
}

int comm_from_ranks(Comm *parent, const int *ranks, int count, CommId id, Comm **result)
{
    return draft_open(draft_of_ranks(parent, ranks, count), id, result);
}

static int check_subgroup(MPI_Group handle, const Comm *parent, Group **group)
{
    const int error = group_check(handle, "group", group);
    for (int rank = 0; !error && rank < (*group)->size; rank++)
        if (rank_map_rank(comm_local_map(parent), rank_map_peer(&(*group)->map, rank)) < 0)
            return error_new(MPI_ERR_GROUP, "rank %d of group is not a process of comm", rank);
    return error;
}

int PMPI_Comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm *newcomm)
{
    PIN_UNTIL_RETURN(comm, group);
    Comm *parent, *made = NULL;
    Group *members;
    int error = constructor_enter(comm, newcomm, __func__, &parent);
    if (!error)
        error = check_subgroup(group, parent, &members);
    if (!error && parent->inter) {
        /* Each side knows only its own group, and a split tells it the other's. */
        error = comm_split(parent, members->rank == MPI_UNDEFINED ? MPI_UNDEFINED : 0, members->rank, &made);
    } else if (!error) {
        const Participants participants = participants_of_comm(parent);
        error = draft_agree(draft_new(heritage_of(parent), &members->map, NULL), &participants, &made);
    }
    return constructor_leave(parent, error, made, newcomm, __func__);
}
MPI_ALIAS(MPI_Comm_create);

int creation_tag_check(int tag)
{
    return tag < 0 ? error_new(MPI_ERR_TAG, "tag is %d, which is negative", tag) : MPI_SUCCESS;
}

static void describe_group(const void *subject, Awaited *awaited)
{
    const Group *group = subject;
    awaited_begin(awaited, "for the %d processes of the group", group->size);
    for (int rank = 0; rank < group->size; rank++)
        awaited_add_member(awaited, rank_map_peer(&group->map, rank));
}

int PMPI_Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *newcomm)
{
    PIN_UNTIL_RETURN(comm, group);
    Comm *parent, *made = NULL;
    Group *members;
    int error = comm_check(comm, &parent); /* it marks no call: other threads may be in theirs */
    if (!error)
        error = newcomm ? comm_expect_intra(parent) : error_null("newcomm");
    if (!error)
        error = creation_tag_check(tag);
    if (!error)
        error = check_subgroup(group, parent, &members);
    if (!error && members->rank != MPI_UNDEFINED) {
        call_note(__func__, describe_group, members);
        const Participants participants = participants_of_group(&parent->contexts[PURPOSE_SERVICE],
                                                                PARTICIPANTS_SUBGROUP, tag, &members->map);
        error = draft_agree(draft_new(heritage_of(parent), &members->map, NULL), &participants, &made);
    }
    return constructor_leave(parent, error, made, newcomm, __func__);
}
MPI_ALIAS(MPI_Comm_create_group);

static uint64_t hash_step(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

static void describe_stringtag(const void *stringtag, Awaited *awaited)
{
    awaited_begin(awaited, "the processes that give the stringtag '%s'", (const char *)stringtag);
}

int group_call_enter(GroupCall *call, MPI_Group group, const char *stringtag, MPI_Info info,
                     MPI_Errhandler errhandler, MPI_Comm *newcomm, const char *function)
{
    *call = (GroupCall){0};
    int error = errhandler_slot_set(&call->errhandler, OBJECT_COMM, errhandler);
    call->has_errhandler = !error;
    if (!error)
        error = runtime_check();
    if (!error)
        error = group_check(group, "group", &call->group);
    if (!error)
        error = info_check(info, &call->hints);
    if (error)
        return error;
    if (!newcomm || !stringtag)
        return error_null(newcomm ? "stringtag" : "newcomm");
    if (strlen(stringtag) > MPI_MAX_STRINGTAG_LEN)
        return error_new(MPI_ERR_ARG, "stringtag has %zu characters, and the limit is %d", strlen(stringtag),
                         MPI_MAX_STRINGTAG_LEN);
    if (call->group->size && call->group->rank == MPI_UNDEFINED)
        return error_new(MPI_ERR_GROUP, "the calling process is not in group");

    uint64_t hash = 1;
    for (const char *letter = stringtag; *letter; letter++)
        hash = hash_step(hash, (unsigned char)*letter);
    call->tag = (int)(hash & INT_MAX);
    /* Threads may use one stringtag at the same time for different groups. */
    for (int rank = 0; rank < call->group->size; rank++) {
        const ProcessName name = peer_name(rank_map_peer(&call->group->map, rank));
        hash = hash_step(hash, name.job + (uint64_t)name.rank);
    }
    call->participants = participants_of_group(&groups_context, PARTICIPANTS_SUBGROUP, (int)(hash & INT_MAX),
                                               &call->group->map);
    call_note(function, describe_stringtag, stringtag);
    return MPI_SUCCESS;
}

int group_call_leave(GroupCall *call, int error, const Comm *made, MPI_Comm *newcomm, const char *function)
{
    if (newcomm)
        *newcomm = comm_handle(made);
    if (!call->has_errhandler)
        return error_raise(error, function);
    error = errhandler_slot_raise(&call->errhandler, MPI_COMM_NULL, error, function);
    errhandler_slot_clear(&call->errhandler);
    return error;
}

int PMPI_Comm_create_from_group(MPI_Group group, const char *stringtag, MPI_Info info,
                                MPI_Errhandler errhandler, MPI_Comm *newcomm)
{
    PIN_UNTIL_RETURN(group, info);
    GroupCall call;
    Comm *made = NULL;
    int error = group_call_enter(&call, group, stringtag, info, errhandler, newcomm, __func__);
    if (!error && call.group->size) {
        Draft draft = draft_new(group_call_heritage(&call), &call.group->map, NULL);
        draft_add_hints(&draft, call.hints);
        error = draft_agree(draft, &call.participants, &made);
    }
    return group_call_leave(&call, error, made, newcomm, __func__);
}
MPI_ALIAS(MPI_Comm_create_from_group);
