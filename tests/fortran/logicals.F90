! Logicals keep their meaning both ways, and those that come back have the compiler's own bits.
#include "binding.inc"
program logicals
  use checks
  BINDING
  HANDLE(MPI_Comm) :: grid, line
  STATUS(status)
  logical :: flag, periods(3), true, false, reduced(3)
  integer :: e, rank, dims(3), coords(3), count

  call MPI_Initialized(flag, e)
  call same([flag], [.false.], 'MPI_Initialized before')
  call MPI_Init(e)
  call MPI_Initialized(flag, e)
  call same([flag], [.true.], 'MPI_Initialized after')
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)

  call MPI_Cart_create(MPI_COMM_WORLD, 3, [2, 1, 1], [.true., .false., .true.], .false., grid, e)
  call MPI_Cart_get(grid, 3, dims, periods, coords, e)
  call same(periods, [.true., .false., .true.], 'periods')
  call MPI_Cart_sub(grid, [.false., .true., .true.], line, e)
  call MPI_Cartdim_get(line, count, e)
  call check_equal(count, 2, 'remain_dims')
  call MPI_Comm_free(line, e)
  call MPI_Comm_free(grid, e)

  call MPI_Probe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, status, e)
  call MPI_Status_set_cancelled(status, .true., e)
  call MPI_Test_cancelled(status, flag, e)
  call same([flag], [.true.], 'MPI_Test_cancelled')

  call MPI_Allreduce([.true., rank == 0, .false.], reduced, 3, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD, e)
  call same(reduced, [.true., .false., .false.], 'MPI_LAND')
  call MPI_Allreduce([.true., rank == 0, .false.], reduced, 3, MPI_LOGICAL, MPI_LXOR, MPI_COMM_WORLD, e)
  call same(reduced, [.false., .true., .false.], 'MPI_LXOR')

  call MPI_Abi_get_fortran_booleans(storage_size(true) / 8, true, false, flag, e)
  call same([flag, true, false], [.true., .true., .false.], 'MPI_Abi_get_fortran_booleans')
  call MPI_Finalize(e)
  call MPI_Finalized(flag, e)
  call same([flag], [.true.], 'MPI_Finalized')

contains

  subroutine same(got, wanted, what)
    logical, intent(in) :: got(:), wanted(:)
    character(*), intent(in) :: what
    call check_equal(transfer(got, [0]), transfer(wanted, [0]), what)
  end subroutine
end program
