/* The constructors of derived types, and MPI_Type_dup, _commit and _free. Each constructor only lists its
 * arguments; recipe.c copies them and build.c gives them their meaning. Any thread may enter. */
#include "src/datatype/internal.h"

#define FIELD_KIND(value) _Generic((value), int : FIELD_INT, default : FIELD_COUNT)

/* A row for one number or an array of them. MPI_Aint may be the same C type as MPI_Count, so it has its own.
 */
#define ONE(name)                           \
    {                                       \
#name, FIELD_KIND(name), 1, &(name) \
    }
#define MANY(name, count)                       \
    {                                           \
#name, FIELD_KIND(*(name)), count, name \
    }
#define ONE_AINT(name)                \
    {                                 \
#name, FIELD_AINT, 1, &(name) \
    }
#define MANY_AINT(name, count)         \
    {                                  \
#name, FIELD_AINT, count, name \
    }

/* Its loops and its description for other processes take a few times the room of its arguments. */
static void type_weigh(Datatype *type)
{
    enum { BYTES_PER_ARGUMENT = 32 };
    const Recipe *recipe = type->recipe;
    int64_t arguments = recipe->type_count;
    for (int i = 0; i < recipe->field_count; i++)
        arguments += recipe->fields[i].count;
    object_weigh(&type->object, sizeof *type + sizeof *recipe + (size_t)arguments * BYTES_PER_ARGUMENT,
                 type->nesting <= 1);
}

int datatype_derive(int combiner, const Argument arguments[FIELDS_MAX], const MPI_Datatype *types,
                    int64_t type_count, MPI_Datatype *newtype)
{
    if (!newtype)
        return error_null("newtype");
    int argument_count = 0;
    while (argument_count < FIELDS_MAX && arguments[argument_count].name)
        argument_count++;
    Datatype *type = datatype_new();
    if (!type)
        return error_no_memory();
    int error = recipe_new(combiner, arguments, argument_count, types, type_count, &type->recipe);
    if (!error)
        error = datatype_build(type, type->recipe, type->recipe->types);
    if (error) {
        datatype_discard(type);
        return error;
    }
    type_weigh(type);
    atomic_init(&type->handles, 1);
    *newtype = datatype_handle(type);
    return MPI_SUCCESS;
}

int PMPI_Type_contiguous(int count, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(count)};
    return error_raise(datatype_derive(MPI_COMBINER_CONTIGUOUS, arguments, &oldtype, 1, newtype), __func__);
}
MPI_ALIAS(MPI_Type_contiguous);

int PMPI_Type_contiguous_c(MPI_Count count, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(count)};
    return error_raise(datatype_derive(MPI_COMBINER_CONTIGUOUS, arguments, &oldtype, 1, newtype), __func__);
}
MPI_ALIAS(MPI_Type_contiguous_c);

int PMPI_Type_vector(int count, int blocklength, int stride, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(count), ONE(blocklength), ONE(stride)};
    return error_raise(datatype_derive(MPI_COMBINER_VECTOR, arguments, &oldtype, 1, newtype), __func__);
}
MPI_ALIAS(MPI_Type_vector);

int PMPI_Type_vector_c(MPI_Count count, MPI_Count blocklength, MPI_Count stride, MPI_Datatype oldtype,
                       MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(count), ONE(blocklength), ONE(stride)};
    return error_raise(datatype_derive(MPI_COMBINER_VECTOR, arguments, &oldtype, 1, newtype), __func__);
}
MPI_ALIAS(MPI_Type_vector_c);

int PMPI_Type_create_hvector(int count, int blocklength, MPI_Aint stride, MPI_Datatype oldtype,
                             MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(count), ONE(blocklength), ONE_AINT(stride)};
    return error_raise(datatype_derive(MPI_COMBINER_HVECTOR, arguments, &oldtype, 1, newtype), __func__);
}
MPI_ALIAS(MPI_Type_create_hvector);

int PMPI_Type_create_hvector_c(MPI_Count count, MPI_Count blocklength, MPI_Count stride, MPI_Datatype oldtype,
                               MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(count), ONE(blocklength), ONE(stride)};
    return error_raise(datatype_derive(MPI_COMBINER_HVECTOR, arguments, &oldtype, 1, newtype), __func__);
}
MPI_ALIAS(MPI_Type_create_hvector_c);

int PMPI_Type_indexed(int count, const int array_of_blocklengths[], const int array_of_displacements[],
                      MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(count), MANY(array_of_blocklengths, count),
                                            MANY(array_of_displacements, count)};
    return error_raise(datatype_derive(MPI_COMBINER_INDEXED, arguments, &oldtype, 1, newtype), __func__);
}
MPI_ALIAS(MPI_Type_indexed);

