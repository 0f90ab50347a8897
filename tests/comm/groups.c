/* The algebra of groups on random lists of ranks, against plain arrays, and its bad arguments. */
#include "tests/comm/members.h"

#include <limits.h>

static uint64_t seed;

static int below(int bound)
{
    return (int)test_random(&seed, bound);
}

static Members random_ranks(int size)
{
    Members ranks = {0};
    for (int draws = below(3 * size + 1); draws > 0; draws--) {
        const int rank = below(size);
        if (members_place(&ranks, rank) == MPI_UNDEFINED)
            members_add(&ranks, rank);
    }
    return ranks;
}

static Members sifted(Members result, const Members *from, const Members *filter, bool inside)
{
    for (int i = 0; i < from->size; i++)
        if ((members_place(filter, from->ranks[i]) != MPI_UNDEFINED) == inside)
            members_add(&result, from->ranks[i]);
    return result;
}

static void test_sets(const Members *a, const Members *b)
{
    MPI_Group first = members_group(a), second = members_group(b), made;
    const Members none = {0}, either = sifted(*a, b, a, false);
    const Members both = sifted(none, a, b, true), only = sifted(none, a, b, false);
    MPI_Group_union(first, second, &made);
    check_group(made, &either);
    MPI_Group_intersection(first, second, &made);
    check_group(made, &both);
    MPI_Group_difference(first, second, &made);
    check_group(made, &only);

    int result;
    MPI_Group_compare(first, second, &result);
    if (only.size || a->size != b->size)
        CHECK_EQUAL(result, MPI_UNEQUAL);
    else
        CHECK_EQUAL(result, memcmp(a, b, sizeof *a) == 0 ? MPI_IDENT : MPI_SIMILAR);
    check_group(first, a);
    check_group(second, b);
}

static void check_selection(MPI_Group included, MPI_Group excluded, const Members *from,
                            const Members *places)
{
    Members chosen = {0};
    for (int i = 0; i < places->size; i++)
        members_add(&chosen, from->ranks[places->ranks[i]]);
    const Members rest = sifted((Members){0}, from, &chosen, false);
    check_group(included, &chosen);
    check_group(excluded, &rest);
}

static void test_selections(const Members *from)
{
    MPI_Group group = members_group(from), included, excluded;
    Members places = random_ranks(from->size);
    MPI_Group_incl(group, places.size, places.ranks, &included);
    MPI_Group_excl(group, places.size, places.ranks, &excluded);
    check_selection(included, excluded, from, &places);

    /* One range up through the even places and one down through the odd ones. */
    const int step = 2 + 2 * below(2), top = from->size / 2 * 2 - 1;
    const int count = from->size < 2 ? from->size : 2;
    int ranges[2][3] = {{0, from->size - 1, step}, {top, 0, -step}};
    places.size = 0;
    for (int place = 0; place < from->size; place += step)
        members_add(&places, place);
    for (int place = top; place >= 0; place -= step)
        members_add(&places, place);
    MPI_Group_range_incl(group, count, ranges, &included);
    MPI_Group_range_excl(group, count, ranges, &excluded);
    check_selection(included, excluded, from, &places);
    MPI_Group_free(&group);
}

static void test_bad_arguments(void)
{
    MPI_Group world, made;
    int number = 0;
    test_return_errors();
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_translate_ranks(world, 1, (int[]){MPI_PROC_NULL}, MPI_GROUP_EMPTY, &number);
    CHECK_EQUAL(number, MPI_PROC_NULL);
    CHECK_ERROR(MPI_Group_size(MPI_GROUP_NULL, &number), MPI_ERR_GROUP,
                "MPI_Group_size: MPI_ERR_GROUP: group is");
    CHECK_ERROR(MPI_Group_rank((MPI_Group)MPI_COMM_WORLD, &number), MPI_ERR_GROUP, "not a group");
    CHECK_ERROR(MPI_Group_union(world, MPI_GROUP_NULL, &made), MPI_ERR_GROUP, "group2 is MPI_GROUP_NULL");
    CHECK_ERROR(MPI_Group_incl(world, -1, NULL, &made), MPI_ERR_ARG, "n is -1");
    CHECK_ERROR(MPI_Group_incl(world, 1, NULL, &made), MPI_ERR_ARG, "ranks is NULL");
    CHECK_ERROR(MPI_Group_incl(world, 2, ((int[]){1, 1}), &made), MPI_ERR_RANK,
                "ranks[1] names rank 1 a second");
    CHECK_ERROR(MPI_Group_excl(world, 1, (int[]){99}, &made), MPI_ERR_RANK, "ranks[0] names rank 99");
    CHECK_ERROR(MPI_Group_translate_ranks(world, 1, (int[]){-9}, world, &number), MPI_ERR_RANK, "is -9");
    int still[][3] = {{0, 1, 0}}, away[][3] = {{1, 0, 1}}, endless[][3] = {{0, INT_MAX, 1}};
    CHECK_ERROR(MPI_Group_range_incl(world, 1, still, &made), MPI_ERR_ARG, "stride 0");
    CHECK_ERROR(MPI_Group_range_incl(world, 1, away, &made), MPI_ERR_ARG, "from 1 to 0");
    CHECK_ERROR(MPI_Group_range_excl(world, 1, endless, &made), MPI_ERR_RANK, "ranges[0] names rank");
    MPI_Group_free(&world);
    CHECK_ERROR(MPI_Group_free(&world), MPI_ERR_GROUP, "MPI_GROUP_NULL");
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    seed = test_seed() + world_rank;
    for (int round = 0; round < 500; round++) {
        const Members a = random_ranks(world_size), b = random_ranks(below(2) ? world_size : 2);
        test_sets(&a, &b);
        test_sets(&b, &(Members){2, {1, 0}});
        test_selections(&a);
    }
    test_bad_arguments();
    return test_finish();
}
