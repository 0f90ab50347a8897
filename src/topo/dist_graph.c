/* Distributed graphs, of which each rank holds its own edges. Ranks keep their order. The ranks' arguments
 * differ, so a mistake in one fails the constructor in all. Any thread may enter. */
#include "endpoints/base/memory.h"
#include "src/coll/coll.h"
#include "src/comm/draft.h"
#include "src/topo/topology.h"

#include <limits.h>

/* NULL without memory. */
static Topology *graph_new(int in_degree, int out_degree, bool weighted)
{
    Topology *graph = topology_new(MPI_DIST_GRAPH, 2 * ((size_t)in_degree + (size_t)out_degree));
    if (!graph)
        return NULL;
    graph->neighbors = (Neighbors){in_degree, out_degree, graph->numbers, graph->numbers + in_degree, false};
    graph->distributed.weighted = weighted;
    graph->distributed.source_weights = graph->neighbors.destinations + out_degree;
    graph->distributed.destination_weights = graph->distributed.source_weights + in_degree;
    return graph;
}

static int check_ranks(const Comm *comm, const int *ranks, const char *name, int count,
                       const char *count_name)
{
    const int error = topology_check_array(ranks, name, count, count_name);
    for (int i = 0; !error && i < count; i++)
        if (ranks[i] < 0 || ranks[i] >= comm->size)
            return error_new(MPI_ERR_RANK, "%s[%d] is %d, but the communicator has ranks 0 to %d", name, i,
                             ranks[i], comm->size - 1);
    return error;
}

static int check_weights_exist(const int *weights, const char *name, int count)
{
    if (count && weights == MPI_WEIGHTS_EMPTY)
        return error_new(MPI_ERR_ARG, "%s is MPI_WEIGHTS_EMPTY, but there are %d edges", name, count);
    return count && !weights ? error_null(name) : MPI_SUCCESS;
}

static int check_weights(const int *weights, const char *name, int count)
{
    const int error = check_weights_exist(weights, name, count);
    for (int i = 0; !error && weights != MPI_UNWEIGHTED && i < count; i++)
        if (weights[i] < 0)
            return error_new(MPI_ERR_ARG, "%s[%d] is %d, which is negative", name, i, weights[i]);
    return error;
}

static void copy_weights(int *to, int room, const int *from, int count)
{
    if (to != MPI_UNWEIGHTED && from != MPI_UNWEIGHTED)
        topology_give(to, room, from, count);
}

int PMPI_Dist_graph_create_adjacent(MPI_Comm comm_old, int indegree, const int sources[],
                                    const int *sourceweights, int outdegree, const int destinations[],
                                    const int *destweights, MPI_Info info, UNUSED int reorder,
                                    MPI_Comm *comm_dist_graph)
{
    PIN_UNTIL_RETURN(comm_old, info);
    Comm *parent, *made = NULL;
    int error = topology_enter(comm_old, comm_dist_graph, __func__, &parent);
    if (error)
        return constructor_leave(parent, error, NULL, comm_dist_graph, __func__);
    Info *hints = NULL;
    error = info_check(info, &hints);
    if (!error)
        error = check_ranks(parent, sources, "sources", indegree, "indegree");
    if (!error)
        error = check_ranks(parent, destinations, "destinations", outdegree, "outdegree");
    if (!error)
        error = check_weights(sourceweights, "sourceweights", indegree);
    if (!error)
        error = check_weights(destweights, "destweights", outdegree);
    const bool weighted = sourceweights != MPI_UNWEIGHTED || destweights != MPI_UNWEIGHTED;
    Topology *graph = error ? NULL : graph_new(indegree, outdegree, weighted);
    if (graph) {
        topology_give(graph->neighbors.sources, indegree, sources, indegree);
        topology_give(graph->neighbors.destinations, outdegree, destinations, outdegree);
        copy_weights(graph->distributed.source_weights, indegree, sourceweights, indegree);
        copy_weights(graph->distributed.destination_weights, outdegree, destweights, outdegree);
    } else if (!error) {
        error = error_no_memory();
    }
    error = topology_create(parent, NULL, parent->size, graph, hints, error, &made);
    return constructor_leave(parent, error, made, comm_dist_graph, __func__);
}
MPI_ALIAS(MPI_Dist_graph_create_adjacent);

/* The edges that this rank was given, which may be anybody's. */
typedef struct {
    int count;
    const int *sources, *degrees, *destinations, *weights;
    int edge_count;
} Given;

