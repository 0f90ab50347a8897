! A library whose module uses one of MPI's, for behind_library.f90.
#include "binding.inc"
module front
  BINDING
  private
  public :: run_and_count_ranks

contains

  integer function run_and_count_ranks() result(ranks)
    integer :: ierror
    call MPI_Init(ierror)
    ranks = 1
    call MPI_Allreduce(MPI_IN_PLACE, ranks, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
    call MPI_Finalize(ierror)
  end function
end module
