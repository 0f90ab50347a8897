/* Making signatures, comparing them, and putting them into words. */
#include "src/coll/signature.h"

#include "src/comm/participants.h"
#include "src/core/text.h"

#include <ctype.h>
#include <stdio.h>

/* On an intercommunicator the root has a bit for the group that it is in. */
enum {
    ROOT_UNNAMED = (1 << (32 - SIGNATURE_ROOT_SHIFT)) - 1,
    ROOT_IN_SECOND_GROUP = (ROOT_UNNAMED + 1) / 2,
    NAME_BYTES = 48
};

_Static_assert(COLL_KINDS <= 1 << SIGNATURE_VARIANT_SHIFT, "a kind fits its bits");
_Static_assert(OP_CODES <= 1 << (SIGNATURE_ROOT_SHIFT - SIGNATURE_OP_SHIFT), "an operation fits its bits");

static const struct {
    const char *name;
    bool rooted, reduces;
} kinds[1 << SIGNATURE_VARIANT_SHIFT] = {
    [COLL_BARRIER] = {"barrier", false, false},
    [COLL_BCAST] = {"bcast", true, false},
    [COLL_REDUCE] = {"reduce", true, true},
    [COLL_ALLREDUCE] = {"allreduce", false, true},
    [COLL_REDUCE_SCATTER] = {"reduce_scatter", false, true},
    [COLL_SCAN] = {"scan", false, true},
    [COLL_EXSCAN] = {"exscan", false, true},
    [COLL_GATHER] = {"gather", true, false},
    [COLL_SCATTER] = {"scatter", true, false},
    [COLL_ALLGATHER] = {"allgather", false, false},
    [COLL_ALLTOALL] = {"alltoall", false, false},
    [COLL_NEIGHBOR_ALLGATHER] = {"neighbor_allgather", false, false},
    [COLL_NEIGHBOR_ALLTOALL] = {"neighbor_alltoall", false, false},
};

static CollKind kind_of(Signature signature)
{
    return signature % (1 << SIGNATURE_VARIANT_SHIFT);
}

/* The kind and the variant. */
static unsigned function_of(Signature signature)
{
    return signature % (1 << SIGNATURE_OP_SHIFT);
}

static OpCode op_of(Signature signature)
{
    return signature % (1 << SIGNATURE_ROOT_SHIFT) >> SIGNATURE_OP_SHIFT;
}

static unsigned root_of(Signature signature)
{
    return signature >> SIGNATURE_ROOT_SHIFT;
}

static unsigned root_among_groups(const Comm *comm, int root)
{
    if (root == MPI_PROC_NULL)
        return ROOT_UNNAMED;
    const bool in_second = peer_precedes(comm_peer(comm, 0), rank_map_peer(comm_local_map(comm), 0));
    return (unsigned)(root == MPI_ROOT ? comm->rank : root) |
           (in_second == (root == MPI_ROOT) ? ROOT_IN_SECOND_GROUP : 0);
}

Signature signature_of(const Collective *call, const Comm *comm)
{
    const BlocksShape shape = call->send.shape ? call->send.shape : call->receive.shape;
    /* The check gives a reduction without a datatype another operation than the user's. */
    const Op *op = call->reduction.op && call->op ? object_from(call->op, OBJECT_OP) : call->reduction.op;
    return signature_make(call->kind,
                          shape == BLOCKS_EVEN    ? VARIANT_REGULAR
                          : shape == BLOCKS_TYPED ? VARIANT_W
                                                  : VARIANT_V,
                          op ? op->code : OP_USER,
                          comm->inter && kinds[call->kind].rooted ? root_among_groups(comm, call->root)
                                                                  : (unsigned)call->root);
}

bool signatures_agree(Signature a, Signature b)
{
    return a == b ||
           (function_of(a) == function_of(b) && (root_of(a) == ROOT_UNNAMED || root_of(b) == ROOT_UNNAMED));
}

static void name_function(Signature signature, FormKind form, char text[NAME_BYTES])
{
    const SignatureVariant variant = function_of(signature) >> SIGNATURE_VARIANT_SHIFT;
    const char *suffix = variant == VARIANT_V ? "v" : variant == VARIANT_W ? "w" : "";
    if (kind_of(signature) == COLL_REDUCE_SCATTER)
        suffix = variant == VARIANT_V ? "" : "_block";
    snprintf(text, NAME_BYTES, "MPI_%s%s%s%s", form == FORM_NONBLOCKING ? "i" : "",
             kinds[kind_of(signature)].name, suffix, form == FORM_PERSISTENT ? "_init" : "");
    text[strlen("MPI_")] = (char)toupper(text[strlen("MPI_")]);
}

static void name_root(Signature signature, char text[NAME_BYTES])
{
    if (root_of(signature) == ROOT_UNNAMED)
        snprintf(text, NAME_BYTES, "root MPI_PROC_NULL");
    else
        snprintf(text, NAME_BYTES, "root %u", root_of(signature) % ROOT_IN_SECOND_GROUP);
}

static const char *name_op(Signature signature)
{
    return op_of(signature) == OP_USER ? "a user's operation" : op_code_name(op_of(signature));
}

void signature_describe(Signature signature, FormKind form, char *text, size_t size)
{
    char function[NAME_BYTES], root[NAME_BYTES];
    const bool rooted = kinds[kind_of(signature)].rooted;
    name_function(signature, form, function);
    name_root(signature, root);
    snprintf(text, size, "%s%s%s", function, rooted ? " with " : "", rooted ? root : "");
    if (kinds[kind_of(signature)].reduces && root_of(signature) != ROOT_UNNAMED)
        text_append(text, size, " %s %s", rooted ? "and" : "with", name_op(signature));
}

void signatures_contrast(Signature a, const char *who_a, Signature b, const char *who_b, FormKind form,
                         char *text, size_t size)
{
    char first[NAME_BYTES], second[NAME_BYTES];
    if (function_of(a) != function_of(b)) {
        name_function(a, form, first);
        name_function(b, form, second);
        snprintf(text, size, "%s called %s, but %s called %s", who_a, first, who_b, second);
    } else if (root_of(a) != root_of(b)) {
        name_root(a, first);
        name_root(b, second);
        snprintf(text, size, "%s gave %s, but %s gave %s%s", who_a, first, who_b, second,
                 (root_of(a) ^ root_of(b)) & ROOT_IN_SECOND_GROUP ? " of the opposite group" : "");
    } else {
        snprintf(text, size, "%s gave %s, but %s gave %s", who_a, name_op(a), who_b, name_op(b));
    }
}
