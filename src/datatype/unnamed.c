/* Predefined types that are found by a description: Fortran's kinds, sizes, and value-index pairs. The
 * kinds have no names, are made on first use, and last as long as the process. Any thread may enter. */
#include "endpoints/base/map.h"
#include "locks/lock.h"
#include "src/datatype/internal.h"

#include <float.h>

/* The kinds of one combiner that have been asked for, by their arguments. */
static Map real_kinds, complex_kinds, integer_kinds;
static Lock kinds_lock;

static void type_imitate(Datatype *type, const Datatype *model)
{
    type->family = model->family;
    type->number = model->number;
    type->alignment = model->alignment;
    type->extent = model->extent;
    type->external_size = model->external_size;
    type->plain = type->typed = model->typed;
    type->basic = type;
    type->predefined = type->committed = true;
    datatype_settle(type);
}

/* Takes over `type`, and gives the first type that was made from the same arguments. */
static int kind_intern(Datatype *type, MPI_Datatype *handle)
{
    const Recipe *recipe = type->recipe;
    Map *kinds = recipe->combiner == MPI_COMBINER_F90_REAL      ? &real_kinds
                 : recipe->combiner == MPI_COMBINER_F90_COMPLEX ? &complex_kinds
                                                                : &integer_kinds;
    uint64_t key = 0;
    for (int i = 0; i < recipe->field_count; i++)
        key = key << 32 | (uint32_t)recipe_value(recipe, i, 0);
    lock_acquire(&kinds_lock, LOCK_LEAF);
    Datatype *first = map_find(kinds, key);
    if (!first && map_put(kinds, key, type))
        first = type;
    lock_release(&kinds_lock);
    if (first != type)
        datatype_discard(type);
    if (!first)
        return error_no_memory();
    *handle = datatype_handle(first);
    return MPI_SUCCESS;
}

static int kind_create(int combiner, const Argument *arguments, int argument_count, MPI_Datatype model,
                       MPI_Datatype *newtype)
{
    if (!newtype)
        return error_null("newtype");
    Datatype *type = datatype_new();
    if (!type)
        return error_no_memory();
    const int error = recipe_new(combiner, arguments, argument_count, NULL, 0, &type->recipe);
    if (error) {
        datatype_discard(type);
        return error;
    }
    type_imitate(type, datatype_predefined(model));
    return kind_intern(type, newtype);
}

static int real_kind_create(int combiner, int p, int r, MPI_Datatype *newtype)
{
    static const struct {
        int precision, range;
        MPI_Datatype real, complex;
    } kinds[] = {{6, 37, MPI_REAL4, MPI_COMPLEX8},
                 {15, 307, MPI_REAL8, MPI_COMPLEX16},
                 {LDBL_DIG, 4931, MPI_LONG_DOUBLE, MPI_C_LONG_DOUBLE_COMPLEX},
                 {33, 4931, MPI_REAL16, MPI_COMPLEX32}};
    if (p == MPI_UNDEFINED && r == MPI_UNDEFINED)
        return error_new(MPI_ERR_ARG, "p and r are both MPI_UNDEFINED");
    const Argument arguments[] = {{"p", FIELD_INT, 1, &p}, {"r", FIELD_INT, 1, &r}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (p <= kinds[i].precision && r <= kinds[i].range)
            return kind_create(combiner, arguments, 2,
                               combiner == MPI_COMBINER_F90_REAL ? kinds[i].real : kinds[i].complex, newtype);
    return error_new(MPI_ERR_ARG,
                     "p is %d and r is %d, but no type has more than 33 digits or a range above 4931", p, r);
}

int PMPI_Type_create_f90_real(int p, int r, MPI_Datatype *newtype)
{
    return error_raise(real_kind_create(MPI_COMBINER_F90_REAL, p, r, newtype), __func__);
}
MPI_ALIAS(MPI_Type_create_f90_real);

int PMPI_Type_create_f90_complex(int p, int r, MPI_Datatype *newtype)
{
    return error_raise(real_kind_create(MPI_COMBINER_F90_COMPLEX, p, r, newtype), __func__);
}
MPI_ALIAS(MPI_Type_create_f90_complex);

static int integer_kind_create(int r, MPI_Datatype *newtype)
{
    static const struct {
        int range;
        MPI_Datatype type;
    } kinds[] = {
        {2, MPI_INTEGER1}, {4, MPI_INTEGER2}, {9, MPI_INTEGER4}, {18, MPI_INTEGER8}, {38, MPI_INTEGER16}};
    const Argument argument = {"r", FIELD_INT, 1, &r};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (r <= kinds[i].range)
            return kind_create(MPI_COMBINER_F90_INTEGER, &argument, 1, kinds[i].type, newtype);
    return error_new(MPI_ERR_ARG, "r is %d, but no integer type has a range above 38", r);
}

int PMPI_Type_create_f90_integer(int r, MPI_Datatype *newtype)
{
    return error_raise(integer_kind_create(r, newtype), __func__);
}
MPI_ALIAS(MPI_Type_create_f90_integer);

static int size_match(int typeclass, int size, MPI_Datatype *datatype)
{
    static const struct {
        int typeclass;
        MPI_Datatype types[5];
    } classes[] = {
        {MPI_TYPECLASS_INTEGER, {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16}},
        {MPI_TYPECLASS_REAL, {MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16}},
        {MPI_TYPECLASS_COMPLEX, {MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32}}};
    if (!datatype)
        return error_null("datatype");
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        if (classes[i].typeclass != typeclass)
            continue;
        for (size_t j = 0; j < COUNT_OF(classes[i].types) && classes[i].types[j]; j++)
            if (datatype_predefined(classes[i].types[j])->size == size) {
                *datatype = classes[i].types[j];
                return MPI_SUCCESS;
            }
        return error_new(MPI_ERR_ARG, "size is %d, which no type of that class has", size);
    }
    return error_new(MPI_ERR_ARG, "typeclass is %d, which is no MPI_TYPECLASS_ constant", typeclass);
}

int PMPI_Type_match_size(int typeclass, int size, MPI_Datatype *datatype)
{
    return error_raise(size_match(typeclass, size, datatype), __func__);
}
MPI_ALIAS(MPI_Type_match_size);

static int pair_find(MPI_Datatype value_type, MPI_Datatype index_type, MPI_Datatype *pair_type)
{
    Datatype *value, *index;
    int error = pair_type ? datatype_check(value_type, "value_type", &value) : error_null("pair_type");
    if (!error)
        error = datatype_check(index_type, "index_type", &index);
    if (!error)
        *pair_type = datatype_named_pair(value_type, index_type);
    return error;
}

int PMPI_Type_get_value_index(MPI_Datatype value_type, MPI_Datatype index_type, MPI_Datatype *pair_type)
{
    return error_raise(pair_find(value_type, index_type, pair_type), __func__);
}
MPI_ALIAS(MPI_Type_get_value_index);
