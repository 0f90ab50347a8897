! The halo exchange of languages.c, with mpif.h.

subroutine halo_mpif(peer, first_tag, cells, steps, out, in) bind(C)
  use, intrinsic :: iso_c_binding
  implicit none
  include 'mpif.h'
  integer(c_int), value :: peer, first_tag, cells, steps
  real(c_double), asynchronous :: out(cells, 6), in(cells, 6)
  integer :: requests(12)
  integer :: step, face, ierror
  do step = 1, steps
    do face = 1, 6
      call MPI_Irecv(in(:, face), cells, MPI_REAL8, peer, first_tag + face - 1, MPI_COMM_WORLD, requests(face), ierror)
    end do
    do face = 1, 6
      call MPI_Isend(out(:, face), cells, MPI_REAL8, peer, first_tag + face - 1, MPI_COMM_WORLD, requests(6 + face), ierror)
    end do
    call MPI_Waitall(12, requests, MPI_STATUSES_IGNORE, ierror)
  end do
end subroutine
