/* The predefined types. They are filled in when the library is loaded. Fortran's have the sizes that common
 * compilers give them by default. */
#include "src/core/unpublished.h"
#include "src/datatype/internal.h"

#include <limits.h>

_Static_assert(sizeof(long) == 8 && sizeof(MPI_Aint) == 8 && sizeof(wchar_t) == 4 &&
                   sizeof(long double) == 16,
               "the table is for LP64 platforms");

#define NUMBER_CHAR (CHAR_MIN < 0 ? NUMBER_INT8 : NUMBER_UINT8)

uint8_t datatype_plain_sizes[PREDEFINED_HANDLES];

typedef struct {
    MPI_Datatype handle;
    char name[28];
    uint8_t family, number, external_size;
} BasicRow;

#define BASIC(handle, family, number, external_size)                     \
    {                                                                    \
        handle, #handle, FAMILY_##family, NUMBER_##number, external_size \
    }

/* The standard keeps MPI_CHAR out of reductions, but programs use it there, and other libraries let them. */
static const BasicRow basic_rows[] = {
    BASIC(MPI_AINT, INTEGER, INT64, 8),
    BASIC(MPI_COUNT, INTEGER, INT64, 8),
    BASIC(MPI_OFFSET, INTEGER, INT64, 8),
    BASIC(MPI_PACKED, NONE, UINT8, 1),
    BASIC(MPI_BYTE, BYTE, UINT8, 1),
    BASIC(MPI_CHAR, C_INTEGER, CHAR, 1),
    BASIC(MPI_WCHAR, NONE, UINT32, 2),
    BASIC(MPI_SIGNED_CHAR, C_INTEGER, INT8, 1),
    BASIC(MPI_SHORT, C_INTEGER, INT16, 2),
    BASIC(MPI_INT, C_INTEGER, INT32, 4),
    BASIC(MPI_LONG, C_INTEGER, INT64, 4),
    BASIC(MPI_LONG_LONG_INT, C_INTEGER, INT64, 8),
    BASIC(MPI_UNSIGNED_CHAR, C_INTEGER, UINT8, 1),
    BASIC(MPI_UNSIGNED_SHORT, C_INTEGER, UINT16, 2),
    BASIC(MPI_UNSIGNED, C_INTEGER, UINT32, 4),
    BASIC(MPI_UNSIGNED_LONG, C_INTEGER, UINT64, 4),
    BASIC(MPI_UNSIGNED_LONG_LONG, C_INTEGER, UINT64, 8),
    BASIC(MPI_INT8_T, C_INTEGER, INT8, 1),
    BASIC(MPI_INT16_T, C_INTEGER, INT16, 2),
    BASIC(MPI_INT32_T, C_INTEGER, INT32, 4),
    BASIC(MPI_INT64_T, C_INTEGER, INT64, 8),
    BASIC(MPI_UINT8_T, C_INTEGER, UINT8, 1),
    BASIC(MPI_UINT16_T, C_INTEGER, UINT16, 2),
    BASIC(MPI_UINT32_T, C_INTEGER, UINT32, 4),
    BASIC(MPI_UINT64_T, C_INTEGER, UINT64, 8),
    BASIC(MPI_FLOAT, REAL, FLOAT, 4),
    BASIC(MPI_DOUBLE, REAL, DOUBLE, 8),
    BASIC(MPI_LONG_DOUBLE, REAL, EXTENDED, 16),
    BASIC(MPI_C_BOOL, LOGICAL, UINT8, 1),
    BASIC(MPI_C_COMPLEX, COMPLEX, FLOAT, 8),
    BASIC(MPI_C_DOUBLE_COMPLEX, COMPLEX, DOUBLE, 16),
    BASIC(MPI_C_LONG_DOUBLE_COMPLEX, COMPLEX, EXTENDED, 32),
    BASIC(MPI_CXX_BOOL, LOGICAL, UINT8, 1),
    BASIC(MPI_CXX_FLOAT_COMPLEX, COMPLEX, FLOAT, 8),
    BASIC(MPI_CXX_DOUBLE_COMPLEX, COMPLEX, DOUBLE, 16),
    BASIC(MPI_CXX_LONG_DOUBLE_COMPLEX, COMPLEX, EXTENDED, 32),
    BASIC(MPI_CHARACTER, NONE, UINT8, 1),
    BASIC(MPI_LOGICAL, LOGICAL, INT32, 4),
    BASIC(MPI_INTEGER, INTEGER, INT32, 4),
    BASIC(MPI_REAL, REAL, FLOAT, 4),
    BASIC(MPI_DOUBLE_PRECISION, REAL, DOUBLE, 8),
    BASIC(MPI_COMPLEX, COMPLEX, FLOAT, 8),
    BASIC(MPI_DOUBLE_COMPLEX, COMPLEX, DOUBLE, 16),
    BASIC(MPI_LOGICAL1, LOGICAL, INT8, 1),
    BASIC(MPI_LOGICAL2, LOGICAL, INT16, 2),
    BASIC(MPI_LOGICAL4, LOGICAL, INT32, 4),
    BASIC(MPI_LOGICAL8, LOGICAL, INT64, 8),
    BASIC(MPI_LOGICAL16, LOGICAL, INT128, 16),
    BASIC(MPI_INTEGER1, INTEGER, INT8, 1),
    BASIC(MPI_INTEGER2, INTEGER, INT16, 2),
    BASIC(MPI_INTEGER4, INTEGER, INT32, 4),
    BASIC(MPI_INTEGER8, INTEGER, INT64, 8),
    BASIC(MPI_INTEGER16, INTEGER, INT128, 16),
    BASIC(MPI_REAL2, REAL, HALF, 2),
    BASIC(MPI_REAL4, REAL, FLOAT, 4),
    BASIC(MPI_REAL8, REAL, DOUBLE, 8),
    BASIC(MPI_REAL16, REAL, QUAD, 16),
    BASIC(MPI_COMPLEX4, COMPLEX, HALF, 4),
    BASIC(MPI_COMPLEX8, COMPLEX, FLOAT, 8),
    BASIC(MPI_COMPLEX16, COMPLEX, DOUBLE, 16),
    BASIC(MPI_COMPLEX32, COMPLEX, QUAD, 32),
    BASIC(MPIX_C_FLOAT16, REAL, HALF, 2),
    BASIC(MPIX_BFLOAT16, REAL, BFLOAT, 2),
    BASIC(MPI_LB, NONE, NONE, 0),
    BASIC(MPI_UB, NONE, NONE, 0),
};

