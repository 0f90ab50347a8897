/* Statuses between MPICH's layout and ours. A call may leave a status, or just its error, as it was, so ours
 * starts out marked, and only what the call wrote is stored. */
#pragma once

#include "src/core/status.h"
#include "translation.h"

#include <limits.h>

enum { UNWRITTEN = INT_MIN };

/* MPICH's MPI_STATUS_IGNORE is the address 1. */
static ALWAYS_INLINE bool statuses_given(const MpichStatus *statuses)
{
    return (uintptr_t)statuses > 1;
}

static ALWAYS_INLINE void status_blank(MPI_Status *ours)
{
    *ours = (MPI_Status){.MPI_ERROR = UNWRITTEN};
    status_set_bytes(ours, UNWRITTEN);
}

static inline void status_load(MPI_Status *ours, const MpichStatus *theirs)
{
    *ours = (MPI_Status){rank_in(theirs->source), tag_in(theirs->tag), error_in(theirs->error), {0}};
    status_set_bytes(ours, (int64_t)(theirs->count_high_and_cancelled >> 1) << 32 | theirs->count_low);
    status_set_cancelled(ours, theirs->count_high_and_cancelled & 1);
}

static inline void status_store(MpichStatus *theirs, const MPI_Status *ours)
{
    const int64_t bytes = status_bytes(ours);
    if (ours->MPI_ERROR != UNWRITTEN)
        theirs->error = result_out(ours->MPI_ERROR);
    if (bytes == UNWRITTEN)
        return;
    theirs->count_low = (unsigned)bytes;
    theirs->count_high_and_cancelled = (unsigned)(bytes >> 32) << 1 | status_cancelled(ours);
    theirs->source = rank_out(ours->MPI_SOURCE);
    theirs->tag = tag_out(ours->MPI_TAG);
}
