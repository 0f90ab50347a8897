/* The vector kernels in the compiler's portable vectors. */
#define VECTOR_BYTES 16
#define VECTOR_TARGET
#define VECTOR_KERNEL vector_combine_portable
#include "src/op/vector_kernel.h"