typedef struct {
    MPI_Datatype handle;
    char name[24];
    MPI_Datatype value, index;
} PairRow;

#define PAIR(handle, value, index)    \
    {                                 \
        handle, #handle, value, index \
    }

static const PairRow pair_rows[] = {
    PAIR(MPI_FLOAT_INT, MPI_FLOAT, MPI_INT),
    PAIR(MPI_DOUBLE_INT, MPI_DOUBLE, MPI_INT),
    PAIR(MPI_LONG_INT, MPI_LONG, MPI_INT),
    PAIR(MPI_2INT, MPI_INT, MPI_INT),
    PAIR(MPI_SHORT_INT, MPI_SHORT, MPI_INT),
    PAIR(MPI_LONG_DOUBLE_INT, MPI_LONG_DOUBLE, MPI_INT),
    PAIR(MPI_2REAL, MPI_REAL, MPI_REAL),
    PAIR(MPI_2DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION),
    PAIR(MPI_2INTEGER, MPI_INTEGER, MPI_INTEGER),
};

static Datatype basic_types[COUNT_OF(basic_rows)], pair_types[COUNT_OF(pair_rows)];

size_t number_size(Number number)
{
    static const uint8_t sizes[NUMBER_KINDS] = {
        [NUMBER_INT8] = 1,      [NUMBER_INT16] = 2, [NUMBER_INT32] = 4,  [NUMBER_INT64] = 8,
        [NUMBER_INT128] = 16,   [NUMBER_UINT8] = 1, [NUMBER_UINT16] = 2, [NUMBER_UINT32] = 4,
        [NUMBER_UINT64] = 8,    [NUMBER_HALF] = 2,  [NUMBER_FLOAT] = 4,  [NUMBER_DOUBLE] = 8,
        [NUMBER_EXTENDED] = 16, [NUMBER_QUAD] = 16, [NUMBER_BFLOAT] = 2};
    return number < NUMBER_KINDS ? sizes[number] : 0;
}

const char *datatype_standard_name(const Datatype *type)
{
    if (type->object.destroy)
        return NULL;
    return type->family == FAMILY_PAIR ? pair_rows[type - pair_types].name
                                       : basic_rows[type - basic_types].name;
}

MPI_Datatype datatype_named_pair(MPI_Datatype value, MPI_Datatype index)
{
    for (size_t i = 0; i < COUNT_OF(pair_rows); i++)
        if (pair_rows[i].value == value && pair_rows[i].index == index)
            return pair_rows[i].handle;
    return MPI_DATATYPE_NULL;
}

/* Makes a blank type the C structure of a value and an index. */
static int pair_build(Datatype *type, const Datatype *value, const Datatype *index)
{
    const int64_t index_at = (int64_t)size_round_up((size_t)value->size, (size_t)index->alignment);
    type->alignment = value->alignment > index->alignment ? value->alignment : index->alignment;
    type->extent = (int64_t)size_round_up((size_t)(index_at + index->size), (size_t)type->alignment);
    type->external_size = value->external_size + index->external_size;
    type->family = FAMILY_PAIR;
    type->number = value->number;
    type->index_number = index->number;
    type->basic = type;
    type->predefined = type->committed = true;

    Piece typed[] = {value->typed, {index_at, index->size, NULL, index->typed.element}};
    Piece plain[] = {{0, value->size, NULL, ELEMENT_BYTE}, {index_at, index->size, NULL, ELEMENT_BYTE}};
    int error = loop_join(typed, 2, &type->typed);
    if (!error)
        error = loop_join(plain, 2, &type->plain);
    datatype_settle(type);
    return error;
}

static void basic_define(Datatype *type, const BasicRow *row)
{
    type->family = row->family;
    type->number = row->number;
    const int size = (int)number_size(row->number);
    type->alignment = size ? size : 1;
    type->extent = row->family == FAMILY_COMPLEX ? 2 * size : size;
    type->external_size = row->external_size;
    type->basic = size ? type : NULL;
    type->predefined = type->committed = true;
    const ElementId element = (ElementId)((uintptr_t)row->handle - (uintptr_t)MPI_DATATYPE_NULL);
    type->plain = type->typed = (Piece){0, type->extent, NULL, element};
    datatype_settle(type);
    object_predefine(&type->object, OBJECT_DATATYPE, row->handle);
    datatype_plain_sizes[(uintptr_t)row->handle] = (uint8_t)type->size;
}

__attribute__((constructor)) static void datatypes_define(void)
{
    for (size_t i = 0; i < COUNT_OF(basic_rows); i++)
        basic_define(&basic_types[i], &basic_rows[i]);
    for (size_t i = 0; i < COUNT_OF(pair_rows); i++) {
        const PairRow *row = &pair_rows[i];
        if (pair_build(&pair_types[i], datatype_predefined(row->value), datatype_predefined(row->index)))
            result_fatal("out of memory while loading the library");
        object_predefine(&pair_types[i].object, OBJECT_DATATYPE, row->handle);
    }
}
