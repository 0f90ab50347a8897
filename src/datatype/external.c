/* Data representations: conversion to and from external32, and a type's layout in a file. Any thread may
 * enter. */
#include "endpoints/base/map.h"
#include "endpoints/base/memory.h"
#include "src/datatype/internal.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the conversions reverse bytes");

typedef struct {
    uintptr_t base;
    unsigned char *external;
} Conversion;

static ALWAYS_INLINE void reverse(unsigned char *to, const unsigned char *from, size_t size)
{
    if (size == 8) {
        uint64_t word;
        memcpy(&word, from, 8);
        word = __builtin_bswap64(word);
        memcpy(to, &word, 8);
    } else if (size == 4) {
        uint32_t word;
        memcpy(&word, from, 4);
        word = __builtin_bswap32(word);
        memcpy(to, &word, 4);
    } else {
        for (size_t i = 0; i < size; i++)
            to[i] = from[size - 1 - i];
    }
}

/* A stretch of elements as numbers; a complex element is two. An integer that is narrower outside keeps its
 * low bytes. */
typedef struct {
    int64_t count;
    size_t size, external_size;
} Numbers;

static Numbers numbers_of(const Datatype *element, int64_t count)
{
    const int parts = element->family == FAMILY_COMPLEX ? 2 : 1;
    return (Numbers){count * parts, (size_t)element->size / parts, (size_t)element->external_size / parts};
}

static int convert_out(void *context, const Datatype *element, int64_t displacement, int64_t count)
{
    Conversion *conversion = context;
    const Numbers numbers = numbers_of(element, count);
    const unsigned char *from = (const unsigned char *)(conversion->base + displacement);
    unsigned char *to = conversion->external;
    for (int64_t i = 0; i < numbers.count; i++, from += numbers.size, to += numbers.external_size) {
        if (element->number == NUMBER_EXTENDED) {
            long double value;
            memcpy(&value, from, sizeof value);
            const Quad quad = value;
            reverse(to, (const unsigned char *)&quad, sizeof quad);
        } else {
            reverse(to, from, numbers.external_size);
        }
    }
    conversion->external = to;
    return MPI_SUCCESS;
}

static int convert_in(void *context, const Datatype *element, int64_t displacement, int64_t count)
{
    Conversion *conversion = context;
    const Numbers numbers = numbers_of(element, count);
    unsigned char *from = conversion->external, *to = (unsigned char *)(conversion->base + displacement);
    for (int64_t i = 0; i < numbers.count; i++, from += numbers.external_size, to += numbers.size) {
        if (element->number == NUMBER_EXTENDED) {
            Quad quad;
            reverse((unsigned char *)&quad, from, sizeof quad);
            const long double value = (long double)quad;
            memcpy(to, &value, sizeof value);
            continue;
        }
        reverse(to, from, numbers.external_size);
        if (numbers.size > numbers.external_size) {
            const bool negative = element->number == NUMBER_INT64 && *from >= 0x80;
            memset(to + numbers.external_size, negative ? 0xff : 0, numbers.size - numbers.external_size);
        }
    }
    conversion->external = from;
    return MPI_SUCCESS;
}

int64_t datatype_pack_external(const Datatype *type, const void *base, int64_t offset, int64_t size,
                               void *external)
{
    Conversion conversion = {(uintptr_t)base, external};
    datatype_walk_elements(type, offset, size, convert_out, &conversion);
    return conversion.external - (unsigned char *)external;
}

int64_t datatype_unpack_external(const Datatype *type, void *base, int64_t offset, int64_t size,
                                 const void *external)
{
    Conversion conversion = {(uintptr_t)base, (unsigned char *)external};
    datatype_walk_elements(type, offset, size, convert_in, &conversion);
    return conversion.external - (const unsigned char *)external;
}

typedef struct {
    ElementExtent *extent_of;
    void *context;
    int64_t size; /* of the predefined type being measured */
    Map done;     /* from a type to its counterpart, so that one used twice is built once */
} Representation;

static int measure_elements(void *context, const Datatype *element, UNUSED int64_t displacement,
                            int64_t count)
{
    Representation *representation = context;
    int64_t extent = element->external_size;
    const int error =
        representation->extent_of ? representation->extent_of(representation->context, element, &extent) : 0;
    if (error)
        return error;
    if (extent < 1 || extent > INT32_MAX)
        return error_new(MPI_ERR_CONVERSION, "the data representation gives %s an extent of %lld",
                         datatype_label(element), (long long)extent);
    representation->size += extent * count;
    return MPI_SUCCESS;
}

static int represent_predefined(Representation *representation, const Datatype *type, Datatype *result)
{
    representation->size = 0;
    const int error = datatype_walk_elements(type, 0, type->size, measure_elements, representation);
    result->extent = result->external_size = representation->size;
    result->plain = result->typed = (Piece){0, result->extent, NULL, ELEMENT_BYTE};
    result->basic = datatype_predefined(MPI_BYTE);
    datatype_settle(result);
    return error;
}

static Datatype *counterpart(const Representation *representation, const Datatype *type)
{
    return map_find(&representation->done, (uintptr_t)type);
}

/* Adds a type's counterpart to `done`, which has those of its old types. */
static int represent(Representation *representation, const Datatype *type)
{
    Datatype *result = datatype_new();
    if (!result || !map_put(&representation->done, (uintptr_t)type, result)) {
        datatype_discard(result);
        return error_no_memory();
    }
    result->committed = true;
    if (type->predefined)
        return represent_predefined(representation, type, result);

    const Recipe *recipe = type->recipe;
    Datatype **olds = memory_zeroed((size_t)recipe->type_count + 1, sizeof *olds);
    if (!olds)
        return error_no_memory();
    for (int64_t i = 0; i < recipe->type_count; i++)
        olds[i] = counterpart(representation, recipe->types[i]);
    const int error = datatype_build(result, recipe, olds);
    free(olds);
    return error;
}

/* A type, and how many of its old types have been looked at. */
typedef struct {
    const Datatype *type;
    int64_t seen;
} Frame;

static int represent_all(Representation *representation, const Datatype *root)
{
    Frame *stack = memory_alloc(((size_t)root->nesting + 1) * sizeof *stack);
    if (!stack)
        return error_no_memory();
    stack[0] = (Frame){root, 0};
    int error = MPI_SUCCESS;
    for (int64_t top = 0; top >= 0 && !error;) {
        const Datatype *type = stack[top].type;
        if (type->predefined || stack[top].seen == type->recipe->type_count) {
            error = represent(representation, stack[top--].type);
            continue;
        }
        const Datatype *old = type->recipe->types[stack[top].seen++];
        if (!counterpart(representation, old))
            stack[++top] = (Frame){old, 0};
    }
    free(stack);
    return error;
}

int datatype_in_representation(const Datatype *type, ElementExtent *extent_of, void *context,
                               Datatype **result)
{
    Representation representation = {.extent_of = extent_of, .context = context};
    const int error = represent_all(&representation, type);
    *result = error ? NULL : counterpart(&representation, type);
    for (uint32_t i = 0; i < representation.done.capacity; i++)
        if (representation.done.slots[i].value != *result)
            datatype_discard(representation.done.slots[i].value);
    map_clear(&representation.done);
    return error;
}
