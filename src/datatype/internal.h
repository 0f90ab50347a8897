/* What the files of this chapter share, and the reduction kernels use. */
#pragma once

#include "src/datatype/datatype.h"

#ifdef __SIZEOF_FLOAT128__
typedef __float128 Quad;
#else
typedef long double Quad; /* where there is no __float128, this is the IEEE format of 128 bits */
#endif

size_t number_size(Number number);

static inline Datatype *datatype_of_element(ElementId element)
{
    return (Datatype *)predefined_objects[(uintptr_t)MPI_DATATYPE_NULL + element];
}

#define error_too_large() error_new(MPI_ERR_COUNT, "the datatype's size or bounds do not fit in 64 bits")

/* The C type that a constructor's argument had, which is also where MPI_Type_get_contents puts it. */
typedef enum { FIELD_INT, FIELD_AINT, FIELD_COUNT, FIELD_KINDS } FieldKind;

typedef struct {
    FieldKind kind;
    int64_t count;
    const int64_t *values;
} Field;

enum { FIELDS_MAX = 8 };

/* A constructor's arguments in their order, a field each, and its old types. One block of memory. */
typedef struct Recipe {
    int combiner, field_count;
    Field fields[FIELDS_MAX];
    int64_t type_count;
    Datatype **types;
} Recipe;

/* An argument as the user passed it. */
typedef struct {
    const char *name;
    FieldKind kind;
    int64_t count;
    const void *values;
} Argument;

/* Copies and checks the arguments. The recipe holds a reference to each type. */
int recipe_new(int combiner, const Argument *arguments, int argument_count, const MPI_Datatype *types,
               int64_t type_count, Recipe **recipe);
void recipe_free(Recipe *recipe);

static inline int64_t recipe_value(const Recipe *recipe, int field, int64_t index)
{
    return recipe->fields[field].values[index];
}

/* What every constructor does. `arguments` ends with a row that has no name, or after FIELDS_MAX rows. */
int datatype_derive(int combiner, const Argument arguments[FIELDS_MAX], const MPI_Datatype *types,
                    int64_t type_count, MPI_Datatype *newtype);

/* Works out the data and bounds of a blank type from a recipe, with `olds` in place of the recipe's types. */
int datatype_build(Datatype *type, const Recipe *recipe, Datatype *const *olds);

/* The part of that for subarrays and distributed arrays (arrays.c). */
int array_check(const Recipe *recipe);
int array_build(const Recipe *recipe, Piece element, int64_t element_extent, Piece *result, int64_t *extent);

/* A blank, uncommitted type with one reference. NULL without memory. */
Datatype *datatype_new(void);

/* Sets the fields that follow from `plain` and `extent`. */
void datatype_settle(Datatype *type);

/* The pair type that the standard names for these, or MPI_DATATYPE_NULL. */
MPI_Datatype datatype_named_pair(MPI_Datatype value, MPI_Datatype index);

/* The name that a predefined type starts with, or NULL. */
const char *datatype_standard_name(const Datatype *type);

/* Names and attributes (labels.c). The first two call the user. */
int labels_copy_attributes(Datatype *from, Datatype *to);
int labels_delete_attributes(Datatype *type);
void labels_free(struct Labels *labels);

/* Stores a result for a call whose argument is an int: MPI_UNDEFINED if it does not fit. */
static inline int count_narrow(int64_t count)
{
    return count > INT32_MAX ? MPI_UNDEFINED : (int)count;
}
