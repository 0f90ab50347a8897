! Every special address is recognised. This makes a shared library for each binding.
#include "binding.inc"
subroutine use_special_addresses() bind(C)
  use, intrinsic :: iso_c_binding
  use checks
#ifdef WITH_include
  implicit none
  include 'mpif.h'
#else
  BINDING
#endif
  HANDLE(MPI_Datatype) :: absolute
  HANDLE(MPI_Comm) :: graph
  HANDLE(MPI_Request) :: requests(2)
  integer(MPI_ADDRESS_KIND) :: address(1), bottom
  integer, volatile :: x, y
  integer :: e, rank, in, out, none(1)
  logical :: weighted
  type(c_ptr) :: detached

  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  x = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, x, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
  call check_equal(x, 3, 'MPI_IN_PLACE')

  call MPI_Get_address(MPI_BOTTOM, bottom, e)
  call check(bottom == 0, 'the address of MPI_BOTTOM')
  call MPI_Get_address(x, address(1), e)
  call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute, e)
  call MPI_Type_commit(absolute, e)
  x = 40 + rank
  call MPI_Bcast(MPI_BOTTOM, 1, absolute, 1, MPI_COMM_WORLD, e)
  call MPI_F_sync_reg(x)
  call check_equal(x, 41, 'MPI_BOTTOM')
  call MPI_Type_free(absolute, e)

  call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0, e)
  call MPI_Bsend(x, 1, MPI_INTEGER, 0, 7, MPI_COMM_SELF, e)
  call MPI_Recv(y, 1, MPI_INTEGER, 0, 7, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
  call check_equal(y, 41, 'MPI_BUFFER_AUTOMATIC')
  call MPI_Buffer_detach(detached, out, e)
#ifdef WITH_f08
  call check(c_associated(detached, c_loc(MPI_BUFFER_AUTOMATIC)), 'MPI_BUFFER_AUTOMATIC comes back')
#endif

  call MPI_Irecv(y, 1, MPI_INTEGER, 0, 8, MPI_COMM_SELF, requests(1), e)
  call MPI_Isend(x, 1, MPI_INTEGER, 0, 8, MPI_COMM_SELF, requests(2), e)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
  call check(all(transfer(MPI_STATUS_IGNORE, [0]) == 0), 'MPI_STATUS_IGNORE is not written')
  call check(all(transfer(MPI_STATUSES_IGNORE, [0]) == 0), 'MPI_STATUSES_IGNORE is not written')

  none = 0
  call MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 1, none, MPI_UNWEIGHTED, 1, none, MPI_UNWEIGHTED, &
                                      MPI_INFO_NULL, .false., graph, e)
  call MPI_Dist_graph_neighbors_count(graph, in, out, weighted, e)
  call check(.not. weighted, 'MPI_UNWEIGHTED')
  call MPI_Comm_free(graph, e)
  call MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 0, none, MPI_WEIGHTS_EMPTY, 0, none, MPI_WEIGHTS_EMPTY, &
                                      MPI_INFO_NULL, .false., graph, e)
  call MPI_Dist_graph_neighbors_count(graph, in, out, weighted, e)
  call check(weighted, 'MPI_WEIGHTS_EMPTY')
  call MPI_Comm_free(graph, e)
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN, e)
  call MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 1, none, MPI_WEIGHTS_EMPTY, 1, none, MPI_WEIGHTS_EMPTY, &
                                      MPI_INFO_NULL, .false., graph, e)
  call check(e /= MPI_SUCCESS, 'MPI_WEIGHTS_EMPTY is no array of weights')
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL, e)
end subroutine
