/* The private part of MPI_Status: a count of bytes, and whether the operation was cancelled. */
#pragma once

#include "locks/compiler.h"

#include <mpi.h>
#include <string.h>

static inline void status_set_bytes(MPI_Status *status, int64_t bytes)
{
    memcpy(status->MPI_internal, &bytes, sizeof bytes);
}

static inline int64_t status_bytes(const MPI_Status *status)
{
    int64_t bytes;
    memcpy(&bytes, status->MPI_internal, sizeof bytes);
    return bytes;
}

static inline void status_set_cancelled(MPI_Status *status, bool cancelled)
{
    status->MPI_internal[2] = cancelled;
}

static inline bool status_cancelled(const MPI_Status *status)
{
    return status->MPI_internal[2];
}

/* Fills all but MPI_ERROR. `status` may be MPI_STATUS_IGNORE. */
static inline void status_fill(MPI_Status *status, int source, int tag, int64_t bytes)
{
    if (status == MPI_STATUS_IGNORE)
        return;
    status->MPI_SOURCE = source;
    status->MPI_TAG = tag;
    status_set_bytes(status, bytes);
    status_set_cancelled(status, false);
}

static inline void status_fill_empty(MPI_Status *status)
{
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
}
