/* Graph topologies, of which every rank holds the whole. Ranks keep their order. Any thread may enter. */
#include "src/comm/draft.h"
#include "src/topo/topology.h"

static int first_edge(const int *ends, int node)
{
    return node ? ends[node - 1] : 0;
}

static int check_graph(const Comm *comm, int nodes, const int ends[], const int edges[])
{
    const int error = topology_check_array(ends, "indx", nodes, "nnodes");
    if (error)
        return error;
    if (nodes > comm->size)
        return error_new(MPI_ERR_ARG, "nnodes is %d, but the communicator has %d ranks", nodes, comm->size);
    for (int node = 0; node < nodes; node++)
        if (ends[node] < first_edge(ends, node))
            return error_new(MPI_ERR_ARG, "indx[%d] is %d, which is less than the %d edges before that node",
                             node, ends[node], first_edge(ends, node));
    const int edge_count = first_edge(ends, nodes);
    if (edge_count && !edges)
        return error_null("edges");
    for (int i = 0; i < edge_count; i++)
        if (edges[i] < 0 || edges[i] >= nodes)
            return error_new(MPI_ERR_RANK, "edges[%d] is %d, but the graph has nodes 0 to %d", i, edges[i],
                             nodes - 1);
    return MPI_SUCCESS;
}

static int create_graph(Comm *parent, int nodes, const int ends[], const int edges[], Comm **result)
{
    if (parent->rank >= nodes)
        return topology_create(parent, NULL, nodes, NULL, NULL, MPI_SUCCESS, result);
    const int edge_count = first_edge(ends, nodes);
    Topology *graph = topology_new(MPI_GRAPH, (size_t)nodes + (size_t)edge_count);
    if (graph) {
        graph->graph.ends = graph->numbers;
        graph->graph.edges = graph->numbers + nodes;
        topology_give(graph->graph.ends, nodes, ends, nodes);
        topology_give(graph->graph.edges, edge_count, edges, edge_count);
        const int first = first_edge(ends, parent->rank), degree = ends[parent->rank] - first;
        graph->neighbors =
            (Neighbors){degree, degree, graph->graph.edges + first, graph->graph.edges + first, false};
    }
    return topology_create(parent, NULL, nodes, graph, NULL, graph ? MPI_SUCCESS : error_no_memory(), result);
}

int PMPI_Graph_create(MPI_Comm comm_old, int nnodes, const int indx[], const int edges[], UNUSED int reorder,
                      MPI_Comm *comm_graph)
{
    PIN_UNTIL_RETURN(comm_old);
    Comm *parent, *made = NULL;
    int error = topology_enter(comm_old, comm_graph, __func__, &parent);
    if (!error)
        error = check_graph(parent, nnodes, indx, edges);
    if (!error)
        error = create_graph(parent, nnodes, indx, edges, &made);
    return constructor_leave(parent, error, made, comm_graph, __func__);
}
MPI_ALIAS(MPI_Graph_create);

int PMPI_Graph_map(MPI_Comm comm, int nnodes, const int indx[], const int edges[], int *newrank)
{
    Comm *found;
    int error = comm_check_intra(comm, &found);
    if (!error)
        error = newrank ? check_graph(found, nnodes, indx, edges) : error_null("newrank");
    if (!error)
        *newrank = found->rank < nnodes ? found->rank : MPI_UNDEFINED;
    return comm_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Graph_map);

int PMPI_Graphdims_get(MPI_Comm comm, int *nnodes, int *nedges)
{
    Comm *found;
    const int error = topology_check(comm, MPI_GRAPH, &found);
    if (error || !nnodes || !nedges)
        return comm_raise(found, error ? error : error_null(nnodes ? "nedges" : "nnodes"), __func__);
    *nnodes = found->size;
    *nedges = first_edge(topology_of(found)->graph.ends, found->size);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Graphdims_get);

int PMPI_Graph_get(MPI_Comm comm, int maxindex, int maxedges, int indx[], int edges[])
{
    Comm *found;
    int error = topology_check(comm, MPI_GRAPH, &found);
    if (!error)
        error = topology_check_array(indx, "indx", maxindex, "maxindex");
    if (!error)
        error = topology_check_array(edges, "edges", maxedges, "maxedges");
    if (error)
        return comm_raise(found, error, __func__);
    const int *ends = topology_of(found)->graph.ends;
    topology_give(indx, maxindex, ends, found->size);
    topology_give(edges, maxedges, topology_of(found)->graph.edges, first_edge(ends, found->size));
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Graph_get);

static int find_edges(MPI_Comm handle, int rank, Comm **comm, const int **edges, int *count)
{
    int error = topology_check(handle, MPI_GRAPH, comm);
    if (!error)
        error = topology_check_rank(*comm, rank);
    if (error)
        return error;
    const int *ends = topology_of(*comm)->graph.ends;
    *edges = topology_of(*comm)->graph.edges + first_edge(ends, rank);
    *count = ends[rank] - first_edge(ends, rank);
    return MPI_SUCCESS;
}

int PMPI_Graph_neighbors_count(MPI_Comm comm, int rank, int *nneighbors)
{
    Comm *found;
    const int *edges;
    int count;
    const int error = find_edges(comm, rank, &found, &edges, &count);
    if (error || !nneighbors)
        return comm_raise(found, error ? error : error_null("nneighbors"), __func__);
    *nneighbors = count;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Graph_neighbors_count);

int PMPI_Graph_neighbors(MPI_Comm comm, int rank, int maxneighbors, int neighbors[])
{
    Comm *found;
    const int *edges;
    int count;
    int error = find_edges(comm, rank, &found, &edges, &count);
    if (!error)
        error = topology_check_array(neighbors, "neighbors", maxneighbors, "maxneighbors");
    if (!error)
        topology_give(neighbors, maxneighbors, edges, count);
    return comm_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Graph_neighbors);
