/* The part of MPICH's ABI that mpich.c uses. It is written out here, and not generated, so that it checks the
 * description of the interface too. */
#pragma once

#include <stdint.h>

typedef struct {
    int count_low, count_high, source, tag, error;
} Status;

#define STATUS_IGNORE ((Status *)1)
#define IN_PLACE ((void *)-1)

enum {
    COMM_NULL = 0x04000000,
    WORLD = 0x44000000,
    SELF = 0x44000001,
    REQUEST_NULL = 0x2c000000,
    INFO_NULL = 0x1c000000,
    ERRORS_RETURN = 0x54000001,
    INT = 0x4c000405,
    BYTE = 0x4c00010d,
    DOUBLE_INT = (int)0x8c000001,
    SUM = 0x58000003,
    MAXLOC = 0x5800000c,
    KEYVAL_INVALID = 0x24000000,
    IO = 0x64400005,
    LASTUSEDCODE = 0x6440000b,
    WIN_CREATE_FLAVOR = 0x66000007,
    ERR_LASTCODE = 0x3fffffff
};
enum { PROC_NULL = -1, ANY_SOURCE = -2, ANY_TAG = -1, THREAD_MULTIPLE = 3, CONGRUENT = 1 };
enum {
    ERR_TAG = 4,
    ERR_COMM = 5,
    ERR_RANK = 6,
    ERR_ROOT = 7,
    ERR_TRUNCATE = 14,
    ERR_OTHER = 15,
    ERR_IN_STATUS = 17
};
enum { ERR_UNSUPPORTED_OPERATION = 44, MESSAGE_NULL = 0x2c000000, C_FLOAT16 = 0x4c000246 };
enum { ORDER_FORTRAN = 57, DISTRIBUTE_CYCLIC = 122, DISTRIBUTE_DFLT_DARG = -49767 };
enum { FLAVOR_ALLOCATE = 2, LOCK_SHARED = 235, MODE_CREATE = 1, MODE_RDWR = 8, MODE_DELETE_ON_CLOSE = 16 };

typedef int CopyFunction(int, int, void *, void *, void *, int *);
typedef int DeleteFunction(int, int, void *, void *);
typedef void UserFunction(void *, void *, int *, int *);

extern int *const MPI_UNWEIGHTED;
CopyFunction MPIR_Dup_fn;

int MPIX_Comm_revoke(int);
int MPIX_Query_cuda_support(void);

int MPI_Abi_get_version(int *, int *);
int MPI_Add_error_class(int *);
int MPI_Allreduce(const void *, void *, int, int, int, int);
int MPI_Alltoallw(const void *, const int *, const int *, const int *, void *, const int *, const int *,
                  const int *, int);
int MPI_Bcast(void *, int, int, int, int);
int MPI_Cancel(int *);
int MPI_Comm_compare(int, int, int *);
int MPI_Comm_create_errhandler(void (*)(int *, int *, ...), int *);
int MPI_Comm_create_keyval(CopyFunction *, DeleteFunction *, int *, void *);
int MPI_Comm_dup(int, int *);
int MPI_Comm_free(int *);
int MPI_Comm_free_keyval(int *);
int MPI_Comm_get_attr(int, int, void *, int *);
int MPI_Comm_rank(int, int *);
int MPI_Comm_set_attr(int, int, void *);
int MPI_Comm_set_errhandler(int, int);
int MPI_Dist_graph_create_adjacent(int, int, const int *, const int *, int, const int *, const int *, int,
                                   int, int *);
int MPI_Errhandler_free(int *);
int MPI_Error_class(int, int *);
int MPI_File_close(void **);
int MPI_File_get_amode(void *, int *);
int MPI_File_open(int, const char *, int, int, void **);
int MPI_Finalize(void);
int MPI_Get_count(const Status *, int, int *);
int MPI_Get_elements_x(const Status *, int, int64_t *);
int MPI_Grequest_complete(int);
int MPI_Grequest_start(int (*)(void *, Status *), int (*)(void *), int (*)(void *, int), void *, int *);
int MPI_Info_create(int *);
int MPI_Info_free(int *);
int MPI_Info_get_nkeys(int, int *);
int MPI_Info_set(int, const char *, const char *);
int MPI_Init_thread(int *, char ***, int, int *);
int MPI_Irecv(void *, int, int, int, int, int, int *);
int MPI_Isend(const void *, int, int, int, int, int, int *);
int MPI_Mprobe(int, int, int, int *, Status *);
int MPI_Mrecv(void *, int, int, int *, Status *);
int MPI_Neighbor_alltoallw(const void *, const int *, const intptr_t *, const int *, void *, const int *,
                           const intptr_t *, const int *, int);
int MPI_Op_create(UserFunction *, int, int *);
int MPI_Op_free(int *);
int MPI_Recv(void *, int, int, int, int, int, Status *);
int MPI_Send(const void *, int, int, int, int, int);
int MPI_Status_set_elements_x(Status *, int, int64_t);
int MPI_Test_cancelled(const Status *, int *);
int MPI_Type_create_darray(int, int, int, const int *, const int *, const int *, const int *, int, int,
                           int *);
int MPI_Type_extent(int, intptr_t *);
int MPI_Type_free(int *);
int MPI_Type_get_contents(int, int, int, int, int *, intptr_t *, int *);
int MPI_Wait(int *, Status *);
int MPI_Waitall(int, int *, Status *);
int MPI_Win_allocate(intptr_t, int, int, int, void *, int *);
int MPI_Win_free(int *);
int MPI_Win_get_attr(int, int, void *, int *);
int MPI_Win_lock(int, int, int, int);
int MPI_Win_unlock(int, int);
