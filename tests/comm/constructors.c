/* Every constructor gives the right processes in the right order, and a space of messages of its own. */
#include "tests/comm/members.h"

static Members everyone, evens, odds;
static const Members *own_side, *other_side;

static int compare(MPI_Comm a, MPI_Comm b)
{
    int result;
    MPI_Comm_compare(a, b, &result);
    return result;
}

static MPI_Comm even_against_odd(void)
{
    MPI_Comm half, inter;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &half);
    MPI_Intercomm_create(half, own_side->size - 1, MPI_COMM_WORLD, other_side->ranks[other_side->size - 1], 7,
                         &inter);
    check_and_free(half, own_side, NULL);
    return inter;
}

static void test_duplicates(MPI_Comm parent, const Members *local, const Members *remote)
{
    enum { COPIES = 4 };
    MPI_Comm copies[COPIES];
    MPI_Request requests[2], sends[COPIES];
    MPI_Comm_idup(parent, &copies[0], &requests[0]);
    MPI_Comm_dup(parent, &copies[1]);
    MPI_Comm_idup_with_info(parent, MPI_INFO_NULL, &copies[2], &requests[1]);
    MPI_Barrier(parent);
    MPI_Comm_dup_with_info(parent, MPI_INFO_ENV, &copies[3]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);

    /* Equal envelopes, received in the opposite order. */
    static const int marks[COPIES] = {10, 11, 12, 13};
    int rank;
    MPI_Comm_rank(parent, &rank);
    const int partner = !remote || rank < remote->size ? rank : MPI_PROC_NULL;
    for (int i = 0; i < COPIES; i++)
        MPI_Isend(&marks[i], 1, MPI_INT, partner, 0, copies[i], &sends[i]);
    for (int i = COPIES - 1; i >= 0 && partner != MPI_PROC_NULL; i--) {
        int mark;
        MPI_Recv(&mark, 1, MPI_INT, partner, MPI_ANY_TAG, copies[i], MPI_STATUS_IGNORE);
        CHECK_EQUAL(mark, marks[i]);
    }
    MPI_Waitall(COPIES, sends, MPI_STATUSES_IGNORE);
    for (int i = 0; i < COPIES; i++) {
        CHECK_EQUAL(compare(copies[i], copies[i]), MPI_IDENT);
        CHECK_EQUAL(compare(copies[i], parent), MPI_CONGRUENT);
        check_and_free(copies[i], local, remote);
    }
}

