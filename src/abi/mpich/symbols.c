/* The symbols of MPICH's ABI that need nothing of Strand. This file cannot include mpi.h, where they are
 * macros. */

/* These have the standard ABI's values, and so need no translation. */
int *const MPI_UNWEIGHTED = (int *)10;
int *const MPI_WEIGHTS_EMPTY = (int *)11;
void *const MPI_T_PVAR_ALL_HANDLES = (void *)1;

/* MPICH's Fortran library sets these. */
void *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;

/* Constants of the module mpi_f08, which it knows by their addresses. Its library and the program may define
 * them too, and the first definition counts: being weak keeps a compiler from assuming that it is this one.
 */
enum { STATUS_INTEGERS = 5 };
__attribute__((weak)) int MPIR_F08_MPI_STATUS_IGNORE_OBJ[STATUS_INTEGERS],
    MPIR_F08_MPI_STATUSES_IGNORE_OBJ[STATUS_INTEGERS];
__attribute__((weak)) int MPIR_F08_MPI_BOTTOM, MPIR_F08_MPI_IN_PLACE;
void *MPI_F08_STATUS_IGNORE = MPIR_F08_MPI_STATUS_IGNORE_OBJ;
void *MPI_F08_STATUSES_IGNORE = MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

/* In MPICH 4.0 that module also defines these, and leaves it to the C library to fill them in. */
__attribute__((weak)) int *MPIR_C_MPI_UNWEIGHTED, *MPIR_C_MPI_WEIGHTS_EMPTY;

__attribute__((constructor)) static void tell_fortran_the_weights(void)
{
    MPIR_C_MPI_UNWEIGHTED = MPI_UNWEIGHTED;
    MPIR_C_MPI_WEIGHTS_EMPTY = MPI_WEIGHTS_EMPTY;
}

/* MPICH's Fortran library reads these. */
int MPIR_fortran_true = 1, MPIR_fortran_false = 0;

/* Programs ask these before they pass device memory, which Strand does not take. */
int MPIX_GPU_query_support(int gpu_type, int *is_supported)
{
    (void)gpu_type;
    *is_supported = 0;
    return 0;
}

int MPIX_Query_cuda_support(void)
{
    return 0;
}
int MPIX_Query_hip_support(void) __attribute__((alias("MPIX_Query_cuda_support")));
int MPIX_Query_ze_support(void) __attribute__((alias("MPIX_Query_cuda_support")));

/* MPI_COMM_DUP_FN, and its like for datatypes and windows. */
int MPIR_Dup_fn(int handle, int keyval, void *extra_state, void *value, void *copy, int *flag)
{
    (void)handle, (void)keyval, (void)extra_state;
    *(void **)copy = value;
    *flag = 1;
    return 0;
}
