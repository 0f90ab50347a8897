/* The callbacks of generalized requests, in C and in Fortran. Any thread may enter. */
#include "src/abi/mpich/status.h"

/* Lives until the request's free function has been called. */
typedef struct {
    union {
        MpichGrequest_query_function *c;
        void (*fortran)(void *extra_state, MpichStatus *status, int *code);
    } query;
    union {
        MpichGrequest_free_function *c;
        void (*fortran)(void *extra_state, int *code);
    } free;
    union {
        MpichGrequest_cancel_function *c;
        void (*fortran)(void *extra_state, int *complete, int *code);
    } cancel;
    void *extra_state;
    bool in_fortran;
} Callbacks;

static int query_request(void *state, MPI_Status *ours)
{
    const Callbacks *callbacks = state;
    MpichStatus status = {0};
    int code = MPI_SUCCESS;
    status_store(&status, ours);
    if (callbacks->in_fortran)
        callbacks->query.fortran(callbacks->extra_state, &status, &code);
    else
        code = callbacks->query.c(callbacks->extra_state, &status);
    status_load(ours, &status);
    return error_in(code);
}

static int free_request(void *state)
{
    const Callbacks callbacks = *(Callbacks *)state;
    int code = MPI_SUCCESS;
    free(state);
    if (callbacks.free.c && callbacks.in_fortran)
        callbacks.free.fortran(callbacks.extra_state, &code);
    else if (callbacks.free.c)
        code = callbacks.free.c(callbacks.extra_state);
    return error_in(code);
}

static int cancel_request(void *state, int complete)
{
    const Callbacks *callbacks = state;
    int code = MPI_SUCCESS;
    if (callbacks->in_fortran)
        callbacks->cancel.fortran(callbacks->extra_state, &complete, &code);
    else
        code = callbacks->cancel.c(callbacks->extra_state, complete);
    return error_in(code);
}

int mpich_Grequest_start(MpichGrequest_query_function *query_fn, MpichGrequest_free_function *free_fn,
                         MpichGrequest_cancel_function *cancel_fn, void *extra_state, int *request)
{
    Callbacks *callbacks = malloc(sizeof *callbacks);
    if (!callbacks)
        return refuse_memory("PMPI_Grequest_start");
    *callbacks = (Callbacks){{query_fn}, {free_fn}, {cancel_fn}, extra_state, false};
    MPI_Request ours = NULL;
    const int error =
        native.Grequest_start(query_fn ? query_request : NULL, free_request,
                              cancel_fn ? cancel_request : NULL, callbacks, request ? &ours : NULL);
    if (ours)
        *request = Request_out(ours);
    else
        free(callbacks);
    return result_out(error);
}

void MPII_Grequest_set_lang_f77(int request)
{
    Callbacks *callbacks = strand_grequest_state(Request_in(request));
    if (callbacks)
        callbacks->in_fortran = true;
}