/* What one end of an edge is told. */
typedef struct {
    int other, weight, outgoing;
} EdgeEnd;

/* One direction of the exchange of ends. Sizes and offsets count bytes, for each rank. */
typedef struct {
    int64_t *sizes, *offsets;
    EdgeEnd *ends;
    int64_t count;
} Mail;

static int check_given(const Comm *comm, Given *given)
{
    int error = check_ranks(comm, given->sources, "sources", given->count, "n");
    if (!error)
        error = topology_check_array(given->degrees, "degrees", given->count, "n");
    for (int i = 0; !error && i < given->count; i++) {
        if (given->degrees[i] < 0)
            return error_new(MPI_ERR_ARG, "degrees[%d] is %d, which is negative", i, given->degrees[i]);
        if (__builtin_add_overflow(given->edge_count, given->degrees[i], &given->edge_count))
            return error_new(MPI_ERR_ARG, "degrees adds up to more than %d edges", INT_MAX);
    }
    if (!error)
        error = check_ranks(comm, given->destinations, "destinations", given->edge_count, "degrees");
    return error ? error : check_weights(given->weights, "weights", given->edge_count);
}

/* Sets the offsets from the sizes, and makes room for the ends. */
static int lay_out(Mail *mail, int ranks)
{
    int64_t bytes = 0;
    for (int rank = 0; rank < ranks; rank++) {
        mail->offsets[rank] = bytes;
        bytes += mail->sizes[rank];
    }
    mail->count = bytes / (int64_t)sizeof(EdgeEnd);
    mail->ends = memory_alloc((size_t)bytes + 1);
    return mail->ends ? MPI_SUCCESS : error_no_memory();
}

/* Until the mail has room, this only counts. */
static void address(Mail *mail, int rank, EdgeEnd end)
{
    if (mail->ends)
        mail->ends[(mail->offsets[rank] + mail->sizes[rank]) / (int64_t)sizeof end] = end;
    mail->sizes[rank] += (int64_t)sizeof end;
}

static void address_all(Mail *mail, const Given *given, int ranks)
{
    memset(mail->sizes, 0, (size_t)ranks * sizeof *mail->sizes);
    for (int i = 0, edge = 0; i < given->count; i++) {
        for (const int end = edge + given->degrees[i]; edge < end; edge++) {
            const int weight = given->weights == MPI_UNWEIGHTED ? 0 : given->weights[edge];
            address(mail, given->sources[i], (EdgeEnd){given->destinations[edge], weight, true});
            address(mail, given->destinations[edge], (EdgeEnd){given->sources[i], weight, false});
        }
    }
}

/* Gives every rank an error if any has one. */
static int agree(Comm *comm, int error)
{
    int64_t failed = error ? error_class_of(error) : MPI_SUCCESS;
    const int failure = coll_allreduce_int64(comm, &failed, 1, MPI_MAX);
    if (error || failure)
        return error ? error : failure;
    if (failed == MPI_ERR_NO_MEM)
        return error_new(MPI_ERR_NO_MEM, "another process is out of memory");
    return failed ? error_new(MPI_ERR_OTHER, "the call failed in another process") : MPI_SUCCESS;
}

/* Sends each edge to its two ends. The caller frees `in->ends`. */
static int exchange_ends(Comm *comm, const Given *given, Mail *in, int error)
{
    const int ranks = comm->size;
    int64_t *numbers = memory_alloc(4 * (size_t)ranks * sizeof *numbers);
    Mail out = {0};
    if (!error && !numbers)
        error = error_no_memory();
    if (!error) {
        out = (Mail){.sizes = numbers, .offsets = numbers + ranks};
        *in = (Mail){.sizes = out.offsets + ranks, .offsets = out.offsets + ranks + ranks};
        address_all(&out, given, ranks);
        error = lay_out(&out, ranks);
    }
    const int verdict = agree(comm, error);
    error = error ? error : verdict;
    if (!error) {
        address_all(&out, given, ranks);
        error = coll_alltoall_bytes(comm, out.sizes, in->sizes, sizeof *numbers);
        error = agree(comm, error ? error : lay_out(in, ranks));
    }
    if (!error)
        error =
            coll_alltoallv_bytes(comm, out.ends, out.sizes, out.offsets, in->ends, in->sizes, in->offsets);
    free(out.ends);
    free(numbers);
    return error;
}