/* Rank 0 cannot see its duplicate finish before rank 1 starts, and rank 1 starts only on its word. */
static void test_idup_does_not_block(void)
{
    MPI_Comm parent, copy;
    MPI_Request request;
    MPI_Comm_dup(MPI_COMM_WORLD, &parent);
    if (world_rank == 1)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Comm_idup(parent, &copy, &request);
    MPI_Comm_free(&parent);
    if (world_rank == 0)
        MPI_Ssend(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_and_free(copy, &everyone, NULL);
}

/* Splits of splits, with the same random numbers in every process. */
static void test_random_splits(uint64_t *seed)
{
    MPI_Comm comm = MPI_COMM_WORLD;
    Members members = everyone;
    for (int depth = 0; depth < 3; depth++) {
        int colors[MEMBERS_MAX], keys[MEMBERS_MAX];
        for (int rank = 0; rank < MEMBERS_MAX; rank++) {
            colors[rank] = test_random(seed, 8) ? test_random(seed, 4) == 0 : MPI_UNDEFINED;
            keys[rank] = (int)test_random(seed, 3) - 1;
        }
        if (comm == MPI_COMM_NULL)
            continue;
        Members chosen = {0};
        for (int key = -1; key <= 1 && colors[world_rank] != MPI_UNDEFINED; key++)
            for (int i = 0; i < members.size; i++)
                if (colors[members.ranks[i]] == colors[world_rank] && keys[members.ranks[i]] == key)
                    members_add(&chosen, members.ranks[i]);
        MPI_Comm parent = comm;
        MPI_Comm_split(parent, colors[world_rank], keys[world_rank], &comm);
        if (parent != MPI_COMM_WORLD)
            MPI_Comm_free(&parent);
        members = chosen;
        check_comm(comm, &members, NULL);
    }
    if (comm != MPI_COMM_NULL)
        MPI_Comm_free(&comm);
}

static void test_from_groups(void)
{
    const Members backwards = members_from(world_size - 1, -1);
    MPI_Group own = members_group(own_side), other = members_group(other_side), odd = members_group(&odds);
    MPI_Group reversed = members_group(&backwards);
    MPI_Comm made;
    MPI_Comm_create(MPI_COMM_WORLD, own, &made);
    CHECK_EQUAL(compare(made, MPI_COMM_WORLD), MPI_UNEQUAL);
    check_and_free(made, own_side, NULL);
    MPI_Comm_create(MPI_COMM_WORLD, odd, &made);
    check_and_free(made, &odds, NULL);
    MPI_Comm_create(MPI_COMM_WORLD, reversed, &made);
    CHECK_EQUAL(compare(made, MPI_COMM_WORLD), MPI_SIMILAR);
    check_and_free(made, &backwards, NULL);
    MPI_Comm_create_group(MPI_COMM_WORLD, odd, 3, &made);
    check_and_free(made, &odds, NULL);
    MPI_Comm_create_group(MPI_COMM_WORLD, reversed, 3, &made);
    check_and_free(made, &backwards, NULL);
    MPI_Comm_create_from_group(own, "halves", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
    check_and_free(made, own_side, NULL);
    MPI_Comm_create_from_group(MPI_GROUP_EMPTY, "nobody", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
    CHECK(made == MPI_COMM_NULL);
    MPI_Intercomm_create_from_groups(own, 0, other, 0, "sides", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
    check_and_free(made, own_side, other_side);
    MPI_Group_free(&own);
    MPI_Group_free(&other);
    MPI_Group_free(&odd);
    MPI_Group_free(&reversed);
}

static Members joined(Members first, const Members *second)
{
    for (int i = 0; i < second->size; i++)
        members_add(&first, second->ranks[i]);
    return first;
}

static void test_intercommunicators(void)
{
    MPI_Comm inter = even_against_odd(), made;
    check_comm(inter, own_side, other_side);
    CHECK_EQUAL(compare(inter, MPI_COMM_WORLD), MPI_UNEQUAL);
    test_duplicates(inter, own_side, other_side);

    const Members evens_first = joined(evens, &odds), odds_first = joined(odds, &evens);
    MPI_Intercomm_merge(inter, world_rank % 2, &made);
    check_and_free(made, &evens_first, NULL);
    MPI_Intercomm_merge(inter, world_rank % 2 ? 0 : 5, &made);
    check_and_free(made, &odds_first, NULL);
    MPI_Intercomm_merge(inter, true, &made);
    check_and_free(made, &evens_first, NULL);

    /* Pairs; in an odd world the last process has no partner. */
    const Members self = {1, {world_rank}}, partner = {(world_rank ^ 1) < world_size, {world_rank ^ 1}};
    MPI_Comm_split(inter, world_rank / 2, 0, &made);
    check_and_free(made, &self, &partner);

    const Members last_even = {1, {evens.ranks[evens.size - 1]}};
    const Members *own = world_rank % 2 ? &odds : &last_even, *other = world_rank % 2 ? &last_even : &odds;
    MPI_Group group = members_group(own);
    MPI_Comm_create(inter, group, &made);
    check_and_free(made, own, other);
    MPI_Group_free(&group);
    MPI_Comm_free(&inter);
}

static void check_name(MPI_Comm comm, const char *wanted)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Comm_get_name(comm, name, &length);
    CHECK(strcmp(name, wanted) == 0);
    CHECK_EQUAL(length, strlen(wanted));
}

static void test_names(void)
{
    check_name(MPI_COMM_WORLD, "MPI_COMM_WORLD");
    check_name(MPI_COMM_SELF, "MPI_COMM_SELF");
    check_name(MPI_COMM_NULL, "MPI_COMM_NULL");
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    check_name(comm, "");
    MPI_Comm_set_name(comm, " 100%s  ");
    check_name(comm, " 100%s");
    char name[2 * MPI_MAX_OBJECT_NAME] = {0};
    MPI_Comm_set_name(comm, memset(name, 'x', sizeof name - 1));
    name[MPI_MAX_OBJECT_NAME - 1] = '\0';
    check_name(comm, name);
    MPI_Comm_free(&comm);
}

static bool asserts(MPI_Comm comm, const char *key)
{
    MPI_Info info;
    char value[16];
    int flag;
    MPI_Comm_get_info(comm, &info);
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &flag);
    MPI_Info_free(&info);
    return flag && strcmp(value, "true") == 0;
}

static void test_hints(void)
{
    MPI_Info info;
    MPI_Comm comm, copy;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_tag", " True\r\n");
    MPI_Info_set(info, "mpi_assert_exact_length", "true");
    MPI_Info_set(info, "mpi_assert_no_any_source", "perhaps");
    MPI_Info_set(info, "unheard_of", "true");
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
    CHECK(asserts(comm, "mpi_assert_no_any_tag") && asserts(comm, "mpi_assert_exact_length"));
    CHECK(!asserts(comm, "mpi_assert_no_any_source") && !asserts(comm, "unheard_of"));
    MPI_Comm_dup(comm, &copy);
    CHECK(!asserts(copy, "mpi_assert_no_any_tag"));
    MPI_Comm_set_info(copy, info);
    CHECK(asserts(copy, "mpi_assert_no_any_tag"));

    MPI_Info_set(info, "mpi_assert_no_any_tag", "false");
    MPI_Info_set(info, "mpi_assert_exact_length", "false");
    MPI_Comm_set_info(comm, info);
    MPI_Comm_set_info(copy, info);
    CHECK(asserts(comm, "mpi_assert_no_any_tag") && !asserts(comm, "mpi_assert_exact_length"));
    CHECK(!asserts(copy, "mpi_assert_no_any_tag"));
    check_and_free(comm, &everyone, NULL);
    check_and_free(copy, &everyone, NULL);
    MPI_Info_free(&info);
}

/* Rank 0's assertion says nothing about the receives of rank 1. */
static void test_one_sided_hint_keeps_order(void)
{
    enum { MESSAGES = 50 };
    MPI_Info info;
    MPI_Comm comm;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_tag", world_rank == 0 ? "true" : "false");
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
    MPI_Info_free(&info);
    for (int tag = 0; world_rank == 0 && tag < MESSAGES; tag++)
        MPI_Send(NULL, 0, MPI_INT, 1, tag, comm);
    MPI_Barrier(comm);
    for (int tag = 0; world_rank == 1 && tag < MESSAGES; tag++) {
        MPI_Status status;
        MPI_Recv(NULL, 0, MPI_INT, 0, MPI_ANY_TAG, comm, &status);
        CHECK_EQUAL(status.MPI_TAG, tag);
    }
    MPI_Comm_free(&comm);
}

static void test_pending_operations_outlive_free(void)
{
    MPI_Comm comm;
    MPI_Request requests[2];
    int received = -1;
    const int left = (world_rank + world_size - 1) % world_size;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Irecv(&received, 1, MPI_INT, left, MPI_ANY_TAG, comm, &requests[0]);
    MPI_Issend(&world_rank, 1, MPI_INT, (world_rank + 1) % world_size, 0, comm, &requests[1]);
    /* Enough further ones for the library to destroy a batch. */
    for (int i = 0; i < 100; i++) {
        MPI_Comm_free(&comm);
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
    }
    MPI_Comm_free(&comm);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK_EQUAL(received, left);
}

/* The receive keeps the memory, so that looking at the handle is safe. */
static void test_freed_handle(void)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, comm, &request);
    MPI_Comm stale = comm;
    MPI_Comm_free(&comm);
    CHECK_ERROR(MPI_Barrier(stale), MPI_ERR_COMM, "has been freed");
    CHECK_ERROR(MPI_Comm_free(&stale), MPI_ERR_COMM, "has been freed");
    MPI_Cancel(&request);
    CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
}

