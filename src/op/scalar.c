/* The kernels that work an element at a time. */
#include "src/datatype/internal.h"
#include "src/op/kernels.h"

#include <math.h>

/* IEEE binary16, which not every compiler has. A float holds its sums and products closely enough that
 * rounding twice gives what rounding once would. */
static void half_load(float *value, const char *from)
{
    uint16_t bits;
    memcpy(&bits, from, sizeof bits);
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                            : exponent == 0 ? ldexpf((float)fraction, -24)
                                            : ldexpf((float)(fraction + 1024), exponent - 25);
    *value = bits >> 15 ? -magnitude : magnitude;
}

static void half_store(char *to, const float *value)
{
    const float magnitude = fabsf(*value);
    uint16_t bits = isnan(magnitude) ? 0x7e00 : 0x7c00;
    if (magnitude < 65536) {
        /* A significand that rounds up to 2048 carries into the exponent, as it should. */
        const int exponent = magnitude < 0x1p-14F ? -14 : ilogbf(magnitude);
        bits = (uint16_t)(((exponent + 14) << 10) + (int)rintf(ldexpf(magnitude, 10 - exponent)));
    }
    bits |= signbit(*value) ? 0x8000 : 0;
    memcpy(to, &bits, sizeof bits);
}

#define SCALAR float
#define SCALAR_BYTES sizeof(uint16_t)
#define SCALAR_LOAD half_load
#define SCALAR_STORE half_store
#define SCALAR_COMBINE combine_half
#define SCALAR_MULTIPLY multiply_half
#include "src/op/scalar_kernel.h"

/* bfloat16 is the upper half of a float. */
static void bfloat_load(float *value, const char *from)
{
    uint16_t upper;
    memcpy(&upper, from, sizeof upper);
    memcpy(value, &(uint32_t){(uint32_t)upper << 16}, sizeof *value);
}

/* Rounds to the nearest, and a tie to the even one. */
static void bfloat_store(char *to, const float *value)
{
    uint32_t bits;
    memcpy(&bits, value, sizeof bits);
    const uint32_t rounded = isnan(*value) ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1);
    memcpy(to, &(uint16_t){(uint16_t)(rounded >> 16)}, sizeof(uint16_t));
}

#define SCALAR float
#define SCALAR_BYTES sizeof(uint16_t)
#define SCALAR_LOAD bfloat_load
#define SCALAR_STORE bfloat_store
#define SCALAR_COMBINE combine_bfloat
#define SCALAR_MULTIPLY multiply_bfloat
#include "src/op/scalar_kernel.h"

#define SCALAR float
#define SCALAR_MULTIPLY multiply_float
#include "src/op/scalar_kernel.h"

#define SCALAR double
#define SCALAR_MULTIPLY multiply_double
#include "src/op/scalar_kernel.h"

#define SCALAR long double
#define SCALAR_COMBINE combine_extended
#define SCALAR_MULTIPLY multiply_extended
#include "src/op/scalar_kernel.h"

#define SCALAR Quad
#define SCALAR_COMBINE combine_quad
#define SCALAR_MULTIPLY multiply_quad
#include "src/op/scalar_kernel.h"

static __int128 int128_step(OpCode code, __int128 x, __int128 y)
{
    switch (code) {
    case OP_SUM:
        return (__int128)((unsigned __int128)x + (unsigned __int128)y);
    case OP_PROD:
        return (__int128)((unsigned __int128)x * (unsigned __int128)y);
    case OP_MIN:
        return x < y ? x : y;
    case OP_MAX:
        return x > y ? x : y;
    case OP_LAND:
        return x && y;
    case OP_LOR:
        return x || y;
    default:
        return !x != !y;
    }
}

static void combine_int128(OpCode code, const char *a, const char *b, char *out, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(__int128)) {
        __int128 x, y;
        memcpy(&x, a + at, sizeof x);
        memcpy(&y, b + at, sizeof y);
        x = int128_step(code, x, y);
        memcpy(out + at, &x, sizeof x);
    }
}

void scalar_combine(OpCode code, Number number, const char *a, const char *b, char *out, size_t size)
{
    static void (*const kernels[NUMBER_KINDS])(OpCode, const char *, const char *, char *,
                                               size_t) = {[NUMBER_INT128] = combine_int128,
                                                          [NUMBER_HALF] = combine_half,
                                                          [NUMBER_EXTENDED] = combine_extended,
                                                          [NUMBER_QUAD] = combine_quad,
                                                          [NUMBER_BFLOAT] = combine_bfloat};
    kernels[number](code, a, b, out, size);
}

void complex_multiply(Number number, const char *a, const char *b, char *out, size_t size)
{
    static void (*const kernels[NUMBER_KINDS])(const char *, const char *, char *, size_t) = {
        [NUMBER_HALF] = multiply_half,     [NUMBER_FLOAT] = multiply_float,
        [NUMBER_DOUBLE] = multiply_double, [NUMBER_EXTENDED] = multiply_extended,
        [NUMBER_QUAD] = multiply_quad,     [NUMBER_BFLOAT] = multiply_bfloat};
    kernels[number](a, b, out, size);
}

/* Reads a number from any address. */
#define AT(type, address) \
    (((const struct __attribute__((packed, may_alias)) { type value; } *)(address))->value)

/* For the numbers that pair types have. */
static ALWAYS_INLINE bool number_less(Number number, const char *a, const char *b)
{
    switch (number) {
    case NUMBER_INT16:
        return AT(int16_t, a) < AT(int16_t, b);
    case NUMBER_INT32:
        return AT(int32_t, a) < AT(int32_t, b);
    case NUMBER_INT64:
        return AT(int64_t, a) < AT(int64_t, b);
    case NUMBER_FLOAT:
        return AT(float, a) < AT(float, b);
    case NUMBER_DOUBLE:
        return AT(double, a) < AT(double, b);
    case NUMBER_EXTENDED:
        return AT(long double, a) < AT(long double, b);
    default:
        return false;
    }
}

static ALWAYS_INLINE void pair_loop(bool least, Number value, Number index, size_t value_size,
                                    size_t pair_size, const char *a, const char *b, char *out, size_t size)
{
    for (size_t at = 0; at < size; at += pair_size) {
        const char *x = a + at, *y = b + at;
        const bool below = number_less(value, x, y), above = number_less(value, y, x);
        const bool first =
            below || above ? below == least : number_less(index, x + value_size, y + value_size);
        memmove(out + at, first ? x : y, pair_size);
    }
}

void pair_combine(OpCode code, Number value, Number index, const char *a, const char *b, char *out,
                  size_t size)
{
    const bool least = code == OP_MINLOC;
    if (value == NUMBER_DOUBLE && index == NUMBER_INT32)
        pair_loop(least, NUMBER_DOUBLE, NUMBER_INT32, 8, 12, a, b, out, size);
    else if (value == NUMBER_INT32 && index == NUMBER_INT32)
        pair_loop(least, NUMBER_INT32, NUMBER_INT32, 4, 8, a, b, out, size);
    else
        pair_loop(least, value, index, number_size(value), number_size(value) + number_size(index), a, b, out,
                  size);
}
