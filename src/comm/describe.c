/* Communicators in words, for errors and hang reports. Any thread may enter. */
#include "src/comm/comm.h"

#include <stdio.h>

void comm_describe(const Comm *comm, char *text, size_t size)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length = 0;
    object_name_get(&comm->name, comm_initial_name(comm), name, &length);
    if (length)
        snprintf(text, size, "%s", name);
    else
        snprintf(text, size, "the unnamed %scommunicator %#llx of size %d", comm->inter ? "inter" : "",
                 (unsigned long long)comm->contexts[PURPOSE_USER].id, comm->size);
}

void awaited_append_comm(Awaited *awaited, const Comm *comm)
{
    char name[MPI_MAX_OBJECT_NAME];
    comm_describe(comm, name, sizeof name);
    awaited_append(awaited, "%s", name);
}

static void add_members(Awaited *awaited, const RankMap *map)
{
    for (int rank = 0; rank < map->size; rank++)
        awaited_add_member(awaited, rank_map_peer(map, rank));
}

void awaited_set_members(Awaited *awaited, const Comm *comm)
{
    awaited->collective = (AwaitedCollective){.context = comm->contexts[PURPOSE_USER].id};
    add_members(awaited, &comm->remote);
    if (comm->inter)
        add_members(awaited, comm_local_map(comm));
}

void comm_describe_collective(const void *comm, Awaited *awaited)
{
    awaited_begin(awaited, "on ");
    awaited_append_comm(awaited, comm);
    awaited_set_members(awaited, comm);
}
