! MPI_Sizeof and the named datatypes agree with the compiler, and a status converts between its two forms.
#include "binding.inc"
program sizes
  use checks
  BINDING
  integer(2) :: short(3, 2)
  complex(8) :: z
  type(MPI_Status) :: typed
  integer :: e, size, words(MPI_STATUS_SIZE)

  call MPI_Init(e)
  call MPI_Sizeof(short(::2, :), size, e)
  call check_equal([size, e], [2, MPI_SUCCESS], 'MPI_Sizeof of a section')
  call PMPI_Sizeof(z, size, e)
  call check_equal(size, 16, 'PMPI_Sizeof of a scalar')
  call same_size(MPI_INTEGER, storage_size(0))
  call same_size(MPI_LOGICAL, storage_size(.true.))
  call same_size(MPI_REAL, storage_size(0.0))
  call same_size(MPI_DOUBLE_PRECISION, storage_size(0d0))
  call same_size(MPI_COMPLEX, storage_size((0.0, 0.0)))
  call same_size(MPI_AINT, storage_size(0_MPI_ADDRESS_KIND))
  call same_size(MPI_OFFSET, storage_size(0_MPI_OFFSET_KIND))
  call same_size(MPI_COUNT, storage_size(0_MPI_COUNT_KIND))

  words = 0
  words([MPI_SOURCE, MPI_TAG, MPI_ERROR]) = [1, 2, 3]
  call MPI_Status_f2f08(words, typed, e)
  call check_equal([typed%MPI_SOURCE, typed%MPI_TAG, typed%MPI_ERROR], [1, 2, 3], 'MPI_Status_f2f08')
  typed%MPI_TAG = 9
  call MPI_Status_f082f(typed, words, e)
  call check_equal(words(MPI_TAG), 9, 'MPI_Status_f082f')
  call MPI_Finalize(e)

contains

  subroutine same_size(datatype, bits)
    HANDLE(MPI_Datatype), intent(in) :: datatype
    integer, intent(in) :: bits
    call MPI_Type_size(datatype, size, e)
    call check_equal(8 * size, bits, 'the size of a named datatype')
  end subroutine
end program
