/* Operation objects, the rules for which types they take, and MPI_Reduce_local. Any thread may enter. */
#include "src/op/op.h"

#include "endpoints/base/checker.h"

#include <limits.h>
#include <stdlib.h>

enum {
    INTEGERS = 1 << FAMILY_C_INTEGER | 1 << FAMILY_INTEGER,
    ORDERED = INTEGERS | 1 << FAMILY_REAL,
    ARITHMETIC = ORDERED | 1 << FAMILY_COMPLEX,
    BITS = INTEGERS | 1 << FAMILY_BYTE,
    TRUTHS = INTEGERS | 1 << FAMILY_LOGICAL,
    PAIRS = 1 << FAMILY_PAIR,
    EVERY = -1
};

#define OPERATION(name, families) [OP_##name] = {MPI_##name, "MPI_" #name, families}

static const struct {
    MPI_Op handle;
    char name[12];
    int families;
} rows[OP_CODES] = {
    OPERATION(SUM, ARITHMETIC), OPERATION(PROD, ARITHMETIC), OPERATION(MIN, ORDERED),
    OPERATION(MAX, ORDERED),    OPERATION(BAND, BITS),       OPERATION(BOR, BITS),
    OPERATION(BXOR, BITS),      OPERATION(LAND, TRUTHS),     OPERATION(LOR, TRUTHS),
    OPERATION(LXOR, TRUTHS),    OPERATION(MINLOC, PAIRS),    OPERATION(MAXLOC, PAIRS),
    OPERATION(REPLACE, EVERY),  OPERATION(NO_OP, EVERY),
};

static Op predefined_ops[OP_CODES];

__attribute__((constructor)) static void ops_define(void)
{
    for (OpCode code = OP_SUM; code < OP_CODES; code++) {
        Op *op = &predefined_ops[code];
        op->code = code;
        op->commutative = code < OP_REPLACE;
        op->families = rows[code].families;
        op->name = rows[code].name;
        object_predefine(&op->object, OBJECT_OP, rows[code].handle);
    }
}

const char *op_code_name(OpCode code)
{
    return rows[code].name;
}

int op_check(MPI_Op handle, Op **op)
{
    *op = object_from(handle, OBJECT_OP);
    if (LIKELY(*op))
        return MPI_SUCCESS;
    if (handle == MPI_OP_NULL)
        return error_new(MPI_ERR_OP, "op is MPI_OP_NULL");
    return error_new(MPI_ERR_OP, "op is %p, which is not an operation", (void *)handle);
}

static int type_check(const Op *op, const Datatype *type)
{
    if (LIKELY(type->basic && op->families >> type->basic->family & 1) || type->size == 0)
        return MPI_SUCCESS;
    if (!type->basic)
        return error_new(MPI_ERR_OP, "op is %s, which does not take a datatype that mixes basic types",
                         op->name);
    return error_new(MPI_ERR_OP, "op is %s, which is not defined for %s", op->name,
                     datatype_label(type->basic));
}

int op_check_reduction(MPI_Op handle, const Datatype *type, Op **op)
{
    const int error = op_check(handle, op);
    if (error || (*op)->code == OP_USER)
        return error;
    if ((*op)->code >= OP_REPLACE)
        return error_new(MPI_ERR_OP, "op is %s, which is only for one-sided communication", (*op)->name);
    return type_check(*op, type);
}

int op_check_accumulate(MPI_Op handle, const Datatype *type, Op **op)
{
    const int error = op_check(handle, op);
    if (error)
        return error;
    if ((*op)->code == OP_USER)
        return error_new(MPI_ERR_OP, "op is a user's operation, which one-sided communication does not take");
    return type_check(*op, type);
}

static void user_apply(const Op *op, uintptr_t in, uintptr_t inout, int64_t count, const Datatype *type)
{
    const bool hidden = checker_enter_reduction();
    while (count > 0) {
        const int64_t part = count < op->largest_count ? count : op->largest_count;
        op->proxy(op->state.bytes, (void *)in, (void *)inout, part, datatype_handle(type));
        in += (uintptr_t)part * (uintptr_t)type->extent;
        inout += (uintptr_t)part * (uintptr_t)type->extent;
        count -= part;
    }
    checker_leave_reduction(hidden);
}

