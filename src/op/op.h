/* Reduction operations. Any thread may call anything here. Only op_apply with a user's operation calls the
 * user, and so must have no lock held. Keep an Op past the end of a call with object_retain and _release. */
#pragma once

#include "src/core/callback.h"
#include "src/datatype/datatype.h"

typedef enum {
    OP_USER,
    OP_SUM,
    OP_PROD,
    OP_MIN,
    OP_MAX,
    OP_BAND,
    OP_BOR,
    OP_BXOR,
    OP_LAND,
    OP_LOR,
    OP_LXOR,
    OP_MINLOC,
    OP_MAXLOC,
    OP_REPLACE,
    OP_NO_OP,
    OP_CODES
} OpCode;

typedef struct Op {
    Object object;

    /* Fixed. */
    OpCode code;
    bool commutative;
    int families; /* a bit for each that a predefined one takes */
    const char *name;

    /* Of a user's operation. */
    ReduceProxy *proxy;
    MPI_Count largest_count; /* that the proxy takes */
    ProxyState state;
} Op;

/* Returns an MPI error code. */
int op_create(ReduceProxy *proxy, MPI_Count largest_count, ProxyState state, int commute, MPI_Op *handle);

/* For a handle known to be predefined: op_predefined(MPI_SUM). */
static inline Op *op_predefined(MPI_Op handle)
{
    return (Op *)predefined_objects[(uintptr_t)handle];
}

/* "MPI_SUM". Not for OP_USER. */
const char *op_code_name(OpCode code);

/* These return MPI_ERR_OP for a bad handle, or for an operation that the call or the type does not take.
 * Predefined operations also take derived types whose data all has one predefined type that they take. */
int op_check(MPI_Op handle, Op **op);
int op_check_reduction(MPI_Op handle, const Datatype *type, Op **op);

/* The same for quick paths: a predefined operation that takes a predefined type, or NULL. */
static ALWAYS_INLINE Op *op_if_it_accumulates(MPI_Op handle, const Datatype *type)
{
    Op *op = LIKELY((uintptr_t)handle < PREDEFINED_HANDLES) ? object_from(handle, OBJECT_OP) : NULL;
    return LIKELY(op && op->families >> type->family & 1) ? op : NULL;
}

static ALWAYS_INLINE Op *op_if_it_reduces(MPI_Op handle, const Datatype *type)
{
    Op *op = op_if_it_accumulates(handle, type);
    return LIKELY(op && op->code < OP_REPLACE) ? op : NULL;
}

/* Takes MPI_REPLACE and MPI_NO_OP, and no user's operation. */
int op_check_accumulate(MPI_Op handle, const Datatype *type, Op **op);

/* inout = in op inout, for `count` elements laid out as `type`, which has passed a check with `op`. */
void op_apply(const Op *op, const void *in, void *inout, int64_t count, const Datatype *type);

/* out = a op b, unless op->code is OP_USER. `out` may be `a` or `b`. No alignment is needed. */
void op_combine(const Op *op, const void *a, const void *b, void *out, int64_t count, const Datatype *type);

/* A predefined operation on a predefined type, as a number that means the same in every process. Kernels work
 * on packed elements, in which a pair has no padding, and need no alignment. */
typedef uint16_t OpKernel;

/* For an operation and a type that have passed a check. */
OpKernel op_kernel(const Op *op, const Datatype *type);

/* The bytes of a packed element, or 0 if the number, which need not be trusted, is no kernel. */
size_t op_kernel_size(OpKernel kernel);

static inline OpCode op_kernel_code(OpKernel kernel)
{
    return (OpCode)(kernel & 15);
}

/* out = a op b on `size` packed bytes, which are whole elements. `out` may be `a` or `b`. MPI_REPLACE gives
 * `a`, and MPI_NO_OP gives `b`. */
void op_kernel_combine(OpKernel kernel, const void *a, const void *b, void *out, size_t size);

/* target = packed op target, on bytes [offset, offset + size) of the target, which are whole elements. Not
 * atomic. To fetch the old values, call buffer_read first. */
void op_kernel_accumulate(OpKernel kernel, const void *packed, const Buffer *target, size_t offset,
                          size_t size);
