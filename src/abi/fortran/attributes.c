/* Attributes, which are integers in Fortran, and the callbacks of their keys. The calls that MPI 2.0
 * deprecated have default integers, and the others integers of MPI_ADDRESS_KIND. Any thread may enter. */
#include "bodies.h"

/* Another name for a predefined callback. */
#define SAME_AS(name, twin) extern __typeof__(twin) name __attribute__((alias(#twin)))

/* The callbacks of all three kinds of owner have the same types in Fortran. */
typedef struct {
    FortranComm_copy_attr_function *copy;
    FortranComm_delete_attr_function *delete;
    MPI_Aint extra_state;
} Key;

typedef struct {
    FortranCopy_function *copy;
    FortranDelete_function *delete;
    int extra_state;
} OldKey;

/* A copy that equals the value keeps its kind, so that C reads a duplicate as it reads the original. */
static int copy_attribute(void *state, void *handle, int keyval, AttributeValue *value, bool *kept)
{
    Key key = *(const Key *)state;
    MPI_Aint old = attribute_for_fortran(value), copy = 0;
    int flag = false, code = MPI_SUCCESS;
    key.copy(&(int){integer_of(handle)}, &keyval, &key.extra_state, &old, &copy, &flag, &code);
    if (copy != attribute_for_fortran(value))
        *value = (AttributeValue){ATTRIBUTE_AINT, .aint = copy};
    *kept = flag;
    return code;
}

static int delete_attribute(void *state, void *handle, int keyval, AttributeValue *value)
{
    Key key = *(const Key *)state;
    int code = MPI_SUCCESS;
    key.delete(&(int){integer_of(handle)}, &keyval, &(MPI_Aint){attribute_for_fortran(value)},
               &key.extra_state, &code);
    return code;
}

static int copy_old_attribute(void *state, void *handle, int keyval, AttributeValue *value, bool *kept)
{
    OldKey key = *(const OldKey *)state;
    int old = (int)attribute_for_fortran(value), copy = 0, flag = false, code = MPI_SUCCESS;
    key.copy(&(int){integer_of(handle)}, &keyval, &key.extra_state, &old, &copy, &flag, &code);
    if (copy != attribute_for_fortran(value))
        *value = (AttributeValue){ATTRIBUTE_INT, .integer = copy};
    *kept = flag;
    return code;
}

static int delete_old_attribute(void *state, void *handle, int keyval, AttributeValue *value)
{
    OldKey key = *(const OldKey *)state;
    int code = MPI_SUCCESS;
    key.delete(&(int){integer_of(handle)}, &keyval, &(int){(int)attribute_for_fortran(value)},
               &key.extra_state, &code);
    return code;
}

static int key_create(ObjectKind kind, Key key, int *keyval, const char *function)
{
    return strand_keyval_create(kind, copy_attribute, delete_attribute, PROXY_STATE(key), keyval, function);
}

static int set(ObjectKind kind, int handle, int keyval, MPI_Aint value, const char *function)
{
    return strand_attribute_set(kind, integer_handle(handle), keyval,
                                (AttributeValue){ATTRIBUTE_AINT, .aint = value}, function);
}

int fortran_Comm_create_keyval(FortranComm_copy_attr_function *comm_copy_attr_fn,
                               FortranComm_delete_attr_function *comm_delete_attr_fn, int *comm_keyval,
                               const MPI_Aint *extra_state)
{
    return key_create(OBJECT_COMM, (Key){comm_copy_attr_fn, comm_delete_attr_fn, *extra_state}, comm_keyval,
                      "PMPI_Comm_create_keyval");
}

int fortran_Comm_set_attr(const int *comm, const int *comm_keyval, const MPI_Aint *attribute_val)
{
    return set(OBJECT_COMM, *comm, *comm_keyval, *attribute_val, "PMPI_Comm_set_attr");
}

int fortran_Comm_get_attr(const int *comm, const int *comm_keyval, MPI_Aint *attribute_val, int *flag)
{
    return strand_attribute_get_integer(OBJECT_COMM, integer_handle(*comm), *comm_keyval, attribute_val, flag,
                                        "PMPI_Comm_get_attr");
}

int fortran_Type_create_keyval(FortranType_copy_attr_function *type_copy_attr_fn,
                               FortranType_delete_attr_function *type_delete_attr_fn, int *type_keyval,
                               const MPI_Aint *extra_state)
{
    return key_create(OBJECT_DATATYPE, (Key){type_copy_attr_fn, type_delete_attr_fn, *extra_state},
                      type_keyval, "PMPI_Type_create_keyval");
}

