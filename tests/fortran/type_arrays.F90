! Arrays of datatypes are converted to the length that the communicator gives them, and may be short-lived.
#include "binding.inc"
program type_arrays
  use checks
  BINDING
  integer, parameter :: A = MPI_ADDRESS_KIND
  HANDLE(MPI_Datatype) :: pair
  HANDLE(MPI_Request) :: request
  integer, volatile :: sent(600), got(600)
  integer :: e, rank

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call MPI_Type_contiguous(2, MPI_INTEGER, pair, e)
  call MPI_Type_commit(pair, e)
  sent = counting(size(sent), 1000 * rank)
  call everyone()
  call between_groups()
  call ring()
  call graph()
  call many_edges()
  call contents()
  call MPI_Type_free(pair, e)
  call MPI_Finalize(e)

contains

  subroutine everyone()
    HANDLE(MPI_Datatype) :: types(3), none(0)
    integer, parameter :: counts(3) = [1, 2, 1], places(3) = [0, 8, 16]
    integer :: form, i
    types = [pair, MPI_INTEGER, pair]
    do form = 1, 4
      got = merge(sent, 0, form == 4)
      select case (form)
      case (1)
        call MPI_Alltoallw(sent, counts, places, types, got, counts, places, types, MPI_COMM_WORLD, e)
      case (2)
        call MPI_Ialltoallw(sent, counts, places, types, got, counts, places, types, MPI_COMM_WORLD, request, e)
        call MPI_Wait(request, MPI_STATUS_IGNORE, e)
      case (3)
        call MPI_Alltoallw_init(sent, counts, places, types, got, counts, places, types, MPI_COMM_WORLD, &
                                MPI_INFO_NULL, request, e)
        call run_once()
      case (4)
        call MPI_Alltoallw(MPI_IN_PLACE, counts, places, none, got, counts, places, types, MPI_COMM_WORLD, e)
      end select
      call check_equal(got(:6), [(counting(2, 1000 * i + 2 * rank), i = 0, 2)], 'a form of MPI_Alltoallw')
    end do
  end subroutine

  subroutine run_once()
    call MPI_Start(request, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    call MPI_Request_free(request, e)
  end subroutine

  ! Rank 0 faces the other two.
  subroutine between_groups()
    HANDLE(MPI_Comm) :: side, both
    HANDLE(MPI_Datatype) :: types(merge(2, 1, rank == 0))
    types = pair
    call MPI_Comm_split(MPI_COMM_WORLD, min(rank, 1), 0, side, e)
    call MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, 1 - min(rank, 1), 0, both, e)
    call MPI_Alltoallw(sent, [1, 1], [0, 8], types, got, [1, 1], [0, 8], types, both, e)
    if (rank == 0) call check_equal(got(:4), [1001, 1002, 2001, 2002], 'from the larger group')
    if (rank > 0) call check_equal(got(:2), counting(2, 2 * rank - 2), 'from the smaller group')
    call MPI_Comm_free(both, e)
    call MPI_Comm_free(side, e)
  end subroutine

  ! Sends each of `out` neighbours two integers in each form, and frees the communicator.
  subroutine exchange(comm, out, wanted, what)
    HANDLE(MPI_Comm), intent(inout) :: comm
    integer, intent(in) :: out, wanted(:)
    character(*), intent(in) :: what
    HANDLE(MPI_Datatype) :: sendtypes(out), recvtypes(size(wanted) / 2)
    integer :: ones(300), twos(300), form, i
    integer(A) :: places(300)
    sendtypes = pair
    recvtypes = MPI_INTEGER
    ones = 1
    twos = 2
    places = [(8 * i, i = 0, 299)]
    do form = 1, 3
      got = 0
      select case (form)
      case (1)
        call MPI_Neighbor_alltoallw(sent, ones, places, sendtypes, got, twos, places, recvtypes, comm, e)
      case (2)
        call MPI_Ineighbor_alltoallw(sent, ones, places, sendtypes, got, twos, places, recvtypes, comm, request, e)
        call MPI_Wait(request, MPI_STATUS_IGNORE, e)
      case (3)
        call MPI_Neighbor_alltoallw_init(sent, ones, places, sendtypes, got, twos, places, recvtypes, comm, &
                                         MPI_INFO_NULL, request, e)
        call run_once()
      end select
      call check_equal(got(:size(wanted)), wanted, what)
    end do
    call MPI_Comm_free(comm, e)
  end subroutine

  subroutine ring()
    HANDLE(MPI_Comm) :: comm
    call MPI_Cart_create(MPI_COMM_WORLD, 1, [3], [.true.], .false., comm, e)
    call exchange(comm, 2, [counting(2, 1000 * mod(rank + 2, 3) + 2), counting(2, 1000 * mod(rank + 1, 3))], 'a ring')
  end subroutine

  subroutine graph()
    HANDLE(MPI_Comm) :: comm
    call MPI_Graph_create(MPI_COMM_WORLD, 3, [2, 3, 4], [1, 2, 0, 0], .false., comm, e)
    if (rank == 0) call exchange(comm, 2, [1001, 1002, 2001, 2002], 'the hub of a graph')
    if (rank > 0) call exchange(comm, 1, counting(2, 2 * rank - 2), 'a leaf of a graph')
  end subroutine

  ! 300 edges lead from rank 0 to rank 1.
  subroutine many_edges()
    HANDLE(MPI_Comm) :: comm
    integer :: in, out
    in = merge(300, 0, rank == 1)
    out = merge(300, 0, rank == 0)
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, in, spread(0, 1, 300), MPI_UNWEIGHTED, out, spread(1, 1, 300), &
                                        MPI_UNWEIGHTED, MPI_INFO_NULL, .false., comm, e)
    call exchange(comm, out, counting(2 * in, 0), 'a directed graph')
  end subroutine

  subroutine contents()
    HANDLE(MPI_Datatype) :: types(301), record
    integer :: integers(301), i, size
    integer(A) :: places(300)
    types = MPI_REAL
    types(300) = pair
    places = [(8 * i, i = 0, 299)]
    call MPI_Type_create_struct(300, spread(1, 1, 300), places, types, record, e)
    types = MPI_BYTE
    call MPI_Type_get_contents(record, 301, 300, 301, integers, places, types, e)
    call check(all(types(:299) == MPI_REAL), 'the predefined types of a long struct')
    call MPI_Type_size(types(300), size, e)
    call check_equal(size, 8, 'the derived type of a long struct')
    call MPI_Type_free(types(300), e)
    call MPI_Type_free(record, e)
  end subroutine
end program
