/* Random nested datatypes, each beside a naive model of it: the standard's type map, an entry for each basic
 * element. Making one also checks its size, bounds, envelope and contents. */
#pragma once

#include "tests/support/test.h"

enum { BLOCKS_MAX = 24, DIMENSIONS_MAX = 3, ENTRIES_BUDGET = 3000, SPAN_BUDGET = 100000 };

typedef struct {
    int64_t at;
    int size;
} Entry;

typedef struct {
    MPI_Datatype type;
    bool derived;
    Entry *entries;
    int64_t count, capacity, size;
    bool bounded, marked;
    int64_t lb, ub, alignment;
} Model;

static uint64_t model_seed;

static inline int64_t pick(int64_t least, int64_t most)
{
    return least + test_random(&model_seed, (uint32_t)(most - least + 1));
}

static inline bool one_in(int chances)
{
    return pick(1, chances) == 1;
}

static inline int64_t model_extent(const Model *model)
{
    return model->ub - model->lb;
}

static inline void model_free(Model *model)
{
    if (model->derived)
        CHECK_EQUAL(MPI_Type_free(&model->type), MPI_SUCCESS);
    free(model->entries);
}

static inline void model_append(Model *model, int64_t at, int size)
{
    if (model->count == model->capacity) {
        model->capacity = 2 * model->capacity + 4;
        Entry *entries = realloc(model->entries, (size_t)model->capacity * sizeof(Entry));
        CHECK(entries);
        model->entries = entries;
    }
    model->entries[model->count++] = (Entry){at, size};
    model->size += size;
}

static inline void model_add_copy(Model *model, const Model *old, int64_t at)
{
    for (int64_t i = 0; i < old->count; i++)
        model_append(model, at + old->entries[i].at, old->entries[i].size);
    if (old->count && old->alignment > model->alignment)
        model->alignment = old->alignment;
    if (!old->bounded || (model->marked && !old->marked))
        return;
    const bool first = !model->bounded || old->marked != model->marked;
    if (first || at + old->lb < model->lb)
        model->lb = at + old->lb;
    if (first || at + old->ub > model->ub)
        model->ub = at + old->ub;
    model->bounded = true;
    model->marked = old->marked;
}

static inline void model_add_block(Model *model, const Model *old, int64_t at, int64_t length)
{
    for (int64_t i = 0; i < length; i++)
        model_add_copy(model, old, at + i * model_extent(old));
}

static inline void model_mark(Model *model, int64_t lb, int64_t extent)
{
    model->bounded = model->marked = true;
    model->lb = lb;
    model->ub = lb + extent;
}

/* The bytes that `count` elements touch. */
static inline void model_span(const Model *model, int64_t count, int64_t *low, int64_t *high)
{
    *low = *high = 0;
    for (int64_t i = 0; i < count * model->count; i++) {
        const Entry *entry = &model->entries[i % model->count];
        const int64_t at = i / model->count * model_extent(model) + entry->at;
        if (i == 0 || at < *low)
            *low = at;
        if (i == 0 || at + entry->size > *high)
            *high = at + entry->size;
    }
}

static inline Model model_predefined(void)
{
    static const struct {
        MPI_Datatype type;
        int size, alignment, index_at, extent;
    } rows[] = {
        {MPI_CHAR, 1, 1, 0, 1},    {MPI_SHORT, 2, 2, 0, 2},       {MPI_INT, 4, 4, 0, 4},
        {MPI_FLOAT, 4, 4, 0, 4},   {MPI_DOUBLE, 8, 8, 0, 8},      {MPI_C_DOUBLE_COMPLEX, 16, 8, 0, 16},
        {MPI_INT64_T, 8, 8, 0, 8}, {MPI_DOUBLE_INT, 8, 8, 8, 16}, {MPI_SHORT_INT, 2, 4, 4, 8}};
    const int64_t i = pick(0, sizeof rows / sizeof *rows - 1);
    Model model = {
        .type = rows[i].type, .bounded = true, .ub = rows[i].extent, .alignment = rows[i].alignment};
    model_append(&model, 0, rows[i].size);
    if (rows[i].index_at)
        model_append(&model, rows[i].index_at, sizeof(int));
    return model;
}