static void test_bad_arguments(void)
{
    test_return_errors();
    test_freed_handle();
    MPI_Comm inter = even_against_odd(), made, world = MPI_COMM_WORLD;
    MPI_Group all = members_group(&everyone), other = members_group(other_side);
    int number;
    CHECK_ERROR(MPI_Comm_rank(MPI_COMM_NULL, &number), MPI_ERR_COMM, "comm is MPI_COMM_NULL");
    CHECK_ERROR(MPI_Comm_size((MPI_Comm)all, &number), MPI_ERR_COMM, "not a communicator");
    CHECK_ERROR(MPI_Comm_remote_size(world, &number), MPI_ERR_COMM, "must be an intercommunicator");
    CHECK_ERROR(MPI_Comm_free(&world), MPI_ERR_COMM, "MPI_COMM_WORLD, which cannot be freed");
    CHECK_ERROR(MPI_Comm_dup(world, NULL), MPI_ERR_ARG, "newcomm is NULL");
    CHECK_ERROR(MPI_Comm_idup(world, &made, NULL), MPI_ERR_ARG, "request is NULL");
    CHECK_ERROR(MPI_Comm_dup_with_info(world, (MPI_Info)all, &made), MPI_ERR_INFO, "not an info object");
    CHECK_ERROR(MPI_Comm_split(world, -5, 0, &made), MPI_ERR_ARG, "color is -5");
    CHECK_ERROR(MPI_Comm_split_type(world, 12345, 0, MPI_INFO_NULL, &made), MPI_ERR_ARG,
                "split_type is 12345");
    CHECK_ERROR(MPI_Comm_create(MPI_COMM_SELF, all, &made), MPI_ERR_GROUP, "not a process of comm");
    CHECK_ERROR(MPI_Comm_create_group(world, all, MPI_ANY_TAG, &made), MPI_ERR_TAG, "tag is -2");
    CHECK_ERROR(MPI_Comm_create_group(inter, all, 0, &made), MPI_ERR_COMM, "must be an intracommunicator");
    CHECK_ERROR(MPI_Comm_create_from_group(other, "", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made), MPI_ERR_GROUP,
                "not in group");
    CHECK_ERROR(MPI_Intercomm_create(world, 99, world, 0, 0, &made), MPI_ERR_RANK, "local_leader is 99");
    CHECK_ERROR(MPI_Intercomm_create(world, 0, world, 99, 0, &made), MPI_ERR_RANK,
                world_rank ? "local leader" : "remote_leader is 99");
    CHECK_ERROR(MPI_Intercomm_create(world, 0, world, 1, 0, &made), MPI_ERR_RANK, "local");
    CHECK_ERROR(MPI_Intercomm_merge(inter, world_rank == 0, &made), MPI_ERR_ARG, "high is not the same");
    CHECK(made == MPI_COMM_NULL);
    MPI_Group_free(&all);
    MPI_Group_free(&other);
    check_and_free(inter, own_side, other_side);
    test_duplicates(world, &everyone, NULL);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    CHECK(world_size >= 3);
    everyone = members_from(0, 1);
    evens = members_from(0, 2);
    odds = members_from(1, 2);
    own_side = world_rank % 2 ? &odds : &evens;
    other_side = world_rank % 2 ? &evens : &odds;

    test_duplicates(MPI_COMM_WORLD, &everyone, NULL);
    test_duplicates(MPI_COMM_SELF, &(Members){1, {world_rank}}, NULL);
    test_idup_does_not_block();
    uint64_t seed = test_seed();
    for (int round = 0; round < 20; round++)
        test_random_splits(&seed);
    test_from_groups();
    test_intercommunicators();
    test_names();
    test_hints();
    test_one_sided_hint_keeps_order();
    test_pending_operations_outlive_free();
    test_bad_arguments();
    return test_finish();
}
