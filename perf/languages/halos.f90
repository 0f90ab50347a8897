! The halo exchange of languages.c, with each module.

subroutine halo_mpi(peer, first_tag, cells, steps, out, in) bind(C)
  use, intrinsic :: iso_c_binding
  use mpi
  implicit none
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

subroutine halo_f08(peer, first_tag, cells, steps, out, in) bind(C)
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  integer(c_int), value :: peer, first_tag, cells, steps
  real(c_double), asynchronous :: out(cells, 6), in(cells, 6)
  type(MPI_Request) :: requests(12)
  integer :: step, face
  do step = 1, steps
    do face = 1, 6
      call MPI_Irecv(in(:, face), cells, MPI_REAL8, peer, first_tag + face - 1, MPI_COMM_WORLD, requests(face))
    end do
    do face = 1, 6
      call MPI_Isend(out(:, face), cells, MPI_REAL8, peer, first_tag + face - 1, MPI_COMM_WORLD, requests(6 + face))
    end do
    call MPI_Waitall(12, requests, MPI_STATUSES_IGNORE)
  end do
end subroutine

subroutine halo_f08_sections(peer, first_tag, cells, steps, out, in) bind(C)
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  integer(c_int), value :: peer, first_tag, cells, steps
  real(c_double), asynchronous :: out(6, cells), in(6, cells)
  type(MPI_Request) :: requests(12)
  integer :: step, face
  do step = 1, steps
    do face = 1, 6
      call MPI_Irecv(in(face, :), cells, MPI_REAL8, peer, first_tag + face - 1, MPI_COMM_WORLD, requests(face))
    end do
    do face = 1, 6
      call MPI_Isend(out(face, :), cells, MPI_REAL8, peer, first_tag + face - 1, MPI_COMM_WORLD, requests(6 + face))
    end do
    call MPI_Waitall(12, requests, MPI_STATUSES_IGNORE)
  end do
end subroutine
