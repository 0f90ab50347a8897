/* Questions about a type's size and bounds, about addresses, and about the counts in a status. Any thread may
 * enter. */
#include "src/core/status.h"
#include "src/datatype/internal.h"

static int size_get(MPI_Datatype handle, MPI_Count *size)
{
    Datatype *type;
    const int error = size ? datatype_check(handle, "datatype", &type) : error_null("size");
    if (!error)
        *size = type->size;
    return error;
}

int PMPI_Type_size(MPI_Datatype datatype, int *size)
{
    MPI_Count wide;
    const int error = size ? size_get(datatype, &wide) : error_null("size");
    if (!error)
        *size = count_narrow(wide);
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Type_size);

int PMPI_Type_size_c(MPI_Datatype datatype, MPI_Count *size)
{
    return error_raise(size_get(datatype, size), __func__);
}
MPI_ALIAS(MPI_Type_size_c);

int PMPI_Type_size_x(MPI_Datatype datatype, MPI_Count *size)
{
    return error_raise(size_get(datatype, size), __func__);
}
MPI_ALIAS(MPI_Type_size_x);

/* MPI_Aint and MPI_Count are both int64_t. */
static int bounds_get(MPI_Datatype handle, bool of_data, int64_t *lb, int64_t *extent)
{
    if (!lb)
        return error_null(of_data ? "true_lb" : "lb");
    if (!extent)
        return error_null(of_data ? "true_extent" : "extent");
    Datatype *type;
    const int error = datatype_check(handle, "datatype", &type);
    if (error)
        return error;
    *lb = of_data ? type->true_lb : type->lb;
    *extent = of_data ? type->true_extent : type->extent;
    return MPI_SUCCESS;
}

int PMPI_Type_get_extent(MPI_Datatype datatype, MPI_Aint *lb, MPI_Aint *extent)
{
    return error_raise(bounds_get(datatype, false, lb, extent), __func__);
}
MPI_ALIAS(MPI_Type_get_extent);

int PMPI_Type_get_extent_c(MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent)
{
    return error_raise(bounds_get(datatype, false, lb, extent), __func__);
}
MPI_ALIAS(MPI_Type_get_extent_c);

int PMPI_Type_get_extent_x(MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent)
{
    return error_raise(bounds_get(datatype, false, lb, extent), __func__);
}
MPI_ALIAS(MPI_Type_get_extent_x);

int PMPI_Type_get_true_extent(MPI_Datatype datatype, MPI_Aint *true_lb, MPI_Aint *true_extent)
{
    return error_raise(bounds_get(datatype, true, true_lb, true_extent), __func__);
}
MPI_ALIAS(MPI_Type_get_true_extent);

int PMPI_Type_get_true_extent_c(MPI_Datatype datatype, MPI_Count *true_lb, MPI_Count *true_extent)
{
    return error_raise(bounds_get(datatype, true, true_lb, true_extent), __func__);
}
MPI_ALIAS(MPI_Type_get_true_extent_c);

int PMPI_Type_get_true_extent_x(MPI_Datatype datatype, MPI_Count *true_lb, MPI_Count *true_extent)
{
    return error_raise(bounds_get(datatype, true, true_lb, true_extent), __func__);
}
MPI_ALIAS(MPI_Type_get_true_extent_x);

int PMPI_Get_address(const void *location, MPI_Aint *address)
{
    if (!address)
        return error_raise(error_null("address"), __func__);
    *address = (MPI_Aint)location;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Get_address);

MPI_Aint PMPI_Aint_add(MPI_Aint base, MPI_Aint disp)
{
    return (MPI_Aint)((uintptr_t)base + (uintptr_t)disp);
}
MPI_ALIAS(MPI_Aint_add);

MPI_Aint PMPI_Aint_diff(MPI_Aint addr1, MPI_Aint addr2)
{
    return (MPI_Aint)((uintptr_t)addr1 - (uintptr_t)addr2);
}
MPI_ALIAS(MPI_Aint_diff);

typedef enum { COUNT_ITEMS, COUNT_ELEMENTS } Counted;

static int count_get(const MPI_Status *status, MPI_Datatype handle, Counted counted, MPI_Count *count)
{
    if (!status || !count)
        return error_null(status ? "count" : "status");
    Datatype *type;
    const int error = datatype_check(handle, "datatype", &type);
    if (error)
        return error;
    const int64_t bytes = status_bytes(status);
    if (bytes < 0)
        return error_new(MPI_ERR_ARG, "status was not filled by an MPI call");
    if (type->size == 0) {
        *count = bytes ? MPI_UNDEFINED : 0;
    } else if (counted == COUNT_ITEMS) {
        *count = bytes % type->size ? MPI_UNDEFINED : bytes / type->size;
    } else {
        const int64_t elements = datatype_elements_in(type, bytes);
        *count = datatype_bytes_of(type, elements) == bytes ? elements : MPI_UNDEFINED;
    }
    return MPI_SUCCESS;
}

static int count_get_narrow(const MPI_Status *status, MPI_Datatype handle, Counted counted, int *count)
{
    MPI_Count wide;
    const int error = count ? count_get(status, handle, counted, &wide) : error_null("count");
    if (!error)
        *count = count_narrow(wide);
    return error;
}

int PMPI_Get_count(const MPI_Status *status, MPI_Datatype datatype, int *count)
{
    return error_raise(count_get_narrow(status, datatype, COUNT_ITEMS, count), __func__);
}
MPI_ALIAS(MPI_Get_count);

int PMPI_Get_count_c(const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count)
{
    return error_raise(count_get(status, datatype, COUNT_ITEMS, count), __func__);
}
MPI_ALIAS(MPI_Get_count_c);

int PMPI_Get_elements(const MPI_Status *status, MPI_Datatype datatype, int *count)
{
    return error_raise(count_get_narrow(status, datatype, COUNT_ELEMENTS, count), __func__);
}
MPI_ALIAS(MPI_Get_elements);

int PMPI_Get_elements_c(const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count)
{
    return error_raise(count_get(status, datatype, COUNT_ELEMENTS, count), __func__);
}
MPI_ALIAS(MPI_Get_elements_c);

int PMPI_Get_elements_x(const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count)
{
    return error_raise(count_get(status, datatype, COUNT_ELEMENTS, count), __func__);
}
MPI_ALIAS(MPI_Get_elements_x);

static int elements_set(MPI_Status *status, MPI_Datatype handle, MPI_Count count)
{
    Datatype *type;
    const int error = status ? datatype_check(handle, "datatype", &type) : error_null("status");
    if (error)
        return error;
    const int64_t bytes = count < 0 ? -1 : datatype_bytes_of(type, count);
    if (bytes < 0)
        return error_new(MPI_ERR_COUNT, "count is %lld, which is %s", (long long)count,
                         count < 0 ? "negative" : "more bytes than fit in 64 bits");
    status_set_bytes(status, bytes);
    return MPI_SUCCESS;
}

int PMPI_Status_set_elements(MPI_Status *status, MPI_Datatype datatype, int count)
{
    return error_raise(elements_set(status, datatype, count), __func__);
}
MPI_ALIAS(MPI_Status_set_elements);

int PMPI_Status_set_elements_c(MPI_Status *status, MPI_Datatype datatype, MPI_Count count)
{
    return error_raise(elements_set(status, datatype, count), __func__);
}
MPI_ALIAS(MPI_Status_set_elements_c);

int PMPI_Status_set_elements_x(MPI_Status *status, MPI_Datatype datatype, MPI_Count count)
{
    return error_raise(elements_set(status, datatype, count), __func__);
}
MPI_ALIAS(MPI_Status_set_elements_x);
