/* Making signatures, comparing them, and putting them into words. */
#include "src/coll/signature.h"

#include "src/comm/participants.h"
#include "src/core/text.h"

#include <ctype.h>
#include <stdio.h>

enum {
    ROOT_UNNAMED = (1 << (32 - SIGNATURE_ROOT_SHIFT)) - 1,
    ROOT_IN_SECOND_GROUP = 1 << SIGNATURE_GROUP_SHIFT,
    ROOT_BYTES = 24
};

_Static_assert(COLL_KINDS < 1 << SIGNATURE_VARIANT_SHIFT, "a kind fits its bits");
_Static_assert(OP_CODES <= 1 << (SIGNATURE_GROUP_SHIFT - SIGNATURE_OP_SHIFT), "an operation fits its bits");

static const struct {
    const char *name;
    bool rooted;
} kinds[COLL_KINDS] = {
    [COLL_BARRIER] = {"barrier", false},
    [COLL_BCAST] = {"bcast", true},
    [COLL_REDUCE] = {"reduce", true},
    [COLL_ALLREDUCE] = {"allreduce", false},
    [COLL_REDUCE_SCATTER] = {"reduce_scatter", false},
    [COLL_SCAN] = {"scan", false},
    [COLL_EXSCAN] = {"exscan", false},
    [COLL_GATHER] = {"gather", true},
    [COLL_SCATTER] = {"scatter", true},
    [COLL_ALLGATHER] = {"allgather", false},
    [COLL_ALLTOALL] = {"alltoall", false},
    [COLL_NEIGHBOR_ALLGATHER] = {"neighbor_allgather", false},
    [COLL_NEIGHBOR_ALLTOALL] = {"neighbor_alltoall", false},
};

static unsigned kind_of(Signature signature)
{
    return signature % (1 << SIGNATURE_VARIANT_SHIFT) - 1;
}

static OpCode op_of(Signature signature)
{
    return signature % (1 << SIGNATURE_GROUP_SHIFT) >> SIGNATURE_OP_SHIFT;
}

static unsigned root_of(Signature signature)
{
    return signature >> SIGNATURE_ROOT_SHIFT;
}

/* The two groups name a root in different ways, which come to the same here. */
static NOINLINE Signature rooted_between_groups(Signature rootless, int root, const Comm *comm)
{
    if (root == MPI_PROC_NULL)
        return (rootless & SIGNATURE_FUNCTION) | (Signature)ROOT_UNNAMED << SIGNATURE_ROOT_SHIFT;
    const bool in_second = peer_precedes(comm_peer(comm, 0), rank_map_peer(comm_local_map(comm), 0));
    return rootless | (in_second == (root == MPI_ROOT) ? ROOT_IN_SECOND_GROUP : 0) |
           (Signature)(root == MPI_ROOT ? comm->rank : root) << SIGNATURE_ROOT_SHIFT;
}

static ALWAYS_INLINE Signature sign(const Collective *call, SignatureVariant variant, const Op *op,
                                    const Comm *comm)
{
    const OpCode code = op ? op->code : OP_USER;
    if (UNLIKELY(comm->inter) && kinds[call->kind].rooted)
        return rooted_between_groups(signature_make(call->kind, variant, code, 0), call->root, comm);
    return signature_make(call->kind, variant, code, call->root);
}

Signature signature_of(const Collective *call, const Comm *comm)
{
    /* The check gives a reduction without a datatype another operation than the user's. */
    const Op *op = call->reduction.op;
    if (op && UNLIKELY(call->send.handle == MPI_DATATYPE_NULL))
        op = object_from(call->op, OBJECT_OP);
    return sign(call, signature_variant_of_call(call), op, comm);
}

Signature signature_of_internal(const Collective *call, FormKind form, const Comm *comm)
{
    const bool is_coded =
        form == FORM_BLOCKING && (call->kind == COLL_BARRIER || call->kind == COLL_ALLREDUCE);
    const Signature code = is_coded ? atomic_load_explicit(&comm->call_code, memory_order_relaxed) : 0;
    return sign(call, VARIANT_INTERNAL, call->reduction.op, comm) | code << SIGNATURE_ROOT_SHIFT;
}

