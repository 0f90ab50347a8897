/* The neighbourhood collectives in every form, on four ranks, with repeated edges, loops and open borders. */
#include "tests/coll/forms.h"

enum { DEGREE_MAX = 8, ROOM = 24, UNTOUCHED = -1 };

typedef enum { ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, ALLTOALLW, KINDS } Kind;

typedef struct {
    MPI_Comm comm;
    int sources[DEGREE_MAX];
    int blocks[DEGREE_MAX]; /* which of its source's blocks each is */
    int in_degree;
} Neighborhood;

/* Blocks lie ROOM apart. */
typedef struct {
    int data[DEGREE_MAX * ROOM];
    int counts[DEGREE_MAX], places[DEGREE_MAX];
    MPI_Count wide_counts[DEGREE_MAX];
    MPI_Aint wide_places[DEGREE_MAX], bytes[DEGREE_MAX];
    MPI_Datatype types[DEGREE_MAX];
} Side;

static int count_of(Kind kind, int rank, int block)
{
    return kind == ALLGATHER || kind == ALLTOALL ? ROOM
                                                 : (7 * abs(rank) + (kind > ALLTOALL ? 5 * block : 0)) % ROOM;
}

static int value_of(int rank, int block, int i)
{
    return 10000 * rank + 100 * block + i;
}

static void describe(Side *side, int block, int count)
{
    side->wide_counts[block] = side->counts[block] = count;
    side->wide_places[block] = side->places[block] = block * ROOM;
    side->bytes[block] = block * ROOM * (MPI_Aint)sizeof(int);
    side->types[block] = MPI_INT;
}

static int call(Kind kind, Form form, bool wide, const Side *s, Side *r, MPI_Comm comm)
{
    if (kind == ALLGATHER)
        return IN_WIDTH(form, wide, Neighbor_allgather, Ineighbor_allgather, s->data, ROOM, MPI_INT, r->data,
                        ROOM, MPI_INT, comm);
    if (kind == ALLTOALL)
        return IN_WIDTH(form, wide, Neighbor_alltoall, Ineighbor_alltoall, s->data, ROOM, MPI_INT, r->data,
                        ROOM, MPI_INT, comm);
    if (kind == ALLGATHERV && wide)
        return IN_FORM(form, Neighbor_allgatherv, Ineighbor_allgatherv, _c, s->data, s->counts[0], MPI_INT,
                       r->data, r->wide_counts, r->wide_places, MPI_INT, comm);
    if (kind == ALLGATHERV)
        return IN_FORM(form, Neighbor_allgatherv, Ineighbor_allgatherv, , s->data, s->counts[0], MPI_INT,
                       r->data, r->counts, r->places, MPI_INT, comm);
    if (kind == ALLTOALLV && wide)
        return IN_FORM(form, Neighbor_alltoallv, Ineighbor_alltoallv, _c, s->data, s->wide_counts,
                       s->wide_places, MPI_INT, r->data, r->wide_counts, r->wide_places, MPI_INT, comm);
    if (kind == ALLTOALLV)
        return IN_FORM(form, Neighbor_alltoallv, Ineighbor_alltoallv, , s->data, s->counts, s->places,
                       MPI_INT, r->data, r->counts, r->places, MPI_INT, comm);
    if (wide)
        return IN_FORM(form, Neighbor_alltoallw, Ineighbor_alltoallw, _c, s->data, s->wide_counts, s->bytes,
                       s->types, r->data, r->wide_counts, r->bytes, r->types, comm);
    return IN_FORM(form, Neighbor_alltoallw, Ineighbor_alltoallw, , s->data, s->counts, s->bytes, s->types,
                   r->data, r->counts, r->bytes, r->types, comm);
}

static void check_one(const Neighborhood *around, Kind kind, Form form, bool wide)
{
    Side send, receive;
    for (int block = 0; block < DEGREE_MAX; block++) {
        describe(&send, block, count_of(kind, world_rank, block));
        describe(&receive, block, count_of(kind, around->sources[block], around->blocks[block]));
        for (int i = 0; i < ROOM; i++) {
            send.data[block * ROOM + i] = value_of(world_rank, block, i);
            receive.data[block * ROOM + i] = UNTOUCHED;
        }
    }
    CHECK_EQUAL(call(kind, form, wide, &send, &receive, around->comm), MPI_SUCCESS);
    for (int block = 0; block < DEGREE_MAX; block++) {
        const int source = around->sources[block];
        const int count = block < around->in_degree && source != MPI_PROC_NULL ? receive.counts[block] : 0;
        for (int i = 0; i < ROOM; i++)
            CHECK_EQUAL(receive.data[block * ROOM + i],
                        i < count ? value_of(source, kind >= ALLTOALL ? around->blocks[block] : 0, i)
                                  : UNTOUCHED);
    }
}

static void check_all(Neighborhood *around)
{
    for (Kind kind = 0; kind < KINDS; kind++)
        for (int variant = 0; variant < 2 * FORMS; variant++)
            check_one(around, kind, (Form)(variant / 2), variant % 2);
    MPI_Comm_free(&around->comm);
}

/* What a rank sends upwards arrives from below, also where both neighbours are one rank. */
static void check_grid(void)
{
    Neighborhood around = {.in_degree = 6};
    MPI_Cart_create(MPI_COMM_WORLD, 3, (int[]){2, 1, 2}, (int[]){1, 1, 0}, false, &around.comm);
    for (int i = 0; i < around.in_degree; i += 2) {
        MPI_Cart_shift(around.comm, i / 2, 1, &around.sources[i], &around.sources[i + 1]);
        around.blocks[i] = i + 1;
        around.blocks[i + 1] = i;
    }
    check_all(&around);
}

static void check_graph(void)
{
    Neighborhood around = {
        .sources = {world_rank ^ 1, world_rank ^ 2, world_rank ^ 1}, .blocks = {0, 1, 2}, .in_degree = 3};
    MPI_Graph_create(MPI_COMM_WORLD, 4, (int[]){3, 6, 9, 12}, (int[]){1, 2, 1, 0, 3, 0, 3, 0, 3, 2, 1, 2},
                     false, &around.comm);
    check_all(&around);
}

/* Each rank sends to all higher ones, so one has no sources and one no destinations. */
static void check_directed(void)
{
    Neighborhood around = {.sources = {0, 1, 2}, .in_degree = world_rank};
    for (int i = 0; i < world_rank; i++)
        around.blocks[i] = 3 - world_rank;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, world_rank, around.sources, MPI_UNWEIGHTED, 3 - world_rank,
                                   (int[]){3, 2, 1}, MPI_UNWEIGHTED, MPI_INFO_NULL, false, &around.comm);
    check_all(&around);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    CHECK_EQUAL(world_size, 4);
    check_grid();
    check_graph();
    check_directed();
    return test_finish();
}
