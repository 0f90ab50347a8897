/* Groups and their set algebra. Any thread may enter. */
#include "src/comm/group.h"

#include "endpoints/base/memory.h"
#include "src/comm/session.h"
#include "src/core/runtime.h"

static Group group_empty = {.rank = MPI_UNDEFINED};

__attribute__((constructor)) static void predefine_group(void)
{
    object_predefine(&group_empty.object, OBJECT_GROUP, MPI_GROUP_EMPTY);
}

int group_check(MPI_Group handle, const char *argument, Group **group)
{
    *group = object_from(handle, OBJECT_GROUP);
    if (*group)
        return MPI_SUCCESS;
    const int error = runtime_check();
    if (error)
        return error;
    if (handle == MPI_GROUP_NULL)
        return error_new(MPI_ERR_GROUP, "%s is MPI_GROUP_NULL", argument);
    return error_new(MPI_ERR_GROUP, "%s is %p, which is not a group", argument, (void *)handle);
}

static void group_destroy(Object *object)
{
    Group *group = (Group *)object;
    rank_map_clear(&group->map);
    if (group->session)
        object_release(&group->session->object);
    free(group);
}

static int rank_or_undefined(const RankMap *map, int peer)
{
    const int rank = rank_map_rank(map, peer);
    return rank < 0 ? MPI_UNDEFINED : rank;
}

int group_from_map(const RankMap *map, Session *session, MPI_Group *handle)
{
    if (!handle)
        return error_null("the pointer for the new group");
    if (map->size == 0) {
        *handle = MPI_GROUP_EMPTY;
        return MPI_SUCCESS;
    }
    Group *group = memory_zeroed(1, sizeof *group);
    if (!group)
        return error_no_memory();
    object_init(&group->object, OBJECT_GROUP, group_destroy);
    object_weigh(&group->object, sizeof *group + rank_map_bytes(map), !session);
    group->rank = rank_or_undefined(map, runtime_rank());
    group->size = map->size;
    group->map = rank_map_share(map);
    group->session = session;
    if (session)
        object_retain(&session->object);
    *handle = object_handle(&group->object);
    return MPI_SUCCESS;
}

int group_from_peers(const int *peers, int count, Session *session, MPI_Group *handle)
{
    RankMap map;
    if (!rank_map_from_peers(&map, peers, count))
        return error_no_memory();
    const int error = group_from_map(&map, session, handle);
    rank_map_clear(&map);
    return error;
}

int PMPI_Group_size(MPI_Group group, int *size)
{
    Group *found;
    const int error = size ? group_check(group, "group", &found) : error_null("size");
    if (!error)
        *size = found->size;
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Group_size);

int PMPI_Group_rank(MPI_Group group, int *rank)
{
    Group *found;
    const int error = rank ? group_check(group, "group", &found) : error_null("rank");
    if (!error)
        *rank = found->rank;
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Group_rank);

int PMPI_Group_free(MPI_Group *group)
{
    Group *found;
    const int error = group ? group_check(*group, "group", &found) : error_null("group");
    if (!error) {
        object_release(&found->object);
        *group = MPI_GROUP_NULL;
    }
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Group_free);

static int check_pair(MPI_Group group1, MPI_Group group2, Group **first, Group **second)
{
    const int error = group_check(group1, "group1", first);
    return error ? error : group_check(group2, "group2", second);
}

int PMPI_Group_compare(MPI_Group group1, MPI_Group group2, int *result)
{
    PIN_UNTIL_RETURN(group1, group2);
    Group *first, *second;
    const int error = result ? check_pair(group1, group2, &first, &second) : error_null("result");
    if (!error)
        *result = rank_map_compare(&first->map, &second->map);
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Group_compare);

static int check_list(int n, const void *list, const char *argument)
{
    if (n < 0)
        return error_new(MPI_ERR_ARG, "n is %d, which is negative", n);
    return n && !list ? error_null(argument) : MPI_SUCCESS;
}

static int translate(const Group *from, int n, const int *ranks, const Group *to, int *translated)
{
    for (int i = 0; i < n; i++)
        if (ranks[i] != MPI_PROC_NULL && (ranks[i] < 0 || ranks[i] >= from->size))
            return error_new(MPI_ERR_RANK, "ranks1[%d] is %d, and group1 has %d processes", i, ranks[i],
                             from->size);
    for (int i = 0; i < n; i++)
        translated[i] = ranks[i] == MPI_PROC_NULL
                            ? MPI_PROC_NULL
                            : rank_or_undefined(&to->map, rank_map_peer(&from->map, ranks[i]));
    return MPI_SUCCESS;
}

int PMPI_Group_translate_ranks(MPI_Group group1, int n, const int ranks1[], MPI_Group group2, int ranks2[])
{
    PIN_UNTIL_RETURN(group1, group2);
    Group *from, *to;
    int error = check_pair(group1, group2, &from, &to);
    if (!error)
        error = check_list(n, ranks1, "ranks1");
    if (!error)
        error = check_list(n, ranks2, "ranks2");
    return error_raise(error ? error : translate(from, n, ranks1, to, ranks2), __func__);
}
MPI_ALIAS(MPI_Group_translate_ranks);

typedef enum { SET_UNION, SET_INTERSECTION, SET_DIFFERENCE } SetOperation;

