/* The lengths of arrays that no argument gives, from Fortran's arguments. For a communicator that is not
 * valid the length is 0, and the call reports the error. */
#pragma once

#include "src/abi/fortran/runtime.h"

static inline int partners(const int *comm)
{
    return strand_comm_partners(integer_handle(*comm));
}

static inline int partners_unless_in_place(const int *comm, const void *sendbuf)
{
    return buffer_in(sendbuf) == MPI_IN_PLACE ? 0 : partners(comm);
}

static inline int sources(const int *comm)
{
    return strand_comm_neighbours(integer_handle(*comm), false);
}

static inline int destinations(const int *comm)
{
    return strand_comm_neighbours(integer_handle(*comm), true);
}
