/* The whole of the libraries that mpiexec preloads, which have MPICH's sonames and no symbols.
 *
 * The loader takes them for the MPI library that a program asks for, whatever its run path. libmpi.so.12 is
 * only their dependency, so its symbols come after those of a profiler that is preloaded or linked. */
typedef int NothingElse; /* C allows no empty file */
