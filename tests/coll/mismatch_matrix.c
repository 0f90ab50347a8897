/* Every pair of collectives, roots and operations: some ranks make one call, and the others another. No rank
 * may hang or return the other side's data, and the error names both sides. A pair is tried in one of the
 * settings below, or with the argument "all" in each. */
#include "tests/coll/forms.h"

enum { RANKS_MAX = 64, CALLS_BEFORE_BUFFER = 16, SIDE_BITS = 16 };

typedef enum {
    BARRIER,
    BCAST,
    REDUCE,
    ALLREDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTER_BLOCK,
    SCAN,
    EXSCAN,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    ALLTOALLW,
    NEIGHBOR_ALLGATHER,
    NEIGHBOR_ALLTOALL
} Kind;

static const char *const kind_names[] = {"barrier",
                                         "bcast",
                                         "reduce",
                                         "allreduce",
                                         "reduce_scatter",
                                         "reduce_scatter_block",
                                         "scan",
                                         "exscan",
                                         "gather",
                                         "gatherv",
                                         "scatter",
                                         "scatterv",
                                         "allgather",
                                         "allgatherv",
                                         "alltoall",
                                         "alltoallv",
                                         "alltoallw",
                                         "neighbor_allgather",
                                         "neighbor_alltoall"};

typedef enum { SUM, MAX, USERS, OPS } OpChoice;

static const char *const op_names[OPS] = {"MPI_SUM", "MPI_MAX", "a user's operation"};
static MPI_Op ops[OPS];

typedef struct {
    Kind kind;
    int root;
    OpChoice op;
} Call;

static const Call calls[] = {{BARRIER, 0, SUM},
                             {BCAST, 0, SUM},
                             {BCAST, 1, SUM},
                             {REDUCE, 0, SUM},
                             {REDUCE, 1, SUM},
                             {REDUCE, 0, MAX},
                             {REDUCE, 0, USERS},
                             {ALLREDUCE, 0, SUM},
                             {ALLREDUCE, 0, MAX},
                             {ALLREDUCE, 0, USERS},
                             {REDUCE_SCATTER, 0, SUM},
                             {REDUCE_SCATTER_BLOCK, 0, SUM},
                             {REDUCE_SCATTER_BLOCK, 0, MAX},
                             {SCAN, 0, SUM},
                             {SCAN, 0, MAX},
                             {EXSCAN, 0, SUM},
                             {GATHER, 0, SUM},
                             {GATHER, 1, SUM},
                             {GATHERV, 0, SUM},
                             {SCATTER, 0, SUM},
                             {SCATTER, 1, SUM},
                             {SCATTERV, 0, SUM},
                             {ALLGATHER, 0, SUM},
                             {ALLGATHERV, 0, SUM},
                             {ALLTOALL, 0, SUM},
                             {ALLTOALLV, 0, SUM},
                             {ALLTOALLW, 0, SUM},
                             {NEIGHBOR_ALLGATHER, 0, SUM},
                             {NEIGHBOR_ALLTOALL, 0, SUM}};

typedef struct {
    Form form;
    int calls_before; /* none, all before the one that makes the shared buffer, or that too */
    int count;
} Setting;

enum { MEDIUM = 1000, LONG = 40000, WARM = CALLS_BEFORE_BUFFER + 1 };

/* Their number is prime, so that each meets every call. */
static const Setting settings[] = {
    {BLOCKING, 0, 1},         {BLOCKING, WARM, 1},    {NONBLOCKING, 0, 1},
    {BLOCKING, WARM, MEDIUM}, {BLOCKING, 0, LONG},    {BLOCKING, WARM, 0},
    {PERSISTENT, 0, MEDIUM},  {BLOCKING, WARM, LONG}, {BLOCKING, CALLS_BEFORE_BUFFER, 1},
    {NONBLOCKING, 0, LONG},   {BLOCKING, 0, 0}};

static int *sent, *received;

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    MPI_Reduce_local(in, inout, *count, *type, MPI_SUM);
}

