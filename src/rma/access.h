/* One put, get or accumulate, from its arguments to the way that carries it out. */
#pragma once

#include "src/rma/format.h"
#include "src/rma/target.h"

typedef struct {
    const void *base;
    MPI_Count count;
    MPI_Datatype type;
} LocalArguments;

typedef struct {
    int rank;
    MPI_Aint disp;
    MPI_Count count;
    MPI_Datatype type;
} TargetArguments;

/* The arguments of any of the calls, unchecked. A get has only a result. */
typedef struct {
    StepKind kind; /* up to STEP_SWAP */
    LocalArguments origin, result;
    TargetArguments target;
    MPI_Op op;
    const void *compare;
    bool single;      /* MPI_Fetch_and_op or MPI_Compare_and_swap */
    bool has_request; /* which may then be NULL by mistake */
    MPI_Request *request;
} Arguments;

/* Checks, starts, and raises. */
int access_call(const Arguments *arguments, MPI_Win handle, const char *function);

/* The same, checked. It is inside the window, unless only the target can tell. */
typedef struct {
    StepKind kind;
    OpKernel kernel;
    Target *target;
    int64_t offset, count;
    Datatype *type;
    size_t size; /* the packed bytes to move, never 0 */
    size_t done; /* of those, when copies have been denied halfway and packets take over */
    Buffer origin, result;
    Datatype *result_type;
    const void *compare;
    MPI_Request *request; /* NULL, or preset to a complete one, which a way that ends later replaces */
} Access;

/* access_call for one that a quick path has checked: of predefined types, with no request, to a ready target.
 */
int access_call_checked(const Access *access, const char *function);

static inline bool access_fetches(const Access *access)
{
    return step_kind_fetches(access->kind);
}

static inline bool access_has_operand(const Access *access)
{
    return access->kind == STEP_PUT ||
           (access->kind != STEP_GET && op_kernel_code(access->kernel) != OP_NO_OP);
}

/* A pending request for the access, which pins its result's type. NULL without memory. */
struct Request *access_request_new(const Access *access);

/* For a packet's handler. One that was `refused` keeps the window, for its error handler. */
void access_request_finish(struct Request *request, Win *win, bool refused);

/* direct.c: for a ready target that is mapped or reached by cross-memory copies. It is over on return, unless
 * the kernel denies a copy: then what is left goes by packets. */
int access_directly(const Access *access);

/* packets.c: for a target that is ready, or awaits a lock that travels on the same stream. */
int access_by_packets(const Access *access);
