/* The symbols of MPICH's ABI that need nothing of Strand. This file cannot include mpi.h, where they are
 * macros. */

/* These have the standard ABI's values, and so need no translation. */
int *const MPI_UNWEIGHTED = (int *)10;
int *const MPI_WEIGHTS_EMPTY = (int *)11;
void *const MPI_T_PVAR_ALL_HANDLES = (void *)1;

/* Only a Fortran binding would give these other values. */
void *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE, *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;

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
