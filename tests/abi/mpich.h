/* The part of MPICH's ABI that the tests use. It is written out here, and not generated, so that it checks
 * the description of the interface too. */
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
enum {
    DATATYPE_NULL = 0x0c000000,
    LB = 0x4c000010,
    UB = 0x4c000011,
    REAL2 = 0x4c000226,
    BFLOAT16 = 0x4c00024c
};
enum { MAX = 0x58000001, MIN = 0x58000002, PROD = 0x58000004, BAND = 0x58000006, REPLACE = 0x5800000d };
enum { GROUP_EMPTY = 0x48000000, ERRORS_THROW_EXCEPTIONS = 0x54000002 };
enum { TAG_UB = 0x64400001, WIN_BASE = 0x66000001, WIN_SIZE = 0x66000003, WIN_DISP_UNIT = 0x66000005 };
enum { AS_ADDRESS = 0, AS_AINT = 1, AS_INT = 3 };
enum { SAFE_FOR_NONE = 0, SAFE_FOR_THREADS = 2, T_ERR_INVALID_HANDLE = 64, T_ERR_INVALID = 74 };
enum { ERR_OP = 9, ERR_ARG = 12, ERR_DUP_DATAREP = 24, ERR_KEYVAL = 48 };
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

typedef void Handler(int *, int *, ...);
typedef void HandlerWithState(int, int, void *);
typedef void Destructor(void *);
typedef int Conversion(void *, int, int, void *, int64_t, void *);
typedef int LargeConversion(void *, int, int64_t, void *, int64_t, void *);

extern void *MPI_F08_STATUS_IGNORE;

int MPII_Comm_get_attr(int, int, void *, int *, int);
int MPII_Comm_set_attr(int, int, void *, int);
void MPII_Errhandler_set_cxx(int, void (*)(int, void *, int *, void (*)(void)));
void MPII_Grequest_set_lang_f77(int);
void MPII_Keyval_set_proxy(int, int (*)(CopyFunction *, int, int, void *, int, void *, void **, int *),
                           int (*)(DeleteFunction *, int, int, int, void *, void *));
void MPII_Op_set_cxx(int, void (*)(void *, void *, int, int, UserFunction *));
int MPII_Type_get_attr(int, int, void *, int *, int);
int MPII_Type_set_attr(int, int, void *, int);
int MPII_Win_get_attr(int, int, void *, int *, int);
int MPII_Win_set_attr(int, int, void *, int);

int MPIX_Comm_agree(int, int *);
int MPIX_Comm_create_errhandler_x(HandlerWithState *, Destructor *, void *, int *);
int MPIX_Comm_failure_ack(int);
int MPIX_Comm_failure_get_acked(int, int *);
int MPIX_Comm_revoke(int);
int MPIX_Comm_shrink(int, int *);
int MPIX_Comm_test_threadcomm(int, int *);
int MPIX_Delete_error_class(int);
int MPIX_File_create_errhandler_x(void (*)(void *, int, void *), Destructor *, void *, int *);
int MPIX_Info_set_hex(int, const char *, const void *, int);
int MPIX_Op_create_x(void (*)(void *, void *, int64_t, int, void *), Destructor *, int, void *, int *);
int MPIX_Query_cuda_support(void);
int MPIX_Request_is_complete(int);
int MPIX_Session_create_errhandler_x(HandlerWithState *, Destructor *, void *, int *);
int MPIX_Stream_create(int, int *);
int MPIX_Win_create_errhandler_x(HandlerWithState *, Destructor *, void *, int *);

int MPI_Abi_get_version(int *, int *);
int MPI_Add_error_class(int *);
int MPI_Allreduce(const void *, void *, int, int, int, int);
int MPI_Alltoallw(const void *, const int *, const int *, const int *, void *, const int *, const int *,
                  const int *, int);
int MPI_Bcast(void *, int, int, int, int);
int MPI_Cancel(int *);
int MPI_Comm_call_errhandler(int, int);
int MPI_Comm_compare(int, int, int *);
int MPI_Comm_create_errhandler(void (*)(int *, int *, ...), int *);
int MPI_Comm_create_keyval(CopyFunction *, DeleteFunction *, int *, void *);
int MPI_Comm_delete_attr(int, int);
int MPI_Comm_dup(int, int *);
int MPI_Comm_free(int *);
int MPI_Comm_free_keyval(int *);
int MPI_Comm_get_attr(int, int, void *, int *);
int MPI_Comm_get_errhandler(int, int *);
int MPI_Comm_rank(int, int *);
int MPI_Comm_set_attr(int, int, void *);
int MPI_Comm_set_errhandler(int, int);
int MPI_Comm_size(int, int *);
int MPI_Dist_graph_create_adjacent(int, int, const int *, const int *, int, const int *, const int *, int,
                                   int, int *);
