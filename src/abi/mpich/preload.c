/* The whole of the libraries that mpiexec preloads, which have MPICH's sonames and none of its symbols.
 *
 * The loader takes them for the MPI library that a program asks for, whatever its run path. libmpi.so.12 is
 * only their dependency, so its symbols come after those of a profiler that is preloaded or linked. */

/* Tells src/launcher/mismatch.c which ABI was asked for, which the order of libraries does not show. */
void strand_mpich_abi_preloaded(void)
{
}
