/* Types that nest thousands of constructors deep, with the places of their data, and a thread with a small
 * stack to use them on. */
#pragma once

#include "tests/support/test.h"

/* Where each structure has the one before it. The last two also pass through every other constructor, and use
 * types twice; in SHAPE_MIXED some of the data is MPI_FLOAT. */
typedef enum { SHAPE_FIRST, SHAPE_LAST, SHAPE_MIDDLE, SHAPE_ANY, SHAPE_MIXED, SHAPES } Shape;

/* The data of an element is the ints numbered places[0] to places[count - 1], which ascend, out of `span`. */
typedef struct {
    MPI_Datatype type;
    int *places, count, span;
    int *memory;
    uint64_t seed;
} Chain;

static inline void chain_replace(Chain *chain, MPI_Datatype type)
{
    MPI_Type_free(&chain->type);
    chain->type = type;
}

/* Changes no data. */
static inline void chain_wrap(Chain *chain)
{
    const int one = 1, zero = 0;
    const MPI_Aint start = 0;
    MPI_Datatype old = chain->type, type;
    const uint32_t kind = test_random(&chain->seed, 12);
    if (kind == 0)
        MPI_Type_dup(old, &type);
    else if (kind == 1)
        MPI_Type_contiguous(1, old, &type);
    else if (kind == 2)
        MPI_Type_vector(1, 1, 3, old, &type);
    else if (kind == 3)
        MPI_Type_create_hvector(1, 1, 8, old, &type);
    else if (kind == 4)
        MPI_Type_indexed(2, (int[]){0, 1}, (int[]){1, 0}, old, &type);
    else if (kind == 5)
        MPI_Type_create_hindexed(1, &one, &start, old, &type);
    else if (kind == 6)
        MPI_Type_create_indexed_block(1, 1, &zero, old, &type);
    else if (kind == 7)
        MPI_Type_create_hindexed_block(1, 1, &start, old, &type);
    else if (kind == 8)
        MPI_Type_create_resized(old, 0, 4 * (MPI_Aint)chain->count, &type);
    else if (kind == 9)
        MPI_Type_create_subarray(1, &one, &one, &zero, MPI_ORDER_C, old, &type);
    else if (kind == 10)
        MPI_Type_create_darray(1, 0, 1, &one, &(int){MPI_DISTRIBUTE_BLOCK}, &one, &one, MPI_ORDER_C, old,
                               &type);
    else
        MPI_Type_create_struct(2, (int[]){1, 0}, (MPI_Aint[]){0, 0}, (MPI_Datatype[]){old, old}, &type);
    chain_replace(chain, type);
}

static inline void chain_extend(Chain *chain, bool before, bool after, MPI_Datatype element)
{
    const int low = chain->places[0] - 1 - (int)test_random(&chain->seed, 2);
    const int high = chain->places[chain->count - 1] + 1 + (int)test_random(&chain->seed, 2);
    MPI_Datatype type;
    MPI_Type_create_struct(3, (int[]){before, 1, after}, (MPI_Aint[]){4L * low, 0, 4L * high},
                           (MPI_Datatype[]){element, chain->type, element}, &type);
    chain_replace(chain, type);
    if (before)
        *--chain->places = low;
    chain->count += before;
    if (after)
        chain->places[chain->count++] = high;
}

/* Two copies by a stride, or three at uneven places. */
static inline void chain_repeat(Chain *chain, int copies)
{
    const int width = chain->places[chain->count - 1] - chain->places[0] + 2;
    const int shifts[] = {0, width, 2 * width + 1};
    MPI_Datatype type;
    MPI_Type_create_hindexed_block(copies, 1, (MPI_Aint[]){0, 4L * shifts[1], 4L * shifts[2]}, chain->type,
                                   &type);
    chain_replace(chain, type);
    for (int i = chain->count; i < copies * chain->count; i++)
        chain->places[i] = chain->places[i % chain->count] + shifts[i / chain->count];
    chain->count *= copies;
}

/* The result is committed. */
static inline Chain chain_new(Shape shape, int depth, uint64_t seed)
{
    int *memory = test_alloc(14 * ((size_t)depth + 1) * sizeof(int));
    Chain chain = {.places = memory + depth, .count = 1, .seed = seed};
    chain.places[0] = 2 * depth;
    MPI_Type_create_indexed_block(1, 1, chain.places, MPI_INT, &chain.type);
    for (int level = 1; level <= depth; level++) {
        const Shape next = shape < SHAPE_ANY ? shape : (Shape)test_random(&chain.seed, SHAPE_ANY + 1);
        if (shape >= SHAPE_ANY && (level == depth / 8 || level == depth / 4))
            chain_repeat(&chain, level == depth / 8 ? 3 : 2);
        else if (next == SHAPE_ANY)
            chain_wrap(&chain);
        else
            chain_extend(&chain, next != SHAPE_FIRST, next != SHAPE_LAST,
                         shape == SHAPE_MIXED && level % 3 == 0 ? MPI_FLOAT : MPI_INT);
    }
    chain.span = chain.places[chain.count - 1] + 2;
    MPI_Datatype type;
    MPI_Type_create_resized(chain.type, 0, 4L * chain.span, &type);
    chain_replace(&chain, type);
    MPI_Type_commit(&chain.type);
    chain.memory = memory;
    return chain;
}

static inline void chain_free(Chain *chain)
{
    MPI_Type_free(&chain->type);
    free(chain->memory);
}

/* The place of an int in consecutive elements. */
static inline int chain_place(const Chain *chain, int index)
{
    return index / chain->count * chain->span + chain->places[index % chain->count];
}

/* So many elements, in which each int is its place. */
static inline int *chain_numbered(const Chain *chain, int elements)
{
    int *data = test_alloc((size_t)elements * (size_t)chain->span * sizeof *data);
    for (int i = 0; i < elements * chain->span; i++)
        data[i] = i;
    return data;
}

/* Ints [first, first + count) of the data are `factor` times their places, and all else is 0. Clears them. */
static inline void chain_check(const Chain *chain, int *data, int elements, int first, int count, int factor)
{
    for (int i = first; i < first + count; i++) {
        const int place = chain_place(chain, i);
        CHECK_EQUAL(data[place], factor * place);
        data[place] = 0;
    }
    int others = 0;
    for (int i = 0; i < elements * chain->span; i++)
        others |= data[i];
    CHECK_EQUAL(others, 0);
}

static inline void run_on_small_stack(void (*body)(int unused))
{
    enum { SMALL = 64 << 10 };
    const long least = sysconf(_SC_THREAD_STACK_MIN);
    pthread_attr_t attributes;
    TestThread thread = {.body = body};
    pthread_attr_init(&attributes);
    CHECK_EQUAL(pthread_attr_setstacksize(&attributes, least > SMALL ? (size_t)least : SMALL), 0);
    CHECK_EQUAL(pthread_create(&thread.thread, &attributes, test_thread_main, &thread), 0);
    pthread_join(thread.thread, NULL);
    pthread_attr_destroy(&attributes);
}
