/* Long chains of constructors, on a small stack: their loops stay shallow and few, and every walk of them is
 * right from any byte. */
#include "src/datatype/datatype.h"
#include "tests/datatype/chain.h"

enum { DEPTH = 10000, ELEMENTS = 2 };

static uint64_t seed;

static void check_range(const Chain *chain, const Datatype *type, const int *numbered, int *blank)
{
    const int total = ELEMENTS * chain->count, first = (int)test_random(&seed, (uint32_t)total);
    const int count = 1 + (int)test_random(&seed, (uint32_t)(total - first));
    const size_t offset = 4 * (size_t)first, size = 4 * (size_t)count,
                 cut = test_random(&seed, (uint32_t)size);
    int *packed = test_alloc(size);
    const Buffer from = datatype_buffer(numbered, ELEMENTS, type),
                 to = datatype_buffer(blank, ELEMENTS, type);
    buffer_read(&from, offset, cut, packed);
    buffer_read(&from, offset + cut, size - cut, (char *)packed + cut);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(packed[i], chain_place(chain, first + i));
    buffer_write(&to, offset + cut, size - cut, (char *)packed + cut);
    buffer_write(&to, offset, cut, packed);
    chain_check(chain, blank, ELEMENTS, first, count, 1);
    free(packed);

    RunCursor cursor;
    int next = first;
    datatype_runs_start(&cursor, type, (int64_t)offset, (int64_t)size);
    for (Run run; datatype_runs_next(&cursor, &run);)
        for (int64_t at = 0; at < run.size; at += 4)
            CHECK_EQUAL(run.displacement + at, 4 * chain_place(chain, next++));
    CHECK_EQUAL(next, first + count);
}

static void check_walks(const Chain *chain, const Datatype *type)
{
    CHECK_EQUAL(type->size, 4 * chain->count);
    CHECK(datatype_ascending(type));
    CHECK(!type->plain.loop || type->plain.loop->depth < 80);
    int *numbered = chain_numbered(chain, ELEMENTS), *blank = test_alloc(ELEMENTS * (size_t)type->extent);
    for (int i = 0; i < 3; i++)
        check_range(chain, type, numbered, blank);
    free(numbered);
    free(blank);
}

static void check_chain(Shape shape, int depth)
{
    Chain chain = chain_new(shape, depth, seed++);
    Datatype *type = (Datatype *)chain.type, *copy;
    check_walks(&chain, type);
    const int64_t elements = test_random(&seed, 3 * (uint32_t)chain.count);
    CHECK_EQUAL(datatype_elements_in(type, 4 * elements + 3), elements);
    CHECK_EQUAL(datatype_bytes_of(type, elements), 4 * elements);

    const void *bytes;
    size_t size;
    CHECK_EQUAL(datatype_flatten(type, &bytes, &size), MPI_SUCCESS);
    CHECK(size < 200 * ((size_t)depth + 1));
    CHECK(depth < 100 || !type->flattened);
    CHECK_EQUAL(datatype_unflatten(bytes, size, &copy), MPI_SUCCESS);
    datatype_flatten_end(type, bytes);
    check_walks(&chain, copy);
    datatype_discard(copy);

    CHECK_EQUAL(datatype_in_representation(type, NULL, NULL, &copy), MPI_SUCCESS);
    check_walks(&chain, copy);
    object_release(&copy->object);
    chain_free(&chain);
}

/* Another process need not have balanced what it describes. */
static void unbalanced_description(void)
{
    int64_t *words = test_alloc((4 + 6 * DEPTH) * sizeof *words), *next = words;
    *next++ = 2 * DEPTH + 2;
    *next++ = DEPTH;
    for (int64_t i = 0; i < DEPTH; i++, next += 6)
        memcpy(next, (int64_t[]){LOOP_LIST, 2, 0, i ? -i : 1, 2 * i + 2, 1}, 6 * sizeof *next);
    *next++ = 0;
    *next++ = -DEPTH;
    Datatype *type;
    CHECK_EQUAL(datatype_unflatten(words, (size_t)(next - words) * sizeof *words, &type), MPI_SUCCESS);
    CHECK(type->size == DEPTH + 1 && type->plain.loop->depth < 80);
    for (int64_t i = 0; i <= DEPTH; i += 7)
        CHECK_EQUAL(datatype_displacement(type, i), 2 * i);
    datatype_discard(type);
    free(words);
}

/* Each level uses the one before twice, so there are 2^levels ways down. */
static void doubling(int length, int levels)
{
    MPI_Datatype type, next;
    MPI_Type_contiguous(length, MPI_BYTE, &type);
    for (int level = 0; level < levels; level++) {
        MPI_Type_create_struct(3, (int[]){1, length, 1}, (MPI_Aint[]){0, 3, 5},
                               (MPI_Datatype[]){type, MPI_CHAR, type}, &next);
        MPI_Type_free(&type);
        type = next;
    }
    const int64_t total = length ? ((int64_t)2 << levels) - 1 : 0;
    Datatype *whole = (Datatype *)type, *stored;
    CHECK_EQUAL(datatype_elements_in(whole, total - length), total - length);
    CHECK_EQUAL(datatype_in_representation(whole, NULL, NULL, &stored), MPI_SUCCESS);
    CHECK_EQUAL(stored->size, total);
    if (total)
        CHECK_EQUAL(datatype_displacement(stored, total - 1), 5 * levels);
    const void *bytes;
    size_t size;
    CHECK_EQUAL(datatype_flatten(whole, &bytes, &size), MPI_SUCCESS);
    CHECK(size < 200 * (size_t)levels);
    datatype_flatten_end(whole, bytes);
    object_release(&stored->object);
    MPI_Type_free(&type);
}

static void run(UNUSED int thread)
{
    for (Shape shape = 0; shape < SHAPES; shape++) {
        for (int depth = 1; depth < 200; depth += 1 + depth / 8)
            check_chain(shape, depth);
        check_chain(shape, shape == SHAPE_FIRST || shape == SHAPE_MIXED ? DEPTH : DEPTH / 8);
    }
    unbalanced_description();
    doubling(0, DEPTH);
    doubling(1, 60);
    objects_collect();
}

int main(void)
{
    test_start(MPI_THREAD_SERIALIZED);
    seed = test_seed();
    run_on_small_stack(run);
    return test_finish();
}
