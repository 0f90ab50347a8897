/* What the tests of communicators share: lists of world ranks, and checks of groups and traffic against them.
 */
#pragma once

#include "tests/support/test.h"

enum { MEMBERS_MAX = 16 };

typedef struct {
    int size;
    int ranks[MEMBERS_MAX];
} Members;

static inline void members_add(Members *members, int rank)
{
    CHECK(members->size < MEMBERS_MAX);
    members->ranks[members->size++] = rank;
}

/* From `first` by `step`, for as far as the world goes. */
static inline Members members_from(int first, int step)
{
    Members members = {0};
    for (int rank = first; rank >= 0 && rank < world_size; rank += step)
        members_add(&members, rank);
    return members;
}

static inline int members_place(const Members *members, int rank)
{
    for (int i = 0; i < members->size; i++)
        if (members->ranks[i] == rank)
            return i;
    return MPI_UNDEFINED;
}

static inline MPI_Group members_group(const Members *members)
{
    MPI_Group world, group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, members->size, members->ranks, &group);
    MPI_Group_free(&world);
    return group;
}

/* Frees the group too. */
static inline void check_group(MPI_Group group, const Members *members)
{
    MPI_Group world;
    int size, rank;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_size(group, &size);
    MPI_Group_rank(group, &rank);
    CHECK_EQUAL(size, members->size);
    CHECK_EQUAL(rank, members_place(members, world_rank));
    CHECK_EQUAL(group == MPI_GROUP_EMPTY, size == 0);
    const Members all = members_from(0, 1);
    int places[MEMBERS_MAX];
    MPI_Group_translate_ranks(world, all.size, all.ranks, group, places);
    for (int i = 0; i < all.size; i++)
        CHECK_EQUAL(places[i], members_place(members, i));
    MPI_Group_free(&world);
    MPI_Group_free(&group);
    CHECK(group == MPI_GROUP_NULL);
}

/* Everyone sends to every rank that the communicator can name, and hears from each. */
static inline void check_traffic(MPI_Comm comm, const Members *others, int tag)
{
    MPI_Request sends[MEMBERS_MAX];
    for (int i = 0; i < others->size; i++)
        MPI_Isend(&world_rank, 1, MPI_INT, i, tag, comm, &sends[i]);
    for (int i = 0; i < others->size; i++) {
        int sender;
        MPI_Status status;
        MPI_Recv(&sender, 1, MPI_INT, MPI_ANY_SOURCE, tag, comm, &status);
        CHECK_EQUAL(sender, others->ranks[status.MPI_SOURCE]);
    }
    for (int i = 0; i < others->size; i++)
        MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
}

/* `remote` is NULL for an intracommunicator. A process outside `local` must have got MPI_COMM_NULL. */
static inline void check_comm(MPI_Comm comm, const Members *local, const Members *remote)
{
    const int place = members_place(local, world_rank);
    CHECK_EQUAL(comm == MPI_COMM_NULL, place == MPI_UNDEFINED || (remote && !remote->size));
    if (comm == MPI_COMM_NULL)
        return;
    int rank, size, inter;
    MPI_Group group;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPI_Comm_test_inter(comm, &inter);
    CHECK_EQUAL(rank, place);
    CHECK_EQUAL(size, local->size);
    CHECK_EQUAL(inter, remote != NULL);
    MPI_Comm_group(comm, &group);
    check_group(group, local);
    if (remote) {
        MPI_Comm_remote_size(comm, &size);
        CHECK_EQUAL(size, remote->size);
        MPI_Comm_remote_group(comm, &group);
        check_group(group, remote);
    }
    check_traffic(comm, remote ? remote : local, 1);
}

static inline void check_and_free(MPI_Comm comm, const Members *local, const Members *remote)
{
    check_comm(comm, local, remote);
    if (comm != MPI_COMM_NULL)
        MPI_Comm_free(&comm);
    CHECK(comm == MPI_COMM_NULL);
}
