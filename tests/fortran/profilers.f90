! A profiler in Fortran replaces a procedure by its specific name. One in C sees what Fortran calls as MPI_, and
! not what it calls as PMPI_.
program profilers
  use checks
  use seen
  implicit none
  call with_integers()
  call with_types()

contains

  subroutine with_integers()
    use mpi
    integer :: e
    call MPI_Init(e)
    call MPI_Send(1, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF, e)
    call PMPI_Send(1, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF, e)
    call check_equal([sends, sends_seen_in_c()], [1, 0], 'a call that Fortran has profiled is not counted again')
    call MPI_Ssend(1, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF, e)
    call PMPI_Ssend(1, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF, e)
    call check_equal(sends_seen_in_c(), 1, 'C sees MPI_Ssend of the mpi module')
  end subroutine

  subroutine with_types()
    use mpi_f08
    type Particle
      integer :: id
      character(3) :: label
      real(8) :: mass
    end type
    type(Particle), asynchronous :: particles(4)
    integer, asynchronous :: grid(5, 6)
    type(MPI_Request) :: request
    integer :: got(9), e, i
    character(12) :: labels
    grid = reshape(counting(30, 0), shape(grid))
    particles = [(Particle(i, repeat(achar(96 + i), 3), 0d0), i = 1, 4)]

    call MPI_Send(grid(1, :), 6, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF)
    call MPI_Send(grid, 6, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF)
    call PMPI_Send(grid(1, :), 6, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF)
    call check_equal([sends, sends_seen_in_c()], [1, 3], 'C sees MPI_Send of mpi_f08')
    call MPI_Barrier(MPI_COMM_SELF)
    call check_equal(barriers, 1, 'MPI_Barrier_f08')

    e = -1
    call MPI_Isend(grid(5:1:-2, 2::2), 9, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request, e)
    call check_equal([isends, last_shape, e], [1, 2, 9, MPI_SUCCESS], 'MPI_Isend_f08ts gets a section')
    call MPI_Recv(got, 9, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call check_equal(got, pack(grid(5:1:-2, 2::2), .true.), 'a section through a profiler')

    call MPI_Isend(particles%id, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
    call MPI_Recv(got, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call check_equal(got(:4), particles%id, 'a component through a profiler')

    call MPI_Isend(particles%label, 12, MPI_CHARACTER, 0, 0, MPI_COMM_SELF, request)
    call MPI_Recv(labels, 12, MPI_CHARACTER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call check_equal(labels, 'aaabbbcccddd', 'a component whose size does not divide its stride')

    call MPI_Isend(grid(2, 2), 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
    call MPI_Recv(got, 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call check_equal([got(:2), last_shape], [grid(2:3, 2), 0, 1], 'a scalar through a profiler')
    call past_the_module(grid(2, :))
    call MPI_Finalize()
  end subroutine

  ! As a profiler does that was not built with the module.
  subroutine past_the_module(row)
    use mpi_f08, only: MPI_Recv, MPI_Wait, MPI_Comm, MPI_Datatype, MPI_Request, MPI_INTEGER, MPI_COMM_SELF, MPI_STATUS_IGNORE
    interface
      subroutine PMPI_Isend_f08ts(buf, count, datatype, dest, tag, comm, request, ierror)
        import
        type(*), asynchronous :: buf(..)
        integer :: count, dest, tag
        type(MPI_Datatype) :: datatype
        type(MPI_Comm) :: comm
        type(MPI_Request) :: request
        integer, optional :: ierror
      end subroutine
    end interface
    integer, asynchronous :: row(:)
    type(MPI_Request) :: request
    integer :: got(6), before
    before = isends
    call PMPI_Isend_f08ts(row, 6, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
    call MPI_Recv(got, 6, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call check_equal([got, isends], [row, before], 'PMPI_Isend_f08ts')
  end subroutine
end program
