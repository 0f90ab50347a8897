/* From a recipe to a type's loops and bounds. The type is not yet visible to other threads. */
#include "endpoints/base/memory.h"
#include "src/datatype/internal.h"

/* `length` elements of `type`, from a displacement in bytes. A vector is one such block, repeated. */
typedef struct {
    int64_t displacement, length;
    const Datatype *type;
} Block;

/* One view of every constructor but those of arrays: `count` blocks, the whole repeated `turns` times. */
typedef struct {
    int64_t count, turns, stride;
    const int64_t *lengths, *displacements;
    Datatype *const *types;
    bool one_length, one_type;
    int64_t unit; /* of displacements */
} Blocks;

static int blocks_check(const Blocks *blocks, int combiner)
{
    if (blocks->count < 0 || blocks->turns < 0)
        return error_new(MPI_ERR_COUNT, "count is %lld, which is negative",
                         (long long)(blocks->count < 0 ? blocks->count : blocks->turns));
    if (blocks->one_length && *blocks->lengths < 0) {
        const bool counted = combiner == MPI_COMBINER_CONTIGUOUS;
        return error_new(counted ? MPI_ERR_COUNT : MPI_ERR_ARG, "%s is %lld, which is negative",
                         counted ? "count" : "blocklength", (long long)*blocks->lengths);
    }
    for (int64_t i = 0; i < blocks->count; i++) {
        int64_t bytes;
        if (!blocks->one_length && blocks->lengths[i] < 0)
            return error_new(MPI_ERR_ARG, "array_of_blocklengths[%lld] is %lld, which is negative",
                             (long long)i, (long long)blocks->lengths[i]);
        if (__builtin_mul_overflow(blocks->displacements[i], blocks->unit, &bytes))
            return error_too_large();
    }
    return MPI_SUCCESS;
}

static int blocks_read(const Recipe *recipe, Datatype *const *olds, Blocks *blocks)
{
    static const int64_t zero = 0, one = 1;
    const int combiner = recipe->combiner;
    *blocks = (Blocks){.count = 1,
                       .turns = 1,
                       .lengths = &one,
                       .displacements = &zero,
                       .types = olds,
                       .one_length = true,
                       .one_type = combiner != MPI_COMBINER_STRUCT,
                       .unit = 1};
    if (combiner == MPI_COMBINER_VECTOR || combiner == MPI_COMBINER_INDEXED ||
        combiner == MPI_COMBINER_INDEXED_BLOCK)
        blocks->unit = olds[0]->extent;

    if (combiner == MPI_COMBINER_CONTIGUOUS) {
        blocks->lengths = recipe->fields[0].values;
    } else if (combiner == MPI_COMBINER_VECTOR || combiner == MPI_COMBINER_HVECTOR) {
        blocks->turns = recipe_value(recipe, 0, 0);
        blocks->lengths = recipe->fields[1].values;
        if (blocks->turns > 1 &&
            __builtin_mul_overflow(recipe_value(recipe, 2, 0), blocks->unit, &blocks->stride))
            return error_too_large();
    } else if (combiner != MPI_COMBINER_DUP && combiner != MPI_COMBINER_RESIZED) {
        blocks->count = recipe_value(recipe, 0, 0);
        blocks->lengths = recipe->fields[1].values;
        blocks->displacements = recipe->fields[2].values;
        blocks->one_length =
            combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
    }
    return blocks_check(blocks, combiner);
}

static Block block_at(const Blocks *blocks, int64_t i)
{
    return (Block){blocks->displacements[i] * blocks->unit, blocks->lengths[blocks->one_length ? 0 : i],
                   blocks->types[blocks->one_type ? 0 : i]};
}

static Piece piece_of(const Datatype *type, bool typed)
{
    Piece piece = typed ? type->typed : type->plain;
    if (!typed)
        piece.element = ELEMENT_BYTE;
    return piece;
}

/* Fills `pieces`, and `owned` with those that hold a reference. A block like the one before shares its loop,
 * which lets loop_join see that they are alike. */
static int blocks_place(const Blocks *blocks, bool typed, Piece *pieces, Loop **owned)
{
    Block last = {0};
    Piece piece = {0};
    for (int64_t i = 0; i < blocks->count; i++) {
        const Block block = block_at(blocks, i);
        if (i == 0 || block.type != last.type || block.length != last.length) {
            const int error =
                loop_repeat(piece_of(block.type, typed), block.length, block.type->extent, &piece);
            if (error)
                return error;
            owned[i] = piece.loop;
            last = block;
        }
        pieces[i] = piece;
        if (__builtin_add_overflow(piece.shift, block.displacement, &pieces[i].shift))
            return error_too_large();
    }
    return MPI_SUCCESS;
}

static int blocks_compile(const Blocks *blocks, bool typed, Piece *result)
{
    if (blocks->count == 0 || blocks->turns == 0)
        return MPI_SUCCESS;
    Piece *pieces = memory_zeroed((size_t)blocks->count, sizeof(Piece) + sizeof(Loop *));
    if (!pieces)
        return error_no_memory();
    Loop **owned = (Loop **)(pieces + blocks->count);
    Piece turn = {0};
    int error = blocks_place(blocks, typed, pieces, owned);
    if (!error)
        error = loop_join(pieces, blocks->count, &turn);
    if (!error)
        error = loop_repeat(turn, blocks->turns, blocks->stride, result);
    piece_release(turn);
    for (int64_t i = 0; i < blocks->count; i++)
        piece_release((Piece){.loop = owned[i]});
    free(pieces);
    return error;
}