/* A constructor's arguments, laid out as MPI_Type_get_contents gives them back. */
typedef struct {
    int combiner;
    bool large;
    int int_count, address_count, large_count, type_count;
    int ints[3 * BLOCKS_MAX];
    MPI_Aint addresses[BLOCKS_MAX];
    MPI_Count larges[3 * BLOCKS_MAX];
    MPI_Datatype types[BLOCKS_MAX];
} Call;

/* The last two are MPI_Count in the _c forms. */
typedef enum { AS_INT, AS_NUMBER, AS_BYTES } Passing;

static inline void call_put(Call *call, Passing passing, int64_t count, const int64_t *values)
{
    for (int64_t i = 0; i < count; i++) {
        if (call->large && passing != AS_INT)
            call->larges[call->large_count++] = values[i];
        else if (passing == AS_BYTES)
            call->addresses[call->address_count++] = values[i];
        else
            call->ints[call->int_count++] = (int)values[i];
    }
}

static inline int call_narrow(const Call *call, MPI_Datatype *type)
{
    const int *i = call->ints, n = call->combiner == MPI_COMBINER_DARRAY ? i[2] : i[0];
    const MPI_Aint *a = call->addresses;
    MPI_Datatype old = call->types[0];
    switch (call->combiner) {
    case MPI_COMBINER_CONTIGUOUS:
        return MPI_Type_contiguous(n, old, type);
    case MPI_COMBINER_VECTOR:
        return MPI_Type_vector(n, i[1], i[2], old, type);
    case MPI_COMBINER_HVECTOR:
        return MPI_Type_create_hvector(n, i[1], a[0], old, type);
    case MPI_COMBINER_INDEXED:
        return MPI_Type_indexed(n, i + 1, i + 1 + n, old, type);
    case MPI_COMBINER_HINDEXED:
        return MPI_Type_create_hindexed(n, i + 1, a, old, type);
    case MPI_COMBINER_INDEXED_BLOCK:
        return MPI_Type_create_indexed_block(n, i[1], i + 2, old, type);
    case MPI_COMBINER_HINDEXED_BLOCK:
        return MPI_Type_create_hindexed_block(n, i[1], a, old, type);
    case MPI_COMBINER_STRUCT:
        return MPI_Type_create_struct(n, i + 1, a, call->types, type);
    case MPI_COMBINER_SUBARRAY:
        return MPI_Type_create_subarray(n, i + 1, i + 1 + n, i + 1 + 2 * n, i[1 + 3 * n], old, type);
    case MPI_COMBINER_DARRAY:
        return MPI_Type_create_darray(i[0], i[1], n, i + 3, i + 3 + n, i + 3 + 2 * n, i + 3 + 3 * n,
                                      i[3 + 4 * n], old, type);
    case MPI_COMBINER_RESIZED:
        return MPI_Type_create_resized(old, a[0], a[1], type);
    default:
        return MPI_Type_dup(old, type);
    }
}

static inline int call_large(const Call *call, MPI_Datatype *type)
{
    const int *i = call->ints;
    const MPI_Count *c = call->larges;
    MPI_Datatype old = call->types[0];
    switch (call->combiner) {
    case MPI_COMBINER_CONTIGUOUS:
        return MPI_Type_contiguous_c(c[0], old, type);
    case MPI_COMBINER_VECTOR:
        return MPI_Type_vector_c(c[0], c[1], c[2], old, type);
    case MPI_COMBINER_HVECTOR:
        return MPI_Type_create_hvector_c(c[0], c[1], c[2], old, type);
    case MPI_COMBINER_INDEXED:
        return MPI_Type_indexed_c(c[0], c + 1, c + 1 + c[0], old, type);
    case MPI_COMBINER_HINDEXED:
        return MPI_Type_create_hindexed_c(c[0], c + 1, c + 1 + c[0], old, type);
    case MPI_COMBINER_INDEXED_BLOCK:
        return MPI_Type_create_indexed_block_c(c[0], c[1], c + 2, old, type);
    case MPI_COMBINER_HINDEXED_BLOCK:
        return MPI_Type_create_hindexed_block_c(c[0], c[1], c + 2, old, type);
    case MPI_COMBINER_STRUCT:
        return MPI_Type_create_struct_c(c[0], c + 1, c + 1 + c[0], call->types, type);
    case MPI_COMBINER_SUBARRAY:
        return MPI_Type_create_subarray_c(i[0], c, c + i[0], c + 2 * i[0], i[1], old, type);
    case MPI_COMBINER_DARRAY:
        return MPI_Type_create_darray_c(i[0], i[1], i[2], c, i + 3, i + 3 + i[2], i + 3 + 2 * i[2],
                                        i[3 + 3 * i[2]], old, type);
    case MPI_COMBINER_RESIZED:
        return MPI_Type_create_resized_c(old, c[0], c[1], type);
    default:
        return MPI_Type_dup(old, type);
    }
}

