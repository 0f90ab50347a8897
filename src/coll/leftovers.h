/* A leftover is what another rank has sent or posted for a collective that this rank has entered as another.
 * Call with no lock held. */
#pragma once

#include "src/coll/mismatch.h"
#include "src/coll/state.h"

typedef struct {
    Finding finding;
    int rank; /* its sender */
    bool remote;
} Leftover;

/* Looks among the oldest unexpected messages for the earliest that contradicts this rank's past in that form.
 * While a sender may be far ahead in blocking collectives, its message can pass for an earlier one's. */
bool leftovers_find(const History *history, unsigned endpoint, FormKind form, const Past *own,
                    Leftover *leftover);

/* For MPI_Comm_free: the error for a mismatch that this rank has not reported, or MPI_SUCCESS. */
int leftovers_check_at_free(CollState *state);
