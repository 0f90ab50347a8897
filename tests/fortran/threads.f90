! OpenMP threads create, use and free handles at once, and free those that another thread has made.
program threads
  use checks
  use mpi_f08
  use omp_lib
  implicit none
  integer, parameter :: team = 4, held = 300
  type(MPI_Datatype) :: types(held, 0:team - 1)
  type(MPI_Comm) :: comms(0:team - 1)
  integer :: provided, i

  call MPI_Init_thread(MPI_THREAD_MULTIPLE, provided)
  do i = 0, team - 1
    call MPI_Comm_dup(MPI_COMM_SELF, comms(i))
  end do
  !$omp parallel num_threads(team)
  call check_equal(omp_get_num_threads(), team, 'the size of the team')
  call work(omp_get_thread_num())
  !$omp end parallel
  call MPI_Finalize()

contains

  subroutine work(thread)
    integer, intent(in) :: thread
    integer :: round, next, size, i
    next = mod(thread + 1, team)
    do round = 1, 5
      do i = 1, held
        call MPI_Type_contiguous(thread * held + i, MPI_BYTE, types(i, thread))
        call exchange(thread, 2 + mod(i, 40))
      end do
      !$omp barrier
      do i = 1, held
        call MPI_Type_size(types(i, next), size)
        call check_equal(size, next * held + i, 'the datatype of another thread')
        call MPI_Type_free(types(i, next))
      end do
      !$omp barrier
    end do
    call MPI_Comm_free(comms(thread))
  end subroutine

  subroutine exchange(thread, stride)
    integer, intent(in) :: thread, stride
    integer, asynchronous :: sent(3 * stride), got(2, 3)
    type(MPI_Request) :: requests(3)
    sent = counting(size(sent), 1000 * thread)
    call MPI_Irecv(got(1, :), 3, MPI_INTEGER, 0, thread, MPI_COMM_SELF, requests(1))
    call MPI_Isend(sent(::stride), 3, MPI_INTEGER, 0, thread, MPI_COMM_SELF, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call MPI_Iallreduce(sent(2::stride), got(2, :), 3, MPI_INTEGER, MPI_SUM, comms(thread), requests(3))
    call MPI_Wait(requests(3), MPI_STATUS_IGNORE)
    call check_equal([got(1, :), got(2, :)], [sent(::stride), sent(2::stride)], 'the sections of a thread')
  end subroutine
end program
