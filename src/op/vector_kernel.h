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

/* Elements of `a` where the mask is set, and of `b` elsewhere. */
#define CHOOSE(mask, a, b) ((b) ^ (((a) ^ (b)) & (U64)(mask)))

static VECTOR_TARGET ALWAYS_INLINE U64 vector_step(VectorOp op, U64 a, U64 b)
{
    switch (op) {
#define VECTOR_OP(name, result) \
    case name:                  \
        return (U64)(result);
#include "src/op/vector.def"
#undef VECTOR_OP
    default:
        __builtin_unreachable();
    }
}

/* What is left after the whole vectors goes through the first elements, a word at a time. */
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

/* Each operation has a copy of the loop. */
VECTOR_TARGET void VECTOR_KERNEL(VectorOp op, const char *a, const char *b, char *out, size_t size)
{
    switch (op) {
#define VECTOR_OP(name, result)             \
    case name:                              \
        vector_loop(name, a, b, out, size); \
        break;
#include "src/op/vector.def"
#undef VECTOR_OP
    default:
        __builtin_unreachable();
    }
}