static inline void check_envelope(const Call *call, MPI_Datatype type)
{
    int narrow[3], combiner;
    MPI_Count wide[4];
    if (!call->large) {
        MPI_Type_get_envelope(type, &narrow[0], &narrow[1], &narrow[2], &combiner);
        CHECK(narrow[0] == call->int_count && narrow[1] == call->address_count);
        CHECK(narrow[2] == call->type_count && combiner == call->combiner);
    }
    MPI_Type_get_envelope_c(type, &wide[0], &wide[1], &wide[2], &wide[3], &combiner);
    CHECK(wide[0] == call->int_count && wide[1] == call->address_count && wide[2] == call->large_count);
    CHECK(wide[3] == call->type_count && combiner == call->combiner);
}

static inline void check_contents(const Call *call, MPI_Datatype type)
{
    Call got = {0};
    if (call->large)
        MPI_Type_get_contents_c(type, call->int_count, call->address_count, call->large_count,
                                call->type_count, got.ints, got.addresses, got.larges, got.types);
    else
        MPI_Type_get_contents(type, call->int_count, call->address_count, call->type_count, got.ints,
                              got.addresses, got.types);
    CHECK(memcmp(got.ints, call->ints, sizeof got.ints) == 0);
    CHECK(memcmp(got.addresses, call->addresses, sizeof got.addresses) == 0);
    CHECK(memcmp(got.larges, call->larges, sizeof got.larges) == 0);
    for (int i = 0; i < call->type_count; i++) {
        MPI_Count unused;
        int combiner;
        CHECK(got.types[i] == call->types[i]);
        MPI_Type_get_envelope_c(got.types[i], &unused, &unused, &unused, &unused, &combiner);
        if (combiner != MPI_COMBINER_NAMED)
            MPI_Type_free(&got.types[i]);
    }
}

static inline void check_measures(const Model *model)
{
    MPI_Count size, lb, extent;
    int64_t low, high;
    MPI_Type_size_c(model->type, &size);
    CHECK_EQUAL(size, model->size);
    MPI_Type_get_extent_c(model->type, &lb, &extent);
    CHECK_EQUAL(lb, model->lb);
    CHECK_EQUAL(extent, model_extent(model));
    MPI_Type_get_true_extent_c(model->type, &lb, &extent);
    model_span(model, 1, &low, &high);
    CHECK_EQUAL(lb, low);
    CHECK_EQUAL(extent, high - low);
}

/* Mostly short, sometimes 0, and now and then long enough for the loops that move many blocks at once. */
static inline int64_t pick_length(int64_t most)
{
    return one_in(25) ? 0 : pick(1, most < 4 || one_in(3) ? most : 4);
}

/* How many copies of a type keep a model small. */
static inline int64_t copies_allowed(const Model *old)
{
    const int64_t by_entries = ENTRIES_BUDGET / (old->count + 1);
    const int64_t by_span = SPAN_BUDGET / (llabs(model_extent(old)) + 1);
    const int64_t most = by_entries < by_span ? by_entries : by_span;
    return most < 1 ? 1 : most > 200 ? 200 : most;
}

