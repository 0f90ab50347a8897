! Attributes that are set in C, by MPI_Attr_put or by MPI_*_set_attr can be read in all three ways, and the
! callbacks of a key get values in the form of the key's language.
#include "binding.inc"
module attribute_callbacks
  use checks
  BINDING
  integer, parameter :: A = MPI_ADDRESS_KIND
  integer(A), parameter :: wide = 2_A**40 + 55
  integer :: last_handle, last_key, answer = MPI_SUCCESS
  integer(A) :: deleted

contains

  ! A state of 0 drops the attribute. Any other is added to it.
  subroutine copy(handle, key, state, value, duplicate, kept, ierror)
    integer :: handle, key, ierror
    integer(A) :: state, value, duplicate
    logical :: kept
    last_handle = handle
    last_key = key
    duplicate = value + state
    kept = state /= 0
    ierror = answer
  end subroutine

  subroutine delete(handle, key, value, state, ierror)
    integer :: handle, key, ierror
    integer(A) :: value, state
    last_handle = handle
    last_key = key
    deleted = value - state
    ierror = answer
  end subroutine

  subroutine copy_comm(comm, key, state, value, duplicate, kept, ierror)
    HANDLE(MPI_Comm) :: comm
    integer :: key, ierror
    integer(A) :: state, value, duplicate
    logical :: kept
    call copy(INTEGER_OF(comm), key, state, value, duplicate, kept, ierror)
  end subroutine

  subroutine copy_type(datatype, key, state, value, duplicate, kept, ierror)
    HANDLE(MPI_Datatype) :: datatype
    integer :: key, ierror
    integer(A) :: state, value, duplicate
    logical :: kept
    call copy(INTEGER_OF(datatype), key, state, value, duplicate, kept, ierror)
  end subroutine

  subroutine delete_comm(comm, key, value, state, ierror)
    HANDLE(MPI_Comm) :: comm
    integer :: key, ierror
    integer(A) :: value, state
    call delete(INTEGER_OF(comm), key, value, state, ierror)
  end subroutine

  subroutine delete_type(datatype, key, value, state, ierror)
    HANDLE(MPI_Datatype) :: datatype
    integer :: key, ierror
    integer(A) :: value, state
    call delete(INTEGER_OF(datatype), key, value, state, ierror)
  end subroutine

  subroutine delete_win(win, key, value, state, ierror)
    HANDLE(MPI_Win) :: win
    integer :: key, ierror
    integer(A) :: value, state
    call delete(INTEGER_OF(win), key, value, state, ierror)
  end subroutine

  subroutine copy_old(comm, key, state, value, duplicate, kept, ierror)
    integer :: comm, key, state, value, duplicate, ierror
    logical :: kept
    duplicate = value + state
    kept = .true.
    ierror = MPI_SUCCESS
  end subroutine

  subroutine delete_old(comm, key, value, state, ierror)
    integer :: comm, key, value, state, ierror
    call delete(comm, key, int(value, A), int(state, A), ierror)
  end subroutine
end module

program attributes
  use attribute_callbacks
  implicit none
  external :: c_create_keyval, c_set_address, c_check_address, c_check_int, c_check_aint, c_check_deleted
  HANDLE(MPI_Comm) :: comm, twin
  integer(A) :: value
  integer :: e, key
  logical :: found

  call MPI_Init(e)
  call MPI_Comm_dup(MPI_COMM_SELF, comm, e)
  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_A, e)
  call nine_directions()
  call c_create_keyval(key)
  call nine_directions()
  call c_check_deleted()
  call communicator_callbacks()
  call old_callbacks()
  call datatypes()
  call windows()
  call predefined()
  call MPI_Comm_free(comm, e)
  call MPI_Finalize(e)

