/* A signature is what all ranks have to give alike in a collective, apart from sizes: which one it is, its
 * root and its operation. It means the same in every process. Any thread may enter. */
#pragma once

#include "src/coll/collective.h"
#include "src/comm/comm.h"

typedef enum { FORM_BLOCKING, FORM_NONBLOCKING, FORM_PERSISTENT, FORM_KINDS } FormKind;

/* From the lowest bit: a CollKind plus 1, so that no signature is 0; a SignatureVariant; an OpCode; which
 * group of an intercommunicator has the root; and the root. An internal barrier or allreduce has the
 * communicator's `call_code` for a root. */
typedef uint32_t Signature;

typedef enum {
    VARIANT_REGULAR,
    VARIANT_V, /* and MPI_Reduce_scatter, beside its _block form */
    VARIANT_W,
    VARIANT_INTERNAL /* one of coll.h */
} SignatureVariant;

enum {
    SIGNATURE_VARIANT_SHIFT = 4,
    SIGNATURE_OP_SHIFT = 6,
    SIGNATURE_GROUP_SHIFT = 10,
    SIGNATURE_ROOT_SHIFT = 11,
    SIGNATURE_FUNCTION = (1 << SIGNATURE_OP_SHIFT) - 1 /* the bits of the kind and the variant */
};

static ALWAYS_INLINE Signature signature_make(CollKind kind, SignatureVariant variant, OpCode op, int root)
{
    return (kind + 1) + (variant << SIGNATURE_VARIANT_SHIFT) + (op << SIGNATURE_OP_SHIFT) +
           ((Signature)root << SIGNATURE_ROOT_SHIFT);
}

static inline SignatureVariant signature_variant(Signature signature)
{
    return (signature & SIGNATURE_FUNCTION) >> SIGNATURE_VARIANT_SHIFT;
}

/* Also in a rank that does not use the arrays of a v form. */
static ALWAYS_INLINE SignatureVariant signature_variant_of_call(const Collective *call)
{
    const BlocksShape shape = call->send.shape | call->receive.shape; /* one is even, or they are alike */
    return shape == BLOCKS_EVEN ? VARIANT_REGULAR : shape == BLOCKS_TYPED ? VARIANT_W : VARIANT_V;
}

/* For a call of the user's that has been checked, and for one of the library's own. */
Signature signature_of(const Collective *call, const Comm *comm);
Signature signature_of_internal(const Collective *call, FormKind form, const Comm *comm);

/* Check one that has come from another process before putting it into words. */
bool signature_is_valid(Signature signature);

/* Whether a correct program may give these two in one collective. They need not be equal: on an
 * intercommunicator, a rank that gives MPI_PROC_NULL names neither a root nor an operation. */
bool signatures_agree(Signature a, Signature b);

enum { SIGNATURE_TEXT_BYTES = 200 }; /* enough for either of these */

/* "MPI_Reduce with root 2 and MPI_SUM". */
void signature_describe(Signature signature, FormKind form, char *text, size_t size);

/* For two that differ: "rank 1 gave root 1, but rank 0 gave root 0 in MPI_Bcast", where `who_a` is "rank 1".
 * Returns the class of the error. */
int signatures_contrast(Signature a, const char *who_a, Signature b, const char *who_b, FormKind form,
                        char *text, size_t size);

/* "MPI_Ireduce". */
enum { SIGNATURE_NAME_BYTES = 56 };
void signature_name_function(Signature signature, FormKind form, char name[SIGNATURE_NAME_BYTES]);
