! Assertions for the Fortran tests. Nothing here needs MPI, so it goes with any binding.
module checks
  use, intrinsic :: iso_fortran_env, only: error_unit, int64
  implicit none
  private
  public :: check, check_equal, counting

  interface check_equal
    module procedure equal_integers, equal_long_integers, equal_arrays, equal_strings
  end interface

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (holds) return
    write (error_unit, '(2a)') 'failed: ', what
    error stop
  end subroutine

  subroutine equal_long_integers(got, wanted, what)
    integer(int64), intent(in) :: got, wanted
    character(*), intent(in) :: what
    if (got /= wanted) write (error_unit, '(i0, a, i0)') got, ' is not ', wanted
    call check(got == wanted, what)
  end subroutine

  subroutine equal_integers(got, wanted, what)
    integer, intent(in) :: got, wanted
    character(*), intent(in) :: what
    call equal_long_integers(int(got, int64), int(wanted, int64), what)
  end subroutine

  subroutine equal_arrays(got, wanted, what)
    integer, intent(in) :: got(:), wanted(:)
    character(*), intent(in) :: what
    integer :: first
    call equal_integers(size(got), size(wanted), what // ': the size')
    first = findloc(got == wanted, .false., 1)
    if (first == 0) return
    write (error_unit, '(a, i0)') 'at element ', first
    call equal_integers(got(first), wanted(first), what)
  end subroutine

  subroutine equal_strings(got, wanted, what)
    character(*), intent(in) :: got, wanted, what
    if (got /= wanted) write (error_unit, '(5a)') '"', trim(got), '" is not "', trim(wanted), '"'
    call check(got == wanted, what)
  end subroutine

  ! The integers from after + 1 to after + count.
  pure function counting(count, after)
    integer, intent(in) :: count, after
    integer :: counting(count), i
    counting = [(after + i, i = 1, count)]
  end function
end module
