/* The life of topologies, and what their kinds share. Any thread may enter. */
#include "src/topo/topology.h"

#include "endpoints/base/memory.h"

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
