#include "src/checkers/collectives.h"

#include "src/binding/binding.h"
#include "src/comm/comm.h"

static const Comm *comm_if_valid(MPI_Comm handle)
{
    const Comm *comm = object_from(handle, OBJECT_COMM);
    return comm && !comm->freed ? comm : NULL;
}

int blocks_of_partners(MPI_Comm comm)
{
    return comm_if_valid(comm) ? strand_comm_partners(comm) : 0;
}

int blocks_of_neighbours(MPI_Comm comm, bool outgoing)
{
    return comm_if_valid(comm) ? strand_comm_neighbours(comm, outgoing) : 0;
}

int blocks_at_root(MPI_Comm comm, int root)
{
    const Comm *found = comm_if_valid(comm);
    return found && root == (found->inter ? MPI_ROOT : found->rank) ? found->remote_size : 0;
}

int blocks_with_root(MPI_Comm comm, int root)
{
    return comm_if_valid(comm) && root >= 0;
}

static bool has_blocks(const void *base, int blocks, Numbers counts, Numbers places)
{
    return blocks > 0 && base != MPI_IN_PLACE && counts.values && places.values;
}

/* A null buffer stays one, unless the type has addresses. */
static void use_block(Use *use, unsigned flags, const void *base, uintptr_t place, MPI_Count count,
                      MPI_Datatype type)
{
    const Datatype *found = object_from(type, OBJECT_DATATYPE);
    if (found && (base || !datatype_lies_at_null(found, count, (int64_t)place)))
        use_memory(use, flags, (const void *)((uintptr_t)base + place), count, type);
}

void use_placed_blocks(Use *use, unsigned flags, const void *base, int blocks, Numbers counts, Numbers places,
                       MPI_Datatype type)
{
    const Datatype *found =
        has_blocks(base, blocks, counts, places) ? object_from(type, OBJECT_DATATYPE) : NULL;
    for (int i = 0; found && i < blocks; i++)
        if (numbers_at(counts, i) > 0)
            use_block(use, flags, base, (uintptr_t)numbers_at(places, i) * (uintptr_t)found->extent,
                      numbers_at(counts, i), type);
}

void use_typed_blocks(Use *use, unsigned flags, const void *base, int blocks, Numbers counts, Numbers places,
                      const MPI_Datatype types[])
{
    for (int i = 0; has_blocks(base, blocks, counts, places) && types && i < blocks; i++)
        if (numbers_at(counts, i) > 0)
            use_block(use, flags, base, (uintptr_t)numbers_at(places, i), numbers_at(counts, i), types[i]);
}

void use_bcast(Use *use, void *buffer, MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm)
{
    if (blocks_at_root(comm, root))
        use_memory(use, AREA_READ, buffer, count, type);
    else
        use_blocks(use, AREA_WRITTEN, buffer, blocks_with_root(comm, root), count, type);
}

/* The first rank gets no result. */
void use_exscan(Use *use, const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype type,
                MPI_Comm comm)
{
    use_memory(use, AREA_READ, sendbuf, count, type);
    if (!blocks_at_root(comm, 0))
        use_memory(use, flags_of_result(sendbuf), recvbuf, count, type);
    else if (sendbuf == MPI_IN_PLACE)
        use_memory(use, AREA_READ, recvbuf, count, type);
}

void use_reduce_scatter(Use *use, const void *sendbuf, void *recvbuf, Numbers counts, MPI_Count count,
                        MPI_Datatype type, MPI_Comm comm)
{
    const Comm *found = comm_if_valid(comm);
    if (!found)
        return;
    MPI_Count total = 0;
    for (int rank = 0; rank < found->size; rank++)
        if (__builtin_add_overflow(total, counts.values ? numbers_at(counts, rank) : count, &total))
            return;
    if (counts.values)
        count = numbers_at(counts, found->rank);
    use_memory(use, AREA_READ, sendbuf, total, type);
    use_memory(use, flags_of_result(sendbuf), recvbuf, sendbuf == MPI_IN_PLACE ? total : count, type);
}
