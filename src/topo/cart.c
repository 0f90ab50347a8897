/* Cartesian topologies. Ranks keep their order, and the last coordinate varies fastest. Any thread may enter.
 */
#include "endpoints/base/memory.h"
#include "src/comm/draft.h"
#include "src/topo/topology.h"

/* How far apart in rank the neighbours along a dimension are. */
static int stride_of(const Topology *grid, int dimension)
{
    int stride = 1;
    for (int i = dimension + 1; i < grid->cart.dimensions; i++)
        stride *= grid->cart.extents[i];
    return stride;
}

static int wrapped(int64_t coordinate, int extent)
{
    return (int)((coordinate % extent + extent) % extent);
}

static int shifted(const Topology *grid, int rank, int dimension, int64_t steps)
{
    const int stride = stride_of(grid, dimension), extent = grid->cart.extents[dimension];
    const int from = rank / stride % extent, to = wrapped(from + steps, extent);
    return to == from + steps || grid->cart.periodic[dimension] ? rank + (to - from) * stride : MPI_PROC_NULL;
}

static void give_coordinates(const Topology *grid, int rank, int *coordinates)
{
    for (int i = grid->cart.dimensions - 1; i >= 0; i--) {
        coordinates[i] = rank % grid->cart.extents[i];
        rank /= grid->cart.extents[i];
    }
}

/* Of the dimensions that `kept` marks, or of all without it. NULL without memory. */
static Topology *grid_new(int dimensions, const int *extents, const int *periods, const int *kept, int rank)
{
    Topology *grid = topology_new(MPI_CART, 4 * (size_t)dimensions);
    if (!grid)
        return NULL;
    grid->cart.extents = grid->numbers;
    grid->cart.periodic = grid->numbers + dimensions;
    for (int i = 0; i < dimensions; i++) {
        if (kept && !kept[i])
            continue;
        grid->cart.extents[grid->cart.dimensions] = extents[i];
        grid->cart.periodic[grid->cart.dimensions++] = periods[i] != 0;
    }
    int *neighbors = grid->cart.periodic + dimensions;
    const int degree = 2 * grid->cart.dimensions;
    for (int i = 0; i < degree; i++)
        neighbors[i] = shifted(grid, rank, i / 2, i % 2 ? 1 : -1);
    grid->neighbors = (Neighbors){degree, degree, neighbors, neighbors, .opposed = true};
    return grid;
}

static int check_grid(const Comm *comm, int ndims, const int dims[], const int periods[], int *size)
{
    if (ndims < 0)
        return error_new(MPI_ERR_DIMS, "ndims is %d, which is negative", ndims);
    if (ndims && (!dims || !periods))
        return error_null(dims ? "periods" : "dims");
    *size = 1;
    for (int i = 0; i < ndims; i++) {
        if (dims[i] <= 0)
            return error_new(MPI_ERR_DIMS, "dims[%d] is %d, which is not positive", i, dims[i]);
        if (dims[i] > comm->size / *size)
            return error_new(MPI_ERR_ARG, "dims makes a grid larger than the communicator's %d ranks",
                             comm->size);
        *size *= dims[i];
    }
    return MPI_SUCCESS;
}

int PMPI_Cart_create(MPI_Comm comm_old, int ndims, const int dims[], const int periods[], UNUSED int reorder,
                     MPI_Comm *comm_cart)
{
    PIN_UNTIL_RETURN(comm_old);
    Comm *parent, *made = NULL;
    int size = 0;
    int error = topology_enter(comm_old, comm_cart, __func__, &parent);
    if (!error)
        error = check_grid(parent, ndims, dims, periods, &size);
    if (!error) {
        Topology *grid = grid_new(ndims, dims, periods, NULL, parent->rank % size);
        error =
            topology_create(parent, NULL, size, grid, NULL, grid ? MPI_SUCCESS : error_no_memory(), &made);
    }
    return constructor_leave(parent, error, made, comm_cart, __func__);
}
MPI_ALIAS(MPI_Cart_create);

int PMPI_Cart_map(MPI_Comm comm, int ndims, const int dims[], const int periods[], int *newrank)
{
    Comm *found;
    int size = 0;
    int error = comm_check_intra(comm, &found);
    if (!error)
        error = newrank ? check_grid(found, ndims, dims, periods, &size) : error_null("newrank");
    if (!error)
        *newrank = found->rank < size ? found->rank : MPI_UNDEFINED;
    return comm_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Cart_map);

/* Lists, in order, the ranks that differ from `rank` only in the kept dimensions. Returns how many. */
static int list_slice(const Topology *grid, const int *kept, int rank, int *ranks, int *own)
{
    int count = 1;
    ranks[0] = 0;
    *own = 0;
    for (int i = grid->cart.dimensions - 1, stride = 1; i >= 0; stride *= grid->cart.extents[i--]) {
        const int extent = grid->cart.extents[i], coordinate = rank / stride % extent;
        if (kept[i]) {
            for (int at = count; at < count * extent; at++)
                ranks[at] = ranks[at - count] + stride;
            *own += coordinate * count;
            count *= extent;
        } else {
            for (int at = 0; at < count; at++)
                ranks[at] += coordinate * stride;
        }
    }
    return count;
}