contains

  subroutine read_in_fortran(owner, wanted, what)
    HANDLE(MPI_Comm), intent(in) :: owner
    integer(A), intent(in) :: wanted
    character(*), intent(in) :: what
    integer :: narrow
    call MPI_Comm_get_attr(owner, key, value, found, e)
    call check(found .and. value == wanted, 'MPI_Comm_get_attr of ' // what)
    call MPI_Attr_get(owner, key, narrow, found, e)
    call check(found .and. narrow == int(wanted), 'MPI_Attr_get of ' // what)
  end subroutine

  ! Each value is read from a duplicate too, after its original has gone.
  subroutine nine_directions()
    integer(A) :: address
    call c_set_address(comm, key, address)
    call c_check_address(comm, key)
    call read_in_fortran(comm, address, 'an address')
    call MPI_Comm_dup(comm, twin, e)

    call MPI_Attr_put(comm, key, -7, e)
    call c_check_address(twin, key)
    call read_in_fortran(twin, address, 'a duplicated address')
    call MPI_Comm_free(twin, e)
    call c_check_int(comm, key, -7)
    call read_in_fortran(comm, -7_A, 'a default integer')
    call MPI_Comm_dup(comm, twin, e)

    call MPI_Comm_set_attr(comm, key, wide, e)
    call c_check_int(twin, key, -7)
    call read_in_fortran(twin, -7_A, 'a duplicated default integer')
    call MPI_Comm_free(twin, e)
    call c_check_aint(comm, key, wide)
    call read_in_fortran(comm, wide, 'a wide integer')
    call MPI_Comm_dup(comm, twin, e)

    call MPI_Comm_delete_attr(comm, key, e)
    call c_check_aint(twin, key, wide)
    call read_in_fortran(twin, wide, 'a duplicated wide integer')
    call MPI_Comm_free(twin, e)
    call MPI_Comm_get_attr(comm, key, value, found, e)
    call check(.not. found, 'a deleted attribute')
    call MPI_Comm_free_keyval(key, e)
  end subroutine

  subroutine communicator_callbacks()
    integer(A) :: state
    integer :: dropped(2), i, handle
    state = wide
    call MPI_Comm_create_keyval(copy_comm, delete_comm, key, state, e)
    state = 0
    call MPI_Comm_create_keyval(copy_comm, delete_comm, dropped(1), state, e)
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, dropped(2), state, e)
    do i = 1, 2
      call MPI_Comm_set_attr(comm, dropped(i), 1_A, e)
      call MPI_Comm_dup(comm, twin, e)
      call MPI_Comm_get_attr(twin, dropped(i), value, found, e)
      call check(.not. found, 'an attribute that is not copied')
      call MPI_Comm_free(twin, e)
      call MPI_Comm_delete_attr(comm, dropped(i), e)
      call MPI_Comm_free_keyval(dropped(i), e)
    end do

    call MPI_Comm_set_attr(comm, key, 5_A, e)
    call MPI_Comm_dup(comm, twin, e)
    call check_equal([last_handle, last_key], [INTEGER_OF(comm), key], 'the arguments of a copy callback')
    call c_check_aint(twin, key, wide + 5)
    handle = INTEGER_OF(twin)
    call MPI_Comm_free(twin, e)
    call check(deleted == 5 .and. last_handle == handle, 'the arguments of a delete callback')

    call MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN, e)
    answer = MPI_ERR_OTHER
    call MPI_Comm_dup(comm, twin, e)
    call check(e /= MPI_SUCCESS, 'a copy callback that fails')
    call MPI_Comm_delete_attr(comm, key, e)
    call check(e /= MPI_SUCCESS, 'a delete callback that fails')
    answer = MPI_SUCCESS
    call MPI_Comm_delete_attr(comm, key, e)
    call MPI_Comm_free_keyval(key, e)
  end subroutine

  subroutine old_callbacks()
    integer :: keys(3), narrow, i
    call MPI_Keyval_create(copy_old, delete_old, keys(1), -100, e)
    call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, keys(2), 0, e)
    call MPI_Keyval_create(MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN, keys(3), 0, e)
    do i = 1, 3
      call MPI_Attr_put(INTEGER_OF(comm), keys(i), i, e)
    end do
    call MPI_Comm_dup(comm, twin, e)
    call c_check_int(twin, keys(1), -99)
    call c_check_int(twin, keys(2), 2)
    call MPI_Attr_get(INTEGER_OF(twin), keys(3), narrow, found, e)
    call check(.not. found, 'MPI_NULL_COPY_FN')
    call MPI_Comm_free(twin, e)
    call check_equal(deleted, 1_A, 'a delete callback with default integers')
    do i = 1, 3
      call MPI_Attr_delete(INTEGER_OF(comm), keys(i), e)
      call MPI_Keyval_free(keys(i), e)
    end do
  end subroutine

  subroutine datatypes()
    HANDLE(MPI_Datatype) :: first, second
    integer(A) :: values(3)
    integer :: keys(3), i
    logical :: kept(3)
    call MPI_Type_create_keyval(copy_type, delete_type, keys(1), wide, e)
    call MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, keys(2), 0_A, e)
    call MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, keys(3), 0_A, e)
    call MPI_Type_dup(MPI_REAL, first, e)
    do i = 1, 3
      call MPI_Type_set_attr(first, keys(i), wide + i, e)
    end do
    call MPI_Type_dup(first, second, e)
    call check_equal(last_handle, INTEGER_OF(first), 'the datatype that is copied')
    do i = 1, 3
      call MPI_Type_get_attr(second, keys(i), values(i), kept(i), e)
      call MPI_Type_free_keyval(keys(i), e)
    end do
    call check(all(kept .eqv. [.true., .true., .false.]), 'which attributes of a datatype are copied')
    call check(values(1) == 2 * wide + 1 .and. values(2) == wide + 2, 'their values')
    call MPI_Type_free(second, e)
    call check_equal(deleted, wide + 1, 'the delete callback of a datatype')
    call MPI_Type_free(first, e)
  end subroutine

  subroutine windows()
    HANDLE(MPI_Win) :: win
    integer, asynchronous :: memory(10)
    integer, parameter :: given(4) = [MPI_WIN_BASE, MPI_WIN_SIZE, MPI_WIN_DISP_UNIT, MPI_WIN_CREATE_FLAVOR]
    integer(A) :: wanted(4)
    integer :: other, i
    call MPI_Win_create(memory, 40_A, 4, MPI_INFO_NULL, MPI_COMM_SELF, win, e)
    call MPI_Get_address(memory, wanted(1), e)
    wanted(2:) = [40, 4, MPI_WIN_FLAVOR_CREATE]
    do i = 1, 4
      call MPI_Win_get_attr(win, given(i), value, found, e)
      call check(found .and. value == wanted(i), 'a predefined attribute of a window')
    end do
    call MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, delete_win, key, 1_A, e)
    call MPI_Win_create_keyval(MPI_WIN_DUP_FN, MPI_WIN_NULL_DELETE_FN, other, 0_A, e)
    call MPI_Win_set_attr(win, key, wide, e)
    call MPI_Win_set_attr(win, other, -1_A, e)
    call MPI_Win_get_attr(win, key, value, found, e)
    call check(found .and. value == wide, 'an attribute of a window')
    i = INTEGER_OF(win)
    call MPI_Win_free(win, e)
    call check(deleted == wide - 1 .and. last_handle == i, 'the delete callback of a window')
    call MPI_Win_free_keyval(key, e)
    call MPI_Win_free_keyval(other, e)
  end subroutine

  subroutine predefined()
    integer, parameter :: given(4) = [MPI_TAG_UB, MPI_IO, MPI_WTIME_IS_GLOBAL, MPI_LASTUSEDCODE]
    integer :: i
    do i = 1, 4
      key = given(i)
      call MPI_Comm_get_attr(MPI_COMM_WORLD, key, value, found, e)
      call c_check_int(MPI_COMM_WORLD, key, int(value))
      call read_in_fortran(MPI_COMM_WORLD, int(int(value), A), 'a predefined key')
    end do
  end subroutine
end program
