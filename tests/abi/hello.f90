! Built by commands.py in every way that a user might. Prints the sum of the ranks plus one, which mpif.h and
! mpi_f08 have to agree on.
subroutine sum_by_include(total)
  implicit none
  include 'mpif.h'
  integer :: total, rank, ierror
  real :: part
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  total = rank + 1
  part = real(total)
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
  call MPI_Allreduce(MPI_IN_PLACE, part, 1, MPI_REAL, MPI_SUM, MPI_COMM_WORLD, ierror)
  if (nint(part) /= total) error stop 'the sums differ'
end subroutine

program hello
  use mpi_f08
  implicit none
  integer :: rank, total, included
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Allreduce(rank + 1, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  call sum_by_include(included)
  if (included /= total) error stop 'the bindings differ'
  if (rank == 0) print '(a, i0)', 'sum ', total
  call MPI_Finalize()
end program
