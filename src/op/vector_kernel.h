/* The vector kernels, for one width. The file that includes this defines VECTOR_BYTES, VECTOR_TARGET (the
 * attribute that allows the instructions) and VECTOR_KERNEL (the function's name). */
#include "src/op/kernels.h"

#define VECTOR __attribute__((vector_size(VECTOR_BYTES)))

typedef int8_t I8 VECTOR;
typedef int16_t I16 VECTOR;
typedef int32_t I32 VECTOR;
typedef int64_t I64 VECTOR;
typedef uint8_t U8 VECTOR;
typedef uint16_t U16 VECTOR;
typedef uint32_t U32 VECTOR;
typedef uint64_t U64 VECTOR;
typedef float F32 VECTOR;
typedef double F64 VECTOR;

/* Lanes of `a` where the mask is set, and of `b` elsewhere. */
#define CHOOSE(mask, a, b) ((b) ^ (((a) ^ (b)) & (U64)(mask)))

/* Unsigned lanes serve for signed sums and products, which then wrap. */
static VECTOR_TARGET ALWAYS_INLINE U64 vector_step(VectorOp op, U64 a, U64 b)
{
    switch (op) {
    case SUM_U8:
        return (U64)((U8)a + (U8)b);
    case SUM_U16:
        return (U64)((U16)a + (U16)b);
    case SUM_U32:
        return (U64)((U32)a + (U32)b);
    case SUM_U64:
        return (U64)((U64)a + (U64)b);
    case SUM_F32:
        return (U64)((F32)a + (F32)b);
    case SUM_F64:
        return (U64)((F64)a + (F64)b);
    case PROD_U8:
        return (U64)((U8)a * (U8)b);
    case PROD_U16:
        return (U64)((U16)a * (U16)b);
    case PROD_U32:
        return (U64)((U32)a * (U32)b);
    case PROD_U64:
        return (U64)((U64)a * (U64)b);
    case PROD_F32:
        return (U64)((F32)a * (F32)b);
    case PROD_F64:
        return (U64)((F64)a * (F64)b);
    case MIN_I8:
        return CHOOSE((I8)a < (I8)b, a, b);
    case MIN_I16:
        return CHOOSE((I16)a < (I16)b, a, b);
    case MIN_I32:
        return CHOOSE((I32)a < (I32)b, a, b);
    case MIN_I64:
        return CHOOSE((I64)a < (I64)b, a, b);
    case MIN_U8:
        return CHOOSE((U8)a < (U8)b, a, b);
    case MIN_U16:
        return CHOOSE((U16)a < (U16)b, a, b);
    case MIN_U32:
        return CHOOSE((U32)a < (U32)b, a, b);
    case MIN_U64:
        return CHOOSE((U64)a < (U64)b, a, b);
    case MIN_F32:
        return CHOOSE((F32)a < (F32)b, a, b);
    case MIN_F64:
        return CHOOSE((F64)a < (F64)b, a, b);
    case MAX_I8:
        return CHOOSE((I8)a > (I8)b, a, b);
    case MAX_I16:
        return CHOOSE((I16)a > (I16)b, a, b);
    case MAX_I32:
        return CHOOSE((I32)a > (I32)b, a, b);
    case MAX_I64:
        return CHOOSE((I64)a > (I64)b, a, b);
    case MAX_U8:
        return CHOOSE((U8)a > (U8)b, a, b);
    case MAX_U16:
        return CHOOSE((U16)a > (U16)b, a, b);
    case MAX_U32:
        return CHOOSE((U32)a > (U32)b, a, b);
    case MAX_U64:
        return CHOOSE((U64)a > (U64)b, a, b);
    case MAX_F32:
        return CHOOSE((F32)a > (F32)b, a, b);
    case MAX_F64:
        return CHOOSE((F64)a > (F64)b, a, b);
    case LAND_U8:
        return (U64)(((U8)a != 0) & ((U8)b != 0) & 1);
    case LAND_U16:
        return (U64)(((U16)a != 0) & ((U16)b != 0) & 1);
    case LAND_U32:
        return (U64)(((U32)a != 0) & ((U32)b != 0) & 1);
    case LAND_U64:
        return (U64)(((U64)a != 0) & ((U64)b != 0) & 1);
    case LOR_U8:
        return (U64)(((U8)(a | b) != 0) & 1);
    case LOR_U16:
        return (U64)(((U16)(a | b) != 0) & 1);
    case LOR_U32:
        return (U64)(((U32)(a | b) != 0) & 1);
    case LOR_U64:
        return (U64)(((U64)(a | b) != 0) & 1);
    case LXOR_U8:
        return (U64)((((U8)a != 0) ^ ((U8)b != 0)) & 1);
    case LXOR_U16:
        return (U64)((((U16)a != 0) ^ ((U16)b != 0)) & 1);
    case LXOR_U32:
        return (U64)((((U32)a != 0) ^ ((U32)b != 0)) & 1);
    case LXOR_U64:
        return (U64)((((U64)a != 0) ^ ((U64)b != 0)) & 1);
    case BITS_AND:
        return a & b;
    case BITS_OR:
        return a | b;
    default:
        return a ^ b;
    }
}

/* What is left after the whole vectors goes through the first lanes, a word at a time. */
static VECTOR_TARGET ALWAYS_INLINE void vector_loop(VectorOp op, const char *a, const char *b, char *out,
                                                    size_t size)
{
    size_t at = 0;
    for (; size - at >= VECTOR_BYTES; at += VECTOR_BYTES) {
        U64 x, y;
        memcpy(&x, a + at, VECTOR_BYTES);
        memcpy(&y, b + at, VECTOR_BYTES);
        x = vector_step(op, x, y);
        memcpy(out + at, &x, VECTOR_BYTES);
    }
    for (; at < size; at += sizeof(uint64_t)) {
        uint64_t x, y;
        memcpy(&x, a + at, sizeof x);
        memcpy(&y, b + at, sizeof y);
        x = vector_step(op, (U64){x}, (U64){y})[0];
        memcpy(out + at, &x, sizeof x);
    }
}

/* Unrolling leaves a copy of the loop for each operation, with the choice made outside it. */
VECTOR_TARGET void VECTOR_KERNEL(VectorOp op, const char *a, const char *b, char *out, size_t size)
{
#pragma GCC unroll 64
    for (VectorOp each = VECTOR_NONE + 1; each < VECTOR_OPS; each++)
        if (each == op)
            vector_loop(each, a, b, out, size);
}