int fortran_Type_set_attr(const int *datatype, const int *type_keyval, const MPI_Aint *attribute_val)
{
    return set(OBJECT_DATATYPE, *datatype, *type_keyval, *attribute_val, "PMPI_Type_set_attr");
}

int fortran_Type_get_attr(const int *datatype, const int *type_keyval, MPI_Aint *attribute_val, int *flag)
{
    return strand_attribute_get_integer(OBJECT_DATATYPE, integer_handle(*datatype), *type_keyval,
                                        attribute_val, flag, "PMPI_Type_get_attr");
}

int fortran_Win_create_keyval(FortranWin_copy_attr_function *win_copy_attr_fn,
                              FortranWin_delete_attr_function *win_delete_attr_fn, int *win_keyval,
                              const MPI_Aint *extra_state)
{
    return key_create(OBJECT_WIN, (Key){win_copy_attr_fn, win_delete_attr_fn, *extra_state}, win_keyval,
                      "PMPI_Win_create_keyval");
}

int fortran_Win_set_attr(const int *win, const int *win_keyval, const MPI_Aint *attribute_val)
{
    return set(OBJECT_WIN, *win, *win_keyval, *attribute_val, "PMPI_Win_set_attr");
}

int fortran_Win_get_attr(const int *win, const int *win_keyval, MPI_Aint *attribute_val, int *flag)
{
    return strand_attribute_get_integer(OBJECT_WIN, integer_handle(*win), *win_keyval, attribute_val, flag,
                                        "PMPI_Win_get_attr");
}

int fortran_Keyval_create(FortranCopy_function *copy_fn, FortranDelete_function *delete_fn, int *keyval,
                          const int *extra_state)
{
    OldKey key = {copy_fn, delete_fn, *extra_state};
    return strand_keyval_create(OBJECT_COMM, copy_old_attribute, delete_old_attribute, PROXY_STATE(key),
                                keyval, "PMPI_Keyval_create");
}

int fortran_Attr_put(const int *comm, const int *keyval, const int *attribute_val)
{
    return strand_attribute_set(OBJECT_COMM, integer_handle(*comm), *keyval,
                                (AttributeValue){ATTRIBUTE_INT, .integer = *attribute_val}, "PMPI_Attr_put");
}

int fortran_Attr_get(const int *comm, const int *keyval, int *attribute_val, int *flag)
{
    MPI_Aint value;
    const int error = strand_attribute_get_integer(OBJECT_COMM, integer_handle(*comm), *keyval, &value, flag,
                                                   "PMPI_Attr_get");
    if (!error && *flag)
        *attribute_val = (int)value;
    return error;
}

void mpi_null_copy_fn_(UNUSED const int *handle, UNUSED const int *keyval, UNUSED const void *extra_state,
                       UNUSED const void *value, UNUSED void *copy, int *flag, int *ierror)
{
    *flag = false;
    *ierror = MPI_SUCCESS;
}
SAME_AS(mpi_comm_null_copy_fn_, mpi_null_copy_fn_);
SAME_AS(mpi_type_null_copy_fn_, mpi_null_copy_fn_);
SAME_AS(mpi_win_null_copy_fn_, mpi_null_copy_fn_);

void mpi_null_delete_fn_(UNUSED const int *handle, UNUSED const int *keyval, UNUSED const void *value,
                         UNUSED const void *extra_state, int *ierror)
{
    *ierror = MPI_SUCCESS;
}
SAME_AS(mpi_comm_null_delete_fn_, mpi_null_delete_fn_);
SAME_AS(mpi_type_null_delete_fn_, mpi_null_delete_fn_);
SAME_AS(mpi_win_null_delete_fn_, mpi_null_delete_fn_);

void mpi_dup_fn_(UNUSED const int *handle, UNUSED const int *keyval, UNUSED const int *extra_state,
                 const int *value, int *copy, int *flag, int *ierror)
{
    *copy = *value;
    *flag = true;
    *ierror = MPI_SUCCESS;
}

void mpi_comm_dup_fn_(UNUSED const int *handle, UNUSED const int *keyval, UNUSED const MPI_Aint *extra_state,
                      const MPI_Aint *value, MPI_Aint *copy, int *flag, int *ierror)
{
    *copy = *value;
    *flag = true;
    *ierror = MPI_SUCCESS;
}
SAME_AS(mpi_type_dup_fn_, mpi_comm_dup_fn_);
SAME_AS(mpi_win_dup_fn_, mpi_comm_dup_fn_);
