/* The collectives, on an intracommunicator, with MPI_IN_PLACE, and on an intercommunicator. */
#include "tests/arguments/calls.h"

typedef enum { APART, IN_PLACE, BETWEEN_GROUPS, SETTINGS } Setting;

typedef struct {
    const Call *call;
    Manner manner;
    int length;
    Setting setting;
    bool junk;
    int first, partners; /* the ranks of MPI_COMM_WORLD that this one exchanges with */
    int place;           /* its own rank in the communicator */
    Arguments arguments;
} Trial;

/* In MPI_COMM_WORLD. */
enum { ROOT = 1 };

static Side side(const Trial *trial, Area area, int blocks)
{
    const bool displaced = call_is(trial->call, "*[vw]") && blocks > 1;
    const Manner manner = trial->manner == BOTTOM_DISPLACED && !displaced ? ORDINARY : trial->manner;
    return side_make(area, manner, blocks, trial->length, call_is(trial->call, "*w"));
}

static Side in_place(const Trial *trial)
{
    Side unused = side_unused(trial->junk);
    unused.base = MPI_IN_PLACE;
    return unused;
}

static bool is_idle(const Trial *trial)
{
    return trial->arguments.rank == MPI_PROC_NULL;
}

static bool is_leaf(const Trial *trial)
{
    return trial->setting == BETWEEN_GROUPS ? trial->first == 0 : own_rank != ROOT || trial->setting == APART;
}

static void try_bcast(Trial *trial)
{
    Side *data = &trial->arguments.data;
    if (!is_idle(trial))
        *data = side(trial, DATA_AREA, 1);
    if (own_rank == ROOT)
        side_fill(data, 0, ROOT, 0);
    call_run(trial->call, &trial->arguments);
    if (!is_idle(trial))
        side_expect(data, 0, 1U << ROOT, 0);
}

static void try_gather(Trial *trial)
{
    Side *data = &trial->arguments.data, *result = &trial->arguments.result;
    const bool to_all = call_is(trial->call, "all*"), receives = to_all || own_rank == ROOT;
    if (receives)
        *result = side(trial, RESULT_AREA, trial->partners);
    if (receives && trial->setting == IN_PLACE) {
        *data = in_place(trial);
        side_fill(result, own_rank, own_rank, 0);
    } else if (to_all || is_leaf(trial)) {
        *data = side(trial, DATA_AREA, 1);
        side_fill(data, 0, own_rank, 0);
    }
    call_run(trial->call, &trial->arguments);
    for (int i = 0; receives && i < trial->partners; i++)
        side_expect(result, i, 1U << (trial->first + i), 0);
}

static void try_scatter(Trial *trial)
{
    Side *data = &trial->arguments.data, *result = &trial->arguments.result;
    if (own_rank == ROOT)
        *data = side(trial, DATA_AREA, trial->partners);
    for (int i = 0; i < data->blocks; i++)
        side_fill(data, i, ROOT, i);
    if (is_leaf(trial))
        *result = side(trial, RESULT_AREA, 1);
    else if (trial->setting == IN_PLACE)
        *result = in_place(trial);
    call_run(trial->call, &trial->arguments);
    if (is_leaf(trial))
        side_expect(result, 0, 1U << ROOT, trial->place);
}

static void try_alltoall(Trial *trial)
{
    Side *data = &trial->arguments.data, *result = &trial->arguments.result;
    *result = side(trial, RESULT_AREA, trial->partners);
    *data = trial->setting == IN_PLACE ? in_place(trial) : side(trial, DATA_AREA, trial->partners);
    for (int i = 0; i < trial->partners; i++)
        side_fill(trial->setting == IN_PLACE ? result : data, i, own_rank, i);
    call_run(trial->call, &trial->arguments);
    for (int i = 0; i < trial->partners; i++)
        side_expect(result, i, 1U << (trial->first + i), trial->place);
}

