/* The life of topologies, and what their kinds share. Any thread may enter. */
#include "src/topo/topology.h"

#include "endpoints/base/memory.h"
#include "src/comm/draft.h"

#include <string.h>

static Attachment *topology_share(Attachment *attachment)
{
    ((Topology *)attachment)->references++;
    return attachment;
}

static void topology_release(Attachment *attachment)
{
    if (--((Topology *)attachment)->references == 0)
        free(attachment);
}

Topology *topology_new(int kind, size_t count)
{
    static const AttachmentType type = {.duplicate = topology_share, .destroy = topology_release};
    Topology *topology = memory_zeroed(1, sizeof *topology + count * sizeof(int));
    if (topology) {
        topology->attachment.type = &type;
        topology->references = 1;
        topology->kind = kind;
    }
    return topology;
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
    const Topology *topology = topology_of(*comm);
    if (topology && topology->kind == kind)
        return MPI_SUCCESS;
    return error_new(MPI_ERR_TOPOLOGY, "comm has %s topology, and needs %s one",
                     topology ? kind_name(topology->kind) : "no", kind_name(kind));
}

int topology_enter(MPI_Comm handle, MPI_Comm *newcomm, const char *function, Comm **parent)
{
    const int error = constructor_enter(handle, newcomm, function, parent);
    return error ? error : comm_expect_intra(*parent);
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
        attachments_add(&draft.comm->attachments, ATTACHMENT_TOPOLOGY, &topology->attachment);
    else
        free(topology);
    draft_add_hints(&draft, hints);
    const Participants participants = participants_of_comm(parent);
    return draft_agree(draft, &participants, result);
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
    *status = topology_of(found) ? topology_of(found)->kind : MPI_UNDEFINED;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Topo_test);
