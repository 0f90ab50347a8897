/* Every predefined operation on every predefined type: refused, or equal to plain C arithmetic at all lengths
 * around the vector widths and at any alignment. */
#include "tests/support/test.h"

#include <math.h>

typedef enum { SIGNED, UNSIGNED, TRUTH, BITS, REAL, EXTENDED, COMPLEX, EXTENDED_COMPLEX, OTHER } Kind;

static const struct {
    Kind kind;
    MPI_Datatype types[20];
} groups[] = {
    {SIGNED,
     {MPI_SIGNED_CHAR, MPI_SHORT, MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_INT8_T, MPI_INT16_T, MPI_INT32_T,
      MPI_INT64_T, MPI_AINT, MPI_OFFSET, MPI_COUNT, MPI_INTEGER, MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4,
      MPI_INTEGER8, MPI_INTEGER16}},
    {UNSIGNED,
     {MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT, MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG,
      MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T}},
    {TRUTH,
     {MPI_C_BOOL, MPI_CXX_BOOL, MPI_LOGICAL, MPI_LOGICAL1, MPI_LOGICAL2, MPI_LOGICAL4, MPI_LOGICAL8,
      MPI_LOGICAL16}},
    {BITS, {MPI_BYTE}},
    {REAL,
     {MPI_FLOAT, MPI_DOUBLE, MPI_REAL, MPI_DOUBLE_PRECISION, MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16}},
    {EXTENDED, {MPI_LONG_DOUBLE}},
    {COMPLEX,
     {MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX, MPI_CXX_DOUBLE_COMPLEX, MPI_COMPLEX,
      MPI_DOUBLE_COMPLEX, MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32}},
    {EXTENDED_COMPLEX, {MPI_C_LONG_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX}},
    {OTHER, {MPI_WCHAR, MPI_PACKED, MPI_CHARACTER}}};

enum { INTEGERS = 1 << SIGNED | 1 << UNSIGNED, ORDERED = INTEGERS | 1 << REAL | 1 << EXTENDED };
enum { NUMBERS = ORDERED | 1 << COMPLEX | 1 << EXTENDED_COMPLEX };

static const struct {
    MPI_Op op;
    int kinds;
} operations[] = {{MPI_SUM, NUMBERS},
                  {MPI_PROD, NUMBERS},
                  {MPI_MIN, ORDERED},
                  {MPI_MAX, ORDERED},
                  {MPI_LAND, INTEGERS | 1 << TRUTH},
                  {MPI_LOR, INTEGERS | 1 << TRUTH},
                  {MPI_LXOR, INTEGERS | 1 << TRUTH},
                  {MPI_BAND, INTEGERS | 1 << BITS},
                  {MPI_BOR, INTEGERS | 1 << BITS},
                  {MPI_BXOR, INTEGERS | 1 << BITS},
                  {MPI_MINLOC, 0},
                  {MPI_MAXLOC, 0},
                  {MPI_REPLACE, 0},
                  {MPI_NO_OP, 0}};

static uint64_t seed;

typedef unsigned __int128 Bits;

static __int128 integer_at(const unsigned char *from, int size, Kind kind)
{
    __int128 value = kind == SIGNED && from[size - 1] >= 0x80 ? -1 : 0;
    memcpy(&value, from, (size_t)size);
    return value;
}

static __int128 integer_result(MPI_Op op, __int128 a, __int128 b)
{
    if (op == MPI_SUM || op == MPI_PROD)
        return (__int128)(op == MPI_SUM ? (Bits)a + (Bits)b : (Bits)a * (Bits)b);
    if (op == MPI_MIN || op == MPI_MAX)
        return (a < b) == (op == MPI_MIN) ? a : b;
    if (op == MPI_LAND || op == MPI_LOR || op == MPI_LXOR)
        return op == MPI_LAND ? a && b : op == MPI_LOR ? a || b : !a != !b;
    return op == MPI_BAND ? a & b : op == MPI_BOR ? a | b : a ^ b;
}

static void integer_case(MPI_Op op, Kind kind, int size, unsigned char *a, unsigned char *b,
                         unsigned char *out)
{
    const bool a_zero = test_random(&seed, 4) == 0, b_zero = test_random(&seed, 4) == 0;
    for (int i = 0; i < size; i++) {
        a[i] = a_zero || test_random(&seed, 3) == 0 ? 0 : (unsigned char)test_random(&seed, 256);
        b[i] = b_zero || test_random(&seed, 3) == 0 ? 0 : (unsigned char)test_random(&seed, 256);
    }
    const __int128 result = integer_result(op, integer_at(a, size, kind), integer_at(b, size, kind));
    memcpy(out, &result, (size_t)size);
}

/* Writes a whole number below 2048 in an IEEE format, bit by bit. */
static void ieee_store(unsigned char *to, int size, int value)
{
    const int exponent_bits = size == 2 ? 5 : size == 4 ? 8 : size == 8 ? 11 : 15;
    const int fraction_bits = 8 * size - 1 - exponent_bits;
    Bits bits = 0;
    if (value) {
        const int exponent = ilogb(value);
        bits = (Bits)(exponent + (1 << (exponent_bits - 1)) - 1) << fraction_bits |
               (Bits)(abs(value) - (1 << exponent)) << (fraction_bits - exponent) |
               (Bits)(value < 0) << (8 * size - 1);
    }
    memcpy(to, &bits, (size_t)size);
}

