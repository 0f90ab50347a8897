/* A signature is what all ranks have to give alike in a collective, apart from sizes: which one it is, its
 * root and its operation. It means the same in every process. Any thread may enter. */
#pragma once

#include "src/coll/collective.h"
#include "src/comm/comm.h"

typedef enum { FORM_BLOCKING, FORM_NONBLOCKING, FORM_PERSISTENT, FORM_KINDS } FormKind;

/* From the lowest bit: a CollKind, a SignatureVariant, an OpCode, and the root. */
typedef uint32_t Signature;

typedef enum {
    VARIANT_REGULAR = 1, /* so no signature is 0 */
    VARIANT_V,           /* and MPI_Reduce_scatter, beside its _block form */
    VARIANT_W
} SignatureVariant;

enum { SIGNATURE_VARIANT_SHIFT = 4, SIGNATURE_OP_SHIFT = 6, SIGNATURE_ROOT_SHIFT = 10 };

static ALWAYS_INLINE Signature signature_make(CollKind kind, SignatureVariant variant, OpCode op,
                                              unsigned root)
{
    return kind | variant << SIGNATURE_VARIANT_SHIFT | op << SIGNATURE_OP_SHIFT |
           root << SIGNATURE_ROOT_SHIFT;
}

/* For a call that has passed collective_is_plain. */
static ALWAYS_INLINE Signature signature_of_plain(const Collective *call)
{
    return signature_make(call->kind, VARIANT_REGULAR,
                          call->reduction.op ? call->reduction.op->code : OP_USER, (unsigned)call->root);
}

/* For any call that has been checked. */
Signature signature_of(const Collective *call, const Comm *comm);

/* Whether a correct program may give these two in one collective. They need not be equal: on an
 * intercommunicator, a rank that gives MPI_PROC_NULL names neither a root nor an operation. */
bool signatures_agree(Signature a, Signature b);

enum { SIGNATURE_TEXT_BYTES = 160 }; /* enough for either of these */

/* "MPI_Reduce with root 2 and MPI_SUM". */
void signature_describe(Signature signature, FormKind form, char *text, size_t size);

/* For two that do not agree: "rank 1 gave root 1, but rank 0 gave root 0". `who_a` is "rank 1" there. */
void signatures_contrast(Signature a, const char *who_a, Signature b, const char *who_b, FormKind form,
                         char *text, size_t size);
