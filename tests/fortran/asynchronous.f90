! ASYNCHRONOUS keeps an optimising compiler from moving the uses of a buffer across the calls that start and end
! an operation on it, as MPI_ASYNC_PROTECTS_NONBLOCKING promises.

! The mpi module promises nothing, but its interfaces tell the compiler that buffers stay in use.
subroutine undeclared()
  use checks
  use mpi
  implicit none
  integer :: sent(4), got(4), requests(2), seen, e
  call MPI_Recv_init(got, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1), e)
  call MPI_Send_init(sent, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(2), e)
  got = -1
  sent = 7
  call MPI_Startall(2, requests, e)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
  seen = got(1)
  call check_equal(seen, 7, 'local arrays with no ASYNCHRONOUS')
  call MPI_Request_free(requests(1), e)
  call MPI_Request_free(requests(2), e)
end subroutine

program asynchronous
  use checks
  use mpi_f08
  implicit none

  call check(MPI_ASYNC_PROTECTS_NONBLOCKING, 'MPI_ASYNC_PROTECTS_NONBLOCKING')
  call MPI_Init()
  call persistent_scalars()
  call receive_in_a_loop()
  call partly_in_use()
  call window()
  call undeclared()
  call MPI_Finalize()

contains

  subroutine persistent_scalars()
    integer, asynchronous :: sent, got
    type(MPI_Request) :: requests(2)
    integer :: seen
    sent = 0
    call MPI_Recv_init(got, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1))
    call MPI_Send_init(sent, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(2))
    got = -1
    sent = 5
    call MPI_Startall(2, requests)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    seen = got
    call check_equal(seen, 5, 'scalars of persistent requests')
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
  end subroutine

  subroutine receive_in_a_loop()
    integer, asynchronous :: got(4)
    type(MPI_Request) :: request
    integer :: total, i
    got = 0
    total = 0
    call MPI_Recv_init(got(::2), 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
    do i = 1, 10
      call MPI_Start(request)
      call MPI_Send([i, i], 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
      call MPI_Wait(request, MPI_STATUS_IGNORE)
      total = total + got(3)
    end do
    call check_equal(total, 55, 'a section that is read in a loop')
    call MPI_Request_free(request)
  end subroutine

  subroutine partly_in_use()
    integer, asynchronous :: got(2)
    type(MPI_Request) :: request
    integer :: seen
    got = 0
    call MPI_Irecv(got, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
    got(2) = 3
    call MPI_Send(4, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    seen = sum(got)
    call check_equal(seen, 7, 'an array that is in use while it is received into')
  end subroutine

  subroutine window()
    integer, asynchronous :: memory
    type(MPI_Win) :: win
    integer :: seen
    call MPI_Win_create(memory, 4_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_SELF, win)
    memory = 1
    call MPI_Win_fence(0, win)
    call MPI_Accumulate(2, 1, MPI_INTEGER, 0, 0_MPI_ADDRESS_KIND, 1, MPI_INTEGER, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    seen = memory
    call check_equal(seen, 3, 'the memory of a window')
    call MPI_Win_free(win)
  end subroutine
end program
