/* Subarrays and distributed arrays. Both take, in each dimension, evenly spaced blocks and perhaps a short
 * last one. */
#include "src/datatype/internal.h"

/* The fields of the two recipes. */
enum { SUBARRAY_NDIMS, SUBARRAY_SIZES, SUBARRAY_SUBSIZES, SUBARRAY_STARTS };
enum { DARRAY_SIZE, DARRAY_RANK, DARRAY_NDIMS, DARRAY_GSIZES, DARRAY_DISTRIBS, DARRAY_DARGS, DARRAY_PSIZES };

/* Of `size` indices: `count` blocks of `length`, `period` apart from `start`, and then `rest` more. */
typedef struct {
    int64_t size, start, length, count, period, rest;
} Selection;

static int64_t array_dimensions(const Recipe *recipe)
{
    return recipe_value(recipe, recipe->combiner == MPI_COMBINER_SUBARRAY ? SUBARRAY_NDIMS : DARRAY_NDIMS, 0);
}

static int64_t array_order(const Recipe *recipe)
{
    return recipe_value(recipe, recipe->field_count - 1, 0);
}

static int range_check(const char *array, int64_t index, int64_t value, int64_t least, int64_t most)
{
    if (value >= least && value <= most)
        return MPI_SUCCESS;
    return error_new(MPI_ERR_ARG, "array_of_%s[%lld] is %lld, but must be at %s %lld", array,
                     (long long)index, (long long)value, value < least ? "least" : "most",
                     (long long)(value < least ? least : most));
}

static int subarray_check_dimension(const Recipe *recipe, int64_t i)
{
    const int64_t size = recipe_value(recipe, SUBARRAY_SIZES, i);
    const int64_t subsize = recipe_value(recipe, SUBARRAY_SUBSIZES, i);
    int error = range_check("sizes", i, size, 1, INT64_MAX);
    if (!error)
        error = range_check("subsizes", i, subsize, 0, size);
    return error ? error
                 : range_check("starts", i, recipe_value(recipe, SUBARRAY_STARTS, i), 0, size - subsize);
}

static int64_t divide_up(int64_t positive, int64_t divisor)
{
    return (positive - 1) / divisor + 1;
}

static int darray_check_dimension(const Recipe *recipe, int64_t i)
{
    const int64_t size = recipe_value(recipe, DARRAY_GSIZES, i), darg = recipe_value(recipe, DARRAY_DARGS, i);
    const int64_t processes = recipe_value(recipe, DARRAY_PSIZES, i);
    const int64_t distribution = recipe_value(recipe, DARRAY_DISTRIBS, i);
    int error = range_check("gsizes", i, size, 1, INT64_MAX);
    if (!error)
        error = range_check("psizes", i, processes, 1, INT64_MAX);
    if (error || distribution == MPI_DISTRIBUTE_NONE)
        return error;
    if (distribution != MPI_DISTRIBUTE_BLOCK && distribution != MPI_DISTRIBUTE_CYCLIC)
        return error_new(MPI_ERR_ARG, "array_of_distribs[%lld] is %lld, which is no MPI_DISTRIBUTE_ constant",
                         (long long)i, (long long)distribution);
    if (darg == MPI_DISTRIBUTE_DFLT_DARG)
        return MPI_SUCCESS;
    const int64_t least = distribution == MPI_DISTRIBUTE_BLOCK ? divide_up(size, processes) : 1;
    return range_check("dargs", i, darg, least, INT64_MAX);
}

static int darray_check_grid(const Recipe *recipe)
{
    const int64_t size = recipe_value(recipe, DARRAY_SIZE, 0), rank = recipe_value(recipe, DARRAY_RANK, 0);
    int64_t product = 1;
    for (int64_t i = 0; i < array_dimensions(recipe) && product <= size; i++)
        product *= recipe_value(recipe, DARRAY_PSIZES, i);
    if (product != size)
        return error_new(MPI_ERR_ARG, "size is %lld, which is not the product of array_of_psizes",
                         (long long)size);
    if (rank < 0 || rank >= size)
        return error_new(MPI_ERR_RANK, "rank is %lld, but size is %lld", (long long)rank, (long long)size);
    return MPI_SUCCESS;
}

