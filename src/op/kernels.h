/* The loops behind the predefined operations. Each computes out = a op b on `size` bytes of whole elements,
 * at any alignment; `out` may be `a` or `b`. Every element gets one IEEE operation, in the same way whatever
 * instructions a processor has, so results do not depend on where they are computed. */
#pragma once

#include "src/op/op.h"

typedef enum {
    VECTOR_NONE,
#define VECTOR_OP(name, result) name,
#include "src/op/vector.def"
#undef VECTOR_OP
} VectorOp;

/* `size` is a multiple of 8. */
typedef void VectorKernel(VectorOp op, const char *a, const char *b, char *out, size_t size);
VectorKernel vector_combine_portable, vector_combine_avx2, vector_combine_avx512;

/* The rest, an element at a time: wide and narrow numbers, products of complex ones, and pairs. */
void scalar_combine(OpCode code, Number number, const char *a, const char *b, char *out, size_t size);
void complex_multiply(Number number, const char *a, const char *b, char *out, size_t size);
void pair_combine(OpCode code, Number value, Number index, const char *a, const char *b, char *out,
                  size_t size);
