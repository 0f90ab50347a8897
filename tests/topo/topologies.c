/* Making and asking the three kinds of topology, on six ranks. */
#include "tests/support/test.h"

static void check_kind(MPI_Comm comm, int wanted)
{
    int kind;
    CHECK_EQUAL(MPI_Topo_test(comm, &kind), MPI_SUCCESS);
    CHECK_EQUAL(kind, wanted);
}

/* Frees the communicator, and returns a duplicate. */
static MPI_Comm replaced(MPI_Comm comm)
{
    MPI_Comm copy;
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_free(&comm);
    return copy;
}

static void check_slice(MPI_Comm grid, const int kept[3], int dimensions, int size, int rank, int sum)
{
    MPI_Comm slice;
    int found, coordinates[3], total = world_rank;
    CHECK_EQUAL(MPI_Cart_sub(grid, kept, &slice), MPI_SUCCESS);
    MPI_Cartdim_get(slice, &found);
    CHECK_EQUAL(found, dimensions);
    MPI_Comm_size(slice, &found);
    CHECK_EQUAL(found, size);
    MPI_Comm_rank(slice, &found);
    CHECK_EQUAL(found, rank);
    MPI_Cart_coords(slice, rank, 3, coordinates);
    MPI_Cart_rank(slice, coordinates, &found);
    CHECK_EQUAL(found, rank);
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, slice);
    CHECK_EQUAL(total, sum);
    MPI_Comm_free(&slice);
}

static void check_cart(void)
{
    const int row = world_rank / 3, column = world_rank % 3;
    MPI_Comm grid;
    int dims[3], periods[3], coords[3], rank, source, destination;
    CHECK_EQUAL(MPI_Cart_create(MPI_COMM_WORLD, 3, (int[]){2, 1, 3}, (int[]){0, 0, 5}, true, &grid),
                MPI_SUCCESS);
    grid = replaced(grid);
    check_kind(grid, MPI_CART);
    CHECK_EQUAL(MPI_Cart_get(grid, 3, dims, periods, coords), MPI_SUCCESS);
    CHECK(dims[0] == 2 && dims[1] == 1 && dims[2] == 3 && !periods[0] && !periods[1] && periods[2] == 1);
    CHECK(coords[0] == row && coords[1] == 0 && coords[2] == column);
    MPI_Cart_rank(grid, (int[]){1, 0, -4}, &rank);
    CHECK_EQUAL(rank, 5);
    MPI_Cart_shift(grid, 0, 1, &source, &destination);
    CHECK(source == (row ? column : MPI_PROC_NULL) && destination == (row ? MPI_PROC_NULL : column + 3));
    MPI_Cart_shift(grid, 2, INT32_MIN, &source, &destination);
    CHECK(source == 3 * row + (column + 2) % 3 && destination == 3 * row + (column + 1) % 3);
    check_slice(grid, (int[]){0, 1, 1}, 2, 3, column, 9 * row + 3);
    check_slice(grid, (int[]){1, 0, 0}, 1, 2, row, 2 * column + 3);
    check_slice(grid, (int[]){1, 0, 1}, 2, 6, world_rank, 15);
    check_slice(grid, (int[]){0, 0, 0}, 0, 1, 0, world_rank);

    CHECK_ERROR(MPI_Cart_rank(grid, (int[]){2, 0, 0}, &rank), MPI_ERR_ARG, "coords[0] is 2");
    CHECK_ERROR(MPI_Cart_coords(grid, 6, 3, coords), MPI_ERR_RANK, "rank is 6");
    CHECK_ERROR(MPI_Cart_get(grid, 2, dims, periods, coords), MPI_ERR_ARG, "maxdims is 2");
    CHECK_ERROR(MPI_Cart_shift(grid, 3, 1, &source, &destination), MPI_ERR_ARG, "direction is 3");
    CHECK_ERROR(MPI_Graphdims_get(grid, dims, dims), MPI_ERR_TOPOLOGY, "a Cartesian topology");
    MPI_Comm_free(&grid);
    CHECK_ERROR(MPI_Cartdim_get(MPI_COMM_WORLD, dims), MPI_ERR_TOPOLOGY, "no topology");
    CHECK_ERROR(MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){65536, 65536}, periods, false, &grid), MPI_ERR_ARG,
                "larger");
    CHECK_ERROR(MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){2, 0}, periods, false, &grid), MPI_ERR_DIMS,
                "dims[1] is 0");

    MPI_Cart_map(MPI_COMM_WORLD, 2, (int[]){2, 2}, periods, &rank);
    CHECK_EQUAL(rank, world_rank < 4 ? world_rank : MPI_UNDEFINED);
    MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){2, 2}, periods, false, &grid);
    CHECK_EQUAL(grid == MPI_COMM_NULL, world_rank >= 4);
    if (grid != MPI_COMM_NULL)
        MPI_Comm_free(&grid);
}

