/* The lengths of arrays that no argument gives. Arguments are in MPICH's terms. For a communicator that is
 * not valid the length is 0, and the call that is being translated reports the error. */
#pragma once

#include "translation.h"

static inline bool comm_exists(int comm)
{
    return Comm_in(comm) && Comm_in(comm) != MPI_COMM_NULL;
}

static inline int count_at(const int *count)
{
    return count ? *count : 0;
}

static inline int count_at_root(int comm, int root, int count)
{
    int rank = 0;
    return comm_exists(comm) && !native.Comm_rank(Comm_in(comm), &rank) && rank == root ? count : 0;
}

static inline int partners(int comm)
{
    int inter = false, size = 0;
    if (comm_exists(comm) && !native.Comm_test_inter(Comm_in(comm), &inter))
        (inter ? native.Comm_remote_size : native.Comm_size)(Comm_in(comm), &size);
    return size;
}

static inline int partners_unless_in_place(int comm, const void *sendbuf)
{
    return (void *)buffer_in((intptr_t)sendbuf) == MPI_IN_PLACE ? 0 : partners(comm);
}

static inline int neighbours(int handle, bool outgoing)
{
    MPI_Comm comm = Comm_in(handle);
    int topology = MPI_UNDEFINED, in = 0, out = 0, unused = 0;
    if (comm_exists(handle))
        native.Topo_test(comm, &topology);
    if (topology == MPI_DIST_GRAPH)
        native.Dist_graph_neighbors_count(comm, &in, &out, &unused);
    if (topology == MPI_CART && !native.Cartdim_get(comm, &in))
        return 2 * in;
    if (topology == MPI_GRAPH && !native.Comm_rank(comm, &unused) &&
        !native.Graph_neighbors_count(comm, unused, &in))
        return in;
    return outgoing ? out : in;
}

static inline int sources(int comm)
{
    return neighbours(comm, false);
}

static inline int destinations(int comm)
{
    return neighbours(comm, true);
}
