! A program has its own copy of the special addresses, which a shared library and C must agree with.
#include "binding.inc"
program special_linked
  use checks
#ifdef WITH_include
  implicit none
  include 'mpif.h'
#else
  BINDING
#endif
  interface
    subroutine use_special_addresses() bind(C)
    end subroutine
  end interface
  external :: check_ignored_statuses
  integer :: e, x

  call MPI_Init(e)
  x = 21
  call MPI_Allreduce(MPI_IN_PLACE, x, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
  call check_equal(x, 42, 'MPI_IN_PLACE in the program')
  call check_ignored_statuses(MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE)
  call use_special_addresses()
  call MPI_Finalize(e)
end program
