/* Reductions, error handlers and generalized requests that are written in Fortran. Any thread may enter. */
#include "bodies.h"

#include <limits.h>

static void reduce(void *state, void *in, void *inout, MPI_Count count, MPI_Datatype datatype)
{
    (*(FortranUser_function **)state)(in, inout, &(int){(int)count}, &(int){integer_of(datatype)});
}

static void reduce_large(void *state, void *in, void *inout, MPI_Count count, MPI_Datatype datatype)
{
    (*(FortranUser_function_c **)state)(in, inout, &count, &(int){integer_of(datatype)});
}

static int op_create(ReduceProxy *proxy, MPI_Count largest_count, ProxyState state, int commute, int *op,
                     const char *function)
{
    MPI_Op made = MPI_OP_NULL;
    const int error = strand_op_create(proxy, largest_count, state, commute, &made, function);
    *op = integer_of(made);
    return error;
}

int fortran_Op_create(FortranUser_function *user_fn, const int *commute, int *op)
{
    return op_create(reduce, INT_MAX, PROXY_STATE(user_fn), *commute, op, "PMPI_Op_create");
}

int fortran_Op_create_c(FortranUser_function_c *user_fn, const int *commute, int *op)
{
    return op_create(reduce_large, INT64_MAX, PROXY_STATE(user_fn), *commute, op, "PMPI_Op_create_c");
}

/* The handlers of all four kinds of object have the same type in Fortran. */
typedef FortranComm_errhandler_function Handler;

static int handle_error(void *state, void *handle, int code)
{
    (*(Handler **)state)(&(int){integer_of(handle)}, &code);
    return code;
}

static int handler_create(ObjectKind kind, Handler *handler, int *errhandler, const char *function)
{
    MPI_Errhandler made = MPI_ERRHANDLER_NULL;
    const int error = strand_errhandler_create(kind, handle_error, PROXY_STATE(handler), &made, function);
    *errhandler = integer_of(made);
    return error;
}

int fortran_Comm_create_errhandler(Handler *comm_errhandler_fn, int *errhandler)
{
    return handler_create(OBJECT_COMM, comm_errhandler_fn, errhandler, "PMPI_Comm_create_errhandler");
}

int fortran_File_create_errhandler(Handler *file_errhandler_fn, int *errhandler)
{
    return handler_create(OBJECT_FILE, file_errhandler_fn, errhandler, "PMPI_File_create_errhandler");
}

int fortran_Session_create_errhandler(Handler *session_errhandler_fn, int *errhandler)
{
    return handler_create(OBJECT_SESSION, session_errhandler_fn, errhandler,
                          "PMPI_Session_create_errhandler");
}

int fortran_Win_create_errhandler(Handler *win_errhandler_fn, int *errhandler)
{
    return handler_create(OBJECT_WIN, win_errhandler_fn, errhandler, "PMPI_Win_create_errhandler");
}

typedef struct {
    FortranGrequest_query_function *query;
    FortranGrequest_free_function *free;
    FortranGrequest_cancel_function *cancel;
    MPI_Aint extra_state;
    MPI_Aint *variable; /* that the program passed it in */
} Generalized;

/* The state goes in by value, so it may be an expression. But programs that change it in a callback expect
 * their variable to change, as it does on MPICH. */
static void keep_state(Generalized *request, MPI_Aint state)
{
    if (state == request->extra_state)
        return;
    if (*request->variable == request->extra_state)
        *request->variable = state;
    request->extra_state = state;
}

static int query_request(void *state, MPI_Status *status)
{
    Generalized *request = state;
    MPI_Aint extra_state = request->extra_state;
    int code = MPI_SUCCESS;
    request->query(&extra_state, status, &code);
    keep_state(request, extra_state);
    return code;
}

static int cancel_request(void *state, int complete)
{
    Generalized *request = state;
    MPI_Aint extra_state = request->extra_state;
    int code = MPI_SUCCESS;
    request->cancel(&extra_state, &complete, &code);
    keep_state(request, extra_state);
    return code;
}

static int free_request(void *state)
{
    Generalized *request = state;
    MPI_Aint extra_state = request->extra_state;
    int code = MPI_SUCCESS;
    request->free(&extra_state, &code);
    keep_state(request, extra_state);
    free(request);
    return code;
}

int fortran_Grequest_start(__typeof__(PMPI_Grequest_start) *call, FortranGrequest_query_function *query_fn,
                           FortranGrequest_free_function *free_fn, FortranGrequest_cancel_function *cancel_fn,
                           const MPI_Aint *extra_state, int *request)
{
    Generalized *state = malloc(sizeof *state);
    if (!state)
        return refuse_memory(OBJECT_NONE, 0, "PMPI_Grequest_start");
    *state = (Generalized){query_fn, free_fn, cancel_fn, *extra_state, (MPI_Aint *)extra_state};
    MPI_Request made = MPI_REQUEST_NULL;
    const int error = call(query_request, free_request, cancel_request, state, &made);
    if (made == MPI_REQUEST_NULL)
        free(state);
    *request = integer_of(made);
    return error;
}