int array_check(const Recipe *recipe)
{
    const bool subarray = recipe->combiner == MPI_COMBINER_SUBARRAY;
    const int64_t order = array_order(recipe);
    if (array_dimensions(recipe) == 0)
        return error_new(MPI_ERR_ARG, "ndims is 0, but must be at least 1");
    if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN)
        return error_new(MPI_ERR_ARG, "order is %lld, which is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN",
                         (long long)order);
    for (int64_t i = 0; i < array_dimensions(recipe); i++) {
        const int error = subarray ? subarray_check_dimension(recipe, i) : darray_check_dimension(recipe, i);
        if (error)
            return error;
    }
    return subarray ? MPI_SUCCESS : darray_check_grid(recipe);
}

static Selection subarray_select(const Recipe *recipe, int64_t i)
{
    return (Selection){.size = recipe_value(recipe, SUBARRAY_SIZES, i),
                       .start = recipe_value(recipe, SUBARRAY_STARTS, i),
                       .length = recipe_value(recipe, SUBARRAY_SUBSIZES, i),
                       .count = 1};
}

static Selection darray_select(const Recipe *recipe, int64_t i)
{
    const int64_t size = recipe_value(recipe, DARRAY_GSIZES, i);
    const int64_t processes = recipe_value(recipe, DARRAY_PSIZES, i);
    const int64_t distribution = recipe_value(recipe, DARRAY_DISTRIBS, i);
    int64_t length = recipe_value(recipe, DARRAY_DARGS, i);
    if (distribution == MPI_DISTRIBUTE_NONE)
        length = size;
    else if (length == MPI_DISTRIBUTE_DFLT_DARG)
        length = distribution == MPI_DISTRIBUTE_BLOCK ? divide_up(size, processes) : 1;

    /* The grid of processes is in row-major order, whatever the array's order is. */
    int64_t place = recipe_value(recipe, DARRAY_RANK, 0);
    for (int64_t later = i + 1; later < array_dimensions(recipe) && place; later++)
        place /= recipe_value(recipe, DARRAY_PSIZES, later);
    place %= processes;

    if (place >= divide_up(size, length))
        return (Selection){.size = size};
    const int64_t whole = size / length;
    Selection selection = {.size = size, .start = place * length, .length = length};
    selection.count = place < whole ? divide_up(whole - place, processes) : 0;
    selection.rest = whole % processes == place ? size % length : 0;
    selection.period = processes <= whole ? processes * length : 0;
    return selection;
}

/* size * unit is known to fit. */
static int selection_build(Selection selection, Piece inner, int64_t unit, Piece *result)
{
    Piece block = {0}, blocks = {0}, rest = {0};
    int error = loop_repeat(inner, selection.count ? selection.length : 0, unit, &block);
    if (!error)
        error = loop_repeat(block, selection.count, selection.period * unit, &blocks);
    if (!error)
        error = loop_repeat(inner, selection.rest, unit, &rest);
    Piece parts[] = {blocks, rest};
    if (!error &&
        (__builtin_add_overflow(blocks.shift, selection.start * unit, &parts[0].shift) ||
         __builtin_add_overflow(rest.shift, (selection.size - selection.rest) * unit, &parts[1].shift)))
        error = error_too_large();
    if (!error)
        error = loop_join(parts, 2, result);
    piece_release(block);
    piece_release(blocks);
    piece_release(rest);
    return error;
}

int array_build(const Recipe *recipe, Piece element, int64_t element_extent, Piece *result, int64_t *extent)
{
    const int64_t dimensions = array_dimensions(recipe);
    int error = MPI_SUCCESS;
    *result = piece_retain(element);
    *extent = element_extent;
    for (int64_t step = 0; step < dimensions && !error; step++) {
        const int64_t i = array_order(recipe) == MPI_ORDER_C ? dimensions - 1 - step : step;
        const Selection selection =
            recipe->combiner == MPI_COMBINER_SUBARRAY ? subarray_select(recipe, i) : darray_select(recipe, i);
        const Piece inner = *result;
        const int64_t unit = *extent;
        *result = (Piece){0};
        error = __builtin_mul_overflow(unit, selection.size, extent)
                    ? error_too_large()
                    : selection_build(selection, inner, unit, result);
        piece_release(inner);
    }
    return error;
}
