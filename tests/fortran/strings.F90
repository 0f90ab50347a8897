! Strings lose their blanks on the way in, and are cut or filled with blanks on the way out.
#include "binding.inc"
program strings
  use checks
  BINDING
  integer :: e

  call MPI_Init(e)
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN, e)
  call names()
  call info_values()
  call stated_lengths()
  call longest_strings()
  call process_sets()
  call ports()
  call MPI_Finalize(e)

contains

  subroutine names()
    character(MPI_MAX_OBJECT_NAME) :: name
    character(3) :: short(2)
    integer :: length
    name = repeat('x', len(name))
    call MPI_Comm_set_name(MPI_COMM_SELF, '  two words   ', e)
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, e)
    call check_equal(name, '  two words', 'a name keeps its leading blanks')
    call check_equal(length, 11, 'a name loses its trailing blanks')

    short = 'xxx'
    call MPI_Comm_get_name(MPI_COMM_SELF, short(1), length, e)
    call check_equal(short(1) // short(2), '  txxx', 'a short variable gets what fits')
    call MPI_Comm_get_name(MPI_COMM_SELF, short(2)(2:1), length, e)
    call check_equal(short(2), 'xxx', 'an empty variable gets nothing')

    call MPI_Comm_set_name(MPI_COMM_SELF, '', e)
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, e)
    call check(name == '' .and. length == 0, 'an empty name')

    call MPI_Comm_set_name(MPI_COMM_SELF, repeat('n', 1000), e)
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, e)
    call check(name == repeat('n', len(name)) .and. length == len(name), 'a long name fills MPI_MAX_OBJECT_NAME')
  end subroutine

  subroutine info_values()
    HANDLE(MPI_Info) :: info
    character(20) :: text
    integer :: length
    logical :: found
    call MPI_Info_create(info, e)
    call MPI_Info_set(info, '  a key ', '  a value  ', e)
    call MPI_Info_get_nthkey(info, 0, text, e)
    call check_equal(text, 'a key', 'a key loses its blanks at both ends')
    call MPI_Info_get_valuelen(info, 'a key', length, found, e)
    call check(found .and. length == 7, 'a value loses its blanks at both ends')
    call MPI_Info_get(info, ' a key   ', len(text), text, found, e)
    call check(found .and. text == 'a value', 'MPI_Info_get')
    call MPI_Info_get(info, 'a key', 3, text, found, e)
    call check_equal(text, 'a v', 'MPI_Info_get stops at valuelen')
    call MPI_Info_get(info, 'no key', len(text), text, found, e)
    call check(.not. found .and. text == 'a v', 'MPI_Info_get of a missing key')
    call MPI_Info_set(info, '   ', 'value', e)
    call check(e /= MPI_SUCCESS, 'a blank key is refused')
    call MPI_Info_delete(info, '   a key', e)
    call MPI_Info_get_nkeys(info, length, e)
    call check_equal(length, 0, 'MPI_Info_delete')
    call MPI_Info_free(info, e)
  end subroutine

  subroutine stated_lengths()
    HANDLE(MPI_Info) :: info
    character(20) :: text
    integer :: length, room
    logical :: found
    call MPI_Info_create(info, e)
    call MPI_Info_set(info, 'key', 'abcdef', e)
    do room = 0, 8
      text = 'untouched'
      length = room
      call MPI_Info_get_string(info, ' key', length, text, found, e)
      call check(found .and. length == 6, 'buflen counts no terminator')
      if (room == 0) call check_equal(text, 'untouched', 'a buflen of 0 only asks')
      if (room > 0) call check_equal(text, 'abcdef'(:min(room, 6)), 'buflen characters come back')
    end do
    length = 4
    call MPI_Info_get_string(info, 'other', length, text, found, e)
    call check(.not. found .and. length == 4, 'a missing key leaves buflen')
    length = -1
    call MPI_Info_get_string(info, 'key', length, text, found, e)
    call check(e /= MPI_SUCCESS, 'a negative buflen is refused')
    call MPI_Info_free(info, e)
  end subroutine

  subroutine longest_strings()
    HANDLE(MPI_Info) :: info
    character(MPI_MAX_INFO_KEY) :: key
    character(MPI_MAX_LIBRARY_VERSION_STRING) :: text
    integer :: length
    logical :: found
    call MPI_Info_create(info, e)
    call MPI_Info_set(info, repeat('k', MPI_MAX_INFO_KEY), repeat('v', MPI_MAX_INFO_VAL) // repeat(' ', 9000), e)
    call check_equal(e, MPI_SUCCESS, 'the longest key and value')
    call MPI_Info_get_nthkey(info, 0, key, e)
    length = huge(length)
    call MPI_Info_get_string(info, key, length, text, found, e)
    call check(found .and. length == MPI_MAX_INFO_VAL .and. text == repeat('v', length), 'they come back whole')
    call MPI_Info_set(info, repeat('k', 9000), 'value', e)
    call check(e /= MPI_SUCCESS, 'a longer key is refused, not cut')
    call MPI_Info_free(info, e)

    call MPI_Get_library_version(text, length, e)
    call check(index(text, 'Strand') > 0 .and. index(text, achar(0)) == 0, 'the version has no terminator')
    call check_equal(len_trim(text), length, 'the length of the version')
  end subroutine

  subroutine process_sets()
    HANDLE(MPI_Session) :: session
    HANDLE(MPI_Group) :: group
    character(MPI_MAX_PSET_NAME_LEN) :: name
    integer :: length, whole
    call MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session, e)
    name = 'untouched'
    whole = 0
    call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, whole, name, e)
    call check_equal(name, 'untouched', 'a pset_len of 0 only asks')
    length = 6
    call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, length, name, e)
    call check_equal(name, 'mpi://', 'pset_len characters come back')
    length = whole
    call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, length, name, e)
    call check_equal(len_trim(name), whole, 'pset_len counts no terminator')
    call MPI_Group_from_session_pset(session, name, group, e)
    call MPI_Group_free(group, e)
    call MPI_Session_finalize(session, e)
  end subroutine

  subroutine ports()
    character(MPI_MAX_PORT_NAME) :: port, found
    HANDLE(MPI_Comm) :: joined
    integer :: rank
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
    if (rank == 0) then
      call MPI_Open_port(MPI_INFO_NULL, port, e)
      call MPI_Publish_name('fortran strings    ', MPI_INFO_NULL, port, e)
    end if
    call MPI_Bcast(port, len(port), MPI_CHARACTER, 0, MPI_COMM_WORLD, e)
    if (rank == 0) then
      call MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, joined, e)
      call check_equal(e, MPI_SUCCESS, 'MPI_Comm_accept')
      call MPI_Unpublish_name('fortran strings', MPI_INFO_NULL, port, e)
      call check_equal(e, MPI_SUCCESS, 'MPI_Unpublish_name')
      call MPI_Close_port(port, e)
    else
      call MPI_Lookup_name('fortran strings ', MPI_INFO_NULL, found, e)
      call check_equal(found, port, 'the port that was published')
      call MPI_Comm_connect(found, MPI_INFO_NULL, 0, MPI_COMM_SELF, joined, e)
    end if
    call check_equal(e, MPI_SUCCESS, 'a port with trailing blanks')
    call MPI_Comm_disconnect(joined, e)
  end subroutine
end program
