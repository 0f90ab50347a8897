/* Finding the loop for an operation and a type, and running it over buffers. Any thread may enter.
 *
 * A kernel's number has four bits each for the operation, the number and a pair's index, and one for complex
 * numbers. */
#include "src/core/settings.h"
#include "src/core/truth.h"
#include "src/datatype/internal.h"
#include "src/op/kernels.h"

enum { NUMBER_SHIFT = 4, INDEX_SHIFT = 8, KERNEL_COMPLEX = 1 << 12 };
_Static_assert(OP_CODES <= 16 && NUMBER_KINDS <= 16, "each has four bits");

/* Scattered data is combined through packed pieces of at most this size. */
enum { PIECE_BYTES = 4096 };

/* The values of STRAND_REDUCE_VECTORS. */
enum { VECTORS_WIDEST, VECTORS_AVX2, VECTORS_PORTABLE };

#define SIGNED_ROW(bits)                                                                             \
    {                                                                                                \
        [OP_SUM] = SUM_U##bits, PROD_U##bits, MIN_I##bits, MAX_I##bits, BITS_AND, BITS_OR, BITS_XOR, \
        LAND_U##bits, LOR_U##bits, LXOR_U##bits                                                      \
    }
#define UNSIGNED_ROW(bits)                                                                           \
    {                                                                                                \
        [OP_SUM] = SUM_U##bits, PROD_U##bits, MIN_U##bits, MAX_U##bits, BITS_AND, BITS_OR, BITS_XOR, \
        LAND_U##bits, LOR_U##bits, LXOR_U##bits                                                      \
    }

static const uint8_t vector_ops[NUMBER_KINDS][OP_CODES] = {
    [NUMBER_INT8] = SIGNED_ROW(8),
    [NUMBER_INT16] = SIGNED_ROW(16),
    [NUMBER_INT32] = SIGNED_ROW(32),
    [NUMBER_INT64] = SIGNED_ROW(64),
    [NUMBER_INT128] = {[OP_BAND] = BITS_AND, BITS_OR, BITS_XOR},
    [NUMBER_UINT8] = UNSIGNED_ROW(8),
    [NUMBER_UINT16] = UNSIGNED_ROW(16),
    [NUMBER_UINT32] = UNSIGNED_ROW(32),
    [NUMBER_UINT64] = UNSIGNED_ROW(64),
    [NUMBER_FLOAT] = {[OP_SUM] = SUM_F32, PROD_F32, MIN_F32, MAX_F32},
    [NUMBER_DOUBLE] = {[OP_SUM] = SUM_F64, PROD_F64, MIN_F64, MAX_F64}};

static VectorKernel *vector_kernel(UNUSED size_t size)
{
#ifdef __x86_64__
    if (size >= 64 && setting_reduce_vectors != VECTORS_PORTABLE) {
        if (size >= 256 && setting_reduce_vectors == VECTORS_WIDEST && __builtin_cpu_supports("avx512bw") &&
            __builtin_cpu_supports("avx512dq"))
            return vector_combine_avx512;
        if (__builtin_cpu_supports("avx2"))
            return vector_combine_avx2;
    }
#endif
    return vector_combine_portable;
}

static void vector_combine(VectorOp op, const char *a, const char *b, char *out, size_t size)
{
    const size_t rest = size % sizeof(uint64_t), words = size - rest;
    if (words)
        vector_kernel(words)(op, a, b, out, words);
    if (rest) {
        uint64_t x = 0, y = 0;
        bytes_copy(&x, a + words, rest);
        bytes_copy(&y, b + words, rest);
        vector_combine_portable(op, (const char *)&x, (const char *)&y, (char *)&x, sizeof x);
        bytes_copy(out + words, &x, rest);
    }
}

static Number kernel_number(OpKernel kernel)
{
    return (Number)(kernel >> NUMBER_SHIFT & 15);
}

static Number kernel_index(OpKernel kernel)
{
    return (Number)(kernel >> INDEX_SHIFT & 15);
}

/* With 0 for false, the bitwise operations give whatever stands for true. Only C's bool is unsigned. */
static COLD OpKernel logical_kernel(OpCode code, const Datatype *basic)
{
    const bool bitwise = truth_unusual_sizes & basic->size && basic->number != NUMBER_UINT8 &&
                         code >= OP_LAND && code <= OP_LXOR;
    return (OpKernel)((bitwise ? code - OP_LAND + OP_BAND : code) | basic->number << NUMBER_SHIFT |
                      basic->index_number << INDEX_SHIFT);
}