static int make_call(Call call, Form form, int count, MPI_Comm comm)
{
    int counts[RANKS_MAX], places[RANKS_MAX], offsets[RANKS_MAX], *in = sent, *out = received;
    MPI_Datatype type = MPI_INT, types[RANKS_MAX];
    for (int rank = 0; rank < world_size; rank++) {
        counts[rank] = count;
        places[rank] = rank * count;
        offsets[rank] = places[rank] * (int)sizeof(int);
        types[rank] = type;
    }
    const int root = call.root;
    MPI_Op op = ops[call.op];
    switch (call.kind) {
    case BARRIER:
        return IN_FORM(form, Barrier, Ibarrier, , comm);
    case BCAST:
        return IN_FORM(form, Bcast, Ibcast, , root == world_rank ? in : out, count, type, root, comm);
    case REDUCE:
        return IN_FORM(form, Reduce, Ireduce, , in, out, count, type, op, root, comm);
    case ALLREDUCE:
        return IN_FORM(form, Allreduce, Iallreduce, , in, out, count, type, op, comm);
    case REDUCE_SCATTER:
        return IN_FORM(form, Reduce_scatter, Ireduce_scatter, , in, out, counts, type, op, comm);
    case REDUCE_SCATTER_BLOCK:
        return IN_FORM(form, Reduce_scatter_block, Ireduce_scatter_block, , in, out, count, type, op, comm);
    case SCAN:
        return IN_FORM(form, Scan, Iscan, , in, out, count, type, op, comm);
    case EXSCAN:
        return IN_FORM(form, Exscan, Iexscan, , in, out, count, type, op, comm);
    case GATHER:
        return IN_FORM(form, Gather, Igather, , in, count, type, out, count, type, root, comm);
    case GATHERV:
        return IN_FORM(form, Gatherv, Igatherv, , in, count, type, out, counts, places, type, root, comm);
    case SCATTER:
        return IN_FORM(form, Scatter, Iscatter, , in, count, type, out, count, type, root, comm);
    case SCATTERV:
        return IN_FORM(form, Scatterv, Iscatterv, , in, counts, places, type, out, count, type, root, comm);
    case ALLGATHER:
        return IN_FORM(form, Allgather, Iallgather, , in, count, type, out, count, type, comm);
    case ALLGATHERV:
        return IN_FORM(form, Allgatherv, Iallgatherv, , in, count, type, out, counts, places, type, comm);
    case ALLTOALL:
        return IN_FORM(form, Alltoall, Ialltoall, , in, count, type, out, count, type, comm);
    case ALLTOALLV:
        return IN_FORM(form, Alltoallv, Ialltoallv, , in, counts, places, type, out, counts, places, type,
                       comm);
    case ALLTOALLW:
        return IN_FORM(form, Alltoallw, Ialltoallw, , in, counts, offsets, types, out, counts, offsets, types,
                       comm);
    case NEIGHBOR_ALLGATHER:
        return IN_FORM(form, Neighbor_allgather, Ineighbor_allgather, , in, count, type, out, count, type,
                       comm);
    default:
        return IN_FORM(form, Neighbor_alltoall, Ineighbor_alltoall, , in, count, type, out, count, type,
                       comm);
    }
}

typedef struct {
    Call calls[2];
    Setting setting;
    int first, end; /* the ranks that make the second call */
} Cell;

static int side_of(const Cell *cell, int rank)
{
    return rank >= cell->first && rank < cell->end;
}

/* What the error has to say of that rank. */
static void expected_words(const Cell *cell, int rank, char *words, size_t size)
{
    const Call own = cell->calls[side_of(cell, rank)], other = cell->calls[!side_of(cell, rank)];
    const Form form = cell->setting.form;
    const char *name = kind_names[own.kind];
    if (own.kind != other.kind)
        snprintf(words, size, "rank %d called MPI_%s%c%s%s", rank, form == NONBLOCKING ? "I" : "",
                 form == NONBLOCKING ? name[0] : name[0] - 'a' + 'A', name + 1,
                 form == PERSISTENT ? "_init" : "");
    else if (own.root != other.root)
        snprintf(words, size, "rank %d gave root %d", rank, own.root);
    else
        snprintf(words, size, "rank %d gave %s", rank, op_names[own.op]);
}

