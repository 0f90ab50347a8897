/* Fortran's special arguments, such as MPI_IN_PLACE. They are members of one common block, known by their
 * addresses. src/abi/generator/modules.py declares it in mpif.h, and pointers to its members in the
 * modules. */
#pragma once

#include "locks/compiler.h"

#include <mpi.h>

typedef struct {
    int buffers[3]; /* MPI_BOTTOM, MPI_IN_PLACE and MPI_BUFFER_AUTOMATIC, each at its value in C */
    int unweighted, weights_empty, errcodes_ignore;
    MPI_Status ignored[2]; /* MPI_STATUS_IGNORE and MPI_STATUSES_IGNORE */
    char argv_null[4], argvs_null[4];
} Special;

/* A program with mpif.h has its own copy, so this has to be found through the dynamic linker. */
extern Special strand_special_;

static ALWAYS_INLINE bool is_special(const void *buffer)
{
    return (uintptr_t)buffer - (uintptr_t)strand_special_.buffers < sizeof strand_special_.buffers;
}

static inline void *buffer_in(const void *buffer)
{
    return is_special(buffer) ? (void *)((const int *)buffer - strand_special_.buffers) : (void *)buffer;
}

static inline void *buffer_out(void *buffer)
{
    return buffer == MPI_BUFFER_AUTOMATIC ? &strand_special_.buffers[(uintptr_t)buffer] : buffer;
}

static ALWAYS_INLINE void *status_in(const void *status)
{
    const uintptr_t offset = (uintptr_t)status - (uintptr_t)strand_special_.ignored;
    return offset < sizeof strand_special_.ignored ? MPI_STATUS_IGNORE : (void *)status;
}

static inline int *weights_in(const int *weights)
{
    return weights == &strand_special_.unweighted      ? MPI_UNWEIGHTED
           : weights == &strand_special_.weights_empty ? MPI_WEIGHTS_EMPTY
                                                       : (int *)weights;
}
