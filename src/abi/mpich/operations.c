/* Reduction operations that a program makes, in each of MPICH's calling conventions. Any thread may enter. */
#include "translation.h"

#include <limits.h>

typedef void FunctionWithState(void *in, void *inout, MPI_Count count, int datatype, void *extra_state);
typedef void CxxCaller(void *in, void *inout, int count, int datatype, MpichUser_function *function);

/* Has one of the three functions. */
typedef struct {
    MpichUser_function *function;
    MpichUser_function_c *large_function;
    FunctionWithState *function_with_state;
    CxxCaller *cxx_caller; /* if `function` is really one of C++ */
    MpichDestructor *destructor;
    void *extra_state;
} Reduction;

static void reduce(void *state, void *in, void *inout, MPI_Count count, MPI_Datatype datatype)
{
    const Reduction *reduction = state;
    int type = Datatype_out(datatype);
    if (reduction->function_with_state)
        reduction->function_with_state(in, inout, count, type, reduction->extra_state);
    else if (reduction->large_function)
        reduction->large_function(in, inout, &count, &type);
    else if (reduction->cxx_caller)
        reduction->cxx_caller(in, inout, (int)count, type, reduction->function);
    else
        reduction->function(in, inout, &(int){(int)count}, &type);
}

static void release(void *state)
{
    const Reduction *reduction = state;
    reduction->destructor(reduction->extra_state);
}

/* A function with state takes a large count, but MPICH's libraries narrow it to an int without a check. */
static int create(Reduction reduction, int commute, int *op, const char *function)
{
    const bool given = reduction.function || reduction.large_function || reduction.function_with_state;
    const ProxyState state = {&reduction, sizeof reduction, reduction.destructor ? release : NULL};
    MPI_Op ours = NULL;
    const int error = strand_op_create(given ? reduce : NULL, reduction.large_function ? INT64_MAX : INT_MAX,
                                       state, commute, op ? &ours : NULL, function);
    if (ours)
        *op = Op_out(ours);
    return result_out(error);
}

int mpich_Op_create(MpichUser_function *user_fn, int commute, int *op)
{
    return create((Reduction){.function = user_fn}, commute, op, "PMPI_Op_create");
}

int mpich_Op_create_c(MpichUser_function_c *user_fn, int commute, int *op)
{
    return create((Reduction){.large_function = user_fn}, commute, op, "PMPI_Op_create_c");
}

int mpich_Op_create_x(FunctionWithState *user_fn, MpichDestructor *destructor, int commute, void *extra_state,
                      int *op)
{
    const Reduction reduction = {
        .function_with_state = user_fn, .destructor = destructor, .extra_state = extra_state};
    return create(reduction, commute, op, "PMPIX_Op_create_x");
}

void MPII_Op_set_cxx(int op, CxxCaller *caller)
{
    Reduction *reduction = strand_op_state(Op_in(op));
    if (reduction)
        reduction->cxx_caller = caller;
}
