/* The ways in which a program may name a buffer of integers, and checks of what the buffer holds. */
#pragma once

#include "tests/support/check.h"

#include <mpi.h>

typedef enum {
    ORDINARY,
    BOTTOM_DENSE,     /* MPI_BOTTOM, with the address in the datatype */
    BOTTOM_STRIDED,   /* the same, with gaps between the elements */
    BOTTOM_DISPLACED, /* MPI_BOTTOM, with the address in the displacements */
    NO_ELEMENTS,      /* NULL, and counts of 0 */
    NO_DATATYPE,      /* the same, with MPI_DATATYPE_NULL and no arrays but the counts */
    HOLLOW_DATATYPE,  /* NULL, and elements of size 0 */
    MANNERS
} Manner;

extern const char *const manner_names[MANNERS];

/* Each lies at the same low address in all ranks, so that a displacement of type int can reach it. */
typedef enum { DATA_AREA, RESULT_AREA, TARGET_AREA, AREAS } Area;

/* A long block takes the protocols and algorithms for long data. */
enum { SHORT_BLOCK = 3, LONG_BLOCK = 9000, BLOCKS_MAX = 4, AREA_BYTES = 1 << 19 };

typedef struct {
    const int *ints;
    const MPI_Count *counts;
    const MPI_Aint *addresses;
} Numbers;

typedef struct {
    int ints[BLOCKS_MAX];
    MPI_Count counts[BLOCKS_MAX];
    MPI_Aint addresses[BLOCKS_MAX];
} NumbersRoom;

void numbers_set(NumbersRoom *room, int i, MPI_Aint value);
Numbers numbers_progression(NumbersRoom *room, MPI_Aint first, MPI_Aint step);

typedef struct {
    /* What a call is given. */
    void *base;
    MPI_Count count;
    MPI_Datatype type;
    Numbers counts, displacements;
    const MPI_Datatype *types;

    /* Where the integers are. */
    int *memory;
    int length, stride, blocks;
} Side;

void buffers_start(void);
void buffers_finish(void);

/* Blocks of `length` integers, all blank. It lasts until the next side in that area. */
Side side_make(Area area, Manner manner, int blocks, int length, bool displaced_in_bytes);

/* For arguments that are not significant: nulls, or values that would crash whatever used them. */
Side side_unused(bool junk);

/* Gives `side` the count and datatype of `other`, and the base that then leads to its own memory. */
void side_share_datatype(Side *side, const Side *other);

/* Data is named by a set of ranks, whose contributions are summed, and by the block that they sent. */
void side_fill(const Side *side, int block, int rank, int sent_block);
void side_expect(const Side *side, int block, unsigned ranks, int sent_block);
void side_expect_blank(const Side *side, int block);

/* Adds integers in any of these datatypes. */
extern MPI_Op user_sum;