/* Bounds that were set outrank those that come from data, as the standard's markers do. */
typedef enum { BOUNDS_NONE, BOUNDS_OF_DATA, BOUNDS_MARKED } BoundsRank;

/* Wide enough that only the final values need a check. */
typedef struct {
    BoundsRank rank;
    __int128 lb, ub;
} Bounds;

static void bounds_repeat(Bounds *bounds, int64_t count, int64_t stride)
{
    const __int128 last = (__int128)(count - 1) * stride;
    if (count == 0)
        *bounds = (Bounds){0};
    else if (bounds->rank != BOUNDS_NONE)
        *(last < 0 ? &bounds->lb : &bounds->ub) += last;
}

static void bounds_include(Bounds *bounds, Block block)
{
    const Datatype *type = block.type;
    const __int128 lb = (__int128)block.displacement + type->lb;
    Bounds more = {type->marked ? BOUNDS_MARKED
                   : type->size ? BOUNDS_OF_DATA
                                : BOUNDS_NONE,
                   lb, lb + type->extent};
    bounds_repeat(&more, block.length, type->extent);
    if (more.rank > bounds->rank) {
        *bounds = more;
    } else if (more.rank == bounds->rank && more.rank != BOUNDS_NONE) {
        bounds->lb = more.lb < bounds->lb ? more.lb : bounds->lb;
        bounds->ub = more.ub > bounds->ub ? more.ub : bounds->ub;
    }
}

static int bounds_store(Datatype *type, Bounds bounds)
{
    if (bounds.rank == BOUNDS_OF_DATA)
        bounds.ub += (bounds.lb - bounds.ub) & (type->alignment - 1);
    int64_t ub;
    type->marked = bounds.rank == BOUNDS_MARKED;
    if (__builtin_add_overflow(bounds.lb, 0, &type->lb) || __builtin_add_overflow(bounds.ub, 0, &ub) ||
        __builtin_sub_overflow(ub, type->lb, &type->extent))
        return error_too_large();
    return MPI_SUCCESS;
}

/* Takes over what follows from having `size` bytes of `old` among the data. `first` is true for the first. */
static void type_inherit(Datatype *type, const Datatype *old, int64_t size, bool first)
{
    type->basic = first || type->basic == old->basic ? old->basic : NULL;
    type->alignment = old->alignment > type->alignment ? old->alignment : type->alignment;
    type->external_size += size / old->size * old->external_size;
}

static int build_from_blocks(Datatype *type, const Recipe *recipe, Datatype *const *olds)
{
    Blocks blocks;
    int error = blocks_read(recipe, olds, &blocks);
    if (!error)
        error = blocks_compile(&blocks, true, &type->typed);
    if (!error && type->typed.element == ELEMENT_MIXED)
        error = blocks_compile(&blocks, false, &type->plain);
    else if (!error)
        type->plain = piece_retain(type->typed);
    if (error)
        return error;

    Bounds bounds = {0};
    for (int64_t i = 0; i < blocks.count && blocks.turns; i++) {
        const Block block = block_at(&blocks, i);
        bounds_include(&bounds, block);
        if (block.length && block.type->size)
            type_inherit(type, block.type, block.length * block.type->size * blocks.turns,
                         !type->external_size);
    }
    bounds_repeat(&bounds, blocks.turns, blocks.stride);
    if (recipe->combiner == MPI_COMBINER_RESIZED) {
        const __int128 lb = recipe_value(recipe, 0, 0);
        bounds = (Bounds){BOUNDS_MARKED, lb, lb + recipe_value(recipe, 1, 0)};
    }
    return bounds_store(type, bounds);
}

static int build_from_array(Datatype *type, const Recipe *recipe, const Datatype *old)
{
    int error = array_check(recipe);
    if (!error)
        error = array_build(recipe, old->typed, old->extent, &type->typed, &type->extent);
    if (!error && type->typed.element == ELEMENT_MIXED)
        error = array_build(recipe, old->plain, old->extent, &type->plain, &type->extent);
    else if (!error)
        type->plain = piece_retain(type->typed);
    if (!error && type->typed.size)
        type_inherit(type, old, type->typed.size, true);
    type->marked = true;
    return error;
}

int datatype_build(Datatype *type, const Recipe *recipe, Datatype *const *olds)
{
    const bool array = recipe->combiner == MPI_COMBINER_SUBARRAY || recipe->combiner == MPI_COMBINER_DARRAY;
    const int error = array ? build_from_array(type, recipe, olds[0]) : build_from_blocks(type, recipe, olds);
    if (error)
        return error;
    for (int64_t i = 0; i < recipe->type_count; i++)
        if (olds[i]->nesting >= type->nesting)
            type->nesting = olds[i]->nesting + 1;
    datatype_settle(type);
    return MPI_SUCCESS;
}
