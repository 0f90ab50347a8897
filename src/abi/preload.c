/* The whole of the libraries that mpiexec preloads for --abi, which have an ABI's soname and none of its
 * symbols.
 *
 * The loader takes them for the MPI library that a program asks for, whatever its run path. Strand's is only
 * their dependency, so its symbols come after those of a profiler that is preloaded or linked. */
#include "src/launcher/abi.h"

/* Tells src/launcher/mismatch.c which ABI was asked for, which the order of libraries does not show. */
Abi strand_preloaded_abi(void)
{
    return PRELOADED_ABI;
}
