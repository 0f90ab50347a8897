/* Which blocks of its buffers a process uses in a collective. */
#pragma once

#include "src/checkers/use.h"
#include "src/coll/collective.h"

/* Numbers of blocks, which are 0 for a bad communicator: one for each partner or each neighbour, the first at
 * the root only, and one at a process that sends to the root or receives from it. */
int blocks_of_partners(MPI_Comm comm);
int blocks_of_neighbours(MPI_Comm comm, bool outgoing);
int blocks_at_root(MPI_Comm comm, int root);
int blocks_with_root(MPI_Comm comm, int root);

/* The flags of a receive buffer, which also holds what is sent if the send buffer is MPI_IN_PLACE. */
static inline unsigned flags_of_result(const void *sendbuf)
{
    return sendbuf == MPI_IN_PLACE ? AREA_READ | AREA_WRITTEN : AREA_WRITTEN;
}

/* The blocks of a v form, and those of a w form. */
void use_placed_blocks(Use *use, unsigned flags, const void *base, int blocks, Numbers counts, Numbers places,
                       MPI_Datatype type);
void use_typed_blocks(Use *use, unsigned flags, const void *base, int blocks, Numbers counts, Numbers places,
                      const MPI_Datatype types[]);

void use_bcast(Use *use, void *buffer, MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm);
void use_exscan(Use *use, const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype type,
                MPI_Comm comm);

/* Without an array of `counts`, each process gets `count` elements. */
void use_reduce_scatter(Use *use, const void *sendbuf, void *recvbuf, Numbers counts, MPI_Count count,
                        MPI_Datatype type, MPI_Comm comm);
