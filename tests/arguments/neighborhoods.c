/* The neighbourhood collectives, also in ranks that have nobody to send to or to receive from. */
#include "tests/arguments/calls.h"

static Side side(const Call *call, Area area, Manner manner, int blocks)
{
    const bool displaced = call_is(call, area == DATA_AREA ? "*alltoall[vw]" : "*[vw]");
    return side_make(area, manner == BOTTOM_DISPLACED && !displaced ? ORDINARY : manner, blocks, SHORT_BLOCK,
                     call_is(call, "*w"));
}

/* The ends of the line have MPI_PROC_NULL for a neighbour. */
static void try_line(const Call *call, Manner manner, MPI_Comm line)
{
    const bool gathers = call_is(call, "*allgather*");
    Arguments arguments = {.data = side(call, DATA_AREA, manner, gathers ? 1 : 2),
                           .result = side(call, RESULT_AREA, manner, 2),
                           .comm = line};
    case_describe(call, "%s, on a line", manner_names[manner]);
    for (int i = 0; i < arguments.data.blocks; i++)
        side_fill(&arguments.data, i, own_rank, i);
    call_run(call, &arguments);
    for (int i = 0; i < 2; i++) {
        const int neighbor = own_rank + (i ? 1 : -1);
        if (neighbor < 0 || neighbor == RANKS)
            side_expect_blank(&arguments.result, i);
        else
            side_expect(&arguments.result, i, 1U << neighbor, gathers ? 0 : !i);
    }
}

/* Each even rank only sends, to the next, which only receives. */
static void try_arrows(const Call *call, bool junk, MPI_Comm arrows)
{
    const bool sends = own_rank % 2 == 0;
    Arguments arguments = {.data = sends ? side(call, DATA_AREA, BOTTOM_DISPLACED, 1) : side_unused(junk),
                           .result = sends ? side_unused(junk) : side(call, RESULT_AREA, BOTTOM_DISPLACED, 1),
                           .comm = arrows};
    case_describe(call, "%s for a degree of 0", junk ? "junk" : "nulls");
    side_fill(&arguments.data, 0, own_rank, 0);
    call_run(call, &arguments);
    if (!sends)
        side_expect(&arguments.result, 0, 1U << (own_rank - 1), 0);
}

static void try_point(const Call *call, MPI_Comm point)
{
    Arguments arguments = {.data = side(call, DATA_AREA, ORDINARY, 2),
                           .result = side(call, RESULT_AREA, ORDINARY, 2),
                           .comm = point};
    arguments.data.base = arguments.result.base = NULL;
    case_describe(call, "NULL where all neighbours are MPI_PROC_NULL");
    call_run(call, &arguments);
}

void test_neighborhoods(void)
{
    MPI_Comm line, point, arrows;
    const int other = own_rank ^ 1, odd = own_rank % 2;
    case_describe(NULL, "topologies");
    ACCEPTED(MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){RANKS}, (int[]){false}, false, &line));
    ACCEPTED(MPI_Cart_create(MPI_COMM_SELF, 1, (int[]){1}, (int[]){false}, false, &point));
    ACCEPTED(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, odd, odd ? &other : NULL, MPI_UNWEIGHTED, !odd,
                                            odd ? NULL : &other, MPI_UNWEIGHTED, MPI_INFO_NULL, false,
                                            &arrows));
    for (const Call *call = calls; call < calls + call_count; call++) {
        if (!call_is(call, "neighbor_all@(gather?(v)|toall?([vw]))"))
            continue;
        for (Manner manner = 0; manner < MANNERS; manner++)
            try_line(call, manner, line);
        try_arrows(call, false, arrows);
        try_arrows(call, true, arrows);
        try_point(call, point);
    }
    MPI_Comm_free(&line);
    MPI_Comm_free(&point);
    MPI_Comm_free(&arrows);
}
