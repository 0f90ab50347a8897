! Reductions, error handlers, generalized requests and data representations that are written in Fortran.
#include "binding.inc"
module callback_procedures
  use, intrinsic :: iso_c_binding
  use checks
  BINDING
  integer, parameter :: A = MPI_ADDRESS_KIND
  integer(A), parameter :: wide = 2_A**40 + 3
  HANDLE(MPI_Datatype) :: reduced_type
  integer :: handled(3) = 0, frees = 0, answer = MPI_SUCCESS
  logical :: was_complete

contains

  ! Appends a digit, which does not commute.
  subroutine append(in, inout, count, datatype)
    integer :: count
    HANDLE(MPI_Datatype) :: datatype
#ifdef WITH_f08
    type(c_ptr), value :: in, inout
    call append_large(in, inout, int(count, MPI_COUNT_KIND), datatype)
#else
    integer :: in(count), inout(count)
    call check(datatype == reduced_type, 'the datatype of a reduction')
    inout = 10 * in + inout
#endif
  end subroutine

  subroutine append_large(in, inout, count, datatype)
    type(c_ptr), value :: in, inout
    integer(MPI_COUNT_KIND) :: count
    HANDLE(MPI_Datatype) :: datatype
    integer, pointer :: left(:), right(:)
    call check(datatype == reduced_type, 'the datatype of a reduction')
    call c_f_pointer(in, left, [count])
    call c_f_pointer(inout, right, [count])
    right = 10 * left + right
  end subroutine

  subroutine on_comm(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code
    handled = [1, INTEGER_OF(comm), code]
  end subroutine

  subroutine on_win(win, code)
    HANDLE(MPI_Win) :: win
    integer :: code
    handled = [2, INTEGER_OF(win), code]
  end subroutine

  subroutine on_file(file, code)
    HANDLE(MPI_File) :: file
    integer :: code
    handled = [3, INTEGER_OF(file), code]
  end subroutine

  subroutine on_session(session, code)
    HANDLE(MPI_Session) :: session
    integer :: code
    handled = [4, INTEGER_OF(session), code]
  end subroutine

  subroutine query(state, status, ierror)
    integer(A) :: state
    STATUS(status)
    integer :: ierror
    call MPI_Status_set_elements(status, MPI_INTEGER, 6, ierror)
    TAG_OF(status) = int(state - wide)
    ierror = answer
  end subroutine

  subroutine release(state, ierror)
    integer(A) :: state
    integer :: ierror
    frees = frees + int(state - wide)
    ierror = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, complete, ierror)
    integer(A) :: state
    logical :: complete
    integer :: ierror
    was_complete = complete
    state = state + 1
    ierror = MPI_SUCCESS
  end subroutine

  ! In a file an integer has eight bytes, and the state is added to it.
  subroutine file_extent(datatype, extent, state, ierror)
    HANDLE(MPI_Datatype) :: datatype
    integer(A) :: extent, state
    integer :: ierror
    call check(datatype == MPI_INTEGER, 'the datatype of an extent')
    extent = merge(8, 4, state == wide)
    ierror = MPI_SUCCESS
  end subroutine

  subroutine widen_large(user, datatype, count, file, position, state, ierror)
    type(c_ptr), value :: user, file
    HANDLE(MPI_Datatype) :: datatype
    integer(MPI_COUNT_KIND) :: count
    integer(MPI_OFFSET_KIND) :: position
    integer(A) :: state
    integer :: ierror
    integer, pointer :: narrow(:)
    integer(A), pointer :: stored(:)
    call check(datatype == MPI_INTEGER, 'the datatype of a conversion')
    call c_f_pointer(user, narrow, [position + count])
    call c_f_pointer(file, stored, [count])
    stored = narrow(position + 1:) + state
    ierror = answer
  end subroutine

  subroutine narrow_large(user, datatype, count, file, position, state, ierror)
    type(c_ptr), value :: user, file
    HANDLE(MPI_Datatype) :: datatype
    integer(MPI_COUNT_KIND) :: count
    integer(MPI_OFFSET_KIND) :: position
    integer(A) :: state
    integer :: ierror
    integer, pointer :: narrow(:)
    integer(A), pointer :: stored(:)
    call c_f_pointer(user, narrow, [position + count])
    call c_f_pointer(file, stored, [count])
    narrow(position + 1:) = int(stored - state)
    ierror = answer
  end subroutine

  subroutine widen_small(user, datatype, count, file, position, state, ierror)
    type(c_ptr), value :: user, file
    HANDLE(MPI_Datatype) :: datatype
    integer :: count, ierror
    integer(MPI_OFFSET_KIND) :: position
    integer(A) :: state
    call widen_large(user, datatype, int(count, MPI_COUNT_KIND), file, position, state, ierror)
  end subroutine

  subroutine narrow_small(user, datatype, count, file, position, state, ierror)
    type(c_ptr), value :: user, file
    HANDLE(MPI_Datatype) :: datatype
    integer :: count, ierror
    integer(MPI_OFFSET_KIND) :: position
    integer(A) :: state
    call narrow_large(user, datatype, int(count, MPI_COUNT_KIND), file, position, state, ierror)
  end subroutine
