/* The vector kernels in AVX-512. */
#ifdef __x86_64__
#define VECTOR_BYTES 64
#define VECTOR_TARGET __attribute__((target("avx512f,avx512bw,avx512dq")))
#define VECTOR_KERNEL vector_combine_avx512
#include "src/op/vector_kernel.h"
#endif