bool signature_is_valid(Signature signature)
{
    return kind_of(signature) < COLL_KINDS && op_of(signature) < OP_CODES;
}

bool signatures_agree(Signature a, Signature b)
{
    return a == b ||
           (!((a ^ b) & SIGNATURE_FUNCTION) && (root_of(a) == ROOT_UNNAMED || root_of(b) == ROOT_UNNAMED));
}

void signature_name_function(Signature signature, FormKind form, char name[SIGNATURE_NAME_BYTES])
{
    const SignatureVariant variant = signature_variant(signature);
    const char *kind = kinds[kind_of(signature)].name;
    if (variant == VARIANT_INTERNAL) {
        snprintf(name, SIGNATURE_NAME_BYTES, "a function with an internal %s", kind);
        return;
    }
    const char *suffix = variant == VARIANT_V ? "v" : variant == VARIANT_W ? "w" : "";
    if (kind_of(signature) == COLL_REDUCE_SCATTER)
        suffix = variant == VARIANT_V ? "" : "_block";
    snprintf(name, SIGNATURE_NAME_BYTES, "MPI_%s%s%s%s", form == FORM_NONBLOCKING ? "i" : "", kind, suffix,
             form == FORM_PERSISTENT ? "_init" : "");
    name[strlen("MPI_")] = (char)toupper(name[strlen("MPI_")]);
}

static void name_root(Signature signature, char text[ROOT_BYTES])
{
    if (root_of(signature) == ROOT_UNNAMED)
        snprintf(text, ROOT_BYTES, "root MPI_PROC_NULL");
    else
        snprintf(text, ROOT_BYTES, "root %u", root_of(signature));
}

static const char *name_op(Signature signature)
{
    return op_of(signature) == OP_USER ? "a user's operation" : op_code_name(op_of(signature));
}

void signature_describe(Signature signature, FormKind form, char *text, size_t size)
{
    char function[SIGNATURE_NAME_BYTES], root[ROOT_BYTES];
    const bool rooted = kinds[kind_of(signature)].rooted;
    signature_name_function(signature, form, function);
    name_root(signature, root);
    snprintf(text, size, "%s%s%s", function, rooted ? " with " : "", rooted ? root : "");
    if (collective_reduces(kind_of(signature)) && root_of(signature) != ROOT_UNNAMED)
        text_append(text, size, " %s %s", rooted ? "and" : "with", name_op(signature));
}

int signatures_contrast(Signature a, const char *who_a, Signature b, const char *who_b, FormKind form,
                        char *text, size_t size)
{
    char function[SIGNATURE_NAME_BYTES], other[SIGNATURE_NAME_BYTES], root_a[ROOT_BYTES], root_b[ROOT_BYTES];
    signature_name_function(a, form, function);
    if ((a ^ b) & SIGNATURE_FUNCTION) {
        signature_name_function(b, form, other);
        snprintf(text, size, "%s called %s, but %s called %s", who_a, function, who_b, other);
        return MPI_ERR_NOT_SAME;
    }
    if (signature_variant(a) == VARIANT_INTERNAL && !kinds[kind_of(a)].rooted) {
        snprintf(text, size, "%s and %s called different functions", who_a, who_b);
        return MPI_ERR_NOT_SAME;
    }
    if (!((a ^ b) >> SIGNATURE_GROUP_SHIFT)) {
        snprintf(text, size, "%s gave %s, but %s gave %s in %s", who_a, name_op(a), who_b, name_op(b),
                 function);
        return MPI_ERR_OP;
    }
    name_root(a, root_a);
    name_root(b, root_b);
    if ((a ^ b) & ROOT_IN_SECOND_GROUP && !signatures_agree(a, b))
        snprintf(text, size, "%s and %s put the root of %s in different groups", who_a, who_b, function);
    else
        snprintf(text, size, "%s gave %s, but %s gave %s in %s", who_a, root_a, who_b, root_b, function);
    return MPI_ERR_ROOT;
}