end module

program callbacks
  use callback_procedures
  implicit none
  integer, parameter :: scratch = MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE
  HANDLE(MPI_Op) :: op
  character(1000) :: path
  integer :: e, rank

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call get_command_argument(0, path)
  path = trim(path) // '.data' // achar(iachar('0') + rank)
  call MPI_Op_create(append, .false., op, e)
  call reduce()
  call handlers()
  call generalized_requests()
  call MPI_Register_datarep('wide  ', narrow_small, widen_small, file_extent, wide, e)
  call convert('wide', 8)
  call MPI_Register_datarep('as it is', MPI_CONVERSION_FN_NULL, MPI_CONVERSION_FN_NULL, file_extent, 0_A, e)
  call convert('as it is', 4)
#ifdef WITH_f08
  call MPI_Op_create_c(append_large, .false., op)
  call reduce()
  call MPI_Register_datarep_c('wide, large', narrow_large, widen_large, file_extent, wide)
  call convert('wide, large', 8)
  call MPI_Register_datarep_c('as it is, large', MPI_CONVERSION_FN_NULL_C, MPI_CONVERSION_FN_NULL_C, file_extent, 0_A)
  call convert('as it is, large', 4)
#endif
  call MPI_Finalize(e)

contains

  subroutine reduce()
    integer :: digits(5000)
    logical :: commutes
    call MPI_Op_commutative(op, commutes, e)
    call check(.not. commutes, 'commute')
    call MPI_Type_dup(MPI_INTEGER, reduced_type, e)
    digits = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, digits, size(digits), reduced_type, op, MPI_COMM_WORLD, e)
    call check(all(digits == 12), 'a reduction in the order of ranks')
    call MPI_Type_free(reduced_type, e)
    call MPI_Op_free(op, e)
  end subroutine

  subroutine handlers()
    HANDLE(MPI_Errhandler) :: made(4)
    HANDLE(MPI_Comm) :: comm
    HANDLE(MPI_Win) :: win
    HANDLE(MPI_File) :: file
    HANDLE(MPI_Session) :: session
    integer :: i
    call MPI_Comm_create_errhandler(on_comm, made(1), e)
    call MPI_Win_create_errhandler(on_win, made(2), e)
    call MPI_File_create_errhandler(on_file, made(3), e)
    call MPI_Session_create_errhandler(on_session, made(4), e)
    call MPI_Comm_dup(MPI_COMM_SELF, comm, e)
    call MPI_Comm_set_errhandler(comm, made(1), e)
    call MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, win, e)
    call MPI_Win_set_errhandler(win, made(2), e)
    call MPI_File_open(MPI_COMM_SELF, path, scratch, MPI_INFO_NULL, file, e)
    call MPI_File_set_errhandler(file, made(3), e)
    call MPI_Session_init(MPI_INFO_NULL, made(4), session, e)
    do i = 1, 4
      call MPI_Errhandler_free(made(i), e)
    end do

    call MPI_Comm_call_errhandler(comm, MPI_ERR_TAG, e)
    call check_equal(handled, [1, INTEGER_OF(comm), MPI_ERR_TAG], 'the handler of a communicator')
    call MPI_Win_call_errhandler(win, MPI_ERR_RMA_SYNC, e)
    call check_equal(handled, [2, INTEGER_OF(win), MPI_ERR_RMA_SYNC], 'the handler of a window')
    call MPI_File_call_errhandler(file, MPI_ERR_IO, e)
    call check_equal(handled, [3, INTEGER_OF(file), MPI_ERR_IO], 'the handler of a file')
    call MPI_Session_call_errhandler(session, MPI_ERR_OTHER, e)
    call check_equal(handled, [4, INTEGER_OF(session), MPI_ERR_OTHER], 'the handler of a session')
    call MPI_Session_finalize(session, e)
    call MPI_File_close(file, e)
    call MPI_Win_free(win, e)
    call MPI_Comm_free(comm, e)
  end subroutine

  subroutine generalized_requests()
    HANDLE(MPI_Request) :: requests(500)
    STATUS(status)
    integer(A), volatile :: state
    integer :: i, count
    do i = 1, size(requests)
      call MPI_Grequest_start(query, release, cancel, wide + i, requests(i), e)
    end do
    do i = 1, size(requests)
      call MPI_Grequest_complete(requests(i), e)
      call MPI_Wait(requests(i), status, e)
      call MPI_Get_count(status, MPI_INTEGER, count, e)
      call check_equal([TAG_OF(status), count, frees], [i, 6, i * (i + 1) / 2], 'each request has its own state')
    end do

    state = wide
    call MPI_Grequest_start(query, release, cancel, state, requests(1), e)
    call MPI_Cancel(requests(1), e)
    call check(.not. was_complete .and. state == wide + 1, 'a callback changes the state')
    call MPI_Grequest_complete(requests(1), e)
    call MPI_Cancel(requests(1), e)
    call check(was_complete .and. state == wide + 2, 'cancelling a complete request')
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN, e)
    answer = MPI_ERR_OTHER
    call MPI_Wait(requests(1), status, e)
    call check(e /= MPI_SUCCESS, 'a query that fails')
    answer = MPI_SUCCESS
  end subroutine

  subroutine convert(datarep, bytes)
    character(*), intent(in) :: datarep
    integer, intent(in) :: bytes
    integer(MPI_OFFSET_KIND), parameter :: start = 0
    HANDLE(MPI_File) :: file
    integer(MPI_OFFSET_KIND) :: size
    integer :: got(100)
    call MPI_File_open(MPI_COMM_SELF, path, scratch, MPI_INFO_NULL, file, e)
    call MPI_File_set_view(file, start, MPI_INTEGER, MPI_INTEGER, datarep, MPI_INFO_NULL, e)
    call MPI_File_write_at(file, start, counting(100, 0), 100, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    call MPI_File_get_size(file, size, e)
    call check_equal(int(size), 100 * bytes, 'the size of a file in ' // datarep)
    call MPI_File_read_at(file, start, got, 100, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    call check_equal(got, counting(100, 0), 'what is read back in ' // datarep)
    answer = MPI_ERR_OTHER
    call MPI_File_read_at(file, start, got, 100, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    call check((e /= MPI_SUCCESS) .eqv. (bytes == 8), 'a conversion that fails in ' // datarep)
    answer = MPI_SUCCESS
    call MPI_File_close(file, e)
  end subroutine
end program
