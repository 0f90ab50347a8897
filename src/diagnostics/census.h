/* The states of a whole job's threads, and what follows from them: which ranks have not entered a collective,
 * and which wait for each other. Only the reporter thread enters. */
#pragma once

#include "src/coll/signature.h"
#include "src/diagnostics/note.h"

/* A collective that some thread waits in. */
typedef struct {
    int example;  /* the index of a state */
    int lowest;   /* member: communicators with no member in common may have one context */
    bool *absent; /* by rank */
    char mismatch[SIGNATURE_TEXT_BYTES];
} StuckCollective;

typedef struct {
    int size;       /* of the job */
    bool *answered; /* by rank */
    int count, capacity, left_out;
    ThreadState *states;
    int collective_count;
    StuckCollective collectives[QUERIES_MAX];
} Census;

/* NULL without memory. */
Census *census_new(int size);
void census_free(Census *census);

void census_add(Census *census, const ThreadState *state);

/* Once all states are there: finds the collectives, and fills in a query for each. Returns how many. */
int census_find_collectives(Census *census, CollectiveQuery queries[QUERIES_MAX]);

/* A rank's answers to those. */
void census_add_counts(Census *census, int rank, const CollectiveQuery *answers);

/* NULL if the thread waits in none. */
const StuckCollective *census_collective_of(const Census *census, const ThreadState *state);
