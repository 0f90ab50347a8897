! Hundreds of different procedures are callbacks at once, and each object calls its own.
module made
  use mpi
  use numbered, only: total
  implicit none
  integer :: ops(total), handlers(total), e

contains

  subroutine create(i, reduce, handle)
    integer :: i
    external :: reduce, handle
    call MPI_Op_create(reduce, .true., ops(i), e)
    call MPI_Comm_create_errhandler(handle, handlers(i), e)
  end subroutine
end module

program many_callbacks
  use checks
  use made
  use numbered, only: last_called, visit_all
  implicit none
  integer :: i, x

  call MPI_Init(e)
  call visit_all(create)
  do i = 1, total
    x = 0
    call MPI_Reduce_local(1, x, 1, MPI_INTEGER, ops(i), e)
    call check_equal(last_called, i, 'the procedure of an operation')
    call MPI_Op_free(ops(i), e)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, handlers(i), e)
    call MPI_Comm_call_errhandler(MPI_COMM_SELF, MPI_ERR_OTHER, e)
    call check_equal(last_called, -i, 'the procedure of an error handler')
    call MPI_Errhandler_free(handlers(i), e)
  end do
  call MPI_Finalize(e)
end program