int PMPI_Type_indexed_c(MPI_Count count, const MPI_Count array_of_blocklengths[],
                        const MPI_Count array_of_displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(count), MANY(array_of_blocklengths, count),
                                            MANY(array_of_displacements, count)};
    return error_raise(datatype_derive(MPI_COMBINER_INDEXED, arguments, &oldtype, 1, newtype), __func__);
}
MPI_ALIAS(MPI_Type_indexed_c);

int PMPI_Type_create_hindexed(int count, const int array_of_blocklengths[],
                              const MPI_Aint array_of_displacements[], MPI_Datatype oldtype,
                              MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(count), MANY(array_of_blocklengths, count),
                                            MANY_AINT(array_of_displacements, count)};
    return error_raise(datatype_derive(MPI_COMBINER_HINDEXED, arguments, &oldtype, 1, newtype), __func__);
}
MPI_ALIAS(MPI_Type_create_hindexed);

int PMPI_Type_create_hindexed_c(MPI_Count count, const MPI_Count array_of_blocklengths[],
                                const MPI_Count array_of_displacements[], MPI_Datatype oldtype,
                                MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(count), MANY(array_of_blocklengths, count),
                                            MANY(array_of_displacements, count)};
    return error_raise(datatype_derive(MPI_COMBINER_HINDEXED, arguments, &oldtype, 1, newtype), __func__);
}
MPI_ALIAS(MPI_Type_create_hindexed_c);

int PMPI_Type_create_indexed_block(int count, int blocklength, const int array_of_displacements[],
                                   MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(count), ONE(blocklength),
                                            MANY(array_of_displacements, count)};
    return error_raise(datatype_derive(MPI_COMBINER_INDEXED_BLOCK, arguments, &oldtype, 1, newtype),
                       __func__);
}
MPI_ALIAS(MPI_Type_create_indexed_block);

int PMPI_Type_create_indexed_block_c(MPI_Count count, MPI_Count blocklength,
                                     const MPI_Count array_of_displacements[], MPI_Datatype oldtype,
                                     MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(count), ONE(blocklength),
                                            MANY(array_of_displacements, count)};
    return error_raise(datatype_derive(MPI_COMBINER_INDEXED_BLOCK, arguments, &oldtype, 1, newtype),
                       __func__);
}
MPI_ALIAS(MPI_Type_create_indexed_block_c);

int PMPI_Type_create_hindexed_block(int count, int blocklength, const MPI_Aint array_of_displacements[],
                                    MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(count), ONE(blocklength),
                                            MANY_AINT(array_of_displacements, count)};
    return error_raise(datatype_derive(MPI_COMBINER_HINDEXED_BLOCK, arguments, &oldtype, 1, newtype),
                       __func__);
}
MPI_ALIAS(MPI_Type_create_hindexed_block);

int PMPI_Type_create_hindexed_block_c(MPI_Count count, MPI_Count blocklength,
                                      const MPI_Count array_of_displacements[], MPI_Datatype oldtype,
                                      MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(count), ONE(blocklength),
                                            MANY(array_of_displacements, count)};
    return error_raise(datatype_derive(MPI_COMBINER_HINDEXED_BLOCK, arguments, &oldtype, 1, newtype),
                       __func__);
}
MPI_ALIAS(MPI_Type_create_hindexed_block_c);

int PMPI_Type_create_struct(int count, const int array_of_blocklengths[],
                            const MPI_Aint array_of_displacements[], const MPI_Datatype array_of_types[],
                            MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(count), MANY(array_of_blocklengths, count),
                                            MANY_AINT(array_of_displacements, count)};
    return error_raise(datatype_derive(MPI_COMBINER_STRUCT, arguments, array_of_types, count, newtype),
                       __func__);
}
MPI_ALIAS(MPI_Type_create_struct);

int PMPI_Type_create_struct_c(MPI_Count count, const MPI_Count array_of_blocklengths[],
                              const MPI_Count array_of_displacements[], const MPI_Datatype array_of_types[],
                              MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(count), MANY(array_of_blocklengths, count),
                                            MANY(array_of_displacements, count)};
    return error_raise(datatype_derive(MPI_COMBINER_STRUCT, arguments, array_of_types, count, newtype),
                       __func__);
}
MPI_ALIAS(MPI_Type_create_struct_c);

int PMPI_Type_create_subarray(int ndims, const int array_of_sizes[], const int array_of_subsizes[],
                              const int array_of_starts[], int order, MPI_Datatype oldtype,
                              MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(ndims), MANY(array_of_sizes, ndims),
                                            MANY(array_of_subsizes, ndims), MANY(array_of_starts, ndims),
                                            ONE(order)};
    return error_raise(datatype_derive(MPI_COMBINER_SUBARRAY, arguments, &oldtype, 1, newtype), __func__);
}
MPI_ALIAS(MPI_Type_create_subarray);