static inline void make_vector(Model *model, Call *call, const Model *old)
{
    const bool bytes = call->combiner == MPI_COMBINER_HVECTOR;
    const int64_t count = pick_length(copies_allowed(old));
    const int64_t length = pick_length(copies_allowed(old) / (count ? count : 1));
    int64_t stride = length * (bytes ? model_extent(old) : 1) + pick(one_in(10) ? -2 : 0, 3);
    if (one_in(5))
        stride = -stride;
    call_put(call, AS_NUMBER, 2, (int64_t[]){count, length});
    call_put(call, bytes ? AS_BYTES : AS_NUMBER, 1, &stride);
    for (int64_t i = 0; i < count; i++)
        model_add_block(model, old, i * stride * (bytes ? 1 : model_extent(old)), length);
}

static inline void swap_numbers(int64_t *values, int64_t i, int64_t j)
{
    const int64_t kept = values[i];
    values[i] = values[j];
    values[j] = kept;
}

/* The indexed types and structures. Blocks may touch, be evenly spaced, or come out of order. */
static inline void make_blocks(Model *model, Call *call, const Model *olds, int old_count)
{
    const int combiner = call->combiner;
    const bool bytes = combiner != MPI_COMBINER_INDEXED && combiner != MPI_COMBINER_INDEXED_BLOCK;
    const bool one_length = combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
    int64_t lengths[BLOCKS_MAX] = {0}, places[BLOCKS_MAX] = {0}, which[BLOCKS_MAX] = {0};
    int64_t allowed = copies_allowed(olds);
    for (int i = 1; i < old_count; i++)
        allowed = copies_allowed(&olds[i]) < allowed ? copies_allowed(&olds[i]) : allowed;
    const int64_t count = pick_length(allowed < BLOCKS_MAX ? allowed : BLOCKS_MAX);
    const int64_t least_gap = pick(0, 1), most_gap = least_gap + pick(0, 2);
    const bool same_length = one_length || one_in(3);
    lengths[0] = pick_length(allowed / (count ? count : 1));
    for (int64_t i = 0, at = pick(-9, 9); i < count; i++) {
        which[i] = pick(0, old_count - 1);
        lengths[i] = same_length ? lengths[0] : pick_length(allowed / count);
        places[i] = at;
        at += lengths[i] * (bytes ? model_extent(&olds[which[i]]) : 1) + pick(least_gap, most_gap);
    }
    for (int64_t i = one_in(3) ? count - 1 : 0; i > 0; i--) {
        const int64_t j = pick(0, i);
        swap_numbers(which, i, j);
        swap_numbers(lengths, i, j);
        swap_numbers(places, i, j);
    }
    call_put(call, AS_NUMBER, 1, &count);
    call_put(call, AS_NUMBER, one_length ? 1 : count, lengths);
    call_put(call, bytes ? AS_BYTES : AS_NUMBER, count, places);
    if (combiner == MPI_COMBINER_STRUCT)
        call->type_count = (int)count;
    for (int64_t i = 0; i < count; i++) {
        const Model *old = &olds[which[i]];
        call->types[i] = old->type;
        model_add_block(model, old, places[i] * (bytes ? 1 : model_extent(old)), lengths[i]);
    }
}

/* An array, with a bit for each index that is taken in each dimension. */
typedef struct {
    int64_t dimensions, order, sizes[DIMENSIONS_MAX];
    uint32_t taken[DIMENSIONS_MAX];
} Grid;