OpKernel op_kernel(const Op *op, const Datatype *type)
{
    const Datatype *basic = type->basic;
    if (!basic) /* it has no data */
        return (OpKernel)(OP_NO_OP | NUMBER_UINT8 << NUMBER_SHIFT);
    if (UNLIKELY(basic->family == FAMILY_LOGICAL))
        return logical_kernel(op->code, basic);
    return (OpKernel)(op->code | basic->number << NUMBER_SHIFT | basic->index_number << INDEX_SHIFT |
                      (basic->family == FAMILY_COMPLEX ? KERNEL_COMPLEX : 0));
}

static bool kernel_exists(OpKernel kernel)
{
    const OpCode code = op_kernel_code(kernel);
    const Number number = kernel_number(kernel), index = kernel_index(kernel);
    const bool moves = code == OP_REPLACE || code == OP_NO_OP, real = number >= NUMBER_HALF;
    if (kernel >= 2 * KERNEL_COMPLEX || !number_size(number) || index >= NUMBER_KINDS)
        return false;
    if (kernel & KERNEL_COMPLEX)
        return real && !index && (moves || code == OP_SUM || code == OP_PROD);
    if (index)
        return moves || code == OP_MINLOC || code == OP_MAXLOC;
    return moves || (code >= OP_SUM && code <= (real ? OP_MAX : OP_LXOR));
}

size_t op_kernel_size(OpKernel kernel)
{
    if (!kernel_exists(kernel))
        return 0;
    return number_size(kernel_number(kernel)) * (kernel & KERNEL_COMPLEX ? 2 : 1) +
           number_size(kernel_index(kernel));
}

static NOINLINE void combine_otherwise(OpKernel kernel, const void *a, const void *b, void *out, size_t size)
{
    const OpCode code = op_kernel_code(kernel);
    const Number number = kernel_number(kernel);
    if (code == OP_PROD && kernel & KERNEL_COMPLEX) {
        complex_multiply(number, a, b, out, size);
    } else if (vector_ops[number][code]) {
        vector_combine(vector_ops[number][code], a, b, out, size);
    } else if (code == OP_REPLACE || code == OP_NO_OP) {
        const void *kept = code == OP_REPLACE ? a : b;
        if (kept != out)
            bytes_copy(out, kept, size);
    } else if (kernel_index(kernel)) {
        pair_combine(code, number, kernel_index(kernel), a, b, out, size);
    } else {
        scalar_combine(code, number, a, b, out, size);
    }
}

void op_kernel_combine(OpKernel kernel, const void *a, const void *b, void *out, size_t size)
{
    const VectorOp op = vector_ops[kernel_number(kernel)][op_kernel_code(kernel)];
    if (LIKELY(op && !(kernel & KERNEL_COMPLEX) && size % sizeof(uint64_t) == 0))
        vector_kernel(size)(op, a, b, out, size);
    else
        combine_otherwise(kernel, a, b, out, size);
}

static const void *packed_view(const Buffer *buffer, size_t offset, size_t size, void *scratch)
{
    if (!buffer->layout)
        return (const char *)buffer->base + offset;
    buffer_read(buffer, offset, size, scratch);
    return scratch;
}

/* `a` is read from its start, and the others from `offset`. */
static void combine_scattered(OpKernel kernel, const Buffer *a, const Buffer *b, const Buffer *out,
                              size_t offset, size_t size)
{
    OWN_LINE char x[PIECE_BYTES], y[PIECE_BYTES];
    const size_t element = op_kernel_size(kernel), most = element ? PIECE_BYTES / element * element : 0;
    for (size_t done = 0; most && done < size; done += most) {
        const size_t part = size_min(most, size - done);
        op_kernel_combine(kernel, packed_view(a, done, part, x), packed_view(b, offset + done, part, y), y,
                          part);
        buffer_write(out, offset + done, part, y);
    }
}

void op_kernel_accumulate(OpKernel kernel, const void *packed, const Buffer *target, size_t offset,
                          size_t size)
{
    const OpCode code = op_kernel_code(kernel);
    if (code == OP_NO_OP || size == 0)
        return;
    if (code == OP_REPLACE) {
        buffer_write(target, offset, size, packed);
    } else if (!target->layout) {
        char *place = (char *)target->base + offset;
        op_kernel_combine(kernel, packed, place, place, size);
    } else {
        const Buffer source = buffer_of_bytes(packed, size);
        combine_scattered(kernel, &source, target, target, offset, size);
    }
}

void op_combine(const Op *op, const void *a, const void *b, void *out, int64_t count, const Datatype *type)
{
    const Buffer x = datatype_buffer(a, count, type), y = datatype_buffer(b, count, type),
                 result = datatype_buffer(out, count, type);
    if (LIKELY(!result.layout))
        op_kernel_combine(op_kernel(op, type), x.base, y.base, result.base, result.size);
    else
        combine_scattered(op_kernel(op, type), &x, &y, &result, 0, result.size);
}