void op_apply(const Op *op, const void *in, void *inout, int64_t count, const Datatype *type)
{
    if (op->code == OP_USER)
        user_apply(op, (uintptr_t)in, (uintptr_t)inout, count, type);
    else
        op_combine(op, in, inout, inout, count, type);
}

static void op_destroy(Object *object)
{
    object->kind = OBJECT_NONE;
    proxy_state_release(&((Op *)object)->state);
    free(object);
}

int op_create(ReduceProxy *proxy, MPI_Count largest_count, ProxyState state, int commute, MPI_Op *handle)
{
    if (!handle || !proxy)
        return error_null(handle ? "user_fn" : "op");
    Op *op = proxy_owner_new(sizeof *op, &state);
    if (!op)
        return error_no_memory();
    *op = (Op){.code = OP_USER,
               .commutative = commute,
               .name = "a user's operation",
               .proxy = proxy,
               .largest_count = largest_count,
               .state = state};
    object_init(&op->object, OBJECT_OP, op_destroy);
    object_weigh(&op->object, sizeof *op + state.size, !state.release);
    *handle = (MPI_Op)op;
    return MPI_SUCCESS;
}

static void reduce_in_c(void *state, void *in, void *inout, MPI_Count count, MPI_Datatype datatype)
{
    (*(MPI_User_function **)state)(in, inout, &(int){(int)count}, &datatype);
}

static void reduce_large_in_c(void *state, void *in, void *inout, MPI_Count count, MPI_Datatype datatype)
{
    (*(MPI_User_function_c **)state)(in, inout, &count, &datatype);
}

int PMPI_Op_create(MPI_User_function *user_fn, int commute, MPI_Op *op)
{
    return error_raise(op_create(user_fn ? reduce_in_c : NULL, INT_MAX, PROXY_STATE(user_fn), commute, op),
                       __func__);
}
MPI_ALIAS(MPI_Op_create);

int PMPI_Op_create_c(MPI_User_function_c *user_fn, int commute, MPI_Op *op)
{
    return error_raise(
        op_create(user_fn ? reduce_large_in_c : NULL, INT64_MAX, PROXY_STATE(user_fn), commute, op),
        __func__);
}
MPI_ALIAS(MPI_Op_create_c);

int PMPI_Op_free(MPI_Op *handle)
{
    Op *op;
    int error = handle ? op_check(*handle, &op) : error_null("op");
    if (!error && op->code != OP_USER)
        error = error_new(MPI_ERR_OP, "op is %s, and predefined operations cannot be freed", op->name);
    if (error)
        return error_raise(error, __func__);
    *handle = MPI_OP_NULL;
    object_release(&op->object);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Op_free);

int PMPI_Op_commutative(MPI_Op handle, int *commute)
{
    Op *op;
    const int error = commute ? op_check(handle, &op) : error_null("commute");
    if (!error)
        *commute = op->commutative;
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Op_commutative);

static int reduce_local(const void *in, void *inout, MPI_Count count, MPI_Datatype datatype, MPI_Op handle)
{
    PIN_UNTIL_RETURN(datatype, handle);
    Datatype *type;
    Buffer buffer;
    Op *op;
    int error = datatype_check_buffer(in, count, datatype, &type, &buffer);
    if (!error)
        error = datatype_check_buffer(inout, count, datatype, &type, &buffer);
    if (!error && datatype == MPI_DATATYPE_NULL) /* there are no elements */
        return op_check(handle, &op);
    if (!error)
        error = op_check_reduction(handle, type, &op);
    if (error)
        return error;
    if (in == inout && buffer.size)
        return error_new(MPI_ERR_BUFFER, "inbuf and inoutbuf are both %p", in);
    op_apply(op, in, inout, count, type);
    return MPI_SUCCESS;
}

int PMPI_Reduce_local(const void *inbuf, void *inoutbuf, int count, MPI_Datatype datatype, MPI_Op op)
{
    return error_raise(reduce_local(inbuf, inoutbuf, count, datatype, op), __func__);
}
MPI_ALIAS(MPI_Reduce_local);

int PMPI_Reduce_local_c(const void *inbuf, void *inoutbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op)
{
    return error_raise(reduce_local(inbuf, inoutbuf, count, datatype, op), __func__);
}
MPI_ALIAS(MPI_Reduce_local_c);
