! The forms that an actual argument can take, for which compilers build descriptors in different ways.
module buffer_owners
  implicit none
  type Pair
    integer :: first, second
  end type
  type Field
    integer :: fixed(4) = 0
    integer, allocatable :: grid(:, :)
    integer, pointer :: view(:) => null()
    character(:), allocatable :: label
  contains
    procedure :: exchange
  end type

contains

  subroutine exchange(self)
    use mpi_f08
    class(Field), asynchronous :: self
    type(MPI_Request) :: requests(6)
    call MPI_Irecv(self%grid(1, :), 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1))
    call MPI_Isend(self%fixed, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(2))
    call MPI_Irecv(self%view, 2, MPI_INTEGER, 0, 1, MPI_COMM_SELF, requests(3))
    call MPI_Isend(self%fixed(4:1:-3), 2, MPI_INTEGER, 0, 1, MPI_COMM_SELF, requests(4))
    call MPI_Irecv(self%label, 3, MPI_CHARACTER, 0, 2, MPI_COMM_SELF, requests(5))
    call MPI_Isend('new', 3, MPI_CHARACTER, 0, 2, MPI_COMM_SELF, requests(6))
    call MPI_Waitall(6, requests, MPI_STATUSES_IGNORE)
  end subroutine
end module

program buffer_forms
  use buffer_owners
  use checks
  use mpi_f08
  implicit none
  call MPI_Init()
  call components_of_an_object()
  call only_in_blocking_calls()
  call one_element()
  call MPI_Finalize()

contains

  subroutine components_of_an_object()
    class(Field), allocatable, asynchronous :: object
    integer, target, asynchronous :: viewed(3)
    allocate (object)
    allocate (object%grid(2, 4), source=0)
    viewed = 0
    object%view => viewed(::2)
    object%fixed = counting(4, 0)
    object%label = 'old'
    call object%exchange()
    call check_equal(pack(object%grid, .true.), [1, 0, 2, 0, 3, 0, 4, 0], 'a row of an allocatable component')
    call check_equal(viewed, [4, 0, 1], 'a pointer component')
    call check_equal(object%label, 'new', 'a string of deferred length')
  end subroutine

  subroutine only_in_blocking_calls()
    class(Pair), allocatable :: pairs(:)
    integer :: source(5), got(4)
    source = counting(5, 10)
    call MPI_Allreduce(source([5, 1, 2]), got, 3, MPI_INTEGER, MPI_SUM, MPI_COMM_SELF)
    call check_equal(got(:3), [15, 11, 12], 'a vector subscript')
    call MPI_Sendrecv(2 * source(::2), 3, MPI_INTEGER, 0, 0, got, 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    call check_equal(got(:3), [22, 26, 30], 'an expression')
    allocate (pairs, source=[Pair(1, 2), Pair(3, 4)])
    call MPI_Allgather(pairs, 4, MPI_INTEGER, got, 4, MPI_INTEGER, MPI_COMM_SELF)
    call check_equal(got, counting(4, 0), 'a polymorphic array')
  end subroutine

  subroutine one_element()
    integer, asynchronous :: memory(2), operand(3), old(3)
    type(MPI_Win) :: win
    integer :: e, class
    memory = [5, 6]
    operand = [1, 2, 3]
    call MPI_Win_create(memory, 8_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_SELF, win)
    call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
    call MPI_Win_lock_all(0, win)
    call MPI_Fetch_and_op(operand(::2), old, MPI_2INTEGER, 0, 0_MPI_ADDRESS_KIND, MPI_MINLOC, win, e)
    call MPI_Error_class(e, class)
    call check_equal(class, MPI_ERR_BUFFER, 'an element that lies across a gap')
    call MPI_Fetch_and_op(operand(3:1:-2), old(::2), MPI_INTEGER, 0, 0_MPI_ADDRESS_KIND, MPI_SUM, win, e)
    call MPI_Win_unlock_all(win)
    call check_equal([e, old(1), memory], [MPI_SUCCESS, 5, 8, 6], 'the first element of a section')
    call MPI_Win_free(win)
  end subroutine
end program