static int create_slice(Comm *parent, const int *kept, Comm **result)
{
    const Topology *grid = topology_of(parent);
    int *ranks = memory_alloc((size_t)parent->size * sizeof *ranks);
    int own = 0;
    const int count = ranks ? list_slice(grid, kept, parent->rank, ranks, &own) : 0;
    Topology *slice =
        ranks ? grid_new(grid->cart.dimensions, grid->cart.extents, grid->cart.periodic, kept, own) : NULL;
    const int error =
        topology_create(parent, ranks, count, slice, NULL, slice ? MPI_SUCCESS : error_no_memory(), result);
    free(ranks);
    return error;
}

int PMPI_Cart_sub(MPI_Comm comm, const int remain_dims[], MPI_Comm *newcomm)
{
    PIN_UNTIL_RETURN(comm);
    Comm *parent, *made = NULL;
    int error = constructor_enter(comm, newcomm, __func__, &parent);
    if (!error)
        error = topology_check(comm, MPI_CART, &parent);
    if (!error && topology_of(parent)->cart.dimensions && !remain_dims)
        error = error_null("remain_dims");
    if (!error)
        error = create_slice(parent, remain_dims, &made);
    return constructor_leave(parent, error, made, newcomm, __func__);
}
MPI_ALIAS(MPI_Cart_sub);

int PMPI_Cartdim_get(MPI_Comm comm, int *ndims)
{
    Comm *found;
    const int error = topology_check(comm, MPI_CART, &found);
    if (error || !ndims)
        return comm_raise(found, error ? error : error_null("ndims"), __func__);
    *ndims = topology_of(found)->cart.dimensions;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Cartdim_get);

static int check_room(const Topology *grid, int maxdims, const int *array, const char *name)
{
    if (maxdims < grid->cart.dimensions)
        return error_new(MPI_ERR_ARG, "maxdims is %d, but the grid has %d dimensions", maxdims,
                         grid->cart.dimensions);
    return grid->cart.dimensions && !array ? error_null(name) : MPI_SUCCESS;
}

int PMPI_Cart_get(MPI_Comm comm, int maxdims, int dims[], int periods[], int coords[])
{
    Comm *found;
    int error = topology_check(comm, MPI_CART, &found);
    if (!error)
        error = check_room(topology_of(found), maxdims, dims, "dims");
    if (!error)
        error = check_room(topology_of(found), maxdims, periods, "periods");
    if (!error)
        error = check_room(topology_of(found), maxdims, coords, "coords");
    if (error)
        return comm_raise(found, error, __func__);
    const Topology *grid = topology_of(found);
    topology_give(dims, maxdims, grid->cart.extents, grid->cart.dimensions);
    topology_give(periods, maxdims, grid->cart.periodic, grid->cart.dimensions);
    give_coordinates(grid, found->rank, coords);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Cart_get);

int PMPI_Cart_coords(MPI_Comm comm, int rank, int maxdims, int coords[])
{
    Comm *found;
    int error = topology_check(comm, MPI_CART, &found);
    if (!error)
        error = topology_check_rank(found, rank);
    if (!error)
        error = check_room(topology_of(found), maxdims, coords, "coords");
    if (!error)
        give_coordinates(topology_of(found), rank, coords);
    return comm_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Cart_coords);

static int rank_at(const Topology *grid, const int coords[], int *rank)
{
    if (!rank || (grid->cart.dimensions && !coords))
        return error_null(rank ? "coords" : "rank");
    int found = 0;
    for (int i = 0; i < grid->cart.dimensions; i++) {
        const int extent = grid->cart.extents[i], coordinate = wrapped(coords[i], extent);
        if (coordinate != coords[i] && !grid->cart.periodic[i])
            return error_new(MPI_ERR_ARG,
                             "coords[%d] is %d, but that dimension runs from 0 to %d and is not periodic", i,
                             coords[i], extent - 1);
        found = found * extent + coordinate;
    }
    *rank = found;
    return MPI_SUCCESS;
}

int PMPI_Cart_rank(MPI_Comm comm, const int coords[], int *rank)
{
    Comm *found;
    const int error = topology_check(comm, MPI_CART, &found);
    return comm_raise(found, error ? error : rank_at(topology_of(found), coords, rank), __func__);
}
MPI_ALIAS(MPI_Cart_rank);

static int shift(const Comm *comm, int direction, int64_t steps, int *source, int *destination)
{
    const Topology *grid = topology_of(comm);
    if (direction < 0 || direction >= grid->cart.dimensions)
        return error_new(MPI_ERR_ARG, "direction is %d, but the grid has %d dimensions", direction,
                         grid->cart.dimensions);
    if (!source || !destination)
        return error_null(source ? "rank_dest" : "rank_source");
    *source = shifted(grid, comm->rank, direction, -steps);
    *destination = shifted(grid, comm->rank, direction, steps);
    return MPI_SUCCESS;
}

int PMPI_Cart_shift(MPI_Comm comm, int direction, int disp, int *rank_source, int *rank_dest)
{
    Comm *found;
    const int error = topology_check(comm, MPI_CART, &found);
    return comm_raise(found, error ? error : shift(found, direction, disp, rank_source, rank_dest), __func__);
}
MPI_ALIAS(MPI_Cart_shift);
