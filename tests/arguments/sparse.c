/* Varying collectives in which only rank 0 and the last rank have data for each other. The others pass NULL
 * and MPI_DATATYPE_NULL, and the entries of the empty blocks are junk. */
#include "tests/arguments/calls.h"

enum { LAST = RANKS - 1 };

typedef struct {
    NumbersRoom counts, displacements;
    MPI_Datatype types[RANKS];
} Entries;

static bool has_data(int rank)
{
    return rank == 0 || rank == LAST;
}

/* At MPI_BOTTOM. Its one block that is not empty is that of the other end. */
static Side sparse_side(const Call *call, Area area, Entries *entries)
{
    const bool in_bytes = call_is(call, "*w");
    Side side =
        side_make(area, has_data(own_rank) ? BOTTOM_DISPLACED : NO_DATATYPE, 1, SHORT_BLOCK, in_bytes);
    if (!has_data(own_rank))
        return side;
    const int other = LAST - own_rank;
    const MPI_Aint address = side.displacements.addresses[0];
    side.counts = numbers_progression(&entries->counts, 0, 0);
    side.displacements = numbers_progression(&entries->displacements, -7, 0);
    numbers_set(&entries->counts, other, SHORT_BLOCK);
    numbers_set(&entries->displacements, other, address);
    for (int i = 0; i < RANKS; i++)
        entries->types[i] = i == other ? MPI_INT : side_unused(i % 2).type;
    side.types = entries->types;
    return side;
}

static Side single_side(Area area, bool used)
{
    return side_make(area, used ? ORDINARY : NO_DATATYPE, 1, SHORT_BLOCK, false);
}

static void try_moving(const Call *call)
{
    Entries sent, received;
    const bool gathers = call_is(call, "gatherv"), scatters = call_is(call, "scatterv");
    Arguments arguments = {.data = gathers ? single_side(DATA_AREA, own_rank == LAST)
                                           : sparse_side(call, DATA_AREA, &sent),
                           .result = scatters ? single_side(RESULT_AREA, own_rank == LAST)
                                              : sparse_side(call, RESULT_AREA, &received),
                           .comm = MPI_COMM_WORLD};
    side_fill(&arguments.data, 0, own_rank, 0);
    call_run(call, &arguments);
    if (!gathers || own_rank == 0)
        side_expect(&arguments.result, 0, 1U << (LAST - own_rank), 0);
}

/* Only the last rank has a share. */
static void try_reducing(const Call *call, int length)
{
    NumbersRoom counts;
    Arguments arguments = {.data = side_make(DATA_AREA, BOTTOM_DENSE, 1, length, false),
                           .result = side_make(RESULT_AREA, BOTTOM_DENSE, 1, length, false),
                           .op = user_sum,
                           .comm = MPI_COMM_WORLD};
    if (own_rank == LAST)
        side_share_datatype(&arguments.result, &arguments.data);
    arguments.result.counts = numbers_progression(&counts, 0, 0);
    numbers_set(&counts, LAST, length);
    side_fill(&arguments.data, 0, own_rank, 0);
    call_run(call, &arguments);
    if (own_rank == LAST)
        side_expect(&arguments.result, 0, (1U << RANKS) - 1, 0);
}

void test_sparse_collectives(void)
{
    for (const Call *call = calls; call < calls + call_count; call++) {
        case_describe(call, "data in two ranks only");
        if (call_is(call, "gatherv|scatterv|alltoall[vw]"))
            try_moving(call);
        if (call_is(call, "reduce_scatter")) {
            try_reducing(call, SHORT_BLOCK);
            try_reducing(call, LONG_BLOCK);
        }
    }
}
