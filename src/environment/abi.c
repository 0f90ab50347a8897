/* The queries about the ABI, and what it says about Fortran. Any thread may enter, at any time.
 *
 * Fortran's datatypes have the sizes that are usual on Linux, and 0 for false. A binding that states
 * others is refused rather than served wrongly. True is 1 unless it states another value, such as Intel's -1.
 */
#include "src/core/truth.h"
#include "src/info/info.h"

#include <stdio.h>
#include <string.h>

enum { LOGICAL_MAX = 16 };

static const struct {
    const char *key;
    int64_t size;
} fortran_sizes[] = {
    {"mpi_logical_size", 4}, {"mpi_integer_size", 4}, {"mpi_real_size", 4}, {"mpi_double_precision_size", 8}};

static const char *const fortran_optional_types[] = {
    "logical1", "logical2", "logical4",  "logical8",  "logical16",     "integer1", "integer2",
    "integer4", "integer8", "integer16", "real2",     "real4",         "real8",    "real16",
    "complex4", "complex8", "complex16", "complex32", "double_complex"};

int PMPI_Abi_get_version(int *abi_major, int *abi_minor)
{
    if (!abi_major || !abi_minor)
        return error_raise(error_null(abi_major ? "abi_minor" : "abi_major"), __func__);
    *abi_major = MPI_ABI_VERSION;
    *abi_minor = MPI_ABI_SUBVERSION;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Abi_get_version);

int PMPI_Abi_get_info(MPI_Info *info)
{
    Info *sizes = info_new();
    info_put_number(sizes, "mpi_aint_size", sizeof(MPI_Aint));
    info_put_number(sizes, "mpi_count_size", sizeof(MPI_Count));
    info_put_number(sizes, "mpi_offset_size", sizeof(MPI_Offset));
    return error_raise(info_finish(sizes, info), __func__);
}
MPI_ALIAS(MPI_Abi_get_info);

int PMPI_Abi_get_fortran_info(MPI_Info *info)
{
    Info *facts = info_new();
    for (size_t i = 0; i < COUNT_OF(fortran_sizes); i++)
        info_put_number(facts, fortran_sizes[i].key, fortran_sizes[i].size);
    for (size_t i = 0; i < COUNT_OF(fortran_optional_types); i++) {
        char key[MPI_MAX_INFO_KEY];
        snprintf(key, sizeof key, "mpi_%s_supported", fortran_optional_types[i]);
        info_put_bool(facts, key, true);
    }
    return error_raise(info_finish(facts, info), __func__);
}
MPI_ALIAS(MPI_Abi_get_fortran_info);

static int set_fortran_info(MPI_Info handle)
{
    static atomic_bool was_set;
    Info *info;
    const int error = info_check(handle, &info);
    if (error || !info)
        return error ? error : error_new(MPI_ERR_INFO, "info is MPI_INFO_NULL");
    for (size_t i = 0; i < COUNT_OF(fortran_sizes); i++) {
        char value[32];
        int64_t size = 0;
        if (info_get(info, fortran_sizes[i].key, value, sizeof value) &&
            (!info_get_number(info, fortran_sizes[i].key, &size) || size != fortran_sizes[i].size))
            return error_new(MPI_ERR_ABI, "%s is '%s', and Strand supports only %d", fortran_sizes[i].key,
                             value, (int)fortran_sizes[i].size);
    }
    return atomic_exchange(&was_set, true) ? error_new(MPI_ERR_ABI, "Fortran's properties were set before")
                                           : MPI_SUCCESS;
}

int PMPI_Abi_set_fortran_info(MPI_Info info)
{
    return error_raise(set_fortran_info(info), __func__);
}
MPI_ALIAS(MPI_Abi_set_fortran_info);

/* By size: what was stated, once its bit is in `sizes_stated`. */
static char truths[LOGICAL_MAX + 1][LOGICAL_MAX];
static atomic_int sizes_claimed, sizes_stated;

static int check_booleans(int size, const void *logical_true, const void *logical_false)
{
    if (size < 1 || size > LOGICAL_MAX || (size & (size - 1)))
        return error_new(MPI_ERR_ARG, "logical_size is %d, and must be 1, 2, 4, 8 or 16", size);
    return logical_true && logical_false ? MPI_SUCCESS
                                         : error_null(logical_true ? "logical_false" : "logical_true");
}

static void write_one(char *number, int size)
{
    memset(number, 0, (size_t)size);
    number[__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : size - 1] = 1;
}

static int get_booleans(int size, void *logical_true, void *logical_false)
{
    const int error = check_booleans(size, logical_true, logical_false);
    if (error)
        return error;
    memset(logical_false, 0, (size_t)size);
    if (sizes_stated & size)
        memcpy(logical_true, truths[size], (size_t)size);
    else
        write_one(logical_true, size);
    return MPI_SUCCESS;
}

int PMPI_Abi_get_fortran_booleans(int logical_size, void *logical_true, void *logical_false, int *is_set)
{
    if (!is_set)
        return error_raise(error_null("is_set"), __func__);
    const int error = get_booleans(logical_size, logical_true, logical_false);
    *is_set = !error;
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Abi_get_fortran_booleans);

static int set_booleans(int size, const void *logical_true, const void *logical_false)
{
    static const char zero[LOGICAL_MAX];
    const int error = check_booleans(size, logical_true, logical_false);
    if (error)
        return error;
    if (memcmp(logical_false, zero, (size_t)size) != 0 || memcmp(logical_true, zero, (size_t)size) == 0)
        return error_new(MPI_ERR_ABI,
                         "Strand supports only 0 for logical_false, and another value for logical_true");
    if (atomic_fetch_or(&sizes_claimed, size) & size)
        return error_new(MPI_ERR_ABI, "the truth values of %d bytes were set before", size);
    char one[LOGICAL_MAX];
    write_one(one, size);
    if (memcmp(logical_true, one, (size_t)size) != 0)
        truth_unusual_sizes |= (unsigned)size;
    memcpy(truths[size], logical_true, (size_t)size);
    sizes_stated |= size;
    return MPI_SUCCESS;
}

int PMPI_Abi_set_fortran_booleans(int logical_size, void *logical_true, void *logical_false)
{
    return error_raise(set_booleans(logical_size, logical_true, logical_false), __func__);
}
MPI_ALIAS(MPI_Abi_set_fortran_booleans);
