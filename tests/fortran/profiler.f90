! The Fortran profiler of profilers.f90.
module seen
  implicit none
  integer :: sends = 0, isends = 0, barriers = 0, last_shape(2)
  interface
    integer function sends_seen_in_c() bind(C)
    end function
  end interface
end module

subroutine MPI_Send(buf, count, datatype, dest, tag, comm, ierror)
  use mpi, only: PMPI_Send
  use seen
  implicit none
  integer :: buf(*), count, datatype, dest, tag, comm, ierror
  sends = sends + 1
  call PMPI_Send(buf, count, datatype, dest, tag, comm, ierror)
end subroutine

subroutine MPI_Isend_f08ts(buf, count, datatype, dest, tag, comm, request, ierror)
  use mpi_f08, only: MPI_Comm, MPI_Datatype, MPI_Request, PMPI_Isend
  use seen
  implicit none
  type(*), intent(in), asynchronous :: buf(..)
  integer, intent(in) :: count, dest, tag
  type(MPI_Datatype), intent(in) :: datatype
  type(MPI_Comm), intent(in) :: comm
  type(MPI_Request), intent(out) :: request
  integer, optional, intent(out) :: ierror
  isends = isends + 1
  last_shape = [rank(buf), size(buf)]
  call PMPI_Isend(buf, count, datatype, dest, tag, comm, request, ierror)
end subroutine

subroutine MPI_Barrier_f08(comm, ierror)
  use mpi_f08, only: MPI_Comm, PMPI_Barrier
  use seen
  implicit none
  type(MPI_Comm), intent(in) :: comm
  integer, optional, intent(out) :: ierror
  barriers = barriers + 1
  call PMPI_Barrier(comm, ierror)
end subroutine
