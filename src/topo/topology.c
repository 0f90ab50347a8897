/* The life of topologies, and what their kinds share. Any thread may enter. */
#include "src/topo/topology.h"

#include "endpoints/base/memory.h"
#include "src/comm/draft.h"

#include <string.h>

Topology *topology_new(int kind, size_t count)
{
    Topology *topology = memory_zeroed(1, sizeof *topology + count * sizeof(int));
    if (topology) {
        topology->references = 1;
        topology->kind = kind;
    }
    return topology;
}

Topology *topology_copy(Topology *topology)
{
    if (topology)
        topology->references++;
    return topology;
}

void topology_free(Topology *topology)
{
    if (topology && --topology->references == 0)
        free(topology);
}

static const char *kind_name(int kind)
{
    return kind == MPI_CART ? "a Cartesian" : kind == MPI_GRAPH ? "a graph" : "a distributed graph";
}

int topology_check(MPI_Comm handle, int kind, Comm **comm)
{
    const int error = comm_check(handle, comm);
    if (error)
        return error;
    const Topology *topology = (*comm)->topology;
    if (topology && topology->kind == kind)
        return MPI_SUCCESS;
    return error_new(MPI_ERR_TOPOLOGY, "comm has %s topology, and needs %s one",
                     topology ? kind_name(topology->kind) : "no", kind_name(kind));
}

int topology_enter(MPI_Comm handle, MPI_Comm *newcomm, const char *function, Comm **parent)
{
    const int error = constructor_enter(handle, newcomm, function, parent);
    return error ? error : comm_check_intra(handle, parent);
}

int topology_create(Comm *parent, const int *ranks, int count, Topology *topology, const Info *hints,
                    int error, Comm **result)
{
    RankMap map = {0};
    if (!error && !rank_map_from_ranks(&map, &parent->remote, ranks, count))
        error = error_no_memory();
    Draft draft = error ? draft_failed(error) : draft_new(heritage_of(parent), &map, NULL);
    rank_map_clear(&map);
    if (draft.comm)
        draft.comm->topology = topology;
    else
        topology_free(topology);
    draft_add_hints(&draft, hints);
    const Team team = team_of_comm(parent);
    return draft_agree(draft, &team, result);
}

int topology_check_array(const int *array, const char *name, int length, const char *length_name)
{
    if (length < 0)
        return error_new(MPI_ERR_ARG, "%s is %d, which is negative", length_name, length);
    return length && !array ? error_null(name) : MPI_SUCCESS;
}

int topology_check_rank(const Comm *comm, int rank)
{
    if (rank >= 0 && rank < comm->size)
        return MPI_SUCCESS;
    return error_new(MPI_ERR_RANK, "rank is %d, but the communicator has ranks 0 to %d", rank,
                     comm->size - 1);
}

void topology_give(int *array, int room, const int *numbers, int count)
{
    if (room && count)
        memcpy(array, numbers, (size_t)(room < count ? room : count) * sizeof *array);
}

int PMPI_Topo_test(MPI_Comm comm, int *status)
{
    Comm *found;
    const int error = comm_check(comm, &found);
    if (error || !status)
        return comm_raise(found, error ? error : error_null("status"), __func__);
    *status = found->topology ? found->topology->kind : MPI_UNDEFINED;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Topo_test);
