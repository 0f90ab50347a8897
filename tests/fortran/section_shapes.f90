! An array section of any shape moves the elements that Fortran's own assignment moves, and no others.
program section_shapes
  use checks
  use mpi_f08
  implicit none
  type Particle
    integer :: id
    real(8) :: mass
    integer :: cell(3)
    character(3) :: label
  end type
  integer, parameter :: total = 4**7
  integer, target, asynchronous :: source(total), got(total), wanted(total)
  type(MPI_Request) :: requests(2)
  integer :: rank, other

  call check(MPI_SUBARRAYS_SUPPORTED, 'MPI_SUBARRAYS_SUPPORTED')
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  other = 1 - rank
  source = counting(total, 0)
  call ranks()
  call components()
  call substrings()
  call partial_counts()
  call derived_types()
  call across_gaps()
  call empty()
  call assumed_size(source, got)
  call polymorphic(source(:100), got(:100))
  call similar_uses()
  call many_shapes()
  call MPI_Finalize()

contains

  subroutine clear()
    got = -1
    wanted = -1
  end subroutine

  subroutine finish(what)
    character(*), intent(in) :: what
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call check_equal(got, wanted, what)
    call clear()
  end subroutine

  ! Both ranks have the same source, so `wanted` can be made from one's own.
  subroutine exchange(from, to, what)
    integer, asynchronous :: from(..), to(..)
    character(*), intent(in) :: what
    call MPI_Irecv(to, size(to), MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(from, size(from, kind=MPI_COUNT_KIND), MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(2))
    call finish(what)
  end subroutine

  subroutine ranks()
    integer, pointer :: s2(:, :), s3(:, :, :), s4(:, :, :, :), s5(:, :, :, :, :), s6(:, :, :, :, :, :)
    integer, pointer :: s7(:, :, :, :, :, :, :), g7(:, :, :, :, :, :, :), w7(:, :, :, :, :, :, :)
    s2(1:128, 1:128) => source
    s3(1:16, 1:32, 1:32) => source
    s4(1:4, 1:16, 1:16, 1:16) => source
    s5(1:4, 1:4, 1:4, 1:16, 1:16) => source
    s6(1:4, 1:4, 1:4, 1:4, 1:4, 1:16) => source
    s7(1:4, 1:4, 1:4, 1:4, 1:4, 1:4, 1:4) => source
    g7(1:4, 1:4, 1:4, 1:4, 1:4, 1:4, 1:4) => got
    w7(1:4, 1:4, 1:4, 1:4, 1:4, 1:4, 1:4) => wanted
    call clear()
    wanted(2::2) = source(::2)
    call exchange(source(::2), got(2::2), 'rank 1')
    wanted = source(total:1:-1)
    call exchange(source(total:1:-1), got, 'a stride of -1')
    wanted(384:1:-3) = s2(5, :)
    call exchange(s2(5, :), got(384:1:-3), 'a row, received backwards')
    wanted(:126**2) = pack(s2(2:127, 2:127), .true.)
    call exchange(s2(2:127, 2:127), got(:126**2), 'rank 2')
    wanted(:16 * 3 * 16) = pack(s3(:, 2:4, 32:1:-2), .true.)
    call exchange(s3(:, 2:4, 32:1:-2), got(:16 * 3 * 16), 'rank 3, with whole columns')
    wanted(:2 * 16 * 5) = pack(s4(::2, :, 3:3, 2:6), .true.)
    call exchange(s4(::2, :, 3:3, 2:6), got(:2 * 16 * 5), 'rank 4, with dimensions that merge or have one element')
    wanted(:4**5) = pack(s5(4:1:-1, 4:1:-1, :, ::4, 16:1:-4), .true.)
    call exchange(s5(4:1:-1, 4:1:-1, :, ::4, 16:1:-4), got(:4**5), 'rank 5')
    wanted(:3**6) = pack(s6(2:, :3, 2:, :3, 2:, ::6), .true.)
    call exchange(s6(2:, :3, 2:, :3, 2:, ::6), got(:3**6), 'rank 6')
    w7(4:2:-1, :3, 2:, 3:1:-1, :3, 2:, :3) = s7(2:, 2:, :3, :3, 4:2:-1, :3, 2:)
    call exchange(s7(2:, 2:, :3, :3, 4:2:-1, :3, 2:), g7(4:2:-1, :3, 2:, 3:1:-1, :3, 2:, :3), 'rank 7')
  end subroutine

  subroutine components()
    type(Particle), asynchronous :: ours(50), theirs(50)
    integer :: i
    ours = [(Particle(i, 0.5d0 * i, [i, 2 * i, 3 * i], 'own'), i = 1, 50)]
    theirs = Particle(0, 0d0, 0, 'old')
    call MPI_Irecv(theirs%cell(2), 50, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(ours%id, 50, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(2))
    call finish('an integer component')
    call MPI_Irecv(theirs(50:1:-2)%mass, 25, MPI_REAL8, other, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(ours(:25)%mass, 25, MPI_REAL8, other, 0, MPI_COMM_WORLD, requests(2))
    call finish('a real component')
    call check_equal(theirs%cell(2), ours%id, 'an integer component')
    call check(all(theirs(50:1:-2)%mass == ours(:25)%mass) .and. all(theirs(::2)%mass == 0), 'a real component')
    call check(all(theirs%id == 0 .and. theirs%cell(1) == 0 .and. theirs%cell(3) == 0), 'the other components')
    call MPI_Irecv(theirs(::7)%label, 24, MPI_CHARACTER, other, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(ours%label, 24, MPI_CHARACTER, other, 0, MPI_COMM_WORLD, requests(2))
    call finish('a string component')
    call check(all(theirs(::7)%label == 'own') .and. count(theirs%label == 'old') == 42, 'a string component')
  end subroutine

  subroutine substrings()
    character(5), asynchronous :: words(3), blanks(4)
    words = ['abcde', 'fghij', 'klmno']
    blanks = '.....'
    call MPI_Irecv(blanks(4:1:-3)(2:4), 6, MPI_CHARACTER, other, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(words(:)(3:4), 6, MPI_CHARACTER, other, 0, MPI_COMM_WORLD, requests(2))
    call finish('substrings')
    call check_equal(blanks(1) // blanks(2) // blanks(3) // blanks(4), '.imn............cdh.', 'substrings')
  end subroutine

  ! Every count up to the size of the section, in a receive that has room for more.
  subroutine partial_counts()
    integer, asynchronous :: cube(4, 4, 4), back(4, 4, 4)
    integer :: elements(24), expected(4, 4, 4), count, received
    type(MPI_Status) :: status
    cube = reshape(source, shape(cube))
    elements = pack(cube(2:4, ::2, 4:1:-1), .true.)
    do count = 0, 24
      back = -1
      expected = -1
      expected(::3, 2:, :) = reshape(elements(:count), [2, 3, 4], pad=[-1])
      call MPI_Sendrecv(cube(2:4, ::2, 4:1:-1), count, MPI_INTEGER, other, 0, back(::3, 2:, :), min(count + 1, 24), &
                        MPI_INTEGER, other, 0, MPI_COMM_WORLD, status)
      call MPI_Get_count(status, MPI_INTEGER, received)
      call check_equal(received, count, 'the count of part of a section')
      call check_equal(pack(back, .true.), pack(expected, .true.), 'part of a section')
    end do
  end subroutine

  ! A datatype picks from the elements of the section as if they had no gaps. It may be freed at once.
  subroutine derived_types()
    type(MPI_Datatype) :: picker
    integer, pointer :: columns(:, :), wanted_columns(:, :)
    integer :: elements(20)
    integer, parameter :: picked(6) = [1, 4, 7, 8, 11, 14]
    call MPI_Type_vector(3, 1, 3, MPI_INTEGER, picker)
    call MPI_Type_commit(picker)
    elements = source(1:40:2)
    wanted(5 * picked) = elements(picked)
    call MPI_Irecv(got(5:100:5), 2, picker, other, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(source(1:40:2), 2, picker, other, 0, MPI_COMM_WORLD, requests(2))
    call finish('holes across gaps')

    columns(1:9, 1:2) => got
    wanted_columns(1:9, 1:2) => wanted
    wanted_columns(2:8:3, :) = reshape(source, [3, 2])
    call MPI_Irecv(columns(2:8, :), 2, picker, other, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Type_free(picker)
    call MPI_Isend(source, 6, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(2))
    call finish('holes within runs')

    call MPI_Type_indexed(2, [1, 2], [4, 1], MPI_INTEGER, picker)
    call MPI_Type_commit(picker)
    wanted(:6) = elements([5, 2, 3, 9, 6, 7])
    call MPI_Irecv(got, 6, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(source(1:40:2), 2, picker, other, 0, MPI_COMM_WORLD, requests(2))
    call MPI_Type_free(picker)
    call finish('a datatype out of order, with a lower bound')
  end subroutine

  subroutine across_gaps()
    integer, pointer :: triples(:, :)
    wanted(2:40:2) = source(1:60:3)
    call MPI_Irecv(got(2:40:2), 10, MPI_INTEGER8, other, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(source(1:60:3), 10, MPI_INTEGER8, other, 0, MPI_COMM_WORLD, requests(2))
    call finish('elements that are larger than a run')
    triples(1:4, 1:6) => source
    wanted(:18) = pack(triples(:3, :), .true.)
    call MPI_Irecv(got, 9, MPI_INTEGER8, other, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(triples(:3, :), 9, MPI_INTEGER8, other, 0, MPI_COMM_WORLD, requests(2))
    call finish('elements of which some lie across a gap')
  end subroutine

  subroutine empty()
    integer, pointer :: square(:, :)
    square(1:8, 1:8) => got
    call exchange(source(5:4:2), square(::2, 3:2), 'no elements')
    wanted(7) = source(3)
    call exchange(source(3:4:9), got(7:6:-9), 'one element with a stride')
  end subroutine

  subroutine assumed_size(from, to)
    integer, asynchronous :: from(3, *), to(*)
    wanted(:30) = source(:30)
    call MPI_Irecv(to, 30, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(from, 30, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(2))
    call finish('arrays of assumed size')
  end subroutine

  subroutine polymorphic(from, to)
    class(*), asynchronous :: from(:), to(:)
    wanted(:100) = source(:100)
    call MPI_Irecv(to, 100, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(from, 100, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(2))
    call finish('polymorphic arrays')
  end subroutine

  ! Each differs from the one before it in only the length of a run, or the datatype.
  subroutine similar_uses()
    integer, pointer :: columns(:, :)
    integer :: rows
    columns(1:9, 1:5) => source
    do rows = 3, 4
      wanted(:10) = reshape(columns(:rows, :), [10])
      call MPI_Irecv(got, 10, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(1))
      call MPI_Isend(columns(:rows, :), 10, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(2))
      call finish('another length of run')
    end do
    wanted(:20) = reshape(columns(:4, :), [20])
    call MPI_Irecv(got, 10, MPI_2INTEGER, other, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(columns(:4, :), 10, MPI_2INTEGER, other, 0, MPI_COMM_WORLD, requests(2))
    call finish('another datatype')
  end subroutine

  ! More shapes than a thread keeps datatypes for, all pending at once, and then again.
  subroutine many_shapes()
    integer, parameter :: shapes = 50
    type(MPI_Request) :: pending(2 * shapes)
    integer :: round, i
    do round = 1, 2
      do i = 1, shapes
        wanted(300 * i:300 * i + 4 * i:i) = source(1:5 + 4 * i:i + 1)
        call MPI_Irecv(got(300 * i:300 * i + 4 * i:i), 5, MPI_INTEGER, other, i, MPI_COMM_WORLD, pending(i))
      end do
      call MPI_Barrier(MPI_COMM_WORLD)
      do i = shapes, 1, -1
        call MPI_Isend(source(1:5 + 4 * i:i + 1), 5, MPI_INTEGER, other, i, MPI_COMM_WORLD, pending(shapes + i))
      end do
      call MPI_Waitall(size(pending), pending, MPI_STATUSES_IGNORE)
      call finish('many shapes')
    end do
  end subroutine
end program