int PMPI_Type_create_subarray_c(int ndims, const MPI_Count array_of_sizes[],
                                const MPI_Count array_of_subsizes[], const MPI_Count array_of_starts[],
                                int order, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(ndims), MANY(array_of_sizes, ndims),
                                            MANY(array_of_subsizes, ndims), MANY(array_of_starts, ndims),
                                            ONE(order)};
    return error_raise(datatype_derive(MPI_COMBINER_SUBARRAY, arguments, &oldtype, 1, newtype), __func__);
}
MPI_ALIAS(MPI_Type_create_subarray_c);

int PMPI_Type_create_darray(int size, int rank, int ndims, const int array_of_gsizes[],
                            const int array_of_distribs[], const int array_of_dargs[],
                            const int array_of_psizes[], int order, MPI_Datatype oldtype,
                            MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(size),
                                            ONE(rank),
                                            ONE(ndims),
                                            MANY(array_of_gsizes, ndims),
                                            MANY(array_of_distribs, ndims),
                                            MANY(array_of_dargs, ndims),
                                            MANY(array_of_psizes, ndims),
                                            ONE(order)};
    return error_raise(datatype_derive(MPI_COMBINER_DARRAY, arguments, &oldtype, 1, newtype), __func__);
}
MPI_ALIAS(MPI_Type_create_darray);

int PMPI_Type_create_darray_c(int size, int rank, int ndims, const MPI_Count array_of_gsizes[],
                              const int array_of_distribs[], const int array_of_dargs[],
                              const int array_of_psizes[], int order, MPI_Datatype oldtype,
                              MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(size),
                                            ONE(rank),
                                            ONE(ndims),
                                            MANY(array_of_gsizes, ndims),
                                            MANY(array_of_distribs, ndims),
                                            MANY(array_of_dargs, ndims),
                                            MANY(array_of_psizes, ndims),
                                            ONE(order)};
    return error_raise(datatype_derive(MPI_COMBINER_DARRAY, arguments, &oldtype, 1, newtype), __func__);
}
MPI_ALIAS(MPI_Type_create_darray_c);

int PMPI_Type_create_resized(MPI_Datatype oldtype, MPI_Aint lb, MPI_Aint extent, MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE_AINT(lb), ONE_AINT(extent)};
    return error_raise(datatype_derive(MPI_COMBINER_RESIZED, arguments, &oldtype, 1, newtype), __func__);
}
MPI_ALIAS(MPI_Type_create_resized);

int PMPI_Type_create_resized_c(MPI_Datatype oldtype, MPI_Count lb, MPI_Count extent, MPI_Datatype *newtype)
{
    const Argument arguments[FIELDS_MAX] = {ONE(lb), ONE(extent)};
    return error_raise(datatype_derive(MPI_COMBINER_RESIZED, arguments, &oldtype, 1, newtype), __func__);
}
MPI_ALIAS(MPI_Type_create_resized_c);

static int type_free(MPI_Datatype *handle)
{
    Datatype *type;
    int error = handle ? datatype_check(*handle, "datatype", &type) : error_null("datatype");
    if (error)
        return error;
    if (type->predefined)
        return error_new(MPI_ERR_TYPE, "datatype is %s, and predefined types cannot be freed",
                         datatype_label(type));
    const int handles = atomic_fetch_sub_explicit(&type->handles, 1, memory_order_acq_rel);
    if (handles <= 0)
        error = error_new(MPI_ERR_TYPE, "datatype has already been freed");
    else if (handles == 1)
        error = labels_delete_attributes(type);
    if (error) {
        atomic_fetch_add_explicit(&type->handles, 1, memory_order_relaxed);
        return error;
    }
    *handle = MPI_DATATYPE_NULL;
    object_release(&type->object);
    return MPI_SUCCESS;
}

int PMPI_Type_free(MPI_Datatype *datatype)
{
    return error_raise(type_free(datatype), __func__);
}
MPI_ALIAS(MPI_Type_free);

int PMPI_Type_dup(MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    const Argument none[FIELDS_MAX] = {0};
    int error = datatype_derive(MPI_COMBINER_DUP, none, &oldtype, 1, newtype);
    if (error)
        return error_raise(error, __func__);
    Datatype *type = (Datatype *)*newtype, *old = type->recipe->types[0];
    type->committed = old->committed;
    error = labels_copy_attributes(old, type);
    if (error) {
        labels_delete_attributes(type);
        object_release(&type->object);
        *newtype = MPI_DATATYPE_NULL;
    }
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Type_dup);

/* The constructors have compiled the loops already, each from those of its old types. */
int PMPI_Type_commit(MPI_Datatype *datatype)
{
    Datatype *type;
    const int error = datatype ? datatype_check(*datatype, "datatype", &type) : error_null("datatype");
    if (!error && !type->committed)
        type->committed = true;
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Type_commit);