/* The ranks whose sum this one gets. */
static unsigned contributors(const Trial *trial)
{
    if (call_is(trial->call, "*scan"))
        return (1U << (own_rank + call_is(trial->call, "scan"))) - 1;
    if (call_is(trial->call, "reduce") && own_rank != ROOT)
        return 0;
    return ((1U << trial->partners) - 1) << trial->first;
}

/* One datatype describes both buffers, so only one of them can be MPI_BOTTOM. */
static void try_reduction(Trial *trial)
{
    Side *data = &trial->arguments.data, *result = &trial->arguments.result;
    const int blocks = call_is(trial->call, "reduce_scatter*") ? trial->partners : 1;
    const bool rooted = call_is(trial->call, "reduce");
    const bool reuses = trial->setting == IN_PLACE && (!rooted || own_rank == ROOT);
    const bool sends = !reuses && (!rooted || is_leaf(trial));
    const unsigned ranks = contributors(trial);
    if (ranks || reuses)
        *result = side(trial, RESULT_AREA, reuses ? blocks : 1);
    if (sends || reuses)
        *data = sends ? side(trial, DATA_AREA, blocks) : in_place(trial);
    for (int i = 0; (sends || reuses) && i < blocks; i++)
        side_fill(sends ? data : result, i, own_rank, i);
    if (sends && (!ranks || own_rank % 2 == trial->junk))
        side_share_datatype(result, data);
    else
        side_share_datatype(data, result);
    trial->arguments.op = trial->junk ? user_sum : MPI_SUM;
    if (rooted && is_idle(trial))
        trial->arguments.op = MPI_OP_NULL;
    call_run(trial->call, &trial->arguments);
    if (ranks)
        side_expect(result, 0, ranks, blocks > 1 ? trial->place : 0);
}

static void try(const Call *call, Setting setting, Manner manner, int length, bool junk)
{
    static const char *const names[SETTINGS] = {"two buffers", "MPI_IN_PLACE", "an intercommunicator"};
    Trial trial = {call, manner, length, setting, junk, .partners = RANKS, .place = own_rank};
    trial.arguments = (Arguments){
        .data = side_unused(junk), .result = side_unused(junk), .rank = ROOT, .comm = MPI_COMM_WORLD};
    if (setting == BETWEEN_GROUPS) {
        trial.first = own_rank < 2 ? 2 : 0;
        trial.partners = 2;
        trial.place = own_rank % 2;
        trial.arguments.comm = between_halves;
        trial.arguments.rank = own_rank == ROOT ? MPI_ROOT : own_rank < 2 ? MPI_PROC_NULL : ROOT;
    }
    case_describe(call, "%s, %s, blocks of %d and unused %s", names[setting], manner_names[manner], length,
                  junk ? "junk" : "nulls");
    if (call_is(call, "bcast"))
        try_bcast(&trial);
    else if (call_is(call, "?(all)gather?(v)"))
        try_gather(&trial);
    else if (call_is(call, "scatter?(v)"))
        try_scatter(&trial);
    else if (call_is(call, "alltoall?([vw])"))
        try_alltoall(&trial);
    else if (call_is(call, "?(all)reduce|reduce_scatter?(_block)|?(ex)scan"))
        try_reduction(&trial);
}

void test_collectives(void)
{
    for (const Call *call = calls; call < calls + call_count; call++) {
        if (call->part != COLLECTIVES || call_is(call, "neighbor_*"))
            continue;
        for (Setting setting = 0; setting < SETTINGS; setting++) {
            if (call_is(call, setting == IN_PLACE ? "bcast" : setting == BETWEEN_GROUPS ? "*scan" : ""))
                continue;
            const bool junk = call_is_large(call);
            for (Manner manner = 0; manner < MANNERS; manner++)
                if (manner != BOTTOM_DISPLACED || call_is(call, "*[vw]"))
                    try(call, setting, manner, SHORT_BLOCK, junk);
            try(call, setting, ORDINARY, SHORT_BLOCK, !junk);
            if (call->form == BLOCKING)
                try(call, setting, manner_for_long_block(call), LONG_BLOCK, junk);
        }
    }
}
