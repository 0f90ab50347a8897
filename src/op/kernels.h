/* The loops behind the predefined operations. Each computes out = a op b on `size` bytes of whole elements,
 * at any alignment; `out` may be `a` or `b`. Every element gets one IEEE operation, in the same way whatever
 * instructions a processor has, so results do not depend on where they are computed. */
#pragma once

#include "src/op/op.h"

/* What the vector units do. I, U and F are signed, unsigned and floating lanes. */
typedef enum {
    VECTOR_NONE,
    SUM_U8,
    SUM_U16,
    SUM_U32,
    SUM_U64,
    SUM_F32,
    SUM_F64,
    PROD_U8,
    PROD_U16,
    PROD_U32,
    PROD_U64,
    PROD_F32,
    PROD_F64,
    MIN_I8,
    MIN_I16,
    MIN_I32,
    MIN_I64,
    MIN_U8,
    MIN_U16,
    MIN_U32,
    MIN_U64,
    MIN_F32,
    MIN_F64,
    MAX_I8,
    MAX_I16,
    MAX_I32,
    MAX_I64,
    MAX_U8,
    MAX_U16,
    MAX_U32,
    MAX_U64,
    MAX_F32,
    MAX_F64,
    LAND_U8,
    LAND_U16,
    LAND_U32,
    LAND_U64,
    LOR_U8,
    LOR_U16,
    LOR_U32,
    LOR_U64,
    LXOR_U8,
    LXOR_U16,
    LXOR_U32,
    LXOR_U64,
    BITS_AND,
    BITS_OR,
    BITS_XOR,
    VECTOR_OPS
} VectorOp;

/* `size` is a multiple of 8. */
typedef void VectorKernel(VectorOp op, const char *a, const char *b, char *out, size_t size);
VectorKernel vector_combine_portable, vector_combine_avx2, vector_combine_avx512;

/* The rest, an element at a time: wide and narrow numbers, products of complex ones, and pairs. */
void scalar_combine(OpCode code, Number number, const char *a, const char *b, char *out, size_t size);
void complex_multiply(Number number, const char *a, const char *b, char *out, size_t size);
void pair_combine(OpCode code, Number value, Number index, const char *a, const char *b, char *out,
                  size_t size);