static void check_words(const Cell *cell, int error)
{
    const Call *pair = cell->calls;
    const int error_class = pair[0].kind != pair[1].kind   ? MPI_ERR_NOT_SAME
                            : pair[0].root != pair[1].root ? MPI_ERR_ROOT
                                                           : MPI_ERR_OP;
    char text[MPI_MAX_ERROR_STRING], words[MPI_MAX_ERROR_STRING];
    int length, named[2] = {0};
    MPI_Error_string(error, text, &length);
    for (int rank = 0; rank < world_size; rank++) {
        expected_words(cell, rank, words, sizeof words);
        const char *found = strstr(text, words);
        named[side_of(cell, rank)] += found && strchr(", ", found[strlen(words)]);
    }
    CHECK_ERROR(error, error_class, named[0] == 1 && named[1] == 1 ? "" : "a rank of each side");
}

/* Messages from one rank keep their order, so all that was sent before has then arrived. */
static bool any_rank(bool own)
{
    bool all[RANKS_MAX], owns[RANKS_MAX];
    memset(owns, own, sizeof owns);
    CHECK(!IN_FORM(NONBLOCKING, Alltoall, Ialltoall, , owns, 1, MPI_C_BOOL, all, 1, MPI_C_BOOL,
                   MPI_COMM_WORLD));
    return memchr(all, true, (size_t)world_size);
}

static void try_cell(const Cell *cell, MPI_Comm ring)
{
    const Setting setting = cell->setting;
    const int side = side_of(cell, world_rank), total = setting.count * world_size;
    MPI_Comm comm;
    MPI_Comm_dup(ring, &comm);
    char name[MPI_MAX_OBJECT_NAME];
    snprintf(name, sizeof name, "%s/%s, form %d, count %d, ranks %d to %d", kind_names[cell->calls[0].kind],
             kind_names[cell->calls[1].kind], setting.form, setting.count, cell->first, cell->end - 1);
    MPI_Comm_set_name(comm, name);
    for (int i = 0; i < setting.calls_before; i++)
        CHECK_EQUAL(MPI_Barrier(comm), MPI_SUCCESS);
    for (int i = 0; i < total; i++) {
        sent[i] = 1 << side * SIDE_BITS;
        received[i] = 0;
    }
    int error = make_call(cell->calls[side], setting.form, setting.count, comm);
    for (int i = 0; !error && i < total; i++)
        CHECK_EQUAL(side ? received[i] % (1 << SIDE_BITS) : received[i] >> SIDE_BITS, 0);
    /* A rank that only sent is told by the next blocking collective. Otherwise some rank is by the free. */
    if (!error && setting.form == BLOCKING)
        CHECK((error = MPI_Barrier(comm)));
    any_rank(false);
    const int late = MPI_Comm_free(&comm);
    CHECK(comm == MPI_COMM_NULL);
    if (error || late)
        check_words(cell, error ? error : late);
    check_holds(any_rank(error || late), name, __FILE__, __LINE__);
}

int main(int argc, char **argv)
{
    test_start(MPI_THREAD_SINGLE);
    CHECK(world_size <= RANKS_MAX);
    const bool all = argc > 1 && strcmp(argv[1], "all") == 0;
    const int call_count = sizeof calls / sizeof *calls, setting_count = sizeof settings / sizeof *settings;
    sent = test_alloc(sizeof(int) * LONG * (size_t)world_size);
    received = test_alloc(sizeof(int) * LONG * (size_t)world_size);
    ops[SUM] = MPI_SUM;
    ops[MAX] = MPI_MAX;
    MPI_Op_create(add, true, &ops[USERS]);
    MPI_Comm ring;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &world_size, &(int){true}, false, &ring);
    MPI_Comm_set_errhandler(ring, MPI_ERRORS_RETURN);

    uint64_t random = test_seed();
    for (int pair = 0, turn = 0; pair < call_count * call_count; pair++) {
        const int a = pair / call_count, b = pair % call_count;
        /* In one setting, a pair comes only in one order. */
        if (a == b || (!all && (a < b) == (a + b) % 2))
            continue;
        for (int i = 0; i < (all ? setting_count : 1); i++) {
            Cell cell = {{calls[a], calls[b]}, settings[turn++ % setting_count], 0, 0};
            cell.first = 1 + (int)test_random(&random, (uint32_t)world_size - 1);
            cell.end = test_random(&random, 2) ? cell.first + 1 : world_size;
            try_cell(&cell, ring);
        }
    }
    MPI_Comm_free(&ring);
    MPI_Op_free(&ops[USERS]);
    free(sent);
    free(received);
    return test_finish();
}
