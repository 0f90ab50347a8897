! Bad input comes back in ierror and goes to the handler, once, with the words that C gets for it.
#include "binding.inc"
module error_handler
  BINDING
  integer :: calls = 0, handled

contains

  subroutine note(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code
    calls = calls + 1
    handled = code
  end subroutine
end module

program errors
  use checks
  use error_handler
  implicit none
  external :: make_mistake_in_c
  integer, parameter :: A = MPI_ADDRESS_KIND
  HANDLE(MPI_Errhandler) :: handler
  integer :: e, x(20)

  call MPI_Init(e)
  call MPI_Comm_create_errhandler(note, handler, e)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler, e)
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler, e)
  call MPI_Errhandler_free(handler, e)
  x = 0
  call as_in_c()
  call stray_handles()
#ifdef WITH_f08
  call MPI_Send(x, -1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD)
  e = handled
  call expect(MPI_ERR_COUNT, 'count is -1')
  call bad_sections()
#endif
  call MPI_Finalize(e)

contains

  function text_of(code)
    integer, intent(in) :: code
    character(MPI_MAX_ERROR_STRING) :: text_of
    integer :: length, ignored
    call MPI_Error_string(code, text_of, length, ignored)
  end function

  subroutine expect(wanted, words)
    integer, intent(in) :: wanted
    character(*), intent(in) :: words
    integer :: found, ignored
    call check(calls == 1 .and. handled == e, 'the handler is called once, for: ' // words)
    call MPI_Error_class(e, found, ignored)
    call check(found == wanted .and. index(text_of(e), words) > 0, words // ', in: ' // trim(text_of(e)))
    calls = 0
  end subroutine

  subroutine same_as(mistake, wanted)
    integer, intent(in) :: mistake, wanted
    character(MPI_MAX_ERROR_STRING) :: text
    text = text_of(e)
    call expect(wanted, '')
    call make_mistake_in_c(mistake, e)
    call check_equal(text, text_of(e), 'the words of C')
    calls = 0
  end subroutine

  subroutine as_in_c()
    HANDLE(MPI_Request) :: requests(1)
    HANDLE(MPI_Datatype) :: datatype
    HANDLE(MPI_Op) :: op
    integer(A) :: value
    logical :: found
    call MPI_Send(x, 1, MPI_INTEGER, 9, 0, MPI_COMM_WORLD, e)
    call same_as(1, MPI_ERR_RANK)
    call MPI_Irecv(x(::2), -1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, requests(1), e)
    call same_as(2, MPI_ERR_COUNT)
    call MPI_Bcast(x(::2), 1, MPI_DATATYPE_NULL, 0, MPI_COMM_WORLD, e)
    call same_as(3, MPI_ERR_TYPE)
    call MPI_Waitall(-1, requests, MPI_STATUSES_IGNORE, e)
    call same_as(4, MPI_ERR_COUNT)
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_KEYVAL_INVALID, value, found, e)
    call same_as(5, MPI_ERR_KEYVAL)
    call MPI_Alltoallw(x, [1], [0], [MPI_INTEGER], x(2:), [1], [0], [MPI_INTEGER], MPI_COMM_NULL, e)
    call same_as(6, MPI_ERR_COMM)
    call MPI_Info_set(MPI_INFO_NULL, 'key', 'value', e)
    call same_as(7, MPI_ERR_INFO)
    op = MPI_SUM
    call MPI_Op_free(op, e)
    call same_as(8, MPI_ERR_OP)
    call check(op == MPI_SUM, 'a call that fails leaves the handle')
    call MPI_Type_contiguous(2, MPI_INTEGER, datatype, e)
    call MPI_Send(x(::2), 1, datatype, 0, 0, MPI_COMM_WORLD, e)
    call same_as(9, MPI_ERR_TYPE)
    call MPI_Type_free(datatype, e)
  end subroutine

  subroutine stray_handles()
    HANDLE(MPI_Comm) :: comm, freed
    HANDLE(MPI_Datatype) :: datatype
    HANDLE(MPI_Request) :: requests(2)
    integer :: strays(7), size, i
    call MPI_Comm_dup(MPI_COMM_SELF, comm, e)
    freed = comm
    call MPI_Type_contiguous(2, MPI_INTEGER, datatype, e)
    call MPI_Comm_free(comm, e)
    strays = [0, -1, 4095, 1000000, huge(0), INTEGER_OF(freed), INTEGER_OF(datatype)]
    do i = 1, 7
      INTEGER_OF(comm) = strays(i)
      call MPI_Comm_size(comm, size, e)
      call expect(MPI_ERR_COMM, 'comm')
      requests = MPI_REQUEST_NULL
      INTEGER_OF(requests(2)) = strays(i)
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
      call expect(MPI_ERR_REQUEST, 'array_of_requests')
    end do
    call MPI_Type_free(datatype, e)
  end subroutine

#ifdef WITH_f08
  subroutine bad_sections()
    type(MPI_Request) :: request
    type(MPI_Datatype) :: before
    type(MPI_Win) :: win
    integer :: grid(4, 4)
    call MPI_Isend(x(::2), 11, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, request, e)
    call expect(MPI_ERR_BUFFER, 'the array section has 40 bytes')
    call MPI_Sendrecv(x(::2), 1, MPI_INTEGER, 0, 0, x(2::2), 11, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
    call expect(MPI_ERR_BUFFER, 'the array section has 40 bytes')
    call MPI_Type_create_hindexed(1, [1], [-4_A], MPI_INTEGER, before)
    call MPI_Type_commit(before)
    call MPI_Send(x(3::2), 1, before, 0, 0, MPI_COMM_WORLD, e)
    call expect(MPI_ERR_BUFFER, 'reach from -4')
    call MPI_Type_free(before)
    call MPI_Precv_init(grid(:3, :), 6, 2_MPI_COUNT_KIND, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, request, e)
    call expect(MPI_ERR_BUFFER, 'a partition has 8 bytes')

    call MPI_Win_create(x(::2), 40_A, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, e)
    call expect(MPI_ERR_BUFFER, 'base is an array section with gaps')
    call MPI_Buffer_attach(x(::2), 40, e)
    call expect(MPI_ERR_BUFFER, 'buffer is an array section with gaps')
    call MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
    call MPI_Win_attach(win, x(::2), 40_A, e)
    call check(e /= MPI_SUCCESS .and. calls == 0, 'the error goes to the handler of the window')
    call MPI_Win_attach(win, grid(:, 2:3), 32_A, e)
    call check_equal(e, MPI_SUCCESS, 'a section with no gaps may be attached')
    call MPI_Win_free(win)
  end subroutine
#endif
end program
