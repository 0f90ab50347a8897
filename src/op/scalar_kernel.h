/* The scalar kernels, for one type. The file that includes this defines SCALAR (the type), SCALAR_LOAD and
 * SCALAR_STORE if its stored form differs, and the names of the functions that it wants. */
#ifndef SCALAR_LOAD
#define SCALAR_BYTES sizeof(SCALAR)
#define SCALAR_LOAD(value, from) memcpy(value, from, sizeof(SCALAR))
#define SCALAR_STORE(to, value) memcpy(to, value, sizeof(SCALAR))
#endif

#ifdef SCALAR_COMBINE
static void SCALAR_COMBINE(OpCode code, const char *a, const char *b, char *out, size_t size)
{
    for (size_t at = 0; at < size; at += SCALAR_BYTES) {
        SCALAR x, y;
        SCALAR_LOAD(&x, a + at);
        SCALAR_LOAD(&y, b + at);
        if (code == OP_SUM)
            x += y;
        else if (code == OP_PROD)
            x *= y;
        else if (!(code == OP_MIN ? x < y : x > y))
            x = y;
        SCALAR_STORE(out + at, &x);
    }
}
#endif

static void SCALAR_MULTIPLY(const char *a, const char *b, char *out, size_t size)
{
    for (size_t at = 0; at < size; at += 2 * SCALAR_BYTES) {
        SCALAR x[2], y[2];
        for (int part = 0; part < 2; part++) {
            SCALAR_LOAD(&x[part], a + at + part * SCALAR_BYTES);
            SCALAR_LOAD(&y[part], b + at + part * SCALAR_BYTES);
        }
        const SCALAR real = x[0] * y[0] - x[1] * y[1], imaginary = x[0] * y[1] + x[1] * y[0];
        SCALAR_STORE(out + at, &real);
        SCALAR_STORE(out + at + SCALAR_BYTES, &imaginary);
    }
}

#undef SCALAR
#undef SCALAR_BYTES
#undef SCALAR_LOAD
#undef SCALAR_STORE
#undef SCALAR_COMBINE
#undef SCALAR_MULTIPLY