static void real_store(unsigned char *to, int size, Kind kind, int value)
{
    if (kind == EXTENDED || kind == EXTENDED_COMPLEX)
        memcpy(to, &(long double){value}, sizeof(long double));
    else
        ieee_store(to, size, value);
}

/* Not 0, whose products have a sign. */
static int small_number(void)
{
    return (1 + (int)test_random(&seed, 30)) * (test_random(&seed, 2) ? 1 : -1);
}

static void real_case(MPI_Op op, Kind kind, int size, unsigned char *a, unsigned char *b, unsigned char *out)
{
    const int parts = kind >= COMPLEX ? 2 : 1, width = size / parts;
    const int x[] = {small_number(), small_number()}, y[] = {small_number(), small_number()};
    const int product[] = {x[0] * y[0] - x[1] * y[1], x[0] * y[1] + x[1] * y[0]};
    for (int i = 0; i < parts; i++) {
        real_store(a + i * width, width, kind, x[i]);
        real_store(b + i * width, width, kind, y[i]);
        real_store(out + i * width, width, kind,
                   parts == 2 && op == MPI_PROD ? product[i] : (int)integer_result(op, x[i], y[i]));
    }
}

static void check_extended(const unsigned char *got, const unsigned char *wanted, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(long double)) {
        long double x, y;
        memcpy(&x, got + at, sizeof x);
        memcpy(&y, wanted + at, sizeof y);
        CHECK(x == y);
    }
}

static void check_length(MPI_Op op, MPI_Datatype type, Kind kind, int size, int count)
{
    enum { ROOM = 1024, GUARD = 64 };
    unsigned char in[ROOM], inout[ROOM], wanted[ROOM];
    unsigned char *a = in + test_random(&seed, 16), *b = inout + test_random(&seed, 16);
    const size_t bytes = (size_t)count * (size_t)size;
    memset(in, 0x11, ROOM);
    memset(inout, 0x22, ROOM);
    for (size_t at = 0; at < bytes; at += (size_t)size)
        (kind < REAL ? integer_case : real_case)(op, kind, size, a + at, b + at, wanted + at);
    CHECK_EQUAL(MPI_Reduce_local(a, b, count, type, op), MPI_SUCCESS);
    if (kind == EXTENDED || kind == EXTENDED_COMPLEX)
        check_extended(b, wanted, bytes);
    else
        CHECK(memcmp(b, wanted, bytes) == 0);
    for (int i = 0; i < GUARD; i++)
        CHECK_EQUAL(b[bytes + i], 0x22);
}

static void check_type(MPI_Datatype type, Kind kind)
{
    int size;
    MPI_Type_size(type, &size);
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
        char a[32] = {0}, b[32] = {0};
        if (!(operations[i].kinds >> kind & 1)) {
            CHECK_ERROR(MPI_Reduce_local(a, b, 1, type, operations[i].op), MPI_ERR_OP, "op is MPI_");
            continue;
        }
        for (int count = 0; count * size < 800; count += 1 + (int)test_random(&seed, 1 + count / 4))
            check_length(operations[i].op, type, kind, size, count);
    }
}

/* Rounding, and the operand that a minimum takes beside a NaN, do not depend on a number's place. */
static void check_rounding(void)
{
    enum { COUNT = 77 };
    double a[COUNT], sums[COUNT], least[COUNT], b[COUNT];
    for (int i = 0; i < COUNT; i++) {
        a[i] = i % 5 ? 1.0 / (i + 3) : NAN;
        sums[i] = least[i] = b[i] = 1e-3 / (i + 7);
    }
    MPI_Reduce_local(a, sums, COUNT, MPI_DOUBLE, MPI_SUM);
    MPI_Reduce_local(a, least, COUNT, MPI_DOUBLE, MPI_MIN);
    for (int i = 0; i < COUNT; i++)
        CHECK((i % 5 ? sums[i] == a[i] + b[i] : isnan(sums[i])) && least[i] == b[i]);

    /* Halves: ties go to even, the largest overflows, and the smallest add exactly. */
    uint16_t halves[] = {0x6800, 0x6801, 0x7bff, 0x0001, 0x03ff};
    MPI_Reduce_local((uint16_t[]){0x3c00, 0x3c00, 0x4c00, 0x0001, 0x0001}, halves, 5, MPI_REAL2, MPI_SUM);
    CHECK(memcmp(halves, (uint16_t[]){0x6800, 0x6802, 0x7c00, 0x0002, 0x0400}, sizeof halves) == 0);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    test_return_errors();
    seed = test_seed();
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++)
        for (const MPI_Datatype *type = groups[i].types; *type; type++)
            check_type(*type, groups[i].kind);
    check_rounding();
    return test_finish();
}
