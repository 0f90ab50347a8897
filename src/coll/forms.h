/* The blocking, nonblocking and persistent forms of any collective. */
#pragma once

#include "src/coll/coll.h"
#include "src/coll/collective.h"
#include "src/coll/state.h"

/* How an entry point was called. */
typedef struct {
    FormKind kind;
    const char *function;
    MPI_Info info;
    MPI_Request *request;
} Form;

static inline Form form_blocking(const char *function)
{
    return (Form){.kind = FORM_BLOCKING, .function = function};
}

static inline Form form_nonblocking(const char *function, MPI_Request *request)
{
    return (Form){FORM_NONBLOCKING, function, MPI_INFO_NULL, request};
}

static inline Form form_persistent(const char *function, MPI_Info info, MPI_Request *request)
{
    return (Form){FORM_PERSISTENT, function, info, request};
}

/* All of an entry point: checks the call, runs or starts it, and raises any error. */
int collective_enter(Collective *call, MPI_Comm handle, Form form);

/* Checks the user's arguments, and fills in the datatypes and the reduction. */
int collective_check(Collective *call, const Comm *comm);

/* These take a checked call, and return an error unraised. */
int collective_run(const Collective *call, Signature signature, Comm *comm, const char *function);
int collective_launch(const Collective *call, Signature signature, Comm *comm, Operation *then, int *outcome);