static int graph_of_ends(const Mail *in, bool weighted, Topology **result)
{
    if (in->count > INT_MAX)
        return error_new(MPI_ERR_ARG, "this rank would have more than %d edges", INT_MAX);
    int outgoing = 0;
    for (int i = 0; i < in->count; i++)
        outgoing += in->ends[i].outgoing;
    Topology *graph = *result = graph_new((int)in->count - outgoing, outgoing, weighted);
    if (!graph)
        return error_no_memory();
    int *ranks[] = {graph->neighbors.sources, graph->neighbors.destinations};
    int *weights[] = {graph->distributed.source_weights, graph->distributed.destination_weights};
    for (const EdgeEnd *end = in->ends; end < in->ends + in->count; end++) {
        *ranks[end->outgoing]++ = end->other;
        *weights[end->outgoing]++ = end->weight;
    }
    return MPI_SUCCESS;
}

int PMPI_Dist_graph_create(MPI_Comm comm_old, int n, const int sources[], const int degrees[],
                           const int destinations[], const int *weights, MPI_Info info, UNUSED int reorder,
                           MPI_Comm *comm_dist_graph)
{
    PIN_UNTIL_RETURN(comm_old, info);
    Comm *parent, *made = NULL;
    int error = topology_enter(comm_old, comm_dist_graph, __func__, &parent);
    if (error)
        return constructor_leave(parent, error, NULL, comm_dist_graph, __func__);
    Given given = {n, sources, degrees, destinations, weights, 0};
    Mail in = {0};
    Topology *graph = NULL;
    Info *hints = NULL;
    error = info_check(info, &hints);
    error = exchange_ends(parent, &given, &in, error ? error : check_given(parent, &given));
    if (!error)
        error = graph_of_ends(&in, weights != MPI_UNWEIGHTED, &graph);
    free(in.ends);
    if (error_class_of(error) != MPI_ERR_NOT_SAME) /* else the others are in another call */
        error = topology_create(parent, NULL, parent->size, graph, hints, error, &made);
    return constructor_leave(parent, error, made, comm_dist_graph, __func__);
}
MPI_ALIAS(MPI_Dist_graph_create);

int PMPI_Dist_graph_neighbors_count(MPI_Comm comm, int *indegree, int *outdegree, int *weighted)
{
    Comm *found;
    const int error = topology_check(comm, MPI_DIST_GRAPH, &found);
    if (error)
        return comm_raise(found, error, __func__);
    if (!indegree || !outdegree || !weighted)
        return comm_raise(found,
                          error_null(!indegree    ? "indegree"
                                     : !outdegree ? "outdegree"
                                                  : "weighted"),
                          __func__);
    *indegree = topology_of(found)->neighbors.in_degree;
    *outdegree = topology_of(found)->neighbors.out_degree;
    *weighted = topology_of(found)->distributed.weighted;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Dist_graph_neighbors_count);

static int give_weights(int *array, const char *name, int room, const int *weights, int count)
{
    const int error = check_weights_exist(array, name, room < count ? room : count);
    if (!error)
        copy_weights(array, room, weights, count);
    return error;
}

int PMPI_Dist_graph_neighbors(MPI_Comm comm, int maxindegree, int sources[], int *sourceweights,
                              int maxoutdegree, int destinations[], int *destweights)
{
    Comm *found;
    int error = topology_check(comm, MPI_DIST_GRAPH, &found);
    if (!error)
        error = topology_check_array(sources, "sources", maxindegree, "maxindegree");
    if (!error)
        error = topology_check_array(destinations, "destinations", maxoutdegree, "maxoutdegree");
    if (error)
        return comm_raise(found, error, __func__);
    const Topology *graph = topology_of(found);
    const Neighbors *neighbors = &graph->neighbors;
    topology_give(sources, maxindegree, neighbors->sources, neighbors->in_degree);
    topology_give(destinations, maxoutdegree, neighbors->destinations, neighbors->out_degree);
    if (graph->distributed.weighted)
        error = give_weights(sourceweights, "sourceweights", maxindegree, graph->distributed.source_weights,
                             neighbors->in_degree);
    if (graph->distributed.weighted && !error)
        error = give_weights(destweights, "destweights", maxoutdegree, graph->distributed.destination_weights,
                             neighbors->out_degree);
    return comm_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Dist_graph_neighbors);
