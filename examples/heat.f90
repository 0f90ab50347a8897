! The heat equation on a periodic 2-D grid, with OpenMP and mpi_f08.
!
! Ranks own strips of rows, and a rank's threads own bands of columns. Each thread exchanges the halo of its own
! band. A row is not contiguous in Fortran, and goes to the nonblocking calls as an array section all the same.
! The start is a sine wave, whose decay is known exactly, so the program checks its answer.
!
!     mpifort -O2 -fopenmp heat.f90 -o heat
!     mpiexec -n 2 ./heat
program heat
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  use omp_lib
  implicit none
  integer, parameter :: rows = 128, columns = 512, steps = 500
  real(real64), parameter :: diffusion = 0.2_real64, pi = acos(-1.0_real64)
  real(real64), allocatable, asynchronous :: grids(:, :, :) ! rows 0 and rows + 1 are the halo
  real(real64) :: start, seconds, error
  integer :: rank, ranks, threads, provided

  call MPI_Init_thread(MPI_THREAD_MULTIPLE, provided)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call omp_set_dynamic(.false.)
  threads = min(omp_get_max_threads(), columns)
  call MPI_Allreduce(MPI_IN_PLACE, threads, 1, MPI_INTEGER, MPI_MIN, MPI_COMM_WORLD) ! bands have to line up

  allocate (grids(0:rows + 1, columns, 0:1))
  grids(1:rows, :, 0) = wave()
  start = MPI_Wtime()
  !$omp parallel num_threads(threads)
  call solve_band(omp_get_thread_num())
  !$omp end parallel
  seconds = MPI_Wtime() - start

  error = maxval(abs(grids(1:rows, :, mod(steps, 2)) - decay() * wave()))
  call MPI_Allreduce(MPI_IN_PLACE, error, 1, MPI_REAL8, MPI_MAX, MPI_COMM_WORLD)
  if (rank == 0) print '(i0, a, i0, a, i0, a, f0.1, a, es7.1, 2a)', ranks, ' ranks of ', threads, ' threads, ', steps, &
    ' steps in ', 1000 * seconds, ' ms: largest error ', error, ', ', trim(merge('correct', 'WRONG  ', error < 1e-10))
  deallocate (grids)
  call MPI_Finalize()
  if (.not. error < 1e-10) error stop 1

contains

  function wave() result(cells)
    real(real64), allocatable :: cells(:, :)
    integer :: row, column
    allocate (cells(rows, columns))
    do concurrent(row=1:rows, column=1:columns)
      cells(row, column) = sin(2 * pi * (rank * rows + row - 0.5_real64) / (ranks * rows)) * &
                           sin(2 * pi * (column - 0.5_real64) / columns)
    end do
  end function

  real(real64) function decay()
    decay = (1 + 2 * diffusion * (cos(2 * pi / (ranks * rows)) + cos(2 * pi / columns) - 2))**steps
  end function

  subroutine exchange(now, first, last, thread)
    integer, intent(in) :: now, first, last, thread
    type(MPI_Request) :: requests(4)
    integer :: above, below, upward, downward, width
    above = modulo(rank - 1, ranks)
    below = modulo(rank + 1, ranks)
    upward = 2 * thread
    downward = 2 * thread + 1
    width = last - first + 1
    call MPI_Irecv(grids(0, first:last, now), width, MPI_REAL8, above, downward, MPI_COMM_WORLD, requests(1))
    call MPI_Irecv(grids(rows + 1, first:last, now), width, MPI_REAL8, below, upward, MPI_COMM_WORLD, requests(2))
    call MPI_Isend(grids(1, first:last, now), width, MPI_REAL8, above, upward, MPI_COMM_WORLD, requests(3))
    call MPI_Isend(grids(rows, first:last, now), width, MPI_REAL8, below, downward, MPI_COMM_WORLD, requests(4))
    call MPI_Waitall(4, requests, MPI_STATUSES_IGNORE)
  end subroutine

  subroutine solve_band(thread)
    integer, intent(in) :: thread
    integer :: first, last, step, now, row, column, left, right
    first = columns * thread / threads + 1
    last = columns * (thread + 1) / threads
    do step = 0, steps - 1
      now = mod(step, 2)
      call exchange(now, first, last, thread)
      do column = first, last
        left = modulo(column - 2, columns) + 1
        right = modulo(column, columns) + 1
        do row = 1, rows
          grids(row, column, 1 - now) = grids(row, column, now) + diffusion * &
            (grids(row - 1, column, now) + grids(row + 1, column, now) + grids(row, left, now) + &
             grids(row, right, now) - 4 * grids(row, column, now))
        end do
      end do
      !$omp barrier
    end do
  end subroutine

end program