static void check_graph(void)
{
    const int ends[] = {2, 3, 3, 6}, edges[] = {1, 3, 0, 0, 3, 3};
    MPI_Comm graph;
    int nodes, count, got_ends[4], got[6];
    CHECK_ERROR(MPI_Graph_create(MPI_COMM_WORLD, 7, ends, edges, false, &graph), MPI_ERR_ARG, "nnodes is 7");
    CHECK_ERROR(MPI_Graph_create(MPI_COMM_WORLD, 3, ends, edges, false, &graph), MPI_ERR_RANK,
                "edges[1] is 3");
    CHECK_ERROR(MPI_Graph_create(MPI_COMM_WORLD, 2, (int[]){2, 1}, edges, false, &graph), MPI_ERR_ARG,
                "indx[1] is 1");
    MPI_Graph_map(MPI_COMM_WORLD, 4, ends, edges, &count);
    CHECK_EQUAL(count, world_rank < 4 ? world_rank : MPI_UNDEFINED);
    CHECK_EQUAL(MPI_Graph_create(MPI_COMM_WORLD, 4, ends, edges, false, &graph), MPI_SUCCESS);
    CHECK_EQUAL(graph == MPI_COMM_NULL, world_rank >= 4);
    if (graph == MPI_COMM_NULL)
        return;
    graph = replaced(graph);
    check_kind(graph, MPI_GRAPH);
    MPI_Graphdims_get(graph, &nodes, &count);
    CHECK(nodes == 4 && count == 6);
    MPI_Graph_get(graph, 4, 6, got_ends, got);
    CHECK(!memcmp(got_ends, ends, sizeof ends) && !memcmp(got, edges, sizeof edges));
    MPI_Graph_neighbors_count(graph, 3, &count);
    CHECK_EQUAL(count, 3);
    MPI_Graph_neighbors(graph, 3, 2, got);
    CHECK(got[0] == 0 && got[1] == 3 && got[2] == edges[2]);
    CHECK_ERROR(MPI_Graph_neighbors(graph, 4, 2, got), MPI_ERR_RANK, "rank is 4");
    MPI_Comm_free(&graph);
}

/* Each rank has an edge to the next, and one to rank 0. An edge weighs its source, plus 10 for the second. */
static void check_ring_and_star(MPI_Comm graph, bool weights)
{
    int in, out, weighted, sources[7], source_weights[7] = {-1}, destinations[2], destination_weights[2];
    graph = replaced(graph);
    check_kind(graph, MPI_DIST_GRAPH);
    MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted);
    CHECK(in == (world_rank ? 1 : 7) && out == 2 && weighted == weights);
    CHECK_EQUAL(
        MPI_Dist_graph_neighbors(graph, 7, sources, source_weights, 2, destinations, destination_weights),
        MPI_SUCCESS);
    CHECK(destinations[0] == (world_rank + 1) % 6 && destinations[1] == 0);
    CHECK(weights ? destination_weights[0] == world_rank && destination_weights[1] == world_rank + 10
                  : source_weights[0] == -1);
    int sum = 0;
    for (int i = 0; i < in; i++) {
        sum += sources[i];
        CHECK(!weights || source_weights[i] % 10 == sources[i]);
    }
    CHECK_EQUAL(sum, world_rank ? world_rank - 1 : 20);
    MPI_Comm_free(&graph);
}

static void check_distributed(bool weights)
{
    MPI_Comm graph;
    const int sources[] = {(world_rank + 5) % 6, 0, 1, 2, 3, 4, 5};
    CHECK_EQUAL(MPI_Dist_graph_create_adjacent(
                    MPI_COMM_WORLD, world_rank ? 1 : 7, sources, weights ? sources : MPI_UNWEIGHTED, 2,
                    (int[]){(world_rank + 1) % 6, 0},
                    weights ? (int[]){world_rank, world_rank + 10} : MPI_UNWEIGHTED, MPI_INFO_NULL, false,
                    &graph),
                MPI_SUCCESS);
    check_ring_and_star(graph, weights);

    /* The even ranks name the edges of two other ranks, and the odd ones none. */
    const int a = (world_rank + 2) % 6, b = a + 1;
    const int *given = world_rank % 2 ? MPI_WEIGHTS_EMPTY : (int[]){a, a + 10, b, b + 10};
    CHECK_EQUAL(MPI_Dist_graph_create(MPI_COMM_WORLD, world_rank % 2 ? 0 : 2, (int[]){a, b}, (int[]){2, 2},
                                      (int[]){b, 0, (b + 1) % 6, 0}, weights ? given : MPI_UNWEIGHTED,
                                      MPI_INFO_NULL, true, &graph),
                MPI_SUCCESS);
    check_ring_and_star(graph, weights);
}

static void check_one_rank_fails_all(void)
{
    MPI_Comm graph;
    const int one = 1, rank = world_rank == 2 ? 6 : 0, wanted = rank ? MPI_ERR_RANK : MPI_ERR_OTHER;
    const char *words = rank ? "destinations[0] is 6" : "another process";
    CHECK_ERROR(
        MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &one, &one, &rank, &one, MPI_INFO_NULL, false, &graph),
        wanted, words);
    CHECK(graph == MPI_COMM_NULL);
    CHECK_ERROR(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &one, &one, 1, &rank, &one, MPI_INFO_NULL,
                                               false, &graph),
                wanted, words);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    CHECK_EQUAL(world_size, 6);
    test_return_errors();
    check_kind(MPI_COMM_WORLD, MPI_UNDEFINED);
    check_cart();
    check_graph();
    check_distributed(true);
    check_distributed(false);
    check_one_rank_fails_all();
    return test_finish();
}
