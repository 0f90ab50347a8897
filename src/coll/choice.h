/* Which algorithm a collective uses. */
#pragma once

#include "src/coll/schedule.h"

typedef enum {
    CHOICE_BCAST,
    CHOICE_GATHER,
    CHOICE_ALLGATHER,
    CHOICE_ALLTOALL,
    CHOICE_REDUCE,
    CHOICE_ALLREDUCE,
    CHOICE_REDUCE_SCATTER,
    CHOICE_SCAN,
    CHOICES
} Choice;

/* In the order of their settings' words, after "auto". */
enum { BCAST_TREE = 1, BCAST_SCATTER, BCAST_CHAIN };
enum { GATHER_LINEAR = 1, GATHER_TREE };
enum { ALLGATHER_BRUCK = 1, ALLGATHER_RING };
enum { ALLTOALL_BRUCK = 1, ALLTOALL_PAIRWISE };
enum { REDUCE_TREE = 1, REDUCE_HALVING };
enum { ALLREDUCE_DOUBLING = 1, ALLREDUCE_HALVING, ALLREDUCE_RING };
enum { REDUCE_SCATTER_WHOLE = 1, REDUCE_SCATTER_HALVING, REDUCE_SCATTER_PAIRWISE };
enum { SCAN_DOUBLING = 1, SCAN_HALVING, SCAN_CHAIN };

/* `bytes` counts the whole vector, or the blocks of all ranks. */
int choice_make(const Schedule *schedule, Choice choice, int ranks, size_t bytes);

/* Whether a rank that gave a smaller size could choose otherwise. */
bool choice_depends_on_size(const Schedule *schedule, Choice choice, int ranks, size_t bytes);
