! Indices count from 1, and arrays of requests work on both sides of the length that fits on the stack.
#include "binding.inc"
program requests
  use checks
  BINDING
  integer, parameter :: most = 700
  HANDLE(MPI_Request) :: pending(most)
  STATUSES(statuses, most)
  STATUS(status)
  integer, volatile :: got(most)
  integer :: e, indices(most), index, count
  logical :: flag

  call MPI_Init(e)
  call one_of(3)
  call one_of(most)
  call all_of(256)
  call all_of(257)
  call all_of(most)
  call persistent(most)
  call failing()
  call MPI_Finalize(e)

contains

  subroutine post(n)
    integer, intent(in) :: n
    integer :: i
    got = 0
    do i = 1, n
      call MPI_Irecv(got(i), 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, pending(i), e)
    end do
  end subroutine

  subroutine send(tags)
    integer, intent(in) :: tags(:)
    integer :: i
    do i = 1, size(tags)
      call MPI_Ssend(tags(i), 1, MPI_INTEGER, 0, tags(i), MPI_COMM_SELF, e)
    end do
  end subroutine

  subroutine one_of(n)
    integer, intent(in) :: n
    call post(n)
    call MPI_Testany(n, pending, index, flag, status, e)
    call check(.not. flag .and. index == MPI_UNDEFINED, 'MPI_Testany with none complete')
    call MPI_Testsome(n, pending, count, indices, statuses, e)
    call check_equal(count, 0, 'MPI_Testsome with none complete')

    call send([1])
    call MPI_Request_get_status_any(n, pending, index, flag, status, e)
    call check(flag .and. index == 1 .and. pending(1) /= MPI_REQUEST_NULL, 'MPI_Request_get_status_any')
    call MPI_Testany(n, pending, index, flag, status, e)
    call check(flag .and. index == 1 .and. pending(1) == MPI_REQUEST_NULL, 'MPI_Testany')
    call send([n])
    call MPI_Waitany(n, pending, index, status, e)
    call check(index == n .and. TAG_OF(status) == n .and. pending(n) == MPI_REQUEST_NULL, 'MPI_Waitany')

    call send(counting(n - 2, 1))
    indices = -1
    call MPI_Request_get_status_some(n, pending, count, indices, statuses, e)
    call check_equal(indices(:count + 1), [counting(n - 2, 1), -1], 'MPI_Request_get_status_some')
    call MPI_Waitsome(n, pending, count, indices, statuses, e)
    call check_equal(indices(:count + 1), [counting(n - 2, 1), -1], 'MPI_Waitsome')
    call check_equal(FIELD_AT(statuses, count, MPI_TAG), n - 1, 'the statuses follow the indices')

    call MPI_Waitany(n, pending, index, status, e)
    call check_equal(index, MPI_UNDEFINED, 'MPI_Waitany with none active')
    call MPI_Waitsome(n, pending, count, indices, statuses, e)
    call check_equal(count, MPI_UNDEFINED, 'MPI_Waitsome with none active')
  end subroutine

  subroutine all_of(n)
    integer, intent(in) :: n
    integer :: i
    call post(n)
    call send(counting(n - 1, 0))
    call MPI_Testall(n, pending, flag, statuses, e)
    call check(.not. flag .and. all(pending(:n) /= MPI_REQUEST_NULL), 'MPI_Testall ends all or none')
    call send([n])
    call MPI_Waitall(n, pending, statuses, e)
    call check(all(pending(:n) == MPI_REQUEST_NULL), 'MPI_Waitall leaves null requests')
    call check_equal([(FIELD_AT(statuses, i, MPI_TAG), i = 1, n)], counting(n, 0), 'the statuses of MPI_Waitall')
    call check_equal(got(:n), counting(n, 0), 'the data of MPI_Waitall')
  end subroutine

  subroutine persistent(n)
    integer, intent(in) :: n
    HANDLE(MPI_Request) :: before(n)
    integer :: i
    do i = 1, n
      call MPI_Recv_init(got(i), 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, pending(i), e)
    end do
    before = pending(:n)
    got = 0
    call MPI_Startall(n, pending, e)
    call send(counting(n, 0))
    call MPI_Testsome(n, pending, count, indices, MPI_STATUSES_IGNORE, e)
    call check_equal(indices(:count), got(:n), 'MPI_Startall and MPI_Testsome')
    call check(all(pending(:n) == before), 'persistent requests keep their handles')
    do i = 1, n
      call MPI_Request_free(pending(i), e)
    end do
  end subroutine

  subroutine failing()
    integer :: error_class
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN, e)
    call post(2)
    call MPI_Ssend([1, 2], 2, MPI_INTEGER, 0, 2, MPI_COMM_SELF, e)
    call MPI_Waitsome(2, pending, count, indices, statuses, e)
    call check(e /= MPI_SUCCESS .and. count == 1 .and. indices(1) == 2, 'the index of a request that failed')
    call MPI_Error_class(FIELD_AT(statuses, 1, MPI_ERROR), error_class, e)
    call check(error_class == MPI_ERR_TRUNCATE .and. pending(2) == MPI_REQUEST_NULL, 'its error and its handle')
    call send([1])
    call MPI_Wait(pending(1), status, e)
  end subroutine
end program
