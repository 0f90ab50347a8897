/* The names and attributes of types. Few types have any, so their room is made on first use. Any thread may
 * enter, with no lock held. */
#include "endpoints/base/memory.h"
#include "src/comm/attribute.h"
#include "src/comm/name.h"
#include "src/datatype/internal.h"

typedef struct Labels {
    ObjectName name;
    AttributeList attributes;
} Labels;

/* For reading: an empty one, which nothing is added to, stands in for those of a type that has none. */
static Labels *labels_of(Datatype *type)
{
    static Labels none;
    Labels *labels = atomic_load_explicit(&type->labels, memory_order_acquire);
    return labels ? labels : &none;
}

static int labels_make(Datatype *type)
{
    Labels *present = NULL;
    if (atomic_load_explicit(&type->labels, memory_order_acquire))
        return MPI_SUCCESS;
    Labels *made = memory_zeroed(1, sizeof *made);
    if (!made)
        return error_no_memory();
    if (!atomic_compare_exchange_strong(&type->labels, &present, made))
        free(made);
    return MPI_SUCCESS;
}

void labels_free(Labels *labels)
{
    if (!labels)
        return;
    object_name_clear(&labels->name);
    attributes_discard(&labels->attributes);
    free(labels);
}

int labels_copy_attributes(Datatype *from, Datatype *to)
{
    if (!atomic_load_explicit(&from->labels, memory_order_relaxed))
        return MPI_SUCCESS;
    const int error = labels_make(to);
    return error ? error
                 : attributes_copy(&labels_of(from)->attributes, datatype_handle(from),
                                   &labels_of(to)->attributes);
}

int labels_delete_attributes(Datatype *type)
{
    Labels *labels = atomic_load_explicit(&type->labels, memory_order_acquire);
    return labels ? attributes_delete_all(&labels->attributes, datatype_handle(type)) : MPI_SUCCESS;
}

static int labels_for_writing(MPI_Datatype handle, Labels **labels)
{
    Datatype *type;
    int error = datatype_check(handle, "datatype", &type);
    if (!error)
        error = labels_make(type);
    *labels = error ? NULL : labels_of(type);
    return error;
}

int PMPI_Type_set_name(MPI_Datatype datatype, const char *type_name)
{
    Labels *labels;
    const int error = labels_for_writing(datatype, &labels);
    return error_raise(error ? error : object_name_set(&labels->name, type_name), __func__);
}
MPI_ALIAS(MPI_Type_set_name);

int PMPI_Type_get_name(MPI_Datatype datatype, char *type_name, int *resultlen)
{
    static const ObjectName unset;
    if (datatype == MPI_DATATYPE_NULL)
        return error_raise(object_name_get(&unset, "MPI_DATATYPE_NULL", type_name, resultlen), __func__);
    Datatype *type;
    int error = datatype_check(datatype, "datatype", &type);
    if (!error) {
        const char *initial = datatype_standard_name(type);
        error = object_name_get(&labels_of(type)->name, initial ? initial : "", type_name, resultlen);
    }
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Type_get_name);

int datatype_attribute_set(MPI_Datatype datatype, int keyval, AttributeValue value, const char *function)
{
    PIN_UNTIL_RETURN(datatype);
    Labels *labels;
    int error = labels_for_writing(datatype, &labels);
    if (!error)
        error = attribute_set(&labels->attributes, OBJECT_DATATYPE, datatype, keyval, value);
    return error_raise(error, function);
}

int PMPI_Type_set_attr(MPI_Datatype datatype, int type_keyval, void *attribute_val)
{
    return datatype_attribute_set(datatype, type_keyval, attribute_from_c(attribute_val), __func__);
}
MPI_ALIAS(MPI_Type_set_attr);

int datatype_attribute_get(MPI_Datatype datatype, int keyval, AttributeKind wanted, void *value, int *flag,
                           const char *function)
{
    Datatype *type;
    int error = datatype_check(datatype, "datatype", &type);
    if (!error)
        error = attribute_get(&labels_of(type)->attributes, OBJECT_DATATYPE, keyval, wanted, value, flag);
    return error_raise(error, function);
}

int PMPI_Type_get_attr(MPI_Datatype datatype, int type_keyval, void *attribute_val, int *flag)
{
    return datatype_attribute_get(datatype, type_keyval, ATTRIBUTE_ADDRESS, attribute_val, flag, __func__);
}
MPI_ALIAS(MPI_Type_get_attr);

int PMPI_Type_delete_attr(MPI_Datatype datatype, int type_keyval)
{
    PIN_UNTIL_RETURN(datatype);
    Datatype *type;
    int error = datatype_check(datatype, "datatype", &type);
    if (!error)
        error = attribute_delete(&labels_of(type)->attributes, OBJECT_DATATYPE, datatype, type_keyval);
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Type_delete_attr);
