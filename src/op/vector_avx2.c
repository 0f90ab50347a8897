/* The vector kernels in AVX2. */
#ifdef __x86_64__
#define VECTOR_BYTES 32
#define VECTOR_TARGET __attribute__((target("avx2")))
#define VECTOR_KERNEL vector_combine_avx2
#include "src/op/vector_kernel.h"
#endif
