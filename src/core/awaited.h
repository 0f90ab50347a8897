/* What a call is waiting for, for hang reports: in words, and as the ranks of the job that have to act. It
 * holds no pointer, since it is sent to the rank that writes the report. A zeroed one is empty. */
#pragma once

#include "locks/compiler.h"

enum { AWAITED_TEXT_BYTES = 1500, AWAITED_NEEDED_MAX = 8, AWAITED_RUNS_MAX = 128 };

typedef struct {
    int first, count, stride;
} RankRun;

/* A call that all members of a communicator have to make. */
typedef struct {
    uint64_t context;
    int run_count; /* 0 if there is no such call */
    RankRun members[AWAITED_RUNS_MAX];

    /* As in src/coll/history.h. The number is 0 for calls that are not counted there, such as
     * constructors. */
    uint64_t number;
    uint32_t form, signature;
} AwaitedCollective;

typedef struct {
    char text[AWAITED_TEXT_BYTES]; /* a line for each thing */
    bool any_one;                  /* of them would end the wait */
    int things, needed_count;
    int needed[AWAITED_NEEDED_MAX];
    AwaitedCollective collective;
} Awaited;

/* Starts the line of another thing, or adds to the last. What does not fit is left out. */
void awaited_begin(Awaited *awaited, const char *format, ...) PRINTF_LIKE(2, 3);
void awaited_append(Awaited *awaited, const char *format, ...) PRINTF_LIKE(2, 3);

/* These take the number of a peer, and pass over those of other jobs. */
void awaited_add_needed(Awaited *awaited, int peer);
void awaited_add_member(Awaited *awaited, int peer);