static inline Grid grid_pick(const Model *old)
{
    Grid grid = {.dimensions = pick(1, DIMENSIONS_MAX), .order = one_in(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN};
    for (int64_t d = 0, allowed = 4 * copies_allowed(old); d < grid.dimensions; d++) {
        grid.sizes[d] = pick(1, allowed < 20 ? allowed : 20);
        allowed /= grid.sizes[d];
    }
    return grid;
}

static inline void model_add_grid(Model *model, const Model *old, const Grid *grid)
{
    int64_t total = 1;
    for (int64_t d = 0; d < grid->dimensions; d++)
        total *= grid->sizes[d];
    for (int64_t cell = 0; cell < total; cell++) {
        bool taken = true;
        for (int64_t step = 0, rest = cell; step < grid->dimensions; step++) {
            const int64_t d = grid->order == MPI_ORDER_C ? grid->dimensions - 1 - step : step;
            taken &= grid->taken[d] >> rest % grid->sizes[d] & 1;
            rest /= grid->sizes[d];
        }
        if (taken)
            model_add_copy(model, old, cell * model_extent(old));
    }
    model_mark(model, 0, total * model_extent(old));
}

static inline void make_subarray(Model *model, Call *call, const Model *old)
{
    Grid grid = grid_pick(old);
    int64_t subsizes[DIMENSIONS_MAX], starts[DIMENSIONS_MAX];
    for (int64_t d = 0; d < grid.dimensions; d++) {
        subsizes[d] = pick(!one_in(30), grid.sizes[d]);
        starts[d] = pick(0, grid.sizes[d] - subsizes[d]);
        grid.taken[d] = ((1U << subsizes[d]) - 1) << starts[d];
    }
    call_put(call, AS_INT, 1, &grid.dimensions);
    call_put(call, AS_NUMBER, grid.dimensions, grid.sizes);
    call_put(call, AS_NUMBER, grid.dimensions, subsizes);
    call_put(call, AS_NUMBER, grid.dimensions, starts);
    call_put(call, AS_INT, 1, &grid.order);
    model_add_grid(model, old, &grid);
}

static inline void make_darray(Model *model, Call *call, const Model *old)
{
    static const int kinds[] = {MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
    Grid grid = grid_pick(old);
    int64_t distributions[DIMENSIONS_MAX], dargs[DIMENSIONS_MAX], processes[DIMENSIONS_MAX];
    int64_t size = 1, rank = 0;
    for (int64_t d = 0; d < grid.dimensions; d++) {
        distributions[d] = kinds[pick(0, 2)];
        processes[d] = distributions[d] == MPI_DISTRIBUTE_NONE ? 1 : pick(1, 3);
        const int64_t place = pick(0, processes[d] - 1), more = pick(0, 2);
        const int64_t usual =
            distributions[d] == MPI_DISTRIBUTE_CYCLIC ? 1 : (grid.sizes[d] + processes[d] - 1) / processes[d];
        dargs[d] = more ? usual + more : MPI_DISTRIBUTE_DFLT_DARG;
        for (int64_t i = 0; i < grid.sizes[d]; i++)
            grid.taken[d] |= (uint32_t)(i / (usual + more) % processes[d] == place) << i;
        size *= processes[d];
        rank = rank * processes[d] + place;
    }
    call_put(call, AS_INT, 3, (int64_t[]){size, rank, grid.dimensions});
    call_put(call, AS_NUMBER, grid.dimensions, grid.sizes);
    call_put(call, AS_INT, grid.dimensions, distributions);
    call_put(call, AS_INT, grid.dimensions, dargs);
    call_put(call, AS_INT, grid.dimensions, processes);
    call_put(call, AS_INT, 1, &grid.order);
    model_add_grid(model, old, &grid);
}

static inline void make_resized(Model *model, Call *call, const Model *old)
{
    int64_t bounds[] = {old->lb + pick(-4, 4), model_extent(old) + pick(one_in(6) ? -8 : 0, 8)};
    if (one_in(8))
        bounds[1] = -bounds[1];
    call_put(call, AS_BYTES, 2, bounds);
    model_add_copy(model, old, 0);
    model_mark(model, bounds[0], bounds[1]);
}

static inline void make_any(Model *model, Call *call, const Model *olds, int old_count)
{
    int64_t count = 1;
    switch (call->combiner) {
    case MPI_COMBINER_CONTIGUOUS:
        count = pick_length(copies_allowed(olds));
        call_put(call, AS_NUMBER, 1, &count);
        __attribute__((fallthrough));
    case MPI_COMBINER_DUP:
        model_add_block(model, olds, 0, count);
        break;
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
        make_vector(model, call, olds);
        break;
    case MPI_COMBINER_SUBARRAY:
        make_subarray(model, call, olds);
        break;
    case MPI_COMBINER_DARRAY:
        make_darray(model, call, olds);
        break;
    case MPI_COMBINER_RESIZED:
        make_resized(model, call, olds);
        break;
    default:
        make_blocks(model, call, olds, old_count);
    }
}

/* A type that is `depth` constructors deep and not committed. The types that it was made of are freed. */
static inline Model model_random(int depth)
{
    static const int combiners[] = {
        MPI_COMBINER_DUP,           MPI_COMBINER_CONTIGUOUS,     MPI_COMBINER_VECTOR,
        MPI_COMBINER_HVECTOR,       MPI_COMBINER_INDEXED,        MPI_COMBINER_HINDEXED,
        MPI_COMBINER_INDEXED_BLOCK, MPI_COMBINER_HINDEXED_BLOCK, MPI_COMBINER_STRUCT,
        MPI_COMBINER_STRUCT,        MPI_COMBINER_SUBARRAY,       MPI_COMBINER_DARRAY,
        MPI_COMBINER_RESIZED};
    if (depth == 0)
        return model_predefined();
    Call call = {.combiner = combiners[pick(0, sizeof combiners / sizeof *combiners - 1)], .type_count = 1};
    call.large = one_in(2);
    Model olds[3] = {model_random(depth - 1)}, model = {.derived = true, .alignment = 1};
    const int old_count = call.combiner == MPI_COMBINER_STRUCT ? (int)pick(1, 3) : 1;
    for (int i = 1; i < old_count; i++)
        olds[i] = model_random((int)pick(0, depth - 1));
    call.types[0] = olds[0].type;
    make_any(&model, &call, olds, old_count);
    while (!model.marked && model_extent(&model) % model.alignment)
        model.ub++;
    CHECK_EQUAL(call.large ? call_large(&call, &model.type) : call_narrow(&call, &model.type), MPI_SUCCESS);
    check_envelope(&call, model.type);
    check_contents(&call, model.type);
    check_measures(&model);
    for (int i = 0; i < old_count; i++)
        model_free(&olds[i]);
    return model;
}

/* Elements of a model in memory that has exactly their span. */
typedef struct {
    int64_t count, size, low, span;
    int64_t *places; /* of each packed byte, in `memory` */
    unsigned char *memory;
    void *base;
    bool overlaps; /* so nothing may be received into it */
} Sample;

static inline unsigned char *random_bytes(int64_t size)
{
    unsigned char *bytes = test_alloc((size_t)size);
    uint32_t state = (uint32_t)pick(1, 1 << 30);
    for (int64_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)((state = state * 1664525 + 1013904223) >> 24);
    return bytes;
}

static inline Sample sample_new(const Model *model, int64_t count)
{
    Sample sample = {.count = count, .size = count * model->size};
    int64_t high, next = 0;
    model_span(model, count, &sample.low, &high);
    sample.span = high - sample.low;
    sample.memory = random_bytes(sample.span);
    sample.base = (void *)((uintptr_t)sample.memory - (uintptr_t)sample.low);
    sample.places = test_alloc((size_t)sample.size * sizeof(int64_t));
    bool *used = test_alloc((size_t)sample.span);
    for (int64_t item = 0; item < count; item++)
        for (int64_t i = 0; i < model->count; i++)
            for (int byte = 0; byte < model->entries[i].size; byte++) {
                const int64_t place = item * model_extent(model) + model->entries[i].at + byte - sample.low;
                sample.overlaps |= used[place];
                used[place] = true;
                sample.places[next++] = place;
            }
    free(used);
    return sample;
}

static inline void sample_free(Sample *sample)
{
    free(sample->places);
    free(sample->memory);
}

static inline void check_packed(const Sample *sample, int64_t offset, int64_t size,
                                const unsigned char *packed)
{
    for (int64_t i = 0; i < size; i++)
        CHECK_EQUAL(packed[i], sample->memory[sample->places[offset + i]]);
}

/* What the memory will hold once those packed bytes are unpacked. */
static inline unsigned char *sample_after(const Sample *sample, int64_t offset, int64_t size,
                                          const unsigned char *packed)
{
    unsigned char *wanted = test_alloc((size_t)sample->span);
    memcpy(wanted, sample->memory, (size_t)sample->span);
    for (int64_t i = 0; i < size; i++)
        wanted[sample->places[offset + i]] = packed[i];
    return wanted;
}

/* Frees `wanted`. */
static inline void check_memory(const Sample *sample, unsigned char *wanted)
{
    CHECK(memcmp(sample->memory, wanted, (size_t)sample->span) == 0);
    free(wanted);
}
