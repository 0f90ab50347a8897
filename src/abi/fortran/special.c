/* The common block of Fortran's special arguments. */
#include "src/abi/fortran/special.h"

/* With a value, so that the linker takes this for the definition of every object file's common block.
 * Libraries that are loaded apart, as Python's extensions are, then share it. */
OWN_LINE Special strand_special_ = {.argv_null = "    "};

/* In the generated pointers.f90. */
__attribute__((visibility("hidden"))) void associate_pointers_of_mpi(void);
__attribute__((visibility("hidden"))) void associate_pointers_of_mpi_f08(void);

__attribute__((constructor)) static void show_block_to_modules_and_c(void)
{
    associate_pointers_of_mpi();
    associate_pointers_of_mpi_f08();
    MPI_F_STATUS_IGNORE = (MPI_Fint *)&strand_special_.ignored[0];
    MPI_F_STATUSES_IGNORE = (MPI_Fint *)&strand_special_.ignored[1];
    MPI_F08_STATUS_IGNORE = (MPI_F08_status *)&strand_special_.ignored[0];
    MPI_F08_STATUSES_IGNORE = (MPI_F08_status *)&strand_special_.ignored[1];
}