int MPI_Errhandler_free(int *);
int MPI_Error_class(int, int *);
int MPI_Fetch_and_op(const void *, void *, int, int, intptr_t, int, int);
int MPI_File_call_errhandler(void *, int);
int MPI_File_close(void **);
int MPI_File_create_errhandler(void (*)(void **, int *, ...), int *);
int MPI_File_get_amode(void *, int *);
int MPI_File_open(int, const char *, int, int, void **);
int MPI_File_read_at(void *, int64_t, void *, int, int, Status *);
int MPI_File_set_errhandler(void *, int);
int MPI_File_set_view(void *, int64_t, int, int, const char *, int);
int MPI_File_write_at(void *, int64_t, const void *, int, int, Status *);
int MPI_Finalize(void);
int MPI_Get_count(const Status *, int, int *);
int MPI_Get_elements_x(const Status *, int, int64_t *);
int MPI_Grequest_complete(int);
int MPI_Grequest_start(int (*)(void *, Status *), int (*)(void *), int (*)(void *, int), void *, int *);
int MPI_Info_create(int *);
int MPI_Info_free(int *);
int MPI_Info_get_nkeys(int, int *);
int MPI_Info_get_string(int, const char *, int *, char *, int *);
int MPI_Info_set(int, const char *, const char *);
int MPI_Init(int *, char ***);
int MPI_Init_thread(int *, char ***, int, int *);
int MPI_Irecv(void *, int, int, int, int, int, int *);
int MPI_Isend(const void *, int, int, int, int, int, int *);
int MPI_Mprobe(int, int, int, int *, Status *);
int MPI_Mrecv(void *, int, int, int *, Status *);
int MPI_Neighbor_alltoallw(const void *, const int *, const intptr_t *, const int *, void *, const int *,
                           const intptr_t *, const int *, int);
int MPI_Op_create(UserFunction *, int, int *);
int MPI_Op_create_c(void (*)(void *, void *, int64_t *, int *), int, int *);
int MPI_Op_free(int *);
int MPI_Recv(void *, int, int, int, int, int, Status *);
int MPI_Reduce_local(const void *, void *, int, int, int);
int MPI_Register_datarep(const char *, Conversion *, Conversion *, int (*)(int, intptr_t *, void *), void *);
int MPI_Register_datarep_c(const char *, LargeConversion *, LargeConversion *,
                           int (*)(int, intptr_t *, void *), void *);
int MPI_Send(const void *, int, int, int, int, int);
int MPI_Sendrecv(const void *, int, int, int, int, void *, int, int, int, int, int, Status *);
int MPI_Session_call_errhandler(int, int);
int MPI_Session_finalize(int *);
int MPI_Session_init(int, int, int *);
int MPI_Status_set_elements_x(Status *, int, int64_t);
int MPI_T_event_get_index(const char *, int *);
int MPI_T_event_handle_alloc(int, void *, int, void **);
int MPI_T_event_handle_free(void *, void *, void (*)(void *, int, void *));
int MPI_T_event_register_callback(void *, int, int, void *, void (*)(void *, void *, int, void *));
int MPI_T_event_set_dropped_handler(void *, void (*)(int64_t, void *, int, int, void *));
int MPI_T_finalize(void);
int MPI_T_init_thread(int, int *);
int MPI_Test_cancelled(const Status *, int *);
int MPI_Type_commit(int *);
int MPI_Type_create_darray(int, int, int, const int *, const int *, const int *, const int *, int, int,
                           int *);
int MPI_Type_create_keyval(CopyFunction *, DeleteFunction *, int *, void *);
int MPI_Type_create_struct_c(int64_t, const int64_t *, const int64_t *, const int *, int *);
int MPI_Type_dup(int, int *);
int MPI_Type_extent(int, intptr_t *);
int MPI_Type_free(int *);
int MPI_Type_free_keyval(int *);
int MPI_Type_get_attr(int, int, void *, int *);
int MPI_Type_get_contents(int, int, int, int, int *, intptr_t *, int *);
int MPI_Type_get_extent(int, intptr_t *, intptr_t *);
int MPI_Type_get_name(int, char *, int *);
int MPI_Type_size(int, int *);
int MPI_Type_struct(int, const int *, const intptr_t *, const int *, int *);
int MPI_Wait(int *, Status *);
int MPI_Waitall(int, int *, Status *);
int MPI_Win_allocate(intptr_t, int, int, int, void *, int *);
int MPI_Win_call_errhandler(int, int);
int MPI_Win_create_errhandler(Handler *, int *);
int MPI_Win_create_keyval(CopyFunction *, DeleteFunction *, int *, void *);
int MPI_Win_fence(int, int);
int MPI_Win_free(int *);
int MPI_Win_free_keyval(int *);
int MPI_Win_get_attr(int, int, void *, int *);
int MPI_Win_lock(int, int, int, int);
int MPI_Win_set_errhandler(int, int);
int MPI_Win_unlock(int, int);
int PMPI_Init(int *, char ***);

static inline int class_of(int code)
{
    int found;
    MPI_Error_class(code, &found);
    return found;
}
