/* The lengths of arrays that no argument gives. Arguments are in MPICH's terms. For a communicator that is
 * not valid the length is 0, and the call that is being translated reports the error. */
#pragma once

#include "src/binding/binding.h"
#include "translation.h"

static inline int count_at(const int *count)
{
    return count ? *count : 0;
}

static inline int count_at_root(int comm, int root, int count)
{
    return strand_count_at_root(Comm_in(comm), root, count);
}

static inline int partners(int comm)
{
    return strand_comm_partners(Comm_in(comm));
}

static inline int partners_unless_in_place(int comm, const void *sendbuf)
{
    return (void *)buffer_in((intptr_t)sendbuf) == MPI_IN_PLACE ? 0 : partners(comm);
}

static inline int sources(int comm)
{
    return strand_comm_neighbours(Comm_in(comm), false);
}

static inline int destinations(int comm)
{
    return strand_comm_neighbours(Comm_in(comm), true);
}