/* Appends the peers of `group` that are in `filter`, or those that are not. Returns how many. */
static int sift(int *peers, const Group *group, const Group *filter, bool inside)
{
    int count = 0;
    for (int rank = 0; rank < group->size; rank++) {
        const int peer = rank_map_peer(&group->map, rank);
        if ((rank_map_rank(&filter->map, peer) >= 0) == inside)
            peers[count++] = peer;
    }
    return count;
}

static int combine(MPI_Group group1, MPI_Group group2, SetOperation operation, MPI_Group *newgroup)
{
    PIN_UNTIL_RETURN(group1, group2);
    Group *first, *second;
    int error = newgroup ? check_pair(group1, group2, &first, &second) : error_null("newgroup");
    if (error)
        return error;
    int *peers = memory_alloc(((size_t)first->size + second->size + 1) * sizeof *peers);
    if (!peers)
        return error_no_memory();
    int count = sift(peers, first, operation == SET_UNION ? first : second, operation != SET_DIFFERENCE);
    if (operation == SET_UNION)
        count += sift(peers + count, second, first, false);
    error = group_from_peers(peers, count, first->size ? first->session : second->session, newgroup);
    free(peers);
    return error;
}

int PMPI_Group_union(MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
    return error_raise(combine(group1, group2, SET_UNION, newgroup), __func__);
}
MPI_ALIAS(MPI_Group_union);

int PMPI_Group_intersection(MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
    return error_raise(combine(group1, group2, SET_INTERSECTION, newgroup), __func__);
}
MPI_ALIAS(MPI_Group_intersection);

int PMPI_Group_difference(MPI_Group group1, MPI_Group group2, MPI_Group *newgroup)
{
    return error_raise(combine(group1, group2, SET_DIFFERENCE, newgroup), __func__);
}
MPI_ALIAS(MPI_Group_difference);

/* The ranks of a group that a call has named so far. */
typedef struct {
    const Group *group;
    int *peers;
    bool *named;
    int count;
} Selection;

static int select_rank(Selection *selection, int64_t rank, const char *argument, int index)
{
    const Group *group = selection->group;
    if (rank < 0 || rank >= group->size)
        return error_new(MPI_ERR_RANK, "%s[%d] names rank %lld, and group has %d processes", argument, index,
                         (long long)rank, group->size);
    if (selection->named[rank])
        return error_new(MPI_ERR_RANK, "%s[%d] names rank %lld a second time", argument, index,
                         (long long)rank);
    selection->named[rank] = true;
    selection->peers[selection->count++] = rank_map_peer(&group->map, (int)rank);
    return MPI_SUCCESS;
}

static int select_range(Selection *selection, const int range[3], int index)
{
    const int64_t first = range[0], last = range[1], stride = range[2];
    if (stride == 0 || (last - first) * (stride > 0 ? 1 : -1) < 0)
        return error_new(MPI_ERR_ARG, "ranges[%d] has stride %d, which does not lead from %d to %d", index,
                         range[2], range[0], range[1]);
    int error = MPI_SUCCESS;
    for (int64_t step = 0; !error && step <= (last - first) / stride; step++)
        error = select_rank(selection, first + step * stride, "ranges", index);
    return error;
}

static void select_others(Selection *selection)
{
    selection->count = 0;
    for (int rank = 0; rank < selection->group->size; rank++)
        if (!selection->named[rank])
            selection->peers[selection->count++] = rank_map_peer(&selection->group->map, rank);
}

/* `list` has `n` ranks, or `n` triples if `ranged`. */
static int subgroup(MPI_Group handle, int n, const int *list, bool ranged, bool include, MPI_Group *newgroup)
{
    PIN_UNTIL_RETURN(handle);
    Group *group;
    int error = newgroup ? group_check(handle, "group", &group) : error_null("newgroup");
    if (!error)
        error = check_list(n, list, ranged ? "ranges" : "ranks");
    if (error)
        return error;
    int *room = memory_zeroed((size_t)group->size + 1, sizeof(int) + sizeof(bool));
    if (!room)
        return error_no_memory();
    Selection selection = {group, room, (bool *)(room + group->size), 0};
    for (int i = 0; !error && i < n; i++)
        error = ranged ? select_range(&selection, list + 3 * (size_t)i, i)
                       : select_rank(&selection, list[i], "ranks", i);
    if (!error && !include)
        select_others(&selection);
    if (!error)
        error = group_from_peers(selection.peers, selection.count, group->session, newgroup);
    free(room);
    return error;
}

int PMPI_Group_incl(MPI_Group group, int n, const int ranks[], MPI_Group *newgroup)
{
    return error_raise(subgroup(group, n, ranks, false, true, newgroup), __func__);
}
MPI_ALIAS(MPI_Group_incl);

int PMPI_Group_excl(MPI_Group group, int n, const int ranks[], MPI_Group *newgroup)
{
    return error_raise(subgroup(group, n, ranks, false, false, newgroup), __func__);
}
MPI_ALIAS(MPI_Group_excl);

int PMPI_Group_range_incl(MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup)
{
    return error_raise(subgroup(group, n, (const int *)ranges, true, true, newgroup), __func__);
}
MPI_ALIAS(MPI_Group_range_incl);

int PMPI_Group_range_excl(MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup)
{
    return error_raise(subgroup(group, n, (const int *)ranges, true, false, newgroup), __func__);
}
MPI_ALIAS(MPI_Group_range_excl);
